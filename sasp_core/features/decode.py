"""Any picture, as upright 8-bit RGB."""

import io
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from sasp_core.dataset.probe import is_deep

_BACKDROP = (128, 128, 128, 255)  # black and white shapes on a clear background both stay visible


def decode(data: bytes, *, at_least: int | None = None) -> Image.Image:
    """With `at_least`, a JPEG is decoded at the smallest scale that keeps that many pixels a side.

    Images of more than 8 bits a channel are stretched to their own range, since 12-bit data in a
    16-bit file would otherwise come out white or black.
    """
    with Image.open(io.BytesIO(data)) as opened:
        if is_deep(opened) and opened.mode in ("RGB", "RGBA"):
            # Pillow keeps only the high byte of deep colour. OpenCV keeps both, and turns the image upright.
            return _stretched(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR_RGB))
        if at_least:
            opened.draft("RGB", (at_least, at_least))
        image = ImageOps.exif_transpose(opened)
    if image.mode[0] in "IF":
        return _stretched(np.asarray(image))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, _BACKDROP), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _stretched(values: NDArray[np.number]) -> Image.Image:
    finite = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)
    low, high = np.percentile(finite, [0.05, 99.95])  # a few hot pixels must not set the range
    if high <= low:
        low, high = finite.min(), max(finite.max(), finite.min() + 1)
    return Image.fromarray(np.clip((finite - low) * (255 / (high - low)), 0, 255).astype(np.uint8)).convert("RGB")


def fitted(image: Image.Image, side: int) -> Image.Image:
    """The image scaled, up or down, so that its longer edge is `side`."""
    scale = side / max(image.size)
    size = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
    return image.resize(size, Image.Resampling.BICUBIC)


def thumbnail(path: Path, side: int) -> Image.Image:
    return fitted(decode(path.read_bytes(), at_least=side), side)
