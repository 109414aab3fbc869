"""The formats that can be written, and which of them suit a dataset."""

from collections.abc import Callable
from pathlib import Path

from sasp_core.dataset.model import Dataset
from sasp_core.errors import SaspError
from sasp_core.export.coco import write_coco
from sasp_core.export.folders import write_folders
from sasp_core.export.images import ImagePlacer
from sasp_core.export.yolo import Parts, write_yolo

Writer = Callable[[ImagePlacer, Parts, Path], None]

WRITERS: dict[str, Writer] = {"yolo": write_yolo, "coco": write_coco, "folders": write_folders}


def formats_for(dataset: Dataset) -> list[str]:
    """The formats that suit this dataset's labels, the most natural first."""
    if dataset.task == "detect":
        has_one_class_each = (dataset.class_of_image >= 0).all()
        return ["yolo", "coco", "folders"] if has_one_class_each else ["yolo", "coco"]
    return ["folders"] if dataset.task == "classify" else ["folders", "yolo", "coco"]


def writer_for(dataset: Dataset, format: str) -> Writer:
    if format not in WRITERS:
        raise SaspError(f"Unknown export format {format!r}. Choose from: {', '.join(WRITERS)}.")
    if dataset.task == "classify" and format == "coco":
        raise SaspError("COCO holds boxes, and this dataset has one class per image. Use folders.")
    return write_folders if dataset.task == "classify" else WRITERS[format]
