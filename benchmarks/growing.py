"""A second audit, after 1% more images, against the first and a cold one."""

import random
import shutil
from pathlib import Path
from typing import Any

import numpy as np

import sasp_core
from benchmarks.measure import measured, real_data, row, shown
from sasp_core.storage import cache


def _audit(images: list[Path], root: Path, folder: Path, **options: Any) -> tuple[float, list[tuple[object, ...]]]:
    """Of the folder, once it holds these images too."""
    for image in images:
        if not (copy := folder / image.relative_to(root)).exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(image, copy)
    with measured() as cost:
        leaks = sasp_core.audit(folder, **options).leak_rows()
    return cost.seconds, sorted(leak[:5] for leak in leaks)


def _grown(images: list[Path], root: Path, folder: Path, limit: float, **options: Any) -> None:
    cache.clear()
    first = _audit(images[len(images) // 100 :], root, folder, **options)[0]
    taken, leaks = _audit(images, root, folder, **options)
    cache.clear()
    is_same = leaks == _audit(images, root, folder, **options)[1]
    row(
        "A second audit of conecube, after 1% more images" + ", with given vectors" * bool(options),
        f"{shown(taken)}; {'the same' if is_same else 'other'} leaks as a cold run",
        f"ratio ≤ {limit}",
        taken <= limit * first and is_same,
        f"the first: {shown(first)}",
        taken / first,
    )


def run(folder: Path) -> None:
    if not (root := real_data("conecube")):
        return
    images = sorted(root.rglob("*.jpg"))
    random.Random(0).shuffle(images)
    _audit(images[:100], root, folder / "warm")  # imports and compiling
    _grown(images, root, folder / "growing", 0.05)
    found = sasp_core.analyse(folder / "growing")
    np.savez(vectors := folder / "vectors.npz", names=found.dataset.images, vectors=found.features.embeddings)
    _grown(images, root, folder / "given", 0.15, embeddings=vectors)
