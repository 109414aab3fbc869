"""Any picture, as upright 8-bit RGB."""

import io
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from sasp_core.dataset.files.bands import read_bands, shape_of
from sasp_core.dataset.files.probe import is_deep, opened

_GDAL_NO_DATA = 42113
_BACKDROP = (128, 128, 128, 255)  # black and white shapes on a clear background both stay visible


def decode(data: bytes, *, at_least: int | None = None) -> Image.Image:
    """With `at_least`, a JPEG is decoded at the smallest scale that keeps that many pixels a side.

    Images of more than 8 bits a channel are stretched to their own range, since 12-bit data in a
    16-bit file would otherwise come out white or black.
    """
    file = io.BytesIO(data)
    if (stored := opened(file)) is None:
        return _from_bands(*read_bands(file))
    if is_deep(stored) and stored.mode in ("RGB", "RGBA"):
        # Pillow keeps only the high byte of deep colour. OpenCV keeps both, and turns the image upright.
        return _stretched(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR_RGB))
    if at_least:
        stored.draft("RGB", (at_least, at_least))
    image = ImageOps.exif_transpose(stored)
    if image.mode[0] in "IF":
        return _from_bands(*read_bands(file)) if _has_gaps(stored) else _stretched(np.asarray(image))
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


def _from_bands(values: NDArray[np.number], has_data: NDArray[np.bool_]) -> Image.Image:
    """The first three bands as red, green and blue, or the first alone as grey."""
    shown = values[..., :3] if values.shape[2] >= 3 else values[..., 0]
    if shown.dtype == np.uint8:
        return Image.fromarray(np.ascontiguousarray(shown)).convert("RGB")
    return _stretched(shown, has_data if has_data.any() else None)


def _stretched(values: NDArray[np.number], has_data: NDArray[np.bool_] | None = None) -> Image.Image:
    finite = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)
    measured = finite if has_data is None else finite[has_data]
    low, high = np.percentile(measured, [0.05, 99.95])  # a few hot pixels must not set the range
    if high <= low:
        low, high = measured.min(), measured.max() if np.ptp(measured) else measured.min() + 1
    if has_data is not None:
        finite[~has_data] = low
    return Image.fromarray(np.clip((finite - low) * (255 / (high - low)), 0, 255).astype(np.uint8)).convert("RGB")


def fitted(image: Image.Image, side: int) -> Image.Image:
    """The image scaled, up or down, so that its longer edge is `side`."""
    scale = side / max(image.size)
    size = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
    return image.resize(size, Image.Resampling.BICUBIC)


def thumbnail(path: Path, side: int) -> Image.Image:
    return fitted(decode(path.read_bytes(), at_least=side), side)
