"""A digest of an image's pixels, which neither a lossless format nor metadata changes."""

import hashlib
import io

import numpy as np
from PIL import Image, ImageOps

from sasp_core.dataset.files.bands import is_stack, read_bands
from sasp_core.dataset.files.probe import is_deep, opened
from sasp_core.features.decode import measured


def pixel_digest(data: bytes) -> str:
    """Of the upright pixels at full depth, with any fourth band. Empty if the file is a stack."""
    file = io.BytesIO(data)
    if (image := opened(file)) is None:
        if is_stack(file):
            return ""
        pixels = read_bands(file)[0]
    elif has_pages(image):  # the others may differ
        return ""
    elif image.mode[0] in "IF":
        pixels = np.asarray(ImageOps.exif_transpose(image), np.float64)
    elif is_deep(image) and (found := measured(data)):  # Pillow keeps only the high byte of deep colour
        pixels = found.values
    else:
        pixels = np.asarray(ImageOps.exif_transpose(image).convert("RGBA"))
    digest = hashlib.sha256(f"{pixels.shape}{pixels.dtype}".encode())
    digest.update(np.ascontiguousarray(pixels).data)
    return digest.hexdigest()


def has_pages(image: Image.Image) -> bool:
    return getattr(image, "n_frames", 1) > 1 and image.format != "MPO"
