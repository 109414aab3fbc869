"""Shapes: from a label file's pixels to fractions of the upright image."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from PIL import Image

Point = tuple[float, float]
Corners = tuple[float, float, float, float]

UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
"""By EXIF orientation, what turns stored pixels upright."""

_ELLIPSE_POINTS = 32


class Shape(NamedTuple):
    xyxy: Corners
    outline: str = ""  # of a polygon or a rotated box: "x y x y …"
    native: str = ""  # what only an export to the same format can keep
    is_difficult: bool = False
    is_reduced: bool = False  # it is the box of a painted shape, whose pixels are not read


class Frame(NamedTuple):
    """The pixel grid that a label file's coordinates refer to."""

    width: float
    height: float
    orientation: int = 1  # the EXIF turn that is still to be applied

    def point(self, x: float, y: float) -> Point:
        x, y = x / self.width, y / self.height
        if self.orientation >= 5:
            x, y = y, x
        return 1 - x if self.orientation in (2, 3, 6, 7) else x, 1 - y if self.orientation in (3, 4, 7, 8) else y

    def box(self, x1: float, y1: float, x2: float, y2: float) -> Shape:
        """Either pair of opposite corners will do."""
        if self.orientation == 1:
            x1, y1, x2, y2 = x1 / self.width, y1 / self.height, x2 / self.width, y2 / self.height
        else:
            (x1, y1), (x2, y2) = self.point(x1, y1), self.point(x2, y2)
        x1, x2 = (x2, x1) if x2 < x1 else (x1, x2)
        y1, y2 = (y2, y1) if y2 < y1 else (y1, y2)
        return Shape((x1, y1, x2, y2))

    def sized_box(self, x: float, y: float, width: float, height: float) -> Shape:
        return self.box(x, y, x + max(width, 0), y + max(height, 0))

    def polygon(self, points: Iterable[Sequence[float]]) -> Shape:
        fractions = [self.point(x, y) for x, y in points]
        if len(fractions) < 3:
            raise ValueError("a polygon needs three points")
        return outlined(fractions)

    def turned_box(self, corners: Corners, degrees: float, pivot: Point | None = None) -> Shape:
        """Turned clockwise, about its centre unless there is a pivot."""
        x1, y1, x2, y2 = corners
        if degrees % 360 == 0:
            return self.box(*corners)
        degrees = degrees % 360  # which makes infinity NaN, and so the box a fault
        points = [(x1, y1), (x2, y1), (x2, y2), (x1, y2)]
        return self.polygon(_turned(points, degrees, pivot or ((x1 + x2) / 2, (y1 + y2) / 2)))

    def ellipse(self, x: float, y: float, across: float, down: float, degrees: float = 0) -> Shape:
        """From its centre and radii."""
        angles = [math.tau * at / _ELLIPSE_POINTS for at in range(_ELLIPSE_POINTS)]
        points = [(x + across * math.cos(angle), y + down * math.sin(angle)) for angle in angles]
        return self.polygon(_turned(points, degrees, (x, y)))


def _turned(points: list[Point], degrees: float, pivot: Point) -> list[Point]:
    centre, turn = complex(*pivot), complex(math.cos(math.radians(degrees)), math.sin(math.radians(degrees)))
    moved = ((complex(*point) - centre) * turn + centre for point in points)
    return [(one.real, one.imag) for one in moved]


def outlined(points: Sequence[Point]) -> Shape:
    if not points or not all(math.isfinite(x + y) for x, y in points):
        return Shape((math.nan,) * 4 if points else (2, 2, 3, 3))
    xs, ys = zip(*points, strict=True)
    return Shape((min(xs), min(ys), max(xs), max(ys)), " ".join(f"{x:.7f} {y:.7f}" for x, y in points))


def paired(values: Sequence[float]) -> list[Point]:
    return list(zip(values[::2], values[1::2], strict=True))


def points_of(outline: str) -> list[Point]:
    return paired([float(value) for value in outline.split()])


def clipped(points: Sequence[Point], *, keep_count: bool = False) -> list[Point]:
    """The part of a polygon inside the image. With `keep_count`, corners move in, so that four stay four."""
    inside = list(points)
    for axis, edge, sign in ((0, 0, 1), (0, 1, -1), (1, 0, 1), (1, 1, -1)):
        before, inside = inside, []
        for last, point in zip(before[-1:] + before[:-1], before, strict=True):
            was_in, is_in = (sign * (one[axis] - edge) >= 0 for one in (last, point))
            if was_in != is_in:
                share = (edge - last[axis]) / (point[axis] - last[axis])
                inside.append((last[0] + share * (point[0] - last[0]), last[1] + share * (point[1] - last[1])))
            if is_in:
                inside.append(point)
    kept = points if keep_count and inside else inside
    return [(min(max(0.0, x), 1.0), min(max(0.0, y), 1.0)) for x, y in kept]
