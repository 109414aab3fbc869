"""COCO's run-length masks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco_mask

from sasp_core.dataset.files.probe import MAX_PIXELS


def _runs(counts: str | list[int]) -> list[int]:
    """pycocotools trusts a mask's runs, and a wrong one crashes it. So they are unpacked here, to be checked."""
    if not isinstance(counts, str):
        return [int(run) for run in counts]
    runs: list[int] = []
    value = shift = 0
    for code in (ord(character) - 48 for character in counts):
        value, shift = value | (code & 0x1F) << shift, shift + 5
        if not code & 0x20:
            runs.append(value - (1 << shift) * bool(code & 0x10) + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs


def decoded(rle: dict[str, Any]) -> NDArray[np.uint8]:
    (height, width), runs = map(int, rle["size"]), _runs(rle["counts"])
    if not 0 < height * width <= MAX_PIXELS or sum(runs) != height * width:
        raise ValueError("the runs do not fill the mask")
    return np.repeat((np.arange(len(runs)) % 2).astype(np.uint8), runs).reshape(width, height).T


def encoded(pixels: NDArray[Any], *, compress: bool = True) -> dict[str, Any]:
    if compress:
        counts = coco_mask.encode(np.asfortranarray(pixels, np.uint8))["counts"].decode()
    else:
        changes = np.flatnonzero(np.diff(pixels.T.ravel().astype(bool), prepend=False))
        counts = np.diff(changes, prepend=0, append=pixels.size).tolist()
    return {"size": list(pixels.shape), "counts": counts}


def box_of(rle: dict[str, Any]) -> tuple[float, float, float, float]:
    """Left, top, width and height."""
    pixels = decoded(rle)
    columns, rows = np.flatnonzero(pixels.any(axis=0)), np.flatnonzero(pixels.any(axis=1))
    return int(columns[0]), int(rows[0]), int(np.ptp(columns)) + 1, int(np.ptp(rows)) + 1
