"""The formats that can be written, and which of them suit a dataset."""

from collections.abc import Callable
from pathlib import Path

from sasp_core.dataset.model import Dataset
from sasp_core.errors import SaspError
from sasp_core.export.coco import write_coco
from sasp_core.export.folders import write_class_table, write_folders
from sasp_core.export.images import ImagePlacer
from sasp_core.export.masks import write_masks
from sasp_core.export.voc import write_voc
from sasp_core.export.yolo import Parts, write_yolo

Writer = Callable[[ImagePlacer, Parts, Path], None]

WRITERS: dict[str, Writer] = {"yolo": write_yolo, "coco": write_coco, "voc": write_voc, "folders": write_folders}


def formats_for(dataset: Dataset) -> dict[str, str]:
    """The formats that suit this dataset's labels, and what each gives. The most natural is first."""
    boxes = {"yolo": "YOLO", "coco": "COCO", "voc": "Pascal VOC"}
    match dataset.task, dataset.has_one_class_each:
        case "detect", has_one_each:
            return boxes | {"folders": "Class folders"} if has_one_each else boxes
        case "classify", has_one_each:
            return {"folders": "Class folders" if has_one_each else "Images and a table of classes"}
        case "segment", _:
            return {"folders": "Images and masks", "coco": "COCO"}
    return {"folders": "Folders"} | boxes


def writer_for(dataset: Dataset, format: str) -> Writer:
    if format not in WRITERS:
        raise SaspError(f"Unknown export format {format!r}. Choose from: {', '.join(WRITERS)}.")
    if format not in ("yolo", "folders", *formats_for(dataset)):
        labels = "masks" if dataset.task == "segment" else "classes of whole images"
        raise SaspError(f"{format.upper()} holds boxes, and this dataset has {labels}. Use folders.")
    if dataset.task == "classify":
        return write_folders if dataset.has_one_class_each else write_class_table
    return write_masks if dataset.task == "segment" and format != "coco" else WRITERS[format]
