"""The formats that can be written, and which of them suit a dataset."""

from collections.abc import Callable
from pathlib import Path

from sasp_core.dataset.kinds import holder_of
from sasp_core.dataset.model import PATIENT, Dataset
from sasp_core.errors import SaspError
from sasp_core.export.coco import write_coco
from sasp_core.export.coco_copy import CocoCopier
from sasp_core.export.folders import write_class_table, write_folders, write_target_table
from sasp_core.export.images import ImagePlacer, Keep
from sasp_core.export.masks import write_masks
from sasp_core.export.originals import write_originals
from sasp_core.export.shapes import Shapes
from sasp_core.export.voc import write_voc
from sasp_core.export.yolo import Parts, write_yolo

Writer = Callable[[ImagePlacer, Parts, Path], None]

WRITERS: dict[str, Writer] = {
    "yolo": write_yolo,
    "coco": write_coco,
    "voc": write_voc,
    "folders": write_folders,
    "originals": write_originals,
}
_WITH_FIELDS = ("coco", "voc", "cvat", "labelme", "labelstudio", "kitti", "mot", "visdrone", "openimages")


def formats_for(dataset: Dataset) -> dict[str, str]:
    """The formats that suit this dataset, and what each gives. The most natural is first."""
    has_originals = any(holder_of(image)[1] >= 0 for image in dataset.images) or PATIENT in dataset.id_columns
    return _for_labels(dataset) | ({"originals": "Whole videos and scans"} if has_originals else {})


def _for_labels(dataset: Dataset) -> dict[str, str]:
    boxes = {"yolo": "YOLO", "coco": "COCO", "voc": "Pascal VOC"}
    match dataset.task, dataset.has_one_class_each:
        case "detect", has_one_each:
            return boxes | {"folders": "Class folders"} if has_one_each else boxes
        case "classify", has_one_each:
            return {"folders": "Class folders" if has_one_each else "Images and a table of classes"} | (
                {"coco": "COCO"} if dataset.format == "coco" else {}
            )
        case "regress", _:
            return {"folders": "Images and a table of targets"}
        case "segment", _:
            return {"folders": "Images and masks", "coco": "COCO"}
    return {"folders": "Folders"} | boxes


def writer_for(dataset: Dataset, format: str) -> Writer:
    if format not in WRITERS:
        raise SaspError(f"Unknown export format {format!r}. Choose from: {', '.join(WRITERS)}.")
    if format not in ("yolo", "folders", *formats_for(dataset)):
        if format == "originals":
            raise SaspError("This dataset has no videos, DICOM files or volumes to export whole. Use folders.")
        labels = {"segment": "masks", "regress": "a number for each image"}.get(dataset.task, "classes of whole images")
        raise SaspError(f"{format.upper()} holds boxes, and this dataset has {labels}. Use folders.")
    if format == "originals":
        return write_originals
    if dataset.task == "regress":
        return write_target_table
    if format == dataset.format == "coco":
        return CocoCopier(dataset)
    if dataset.task == "classify":
        return write_folders if dataset.has_one_class_each else write_class_table
    return write_masks if dataset.task == "segment" and format != "coco" else WRITERS[format]


def kept_images(dataset: Dataset, format: str) -> Keep:
    """In the dataset's own format, labels are copied, so their images must be too."""
    if format == "yolo":
        own = Keep.FOR_YOLO if Shapes(dataset).settings.get("channels", 3) in (1, 3) else Keep.ALL
        return own if dataset.format == "yolo" else Keep.NONE
    if format == "folders" and dataset.format in ("folders", "masks", "targets", "unlabelled"):
        return Keep.AGREED
    return Keep.ALL if format == dataset.format else Keep.RICH


def losses(shapes: Shapes, format: str) -> list[str]:
    """What the dataset's labels have, and this format cannot hold."""
    dataset, has_boxes = shapes.dataset, format not in ("folders", "originals")
    if format == dataset.format or dataset.task != "detect":
        return []
    has_outlines = format == "coco" or (format == "yolo" and not shapes.pose_shape)
    lost = {
        "boxes": not has_boxes,
        "polygons, masks and rotations": shapes.has_outlines and not has_outlines,
        "keypoints": shapes.pose_shape and format not in ("coco", "yolo"),
        "crowd regions": dataset.native.get("has_crowds"),
        "ids, attributes and further fields": dataset.format in _WITH_FIELDS,
    }
    return [what for what, applies in lost.items() if applies]
