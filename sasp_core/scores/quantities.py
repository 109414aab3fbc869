"""Numbers that every image has, whatever the columns, and the images at either end of one."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse

from sasp_core.dataset.files.text import number
from sasp_core.dataset.labels import Regions
from sasp_core.dataset.model import Dataset
from sasp_core.rows import Rows

Quantities = Mapping[str, NDArray[np.float64]]
"""By name, a value for each image, or NaN."""

OBJECTS, OBJECT_SIZE = "number of objects", "object area (% of image)"
_CUTS = np.array([0.02, 0.05, *np.arange(1, 10) / 10, 0.95, 0.98])  # quantiles


def quantities_of(dataset: Dataset) -> Quantities:
    """Those that need no look at the pixels. An image's object area is that of its median box, or class of a mask."""
    labels, boxes, rows = dataset.labels, dataset.boxes, np.arange(len(dataset))
    found = {"megapixels": dataset.sizes.astype(float).prod(axis=1) / 1e6}
    owner, areas = boxes.image_row, (boxes.xyxy[:, 2:] - boxes.xyxy[:, :2]).astype(float).prod(axis=1)
    if len(owner):
        found[OBJECTS] = np.bincount(owner, minlength=len(rows)).astype(float)
    elif isinstance(labels, Regions):
        owner, areas = labels.image_row, labels.share.astype(float)
    if len(owner):
        found[OBJECT_SIZE] = np.where(np.isin(rows, owner), ndimage.median(100 * areas, owner, rows), np.nan)
    return found


def tails(name: str, values: NDArray[np.float64], rows: Rows) -> tuple[list[str], sparse.csr_array]:
    """The images up to, and from, each of some values that `rows` have: the sets' names, and a row for each set."""
    cuts = np.unique(np.nanquantile(values[rows], _CUTS, method="nearest"))
    digits = next((at for at in range(3, 17) if len({f"{cut:.{at}g}" for cut in cuts}) == len(cuts)), 17)
    shown = [np.format_float_positional(cut, digits, fractional=False, trim="-") for cut in cuts]
    ends = np.array(shown, float)[:, None]  # as rounded, so that a name says exactly which images it means
    names = [f"{name} {sign} {cut}" for sign in "≤≥" for cut in shown]
    return names, sparse.csr_array(np.vstack([values <= ends, values >= ends]))


def targets_of(dataset: Dataset) -> NDArray[np.float64]:
    """Where the labels are continuous."""
    targets = np.full(len(dataset), np.nan)
    targets[dataset.labels.image_row] = list(map(number, dataset.labels.texts(())))
    return targets


def class_titles(dataset: Dataset) -> list[str]:
    """The classes of a continuous target are its ranges."""
    return [f"{'target' if dataset.task == 'regress' else 'class'} {name}" for name in dataset.class_names]
