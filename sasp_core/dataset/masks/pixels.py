"""What tells a mask from a photograph, and the values that a mask holds."""

from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from sasp_core.dataset.files.bands import read_bands
from sasp_core.dataset.files.containers.contents import size_of
from sasp_core.dataset.files.members import open_picture
from sasp_core.dataset.files.probe import opened
from sasp_core.errors import check_memory

COLOUR = 1 << 32
"""Added to 0xRRGGBB, so that no colour is taken for a plain value. Black is 0."""

_COMPRESSED = ("JPEG", "PNG", "GIF", "WEBP")
_SIDE = 512
_NEAR = 14
_MOST_LEVELS = 32
_STRAYS = 8  # with more values than this that fill no 3×3 square, those are blurred edges, not classes


class Look(IntEnum):
    PHOTO = 0
    STARK = 1  # mostly black and white, as digits and scans are
    SMOOTH = 2  # a few colours, though not exactly: a lossy mask in colour, or a plain scene
    DRAWN = 3  # flat, but on white, as sketches and clip art are
    SOFT = 4  # black and white but for its edges
    FLAT = 5  # regions of exactly one value


def look_of(path: Path) -> Look:
    try:
        with open_picture(path) as file:
            size = size_of(file)
            if (image := opened(file)) is None:
                return _look(read_bands(file)[0].astype(np.float32))
            if image.format in _COMPRESSED and size > 4000 + image.width * image.height / 2:
                return Look.PHOTO  # no mask compresses so badly
            image.draft(None, (_SIDE // 4, _SIDE // 4))
            return _look(np.atleast_3d(np.asarray(image if image.mode[0] in "LIFP" else image.convert("RGB"))))
    except Exception as error:  # Pillow's plugins raise many types on damaged files, which are reported elsewhere
        check_memory(error, path)
        return Look.PHOTO


def _look(pixels: NDArray[np.number]) -> Look:
    step = max(1, max(pixels.shape[:2]) * 4 // _SIDE)
    here, right, below = (
        np.nan_to_num(part[::step, ::step].astype(np.float32))
        for part in (pixels[:-1, :-1], pixels[:-1, 1:], pixels[1:, :-1])
    )
    change = np.maximum(abs(here - right), abs(here - below)).max(axis=2)
    grey = here.mean(axis=2)
    values, counts = np.unique(grey, return_counts=True)
    is_subject = grey != values[counts.argmax()]
    is_grey = pixels.dtype == np.uint8 and np.ptp(here, axis=2).mean() < 2
    stark = ((grey < 24) | (grey > 230)).mean() * is_grey
    is_soft = stark >= 0.85 and (grey > 230).sum() >= 0.6 * (grey > 64).sum() > 0 and (grey < 24).any()
    is_thin = len(values) <= 4 and (change == 0).mean() >= 0.5  # vessels and cracks are all edge
    is_flat = is_thin or not is_subject.any() or (change[is_subject] == 0).mean() >= 0.6
    if (is_flat or is_soft) and pixels.dtype == np.uint8 and (grey > 230).mean() > 0.7:
        return Look.DRAWN
    if is_flat and not (is_soft and len(values) > _STRAYS):
        return Look.FLAT
    if is_soft or pixels.dtype != np.uint8:
        return Look.SOFT if is_soft else Look.PHOTO
    coarse = np.unique((here[..., :3] + 32) // 64 @ [25, 5, 1][: here.shape[2]], return_counts=True)[1]
    if (
        np.median(change[grey > 24] if grey.max() > 24 else change) <= 2
        and np.sort(coarse)[-8:].sum() >= 0.9 * grey.size
        and np.ptp(here) > 30
    ):
        return Look.SMOOTH
    return Look.STARK if stark >= 0.5 else Look.PHOTO


@dataclass(frozen=True, eq=False)
class MaskPixels:
    values: NDArray[np.int64]
    palette: list[int]  # the colour of each value, if the file has a palette
    is_blurred: bool

    def shares(self) -> dict[int, float]:
        """The share of the pixels that each value has."""
        values, counts = _runs(self.values)
        if self.is_blurred or len(values) > _STRAYS:
            inner, rows, columns = self.values[1:-1, 1:-1], *self.values.shape
            is_solid = np.ones(inner.shape, bool)
            for y, x in np.ndindex(3, 3):
                is_solid &= self.values[y : rows - 2 + y, x : columns - 2 + x] == inner
            is_real = np.isin(values, _runs(inner[is_solid])[0]) | (values == 255) & self.is_blurred & (
                len(values) <= 2
            )
            if self.is_blurred or np.count_nonzero(~is_real) > _STRAYS:
                values, counts = values[is_real], counts[is_real]
        return dict(zip(values.tolist(), (counts / self.values.size).tolist(), strict=True))


def _runs(values: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.number]]:
    """`np.unique` with counts, which sorts a mask's few runs and not its many pixels."""
    flat = values.ravel()
    starts = np.flatnonzero(np.append(True, flat[1:] != flat[:-1])[: len(flat)])
    distinct, which = np.unique(flat[starts], return_inverse=True)
    return distinct, np.bincount(which, np.diff(starts, append=len(flat)))


def as_value(red: int, green: int, blue: int) -> int:
    return red if red == green == blue else COLOUR + (red << 16 | green << 8 | blue)


def read_mask(path: Path) -> MaskPixels:
    """Grey is a plain value even in a colour file. In a lossy file, pixels take the nearest of its regions' values."""
    with open_picture(path) as file:
        if (stored := opened(file)) is None:
            bands = read_bands(file)[0]
            return MaskPixels(_whole(bands[..., 0]) if bands.shape[2] == 1 else _one_hot(bands), [], False)
        is_lossy, image = stored.format in ("JPEG", "MPO"), ImageOps.exif_transpose(stored)
    if image.mode == "P":
        colours = np.reshape(image.getpalette() or [], (-1, 3)).tolist()
        return MaskPixels(np.asarray(image, np.int64), [as_value(*colour) for colour in colours], False)
    if image.mode[0] in "IF":
        return MaskPixels(_whole(np.asarray(image)), [], False)
    if image.has_transparency_data:
        image = _without_alpha(image.convert("RGBA"))
    pixels = np.asarray(image if image.mode == "L" else image.convert("RGB"), np.int64)
    if pixels.ndim == 3 and (np.ptp(pixels, axis=2).max() < (24 if is_lossy else 1)):
        pixels = pixels[..., 1]
    if pixels.max() > _NEAR * 2 and (is_lossy or (pixels.ndim == 2 and _has_soft_edges(pixels))):
        pixels, is_lossy = _snapped(np.atleast_3d(pixels)).reshape(pixels.shape), True
    if pixels.ndim == 3:
        red, green, blue = np.moveaxis(pixels, 2, 0)
        pixels = np.where((red == green) & (red == blue), red, COLOUR + (red << 16 | green << 8 | blue))
    return MaskPixels(pixels, [], is_lossy)


def _snapped(pixels: NDArray[np.int64]) -> NDArray[np.int64]:
    """A region is where a 5×5 square hardly varies. Black and white always count, as thin lines fill no square."""
    small, square = np.ascontiguousarray(pixels, np.uint8), np.ones((5, 5), np.uint8)
    is_even = np.atleast_3d(cv2.morphologyEx(small, cv2.MORPH_GRADIENT, square)).max(axis=2) <= 4
    codes, counts = _runs(pixels[is_even] @ 256 ** np.arange(pixels.shape[2]))
    levels = [np.full(pixels.shape[2], end) for end in (0, 255)]
    for code in codes[np.argsort(-counts, kind="stable")[: 4 * _MOST_LEVELS]]:
        level = code // 256 ** np.arange(pixels.shape[2]) % 256
        if min(abs(level - other).max() for other in levels) > _NEAR and len(levels) < _MOST_LEVELS:
            levels.append(level)
    nearest, least = np.zeros(pixels.shape[:2], np.intp), np.full(pixels.shape[:2], 999)
    for at, level in enumerate(levels):
        gap = abs(pixels - level).sum(axis=2)
        nearest[gap < least], least = at, np.minimum(gap, least)
    return np.array(levels)[nearest]


def are_near(one: int, other: int) -> bool:
    """Could compression have made one value of the other?"""
    channels = [[value] * 3 if value < COLOUR else list((value - COLOUR).to_bytes(3)) for value in (one, other)]
    return bool(abs(np.diff(channels, axis=0)).max() <= _NEAR)


def _without_alpha(image: Image.Image) -> Image.Image:
    """On black, unless it is drawn in black, and then only its alpha shows it."""
    on_black = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image).convert("RGB")
    alpha = image.getchannel("A")
    return on_black if on_black.getbbox() or alpha.getextrema()[0] == 255 else alpha


def _has_soft_edges(grey: NDArray[np.int64]) -> bool:
    counts = np.bincount(grey.ravel(), minlength=256)
    return bool(np.count_nonzero(counts) > 4 * _STRAYS and counts[-25:].sum() >= 0.3 * counts[25:].sum())


def _whole(values: NDArray[np.number]) -> NDArray[np.int64]:
    """No-data values, which are negative or NaN, are background."""
    return np.nan_to_num(values.astype(float)).clip(0, COLOUR - 1).round().astype(np.int64)


def _one_hot(bands: NDArray[np.number]) -> NDArray[np.int64]:
    return np.where(bands.any(axis=2), bands.argmax(axis=2) + 1, 0)
