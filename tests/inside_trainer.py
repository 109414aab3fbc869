"""Checks that need the trainer's own process: `python -m tests.inside_trainer RUN`."""

import json
import pickle
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from sasp_core.scores.measures.detection import scores
from sasp_core.splits.store.opening import read_split
from sasp_core.training.backends.ultralytics.isolation import isolate
from sasp_core.training.runs import Run


def main(folder):
    requests = []
    sys.addaudithook(
        lambda event, args: event in ("socket.getaddrinfo", "urllib.Request") and requests.append(str(args))
    )
    sys.addaudithook(
        lambda event, args: event == "socket.connect" and isinstance(args[1], tuple) and requests.append(str(args))
    )
    isolate()
    from sasp_core.training.backends.ultralytics.fold import make_trainer, prepare
    from sasp_core.training.backends.ultralytics.sampling import Draw, Tracked

    run = Run(folder)
    split = read_split(folder / "split")
    job = prepare(run, split, run.folds[0])
    job.history.probability = [0.5, 0.5]
    trainer, seen = (
        make_trainer(job),
        {"loaded": [], "untouched": [], "ours": [], "theirs": []},
    )
    preprocess = trainer.preprocess_batch

    def spy(batch):
        if len(seen["loaded"]) <= trainer.epoch:
            seen["loaded"].append([])
            seen["untouched"].append(True)
        files = trainer.train_loader.dataset.im_files
        seen["loaded"][-1] += [
            job.row_of_stem[Path(files[at]).stem] for tiles in batch["tiles"] for at in tiles if at >= 0
        ]
        for file, image in zip(batch["im_file"], batch["img"], strict=True):
            seen["untouched"][-1] &= bool((np.asarray(Image.open(file)) == image.permute(1, 2, 0).numpy()).all())
        return preprocess(batch)

    def compare_scores(trainer):
        found = job.judged(trainer.validator)
        seen["ours"].append(list(scores(found).values()))
        seen["theirs"].append([trainer.metrics["metrics/mAP50(B)"], trainer.metrics["metrics/mAP50-95(B)"]])

    trainer.preprocess_batch = spy
    trainer.add_callback("on_fit_epoch_end", compare_scores)
    trainer.train()
    # Windows and macOS start loader workers by pickling the dataset.
    copied = pickle.loads(pickle.dumps(Tracked(trainer.build_dataset(trainer.data["train"], "train", 4))))
    assert copied[Draw(0, 0, 0, 0)]["tiles"].min() >= 0
    seen |= {
        "workers": trainer.train_loader.num_workers,
        "requests": requests,
        "scored": trainer.validators["sample"].rows,
    }
    (folder / "seen.json").write_text(json.dumps(seen))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
