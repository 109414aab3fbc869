"""A drone survey whose flights cross the same ground, painted from the demo's terrain."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sasp_core.demo.objects import CLASSES, populate
from sasp_core.demo.terrain import TERRAINS

SIDE = 256
_STEP, _PATCH, _LINES_PER_FLIGHT = 120, 1024, 6


def write_survey(folder: Path, frames_per_line: int = 38) -> dict[str, tuple[int, int]]:
    """One grid flown along and then across, split 60/20/20 at random. Returns each frame's corner on the ground."""
    rng, extent = np.random.default_rng(0), _STEP * frames_per_line + SIDE
    ground, boxes = _ground(rng, extent)
    corner_of_image = {}
    for direction, line, frame in np.ndindex(2, frames_per_line, frames_per_line):
        along = frame if line % 2 == 0 else frames_per_line - 1 - frame
        corner = np.array([along, line])[:: 1 - 2 * direction] * _STEP + rng.integers(_STEP // 3, size=2)
        left, top = corner.tolist()
        part = rng.choice(["train", "val", "test"], p=[0.6, 0.2, 0.2])
        number = line % _LINES_PER_FLIGHT * frames_per_line + frame
        name = f"flight{'ab'[direction]}{line // _LINES_PER_FLIGHT}_{number:04d}"
        for kind in ("images", "labels"):
            (folder / kind / part).mkdir(parents=True, exist_ok=True)
        view = ground[top : top + SIDE, left : left + SIDE] * rng.uniform(0.92, 1.08) + rng.normal(
            0, 2, (SIDE, SIDE, 3)
        )
        Image.fromarray(view.clip(0, 255).astype(np.uint8)).save(folder / "images" / part / f"{name}.jpg", quality=90)
        (folder / "labels" / part / f"{name}.txt").write_text(_labels(boxes, corner))
        corner_of_image[f"./images/{part}/{name}.jpg"] = (left, top)
    (folder / "classes.txt").write_text("\n".join(CLASSES))
    return corner_of_image


def _ground(rng: np.random.Generator, extent: int) -> tuple[NDArray[np.uint8], NDArray[np.float64]]:
    """With its objects, as rows of class and corners."""
    patches, painters = -(-extent // _PATCH), list(TERRAINS.values())
    ground, boxes = np.empty((patches * _PATCH, patches * _PATCH, 3), np.uint8), []
    for y, x in np.ndindex(patches, patches):
        patch = painters[rng.integers(len(painters))](rng, (2 * _PATCH, 2 * _PATCH))
        for class_id, xyxy in populate(rng, patch, traffic=0.42, housing=0.55, helipad=True):
            boxes.append([class_id, *(xyxy / 2 + np.array([x, y, x, y]) * _PATCH)])
        halved = Image.fromarray(patch.clip(0, 255).astype(np.uint8)).reduce(2)
        ground[y * _PATCH : (y + 1) * _PATCH, x * _PATCH : (x + 1) * _PATCH] = halved
    return ground, np.array(boxes)


def _labels(boxes: NDArray[np.float64], corner: NDArray[np.integer]) -> str:
    low, high = (((boxes[:, at : at + 2] - corner) / SIDE).clip(0, 1) for at in (1, 3))
    is_seen = (high - low > 0.02).all(axis=1)
    rows = zip(boxes[is_seen, 0], (low + high)[is_seen] / 2, (high - low)[is_seen], strict=True)
    return "".join(f"{class_id:.0f} {x:.4f} {y:.4f} {w:.4f} {h:.4f}\n" for class_id, (x, y), (w, h) in rows)


def overlapping_another_fold(corners: NDArray[np.integer], fold: NDArray[np.integer], share: float) -> int:
    """The placed frames that have at least this share of their ground in a frame of another fold."""
    common = (1 - np.abs(corners[:, None] - corners) / SIDE).clip(0).prod(axis=2)
    is_placed = fold >= 0
    return int(((common >= share) & (fold[:, None] != fold) & is_placed).any(axis=1)[is_placed].sum())
