"""The dataset of a split from 0.1.0, which knew no masks, fewer formats and only a few names for the class column."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from sasp_core.dataset.model import REVISED, Dataset
from sasp_core.errors import DatasetError
from sasp_core.links.analysis import Source, as_dataset
from sasp_core.settings import Settings

_BOXES = ("visdrone", "yolo", "coco", "voc", "csv")


def as_first_read(source: Source, settings: Settings, checksum_of_image: Mapping[str, int]) -> Settings:
    """The settings under which the folder gives the split's images and labels. If there are none, it has changed."""
    for format in [settings.format] if settings.format else [None, *_BOXES, "folders", "unlabelled"]:
        found = None
        for masks in (True, False):
            with suppress(DatasetError):
                found = as_dataset(source, tried := settings.but(format=format, masks=masks))
                if _fits(found, checksum_of_image):
                    return tried
        if format is None and found and found.format in _BOXES:  # 0.1.0 would have read these labels too
            break
    return settings


def is_revised(dataset: Dataset) -> bool:
    """Its rotations, clipped polygons or merged spellings give other checksums, though no file has changed."""
    return REVISED.items() <= dataset.native.items()


def _fits(dataset: Dataset, checksum_of_image: Mapping[str, int]) -> bool:
    if not checksum_of_image.keys() <= dataset.row_of_image.keys():
        return False
    rows = [dataset.row_of_image[image] for image in checksum_of_image]
    return is_revised(dataset) or np.array_equal(dataset.label_checksums[rows], list(checksum_of_image.values()))
