"""What a reader is, and the readers in their order of precedence."""

from typing import Protocol

from sasp_core.dataset.drafts.draft import Draft
from sasp_core.dataset.formats import (
    box_table,
    coco,
    cvat,
    dota,
    folders,
    hugging_face,
    kitti,
    label_studio,
    labelme,
    masks,
    mot,
    open_images,
    visdrone,
    voc,
    yolo,
)
from sasp_core.dataset.masks.pictures import Pictures


class Reader(Protocol):
    """A module."""

    TITLE: str

    def find(self, pictures: Pictures) -> list[str]:
        """The files that are plainly in this format. It reads only their starts."""

    def read(self, draft: Draft, files: list[str]) -> None:
        """Note in the draft what these files say, and what is wrong with them."""


SHAPE_READERS: dict[str, Reader] = {
    "visdrone": visdrone,
    "yolo": yolo,
    "coco": coco,
    "voc": voc,
    "labelme": labelme,
    "cvat": cvat,
    "labelstudio": label_studio,
    "kitti": kitti,
    "dota": dota,
    "mot": mot,
    "openimages": open_images,
    "huggingface": hugging_face,
    "csv": box_table,
}
READERS: dict[str, Reader] = SHAPE_READERS | {"folders": folders, "masks": masks}
TITLES = {name: reader.TITLE for name, reader in READERS.items()} | {
    "targets": "A continuous target",
    "unlabelled": "Unlabelled",
}
