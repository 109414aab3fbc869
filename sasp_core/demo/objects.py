"""Painting a road and the labelled objects onto the ground."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from sasp_core.demo.terrain import Colour, Picture

CLASSES = ("building", "vehicle", "helipad")

Box = tuple[int, NDArray[np.float64]]  # class, and xyxy in pixels

_ROOFS = [(184, 82, 58), (160, 66, 52), (98, 108, 124), (200, 116, 70)]
_PAINTS = [(240, 240, 238), (214, 44, 44), (40, 98, 204), (248, 200, 40)]


class _Stamp:
    """Draws rectangles in an object's own turned frame, where it spans -1 to 1 each way."""

    def __init__(self, picture: Picture, centre: NDArray[np.float64], half: tuple[float, float], turn: float) -> None:
        self.picture, self.centre = picture, centre
        self.axes = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]) * np.array(half)[:, None]

    def corners(self, left: float = -1, top: float = -1, right: float = 1, bottom: float = 1) -> NDArray[np.float64]:
        return np.array([(left, top), (right, top), (right, bottom), (left, bottom)]) @ self.axes + self.centre

    def fill(self, colour: Colour | NDArray[np.float64], *edges: float) -> None:
        cv2.fillConvexPoly(self.picture, self.corners(*edges).round().astype(np.int32), np.array(colour).tolist())

    def shadow(self, length: float) -> None:
        cast = np.vstack([self.corners(), self.corners() + length]).astype(np.int32)
        shaded = cv2.fillConvexPoly(np.zeros(self.picture.shape[:2], np.uint8), cv2.convexHull(cast), 1)
        self.picture[shaded > 0] *= 0.55

    @property
    def xyxy(self) -> NDArray[np.float64]:
        return np.append(self.corners().min(axis=0), self.corners().max(axis=0))


def populate(rng: Generator, picture: Picture, *, traffic: float, housing: float, helipad: bool) -> list[Box]:
    """`traffic` and `housing` are the shares of the road and of the plots that are taken."""
    height, width = picture.shape[:2]
    x = np.arange(width)
    waves = (np.sin(x / rng.uniform(180, 420) + rng.uniform(0, 7)) for _ in range(2))
    road = np.column_stack([x, height * (0.62 + 0.06 * sum(waves))])
    for colour, thickness in (((176, 168, 150), 56), ((78, 80, 86), 46)):
        cv2.polylines(picture, [road.astype(np.int32)], False, colour, thickness)
    cv2.polylines(
        picture, [road[at : at + 22].astype(np.int32) for at in range(0, width, 50)], False, (226, 222, 200), 2
    )
    boxes = []
    for at in range(60, width - 60, 130):
        if rng.random() < traffic:
            boxes.append((1, _vehicle(rng, picture, road[at], np.arctan((road[at + 9, 1] - road[at - 9, 1]) / 18))))
    plots = range(110, width - 110, 190)
    pad = plots[len(plots) // 2] if helipad else None
    for at in plots:
        centre = road[at] + (0, rng.choice([-1, 1]) * rng.uniform(98, 122))
        if at == pad:
            boxes.append((2, _helipad(picture, centre)))
        elif rng.random() < housing:
            boxes.append((0, _building(rng, picture, centre)))
    return boxes


def _vehicle(rng: Generator, picture: Picture, centre: NDArray[np.float64], turn: float) -> NDArray[np.float64]:
    stamp, paint = _Stamp(picture, centre, (rng.uniform(32, 40), 17), turn), np.array(_PAINTS[rng.integers(4)], float)
    stamp.shadow(5)
    stamp.fill(paint)
    stamp.fill((30, 42, 56), -0.65, -0.8, 0.55, 0.8)
    stamp.fill(paint * 0.92, -0.45, -0.75, 0.2, 0.75)
    return stamp.xyxy


def _building(rng: Generator, picture: Picture, centre: NDArray[np.float64]) -> NDArray[np.float64]:
    stamp = _Stamp(picture, centre, (rng.uniform(48, 68), rng.uniform(34, 44)), rng.uniform(-0.3, 0.3))
    roof = np.array(_ROOFS[rng.integers(4)], float)
    stamp.fill((196, 190, 174), -1.18, -1.25, 1.18, 1.25)
    stamp.shadow(13)
    stamp.fill(roof * 0.78)
    stamp.fill(roof * 1.12, -1, -1, 1, 0)
    stamp.fill(roof * 0.6, -1, -0.03, 1, 0.03)
    stamp.fill((70, 66, 66), 0.4, -0.6, 0.58, -0.3)
    return stamp.xyxy


def _helipad(picture: Picture, centre: NDArray[np.float64]) -> NDArray[np.float64]:
    stamp = _Stamp(picture, centre, (54, 54), 0)
    stamp.fill((226, 226, 220))
    stamp.fill((54, 60, 70), -0.93, -0.93, 0.93, 0.93)
    cv2.circle(picture, centre.astype(int).tolist(), 42, (250, 204, 40), 6)
    for edges in ((-0.34, -0.42, -0.18, 0.42), (0.18, -0.42, 0.34, 0.42), (-0.2, -0.08, 0.2, 0.08)):
        stamp.fill((250, 250, 250), *edges)
    return stamp.xyxy
