"""What pixel matching needs from one image: a small grey copy and its SIFT keypoints."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from itertools import product
from typing import TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sasp_core.features.decode import fitted

SIDE = 320
COUNT = 200
KIND = f"sift{COUNT}-{SIDE}-v1"
"""The cache key: it changes whenever the bytes of a sketch would."""

T = TypeVar("T")


def per_sketch(compute: Callable[["Sketch"], T]) -> Callable[["Sketch"], T]:
    """Keeps a result for as long as its sketch. Python 3.11's `cached_property` would let one thread in at a time."""
    name = f"_{compute.__name__}"

    @wraps(compute)
    def kept(sketch: "Sketch") -> T:
        known = vars(sketch)
        return known[name] if name in known else known.setdefault(name, compute(sketch))

    return kept


@dataclass(frozen=True, eq=False)
class Sketch:
    xy: NDArray[np.float32]  # in pixels of `grey`
    sift: NDArray[np.uint8]
    jpeg: bytes

    @property
    @per_sketch
    def grey(self) -> NDArray[np.uint8]:
        return cv2.imdecode(np.frombuffer(self.jpeg, np.uint8), cv2.IMREAD_GRAYSCALE)

    @property
    @per_sketch
    def small(self) -> NDArray[np.float32]:
        """Half size, where sensor noise and slight parallax no longer hide a shared scene."""
        size = [max(1, side // 2) for side in self.grey.shape[::-1]]
        return cv2.resize(self.grey.astype(np.float32), size, interpolation=cv2.INTER_AREA)

    @property
    @per_sketch
    def content(self) -> NDArray[np.uint8]:
        """1 on `small`, except on and near padding, a caption bar or a lens's dark surround."""
        small = self.small.round().astype(np.uint8)
        height, width = small.shape
        flat = np.zeros((height + 2, width + 2), np.uint8)
        for y, x in product((0, height - 1), (0, width - 1)):
            cv2.floodFill(small, flat, (x, y), 0, 3, 3, cv2.FLOODFILL_MASK_ONLY | cv2.FLOODFILL_FIXED_RANGE | 4)
        rest = cv2.morphologyEx(1 - flat[1:-1, 1:-1], cv2.MORPH_OPEN, np.ones((7, 7)))  # lettering is thinner
        if not rest.any():
            return np.ones_like(small)
        # The hull keeps a plain background between objects, such as the dark field around cells.
        outlines = np.vstack(cv2.findContours(rest, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])
        hull = cv2.fillConvexPoly(np.zeros_like(small), cv2.convexHull(outlines), 1)
        return cv2.erode(hull, np.ones((9, 9)))

    @property
    @per_sketch
    def descriptors(self) -> NDArray[np.float32]:
        """RootSIFT: unit vectors whose dot product is the Hellinger kernel."""
        sift = self.sift.astype(np.float32)
        return np.sqrt(sift / np.maximum(sift.sum(axis=1, keepdims=True), 1))

    def __reduce__(self) -> tuple[object, ...]:
        """Without what was derived from it, which is quicker to derive again than to send."""
        return Sketch, (self.xy, self.sift, self.jpeg)

    def to_bytes(self) -> bytes:
        return struct.pack("<I", len(self.xy)) + self.xy.tobytes() + self.sift.tobytes() + self.jpeg

    @classmethod
    def from_bytes(cls, data: bytes) -> "Sketch":
        (count,) = struct.unpack_from("<I", data)
        xy = np.frombuffer(data, np.float32, count * 2, 4).reshape(count, 2)
        sift = np.frombuffer(data, np.uint8, count * 128, 4 + xy.nbytes).reshape(count, 128)
        return cls(xy, sift, data[4 + xy.nbytes + sift.nbytes :])


def sketch(image: Image.Image) -> Sketch:
    grey = np.asarray(fitted(image.convert("L"), SIDE))
    points, sift = cv2.SIFT_create(nfeatures=COUNT, contrastThreshold=0.01).detectAndCompute(grey, None)
    xy = np.array([point.pt for point in points], np.float32).reshape(-1, 2)
    sift = np.empty((0, 128), np.uint8) if sift is None else sift.astype(np.uint8)
    # OpenCV's order depends on its threads, and ties can push it past the count.
    order = np.lexsort((sift.sum(axis=1), xy[:, 1], xy[:, 0], [-point.response for point in points]))[:COUNT]
    return Sketch(xy[order], sift[order], cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes())


def mirrored(descriptors: NDArray[np.float32]) -> NDArray[np.float32]:
    """The descriptors that the same points would have in a mirror: rows reversed, angles negated."""
    return descriptors.reshape(-1, 4, 4, 8)[:, ::-1, :, -np.arange(8)].reshape(-1, 128)
