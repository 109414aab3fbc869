"""A run trained whole, and a copy that is stopped and resumed: `python -m tests.inside_resume RUN...`."""

import shutil
import sys
from contextlib import suppress
from pathlib import Path
from unittest import mock

import torch

from sasp_core.errors import StoppedError
from sasp_core.splits.store.opening import read_split
from sasp_core.training.backends.ultralytics.isolation import isolate
from sasp_core.training.runs import Run


def train(run, until=None):
    """Returns the last weights. It is interrupted one batch into the epoch `until`."""
    from sasp_core.training.backends.ultralytics import fold

    def interrupt(trainer):
        if trainer.epoch == until:
            raise StoppedError

    with mock.patch.object(fold, "_FEW_IMAGES", 0):  # gradients are gathered over batches, as on a large dataset
        trainer = fold.make_trainer(fold.prepare(run, read_split(run.folder / "split"), "val"))
    trainer.add_callback("on_train_batch_end", interrupt)
    with suppress(StoppedError):
        trainer.train()
    trainer.train_loader.close()
    return [*trainer.model.state_dict().values(), *trainer.ema.ema.state_dict().values()]


def main(folders):
    isolate()
    for folder in folders:
        resumed = Run(shutil.copytree(folder, folder.with_name(f"{folder.name}-resumed")))
        whole = train(Run(folder))
        train(resumed, until=1)
        earlier = Run(shutil.copytree(resumed.folder, folder.with_name(f"{folder.name}-earlier"), symlinks=True))
        (folder / "same").write_text(str(all(map(torch.equal, whole, train(resumed)))))
    (earlier.folder / "val" / "work" / "epoch1-state.pt").unlink()  # which earlier releases did not write
    train(earlier)


if __name__ == "__main__":
    main(list(map(Path, sys.argv[1:])))
