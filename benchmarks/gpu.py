"""Every GPU path, checked against the CPU's results and timed. Nothing is downloaded."""

import traceback
from functools import partial
from pathlib import Path

import torch

from benchmarks import gpu_audit, gpu_embedding, gpu_search, gpu_training
from benchmarks.measure import row
from benchmarks.synthetic import random_dinov2
from sasp_core.demo.survey import write_demo
from sasp_core.features.threads import cores


def run(folder: Path) -> None:
    if not torch.cuda.is_available():
        row("Embedding, search, audit and training on a GPU", "unmeasured: there is no CUDA device")
        return
    row("The machine", f"{torch.cuda.get_device_name()}, {cores(1024)} cores, torch {torch.__version__}")
    model, demo = random_dinov2(folder / "model"), write_demo(folder / "demo")
    parts = {
        "Embedding": partial(gpu_embedding.run, folder / "embedding", model),
        "Search": gpu_search.run,
        "Audit": partial(gpu_audit.run, folder / "audit", model),
        "Training": partial(gpu_training.run, folder / "training", model, demo),
    }
    for name, part in parts.items():
        try:
            part("cuda:0")
        except Exception as error:  # one broken path must not hide the state of the others
            traceback.print_exception(error)
            row(f"{name} on the GPU", f"failed with {type(error).__name__}", met=False)
