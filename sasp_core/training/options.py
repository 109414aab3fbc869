"""What a training run is asked to do."""

import re
import time
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from sasp_core.errors import SaspError
from sasp_core.features.devices import check_device
from sasp_core.storage.paths import user_path
from sasp_core.training.curriculum import Schedule

GroupKind = Literal["auto", "groups", "domains", "folds"]

QUICK: dict[str, Any] = {"model": "yolov8n.yaml", "epochs": 24, "imgsz": 160, "optimizer": "AdamW", "mosaic": False}
"""From scratch, so it needs no download, and small enough for a CPU."""

_CHOICES = {
    "reweight": ("auto", "groups", "domains", "folds"),
    "difficulty": ("measured", "proxy"),
    "optimizer": ("SGD", "AdamW"),
}
_RANGES = {
    **{"epochs": (1, 10_000), "patience": (0, 10_000), "imgsz": (32, 4096), "batch": (2, 4096), "phases": (1, 1000)},
    **{"eta": (0, 100), "floor": (0.01, 1), "workers": (0, 128), "seed": (0, 2**31 - 2)},
}
_GFLOPS = {"n": 8.7, "s": 28.6, "m": 79, "l": 165, "x": 250}  # a forward pass at 640 px, by model scale


@dataclass(frozen=True)
class TrainOptions:
    """The defaults follow the paper. `eta=0` is plain training (ERM) on the very same path."""

    model: str = "yolov8n.pt"
    epochs: int = 200
    patience: int = 25
    imgsz: int = 640
    batch: int = 16
    optimizer: Literal["SGD", "AdamW"] = "SGD"
    mosaic: bool = True
    eta: float = 1.0
    phases: int = 4
    floor: float = 0.25
    reweight: GroupKind = "auto"
    difficulty: Literal["measured", "proxy"] = "measured"
    seed: int = 0
    device: str = "auto"
    workers: int | None = None

    def __post_init__(self) -> None:
        check_device(self.device)
        for name, choices in _CHOICES.items():
            if (choice := {one.lower(): one for one in choices}.get(getattr(self, name).lower())) is None:
                raise SaspError(f"Unknown {name} {getattr(self, name)!r}. Choose from: {', '.join(choices)}.")
            object.__setattr__(self, name, choice)
        for name, (low, high) in _RANGES.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise SaspError(f"{name} must be from {low} to {high}, not {value}.")

    @classmethod
    def of(cls, *, quick: bool = False, **options: Any) -> "TrainOptions":
        """Options that are None keep their default, or with `quick` the preset's."""
        return cls(**(QUICK if quick else {}) | {name: value for name, value in options.items() if value is not None})

    @property
    def method(self) -> str:
        return "CDRO" if self.eta else "ERM"

    @property
    def notes(self) -> list[str]:
        """What these options cannot deliver."""
        last = Schedule(self.epochs, self.phases).stable_from - 1
        if self.eta and (last < 0 or Schedule(self.epochs, self.phases).phase(last) == 1):
            return ["There is no second phase in which new weights could apply, so CDRO equals plain training here."]
        return []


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
    return (re.sub(r"^(yolov5\w)u$", r"\1", name) if suffix == ".yaml" else name) + suffix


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
    forward = _GFLOPS[scale[1] if scale else "n"] * (options.imgsz / 640) ** 2
    speed = 0.6 * min(_cpu_gflops(), 500)  # small convolutions gain little from many cores
    return 15 + options.epochs * (3 * trained + scored) * (forward / speed + 0.002)
