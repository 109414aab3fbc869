"""Could two JPEGs of one size be one picture, rounded in two ways?"""

import io

import numpy as np
from PIL import ExifTags, Image
from scipy.fft import dctn

_SLACK = 3  # for the rounding of colours
_STRAYS = 0.002  # of the blocks
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_BAND = 256  # rows at a time


def is_rounded_alike(one: bytes, other: bytes) -> bool:
    """JPEG moves each wave of each 8 × 8 block by half its step at most. True if the files cannot tell."""
    images = [Image.open(io.BytesIO(data)) for data in (one, other)]
    tables = [getattr(image, "quantization", None) for image in images]
    if not (tables[0] and tables[1]) or images[0].size != images[1].size or _turn(images[0]) != _turn(images[1]):
        return True
    allowed = sum(np.reshape(table[min(table)], (8, 8)) for table in tables if table) / 2 + _SLACK
    (width, height), strays = (side // 8 * 8 for side in images[0].size), 0
    for top in range(0, height, _BAND):
        box = (0, top, width, min(top + _BAND, height))
        band = np.stack([np.asarray(image.crop(box).convert("RGB")) for image in images])
        blocks = band.reshape(2, -1, 8, width // 8, 8, 3).swapaxes(2, 3).reshape(2, -1, 8, 8, 3)
        blocks = blocks[:, ~((blocks == 0) | (blocks == 255)).any(axis=(0, 2, 3, 4))]  # clipping moves waves further
        waves = dctn((blocks[0].astype(np.float32) - blocks[1]) @ _LUMA, axes=(1, 2), norm="ortho")
        strays += int((np.abs(waves) > allowed).any(axis=(1, 2)).sum())
    return strays <= _STRAYS * width * height / 64


def _turn(image: Image.Image) -> int:
    return image.getexif().get(ExifTags.Base.Orientation, 1)
