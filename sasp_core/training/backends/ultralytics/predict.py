"""A user's own checkpoint on some images: `python -m sasp_core.training.backends.ultralytics.predict FOLDER`.

FOLDER holds job.json, and the images in train/images, where Ultralytics finds those of any task. It gets answer.npz.
"""

import math
import sys
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from sasp_core.dataset.files.text import read_json
from sasp_core.features.devices import devices
from sasp_core.machine import free_shared_memory
from sasp_core.training.backends.ultralytics.isolation import isolate
from sasp_core.training.loaders import WORKERS, workers_that_fit

_TASKS = ("classify", "detect", "segment", "pose", "obb")
_MOST_AT_ONCE = 16


def main(folder: Path) -> None:
    job = read_json(folder / "job.json")
    isolate()
    from ultralytics import YOLO
    from ultralytics.data.build import build_dataloader

    from sasp_core.training.backends.ultralytics.validators import keeping

    model = YOLO(job["checkpoint"])
    if model.task not in _TASKS or (model.task == "classify") != (job["task"] == "classify"):
        sys.exit(f"it is a {model.task} model, which does not fit this dataset's labels.")

    class Validator(keeping(model.task_map[model.task]["validator"])):  # type: ignore[misc]
        """It has no labels, and so no scores of its own."""

        row_of_stem = job["row_of_stem"]

        def get_dataloader(self, path: str, batch: int) -> Any:
            """A detector's images are padded by the batch. Parts of such batches keep that, in less memory."""
            dataset = super().get_dataloader(path, batch).dataset
            at_once = math.gcd(batch, _MOST_AT_ONCE)
            return build_dataloader(dataset, at_once, min(self.args.workers, 4), shuffle=False, device=self.device)

        def update_metrics(self, preds: Any, batch: dict[str, Any]) -> None:
            self.keep(preds, batch)

        def get_stats(self) -> dict[str, float]:
            np.savez(folder / "answer.npz", names=list(model.names.values()), rows=self.rows, table=self.table)
            return {}

        def finalize_metrics(self) -> None:
            pass

        print_results = finalize_metrics

    layout = {key: value for key, value in model.model.yaml.items() if key in ("channels", "kpt_shape")}
    data = {"train": "train/images", "val": "train/images", "names": dict(model.names), **layout}
    (folder / "data.yaml").write_text(yaml.safe_dump(data), encoding="utf-8")
    trained_batch = model.ckpt.get("train_args", {}).get("batch")
    batch = 2 * trained_batch if isinstance(trained_batch, int) and trained_batch > 0 else 16  # as it was validated
    side = int(np.max(model.overrides.get("imgsz") or 640))
    model.val(
        Validator,
        data=str(folder if model.task == "classify" else folder / "data.yaml"),
        split="train",
        batch=batch,
        workers=workers_that_fit(WORKERS, free_shared_memory(), batch, side, model.task),
        conf=0.001,
        max_det=job["limit"],
        device=devices(job["device"])[0].removeprefix("cuda:"),
        save_dir=str(folder / "work"),
        plots=False,
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
