"""The keypoint index and its search at 10,000 and at 100,000 images, on synthetic descriptors."""

from pathlib import Path

import numpy as np

from benchmarks.measure import Cost, measured, row, shown
from sasp_core.features.keypoints import COUNT, Sketch
from sasp_core.progress import silent
from sasp_core.rows import Rows
from sasp_core.search.pixels.keypoint_index import KeypointIndex

_WORDS = np.random.default_rng(0).exponential(14, (2**16, 128)).clip(max=120).astype(np.uint8)
_SHARED = 30  # keypoints that each image has in common with its partner


def _drawn(rng: np.random.Generator, count: int) -> np.ndarray:
    """Sums of a common word and a rare one, so that the descriptors cluster."""
    return _WORDS[rng.integers(500, size=count)] + _WORDS[rng.integers(len(_WORDS), size=count)]


def _sketches(rows: Rows) -> list[Sketch]:
    sketches = []
    for image in rows.tolist():
        own, common = np.random.default_rng([0, image]), np.random.default_rng([1, image // 2])
        shared = _drawn(common, _SHARED) + own.integers(8, size=(_SHARED, 128), dtype=np.uint8)
        sketches.append(
            Sketch(np.zeros((COUNT, 2), np.float32), np.vstack([shared, _drawn(own, COUNT - _SHARED)]), b"")
        )
    return sketches


def _search(count: int) -> tuple[Cost, float]:
    """Also the share of the images whose partner is among their candidates."""
    with measured() as cost:
        pairs = KeypointIndex(_sketches, np.arange(count), silent).candidates(np.arange(count))
    return cost, len(np.unique(pairs[pairs[:, 0] ^ 1 == pairs[:, 1], 0])) / count


def run(folder: Path) -> None:
    _search(100)
    (small, _), (large, recall) = _search(10_000), _search(100_000)
    ratio, result = large.seconds / small.seconds, f"{shown(large.seconds)}, {large.peak_gb:.1f} GB"
    baseline = f"10,000 images: {shown(small.seconds)}"
    row("Keypoint index and search, 100,000 synthetic images", result, "ratio ≤ 13", ratio <= 13, baseline, ratio)
    row("Its recall of partners that share 30 keypoints", f"{recall:.1%}")
