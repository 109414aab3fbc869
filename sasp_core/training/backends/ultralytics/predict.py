"""A user's own checkpoint on some images: `python -m sasp_core.training.backends.ultralytics.predict JOB.json`.

The job names the checkpoint, the device, the images, their levels and their limit of detections.
The answers replace it.
"""

import sys
from pathlib import Path

from sasp_core.dataset.files.members import read_picture
from sasp_core.dataset.files.text import read_json
from sasp_core.features.decode import decode
from sasp_core.features.devices import devices
from sasp_core.storage.files import write_json
from sasp_core.training.backends.ultralytics.isolation import isolate


def main(path: Path) -> None:
    job = read_json(path)
    isolate()
    from ultralytics import YOLO

    model, rows = YOLO(job["checkpoint"]), []
    device = devices(job["device"])[0].removeprefix("cuda:")
    for at, image in enumerate(job["images"]):
        picture = decode(read_picture(image), levels=job["levels"])
        (result,) = model.predict(picture, conf=0.001, max_det=job["limit"], device=device, verbose=False)
        if result.probs is not None:
            rows.append([at, result.probs.top1, float(result.probs.top1conf), 0, 0, 1, 1])
        else:
            boxes = result.boxes if result.boxes is not None else result.obb
            height, width = result.orig_shape
            for label, confidence, (x1, y1, x2, y2) in zip(
                boxes.cls.tolist(), boxes.conf.tolist(), boxes.xyxy.tolist(), strict=True
            ):
                rows.append([at, label, confidence, x1 / width, y1 / height, x2 / width, y2 / height])
    write_json(path, {"task": model.task, "names": list(model.names.values()), "rows": rows})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
