"""100,000 rows of a DataFrame with an array of vectors, against the same images in class folders."""

import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import sasp_core
from benchmarks.measure import row, seconds, shown
from benchmarks.synthetic import clustered_vectors, labelled, write_images

COUNT = 100_000
_WARM_UP, _REPEATS = 2000, 3
_NOISE = 1.05


def _both(folder: Path, count: int) -> dict[str, Callable[[Path], object]]:
    """The folder gets its vectors as a file, so only the DataFrame's split has them to save."""
    write_images(made := labelled(count, 1, folder / "flat"))
    rng, root = np.random.default_rng(0), folder / "data"
    labels = [f"class {one}" for one in rng.integers(10, size=count)]
    paths = [root / label / Path(image).name for label, image in zip(labels, made.images, strict=True)]
    for label in set(labels):
        (root / label).mkdir(parents=True)
    for old, new in zip(made.paths, paths, strict=True):
        Path(old).rename(new)
    frame = pd.DataFrame({"path": list(map(str, paths)), "label": labels}).sample(frac=1, random_state=0)
    vectors = clustered_vectors(count)
    np.savez(file := folder / "vectors.npz", names=[f"{one.parent.name}/{one.name}" for one in paths], vectors=vectors)
    return {
        "folder": partial(sasp_core.split, root, embeddings=file, overlap=False),
        "frame": partial(sasp_core.split, frame, embeddings=vectors[frame.index], overlap=False),
    }


def _timed(split: Callable[[Path], object], out: Path, cache: Path) -> tuple[float, float]:
    """By the clock, and of the processor."""
    os.environ["SASP_CACHE"], start = str(cache), time.process_time()
    return seconds(lambda: split(out)), time.process_time() - start


def run(folder: Path, count: int = COUNT) -> None:
    for name, split in _both(folder / "small", _WARM_UP).items():
        split(folder / f"small-{name}")
    splits = _both(folder / "large", count)
    turns = [
        [_timed(split, folder / f"{name}-{turn}", folder / f"cache-{name}") for name, split in splits.items()]
        for turn in range(1 + _REPEATS)
    ]
    first = f"Split and save a DataFrame of {count:,} rows with given vectors"
    for work, costs in ((first, turns[0]), ("The same again, from the cache", np.median(turns[1:], axis=0))):
        baseline, result = (f"{shown(clock)}, {shown(cpu)} of CPU" for clock, cpu in costs)
        ratio, target = float(costs[1][1] / costs[0][1]), f"a folder's CPU time, within {_NOISE - 1:.0%}"
        row(work, result, target, ratio <= _NOISE, f"folder: {baseline}", ratio)
