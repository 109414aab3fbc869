"""Painting the ground, one function per terrain."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Picture = NDArray[np.floating]
Colour = tuple[float, float, float]
Shape = tuple[int, int]


def noise(rng: Generator, shape: Shape, size: float, octaves: int = 5) -> Picture:
    """Fractal noise with unit spread, whose largest features are about `size` pixels across."""
    total = np.zeros(shape, np.float32)
    for octave in range(octaves):
        grid = [max(2, round(side * 2**octave / size) + 1) for side in shape]
        total += (
            cv2.resize(rng.standard_normal(grid, np.float32), shape[::-1], interpolation=cv2.INTER_CUBIC) * 0.5**octave
        )
    return (total - total.mean()) / total.std()


def _ramp(values: Picture, stops: Sequence[float], colours: Sequence[Colour]) -> Picture:
    return np.dstack([np.interp(values, stops, channel) for channel in zip(*colours, strict=True)]).astype(np.float32)


def _lit(picture: Picture, height: Picture, strength: float) -> Picture:
    down, across = np.array(np.gradient(height))
    return picture * (1 + np.clip(strength * (down + across), -0.4, 0.25))[..., None]


def _trees(rng: Generator, picture: Picture, density: Picture, count: int, colours: Sequence[Colour]) -> Picture:
    height, width = density.shape
    for _ in range(count):
        x, y, radius = int(rng.integers(width)), int(rng.integers(height)), int(rng.integers(7, 16))
        if rng.random() < density[y, x]:
            colour = np.array(colours[int(rng.integers(len(colours)))]) * rng.uniform(0.8, 1.2)
            cv2.circle(picture, (x + radius // 2, y + radius // 2), radius, (picture[y, x] * 0.55).tolist(), -1)
            for shrink, light in ((1, 0.8), (0.75, 1), (0.4, 1.2)):
                nudge = round(radius * (1 - shrink) * 0.5)
                cv2.circle(picture, (x - nudge, y - nudge), round(radius * shrink), (colour * light).tolist(), -1)
    return picture


def _farmland(rng: Generator, shape: Shape) -> Picture:
    crops = np.array([(196, 176, 92), (112, 150, 66), (146, 112, 76), (168, 186, 88), (84, 126, 62), (216, 194, 120)])
    y, x = np.indices(shape, np.float32)
    turn = rng.uniform(-0.5, 0.5)
    u, v = x * np.cos(turn) + y * np.sin(turn), y * np.cos(turn) - x * np.sin(turn)
    column = (u // 290).astype(int) % 40
    field = (column * 7 + ((v + rng.uniform(0, 260, 40)[column]) // 260).astype(int)) % 97
    rows = np.sin(np.where(rng.random(97)[field] < 0.5, u, v) * rng.uniform(0.3, 0.6, 97)[field])
    picture = (
        crops[rng.integers(len(crops), size=97)][field] * (1 + 0.05 * rows + 0.05 * noise(rng, shape, 60))[..., None]
    )
    edges = cv2.morphologyEx(field.astype(np.uint8), cv2.MORPH_GRADIENT, np.ones((7, 7))) > 0
    picture[edges] = (92, 112, 62)
    return _trees(
        rng, picture.astype(np.float32), edges * 0.8 + 0.002, edges.size // 160, [(58, 104, 52), (78, 120, 54)]
    )


def _forest(rng: Generator, shape: Shape) -> Picture:
    cover = noise(rng, shape, 420)
    floor = _ramp(cover + 0.3 * noise(rng, shape, 24), (-1.8, -0.4, 1), [(150, 164, 90), (84, 118, 62), (36, 66, 42)])
    leaves: list[Colour] = [(44, 96, 56), (60, 116, 58), (38, 84, 60), (96, 130, 52), (168, 132, 48)]
    return _trees(rng, floor, np.clip(cover + 1, 0, 1), cover.size // 330, leaves[: rng.integers(3, 6)])


def _desert(rng: Generator, shape: Shape) -> Picture:
    y, x = np.indices(shape, np.float32)
    dunes = np.abs(np.sin((x + rng.uniform(-1, 1) * y) / rng.uniform(45, 80) + 1.3 * noise(rng, shape, 380, 3)))
    sand = _ramp(noise(rng, shape, 400), (-2, 0, 2), [(196, 132, 84), (222, 172, 112), (238, 204, 150)])
    picture = _lit(sand, -dunes + 0.07 * noise(rng, shape, 40, 4), 5)
    return _trees(rng, picture, np.clip(noise(rng, shape, 200), 0.1, 1), dunes.size // 5000, [(126, 122, 76)])


def _coast(rng: Generator, shape: Shape) -> Picture:
    land = np.linspace(-2.6, 2.4, shape[0], dtype=np.float32)[:, None] + 0.5 * noise(rng, shape, 380, 6)
    sea: list[Colour] = [(14, 72, 122), (30, 148, 170), (124, 212, 200), (248, 250, 244)]
    shore: list[Colour] = [(214, 196, 150), (236, 220, 172), (132, 160, 88), (88, 130, 72)]
    picture = _ramp(land, (-2.8, -1.5, -0.72, -0.6, -0.52, -0.1, 0.3, 2), sea + shore)
    return _trees(rng, _lit(picture, noise(rng, shape, 26, 3), 0.35), land - 0.5, land.size // 1700, [(52, 112, 66)])


def _snow(rng: Generator, shape: Shape) -> Picture:
    height = noise(rng, shape, 300, 7)
    ground = _ramp(height, (-2, 0, 1.1, 1.35), [(186, 206, 230), (226, 234, 244), (240, 244, 250), (124, 126, 136)])
    return _trees(rng, _lit(ground, height, 3.5), -height - 0.1, height.size // 1100, [(48, 78, 76), (70, 98, 94)])


def _wetland(rng: Generator, shape: Shape) -> Picture:
    channels = np.abs(noise(rng, shape, 280, 5))
    colours: list[Colour] = [(36, 70, 92), (62, 104, 112), (136, 124, 96), (132, 146, 78), (140, 104, 112)]
    return _lit(_ramp(channels, (0, 0.2, 0.28, 0.6, 1.9), colours), noise(rng, shape, 22, 3) * (channels > 0.28), 0.5)


TERRAINS: dict[str, Callable[[Generator, Shape], Picture]] = {
    "coast": _coast,
    "desert": _desert,
    "farmland": _farmland,
    "forest": _forest,
    "snow": _snow,
    "wetland": _wetland,
}
