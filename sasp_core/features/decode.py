"""Any picture, as upright 8-bit RGB."""

import io
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from sasp_core.dataset.files.bands import read_bands, shape_of
from sasp_core.dataset.files.members import read_picture
from sasp_core.dataset.files.probe import is_deep, opened

_GDAL_NO_DATA = 42113
_BACKDROP = (128, 128, 128, 255)  # black and white shapes on a clear background both stay visible


Levels = tuple[float, float]
"""The values that become black and white."""


class Measured(NamedTuple):
    """A picture that Pillow does not show in 8 bits: upright, in grey or in its first three bands."""

    values: NDArray[np.number]
    has_data: NDArray[np.bool_] | None = None

    @property
    def is_deep(self) -> bool:
        return self.values.dtype != np.uint8

    @property
    def is_blank(self) -> bool:
        return self.has_data is not None and not self.has_data.any()

    @property
    def finite(self) -> NDArray[np.float32]:
        return np.nan_to_num(self.values.astype(np.float32), posinf=0, neginf=0)

    @property
    def levels(self) -> Levels:
        known = self.finite if self.has_data is None or self.is_blank else self.finite[self.has_data]
        low, high = np.percentile(known, [0.05, 99.95])  # a few hot pixels must not set the range
        if high <= low:
            low, high = known.min(), known.max() if np.ptp(known) else known.min() + 1
        return low, high

    def shown(self, levels: Levels | None) -> Image.Image:
        if not self.is_deep:
            return Image.fromarray(np.ascontiguousarray(self.values)).convert("RGB")
        (low, high), finite = (0, 1) if self.is_blank else levels or self.levels, self.finite
        if self.has_data is not None:
            finite[~self.has_data] = low
        return Image.fromarray(np.clip((finite - low) * (255 / (high - low)), 0, 255).astype(np.uint8)).convert("RGB")


def measured(data: bytes) -> Measured | None:
    """None for an ordinary picture."""
    stored = opened(file := io.BytesIO(data))
    if stored is None or (stored.mode[0] in "IF" and _has_gaps(stored)):
        bands, has_data = read_bands(file)
        return Measured(bands[..., :3] if bands.shape[2] >= 3 else bands[..., 0], has_data)
    if is_deep(stored) and stored.mode in ("RGB", "RGBA"):
        # Pillow keeps only the high byte of deep colour. OpenCV keeps both, and turns the image upright.
        return Measured(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR_RGB))
    return Measured(np.asarray(ImageOps.exif_transpose(stored))) if stored.mode[0] in "IF" else None


def decode(data: bytes, *, at_least: int | None = None, levels: Levels | None = None) -> Image.Image:
    """With `at_least`, a JPEG is decoded at the smallest scale that keeps that many pixels a side.

    Images of more than 8 bits a channel are stretched between the `levels`, or else to their own range, since 12-bit
    data in a 16-bit file would otherwise come out white or black.
    """
    if found := measured(data):
        return found.shown(levels)
    stored = Image.open(io.BytesIO(data))
    if at_least:
        stored.draft("RGB", (at_least, at_least))
    image = ImageOps.exif_transpose(stored)
    if image.has_transparency_data and not _has_a_band_for_alpha(image):
        image = Image.alpha_composite(Image.new("RGBA", image.size, _BACKDROP), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def has_further_bands(data: bytes) -> bool:
    """Does the file hold bands that `decode` does not show?"""
    file = io.BytesIO(data)
    image = opened(file)
    return shape_of(file)[2] not in (1, 3) if image is None else _has_a_band_for_alpha(image)


def _has_gaps(image: Image.Image) -> bool:
    """May it mark pixels as holding no data, as elevation models do?"""
    return image.format == "TIFF" and (image.mode in ("F", "I") or _GDAL_NO_DATA in image.getexif())


def _has_a_band_for_alpha(image: Image.Image) -> bool:
    """Near-infrared and depth are often tagged as alpha. Transparency is clear or opaque, but for its edges."""
    if image.mode not in ("RGBA", "LA"):
        return False
    clear, *partial, opaque = image.getchannel("A").histogram()
    is_measured = sum(partial) > max(3 * opaque, clear / 10) or not (sum(partial) or opaque)
    # One colour under a varying alpha is a drawing that only its alpha shows.
    return is_measured and np.ptp(np.asarray(image.convert("L"))) > 0


def fitted(image: Image.Image, side: int) -> Image.Image:
    """The image scaled, up or down, so that its longer edge is `side`."""
    scale = side / max(image.size)
    size = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
    return image.resize(size, Image.Resampling.BICUBIC)


def thumbnail(path: Path, side: int) -> Image.Image:
    return fitted(decode(read_picture(path), at_least=side), side)
