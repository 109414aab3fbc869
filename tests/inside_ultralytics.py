"""Ultralytics under strain, in a process of its own: `python -m tests.inside_ultralytics RUN`."""

import itertools
import json
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import torch

from sasp_core.splits.store.opening import read_split
from sasp_core.training.backends.ultralytics.isolation import isolate
from sasp_core.training.runs import Run


def mixed_precision(gpu):
    from ultralytics.engine import trainer

    model = SimpleNamespace(parameters=lambda: iter([SimpleNamespace(device=torch.device("cuda"), is_cuda=True)]))
    with mock.patch("torch.cuda.get_device_name", return_value=gpu):
        return trainer.check_amp(model)


def images_answered_on_a_slow_machine():
    from ultralytics.utils import nms

    with mock.patch.object(nms, "time", SimpleNamespace(time=itertools.count(step=60).__next__)):
        return sum(len(one) > 0 for one in nms.non_max_suppression(torch.rand(4, 5, 50), 0.1))


def main(folder):
    isolate()
    from ultralytics.data import base

    from sasp_core.training.backends.ultralytics import fold

    seen = {
        "amp": [mixed_precision(gpu) for gpu in ("NVIDIA H100", "NVIDIA GeForce GTX 1660 Ti")],
        "answered": images_answered_on_a_slow_machine(),
    }
    run, split = Run(folder), read_split(folder / "split")
    job = fold.prepare(run, split, "val")
    with mock.patch.object(fold, "free_memory", return_value=0):
        trainer = fold.make_trainer(job)
    preprocess = trainer.preprocess_batch

    def short_of_memory(batch):
        if len(batch["img"]) > 4:
            raise RuntimeError("CUDA out of memory")
        return preprocess(batch)

    trainer.preprocess_batch = short_of_memory
    with mock.patch.object(base, "imread", wraps=base.imread) as imread:
        trainer.add_callback("on_train_epoch_start", lambda _: imread.reset_mock())
        trainer.add_callback("on_train_epoch_end", lambda _: seen.setdefault("decoded", imread.call_count))
        trainer.train()
    for head in trainer.model.model[-1].cv3:  # a model that sees objects everywhere
        head[-1].bias.data[:] = 0
    torch.save({"model": trainer.model, "train_args": {"imgsz": 640, "task": "detect"}}, folder / "eager.pt")
    (folder / "seen.json").write_text(json.dumps(seen))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
