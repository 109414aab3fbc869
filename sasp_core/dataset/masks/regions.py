"""Where in an image each class lies, by its masks."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sasp_core.dataset.geometry import UPRIGHT
from sasp_core.dataset.masks.pixels import read_mask
from sasp_core.dataset.model import Dataset

ANY_CLASS = -1


def regions_of(dataset: Dataset, row: int, size: tuple[int, int]) -> dict[int, NDArray[np.bool_]]:
    """By class, upright and at this size. Where the masks are not the labels, all that they mark is `ANY_CLASS`."""
    meaning = dataset.native.get("mask_classes", {})
    masks = dataset.masks.get(dataset.images[row], ())
    regions: dict[int, NDArray[np.bool_]] = {}
    for mask in masks:
        if mask.layer not in (meaning["of_layer"] if meaning else [masks[0].layer]):
            continue
        pixels = read_mask(dataset.folder / mask.file)
        whole = meaning["of_layer"][mask.layer] if meaning else ANY_CLASS
        class_of_value = dict(meaning["of_value"]) if whole is None else {}
        for value in pixels.shares():
            by_colour = meaning and meaning["by_colour"] and value < len(pixels.palette)
            meant = pixels.palette[value] if by_colour else value
            class_id = class_of_value.get(meant) if whole is None else whole if meant else None
            if class_id is not None:
                region = Image.fromarray(pixels.values == value)
                region = region.transpose(UPRIGHT[mask.turn]) if mask.turn > 1 else region
                regions[class_id] = np.asarray(region.resize(size, Image.Resampling.NEAREST)) | regions.get(
                    class_id, False
                )
    return regions
