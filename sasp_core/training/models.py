"""The models that can be trained, and how long they take on a CPU."""

import re
import time

import numpy as np

from sasp_core.errors import SaspError
from sasp_core.paths import user_path
from sasp_core.settings import IMAGE_SIZES, TrainOptions

_GFLOPS = {"n": 8.7, "s": 28.6, "m": 79, "l": 165, "x": 250}  # a forward pass at 640 px, by model scale


def model_file(model: str, task: str) -> str:
    """A local file's absolute path, or an Ultralytics name with its suffix, as a classifier where one is needed."""
    if (path := user_path(model)).is_file():
        return str(path.resolve())
    if not (match := re.fullmatch(r"(yolo[\w-]+)(\.pt|\.yaml)?", model, re.IGNORECASE)):
        raise SaspError(f"{model} is neither a file nor the name of an Ultralytics YOLO model, such as yolov8n.pt.")
    name, suffix = match[1].lower(), match[2] or ".pt"
    if re.search(r"-(seg|pose|obb|world)", name) or (task == "detect" and name.endswith("-cls")):
        raise SaspError(
            f"{model} is not a {'detector' if task == 'detect' else 'classifier'}, which this dataset needs."
        )
    if task == "classify" and not name.endswith("-cls"):
        name += "-cls"
    # Ultralytics publishes the weights of YOLOv3 and YOLOv5 with a "u", and their layouts without.
    return re.sub(r"^(yolov5[nsmlx]6?|yolov3(?:-tiny|-spp)?)u?$", r"\1u" if suffix == ".pt" else r"\1", name) + suffix


def settled(options: TrainOptions, task: str) -> TrainOptions:
    """With the defaults that depend on the task, or on another option, written out."""
    floor, cap = options.bounds
    side = options.imgsz or IMAGE_SIZES[task]
    return options.but(model=model_file(options.model, task), imgsz=side, floor=floor, cap=cap)


def _cpu_gflops() -> float:
    matrix, best = np.ones((768, 768), np.float32), np.inf
    for _ in range(8):
        start = time.perf_counter()
        matrix @ matrix
        best = min(best, time.perf_counter() - start)
    return 2 * 768**3 / best / 1e9


def cpu_seconds(options: TrainOptions, trained: int, scored: int) -> float:
    """A rough time for one fold on this machine's CPU, if it runs every epoch. Within a factor of about two."""
    scale = re.search(r"yolov?\d+([nsmlx])", options.model)
    forward = _GFLOPS[scale[1] if scale else "n"] * (options.side / 640) ** 2
    speed = 0.6 * min(_cpu_gflops(), 500)  # small convolutions gain little from many cores
    return 15 + options.epochs * (3 * trained + scored) * (forward / speed + 0.002)
