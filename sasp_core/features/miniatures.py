"""Each image in 16 × 16 shades of grey, and how it is stored. Its copies are sought by these."""

import io
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sasp_core.dataset.files.members import read_picture
from sasp_core.dataset.files.probe import is_deep, opened
from sasp_core.errors import check_memory
from sasp_core.features.decode import decode, has_further_bands
from sasp_core.features.per_content import per_content
from sasp_core.features.pixel_digests import has_pages
from sasp_core.progress import Progress, silent

SIDE = 16
MINIATURE = np.dtype(
    [
        ("shades", "<f2", SIDE**2),  # from 0 to 255
        ("size", "<i4", 2),  # upright; zeros if the image cannot be decoded
        ("codec", "<u4"),  # a checksum of a lossy format and its settings, or LOSSLESS
        ("step", "<f4"),  # by which JPEG has rounded the broadest waves
        ("is_shown_whole", "?"),  # 8-bit RGB holds all that the file does
    ]
)
LOSSLESS = 0

_KIND = "miniature-v2"
_DECODED = 8 * SIDE
_USUAL_STEP = 6.0  # for the lossy formats that do not say


def miniatures(paths: list[str], digests: list[str], progress: Progress = silent) -> NDArray[Any]:
    """A `MINIATURE` for each."""
    known = per_content(_KIND, _of_file, paths, digests, "Looking for copies", progress)
    return np.frombuffer(b"".join(known.get(key, bytes(MINIATURE.itemsize)) for key in digests), MINIATURE)


def _of_file(path: str) -> bytes:
    try:
        data = read_picture(path)
        grey, stored = decode(data, at_least=_DECODED).convert("F"), opened(io.BytesIO(data))
        is_shown_whole = stored is not None and not (is_deep(stored) or has_pages(stored) or has_further_bands(data))
    except Exception as error:  # Pillow's plugins raise many types on damaged files
        check_memory(error, path)
        return b""
    size = sorted(stored.size if stored else grey.size, reverse=grey.width > grey.height)
    shades = np.asarray(grey.resize((SIDE, SIDE), Image.Resampling.BILINEAR)).ravel()
    return np.array((shades, size, *_compression(stored, data), is_shown_whole), MINIATURE).tobytes()


def _compression(image: Image.Image | None, data: bytes) -> tuple[int, float]:
    """The codec and the step."""
    if tables := getattr(image, "quantization", None):
        steps = np.reshape(tables[min(tables)], (8, 8))
        return zlib.crc32(steps.astype("<u2").tobytes()), float(steps[:3, :3].mean())
    if image and (image.format in ("AVIF", "JPEG2000") or (image.format == "WEBP" and b"VP8L" not in data[:64])):
        return zlib.crc32(image.format.encode()), _USUAL_STEP
    return LOSSLESS, 0
