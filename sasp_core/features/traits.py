"""What tells one thing from another of its kind: statistics of DINOv2's middle layers, and colours.

The last layer says what a thing is. Both of these favour the middle of the picture, since its edges show the framing.
"""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

DEPTHS = (5 / 12, 7 / 12, 9 / 12)
"""The layers that are used, as shares of the model's depth."""

_SPREAD = 0.3  # of the weights, as a share of the side
_BINS, _LOWEST, _RANGES = (4, 32, 32), (0, 88, 80), (256, 96, 112)  # of OpenCV's L, a and b
_COLOURS = int(np.prod(_BINS))
_LARGEST = float(np.finfo(np.float16).max)


def kind_for(model_key: str) -> str:
    """The cache key: it changes whenever the bytes would."""
    return f"traits-v1-{model_key}"


@cache
def centre_weights(side: int) -> NDArray[np.float32]:
    """For the cells of a square, row by row. They add up to 1."""
    along = np.exp(-(((np.arange(side) + 0.5) / side - 0.5) ** 2) / (2 * _SPREAD**2))
    return np.outer(along, along).ravel().astype(np.float32) / np.float32(along.sum() ** 2)


def colours(pixels: NDArray[np.uint8]) -> bytes:
    """The roots of a square picture's histogram, which is fine in hue and coarse in lightness."""
    lab = cv2.cvtColor(pixels, cv2.COLOR_RGB2LAB).reshape(-1, 3)
    cell = np.ravel_multi_index(((lab - np.array(_LOWEST)) * _BINS // _RANGES).T, _BINS, mode="clip")
    shares = np.bincount(cell, centre_weights(len(pixels)), _COLOURS)
    return np.round(255 * np.sqrt(shares.clip(0, 1))).astype(np.uint8).tobytes()


def packed(layers: NDArray[np.float32], of_colours: bytes) -> bytes:
    return of_colours + layers.clip(-_LARGEST, _LARGEST).astype(np.float16).tobytes()


def unpacked(stored: list[bytes]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The layers' statistics and the colours, a row for each image."""
    rows = np.frombuffer(b"".join(stored), np.uint8).reshape(len(stored), -1)
    return rows[:, _COLOURS:].view(np.float16).astype(np.float32), rows[:, :_COLOURS].astype(np.float32)
