"""A short fingerprint of an image's pixels, by which a split knows it after it was saved in another format."""

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sasp_core.dataset.files.members import read_picture
from sasp_core.errors import check_memory
from sasp_core.features.decode import decode
from sasp_core.features.keypoints import SIDE
from sasp_core.features.per_content import per_content
from sasp_core.progress import Progress, silent

KIND = "fingerprint-v1"
NONE = 0
"""Of an image that is plain, or cannot be read. It matches nothing."""


def fingerprint(image: Image.Image) -> bytes:
    """A perceptual hash: whether each of the 64 broadest waves in the picture is stronger than their median."""
    waves = cv2.dct(np.asarray(image.resize((32, 32), Image.Resampling.BOX).convert("L"), np.float32))[1:9, 1:9]
    return np.packbits(waves > np.median(waves) + 0.01).tobytes()


def fingerprints(paths: list[str], digests: list[str], progress: Progress = silent) -> NDArray[np.uint64]:
    """Most are in the cache, since they are taken while an image is decoded for its features."""
    known = per_content(KIND, _of_file, paths, digests, "Taking fingerprints", progress)
    return np.frombuffer(b"".join(known.get(key, bytes(8)) for key in digests), ">u8").astype(np.uint64)


def _of_file(path: str) -> bytes:
    try:
        return fingerprint(decode(read_picture(path), at_least=SIDE))
    except Exception as error:  # Pillow's plugins raise many types on damaged files
        check_memory(error, path)
        return b""
