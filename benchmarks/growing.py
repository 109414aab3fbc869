"""A second audit with default settings, after 1% more images and of a subset, against the first and a cold one."""

import random
import shutil
from pathlib import Path

import sasp_core
from benchmarks.measure import measured, real_data, row, shown
from sasp_core.storage import cache


def _audit(images: list[Path], root: Path, folder: Path) -> tuple[float, list[tuple[object, ...]]]:
    """Of the folder, once it holds these images too."""
    for image in images:
        if not (copy := folder / image.relative_to(root)).exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(image, copy)
    with measured() as cost:
        leaks = sasp_core.audit(folder).leak_rows()
    return cost.seconds, sorted(leak[:5] for leak in leaks)


def run(folder: Path) -> None:
    if not (root := real_data("conecube")):
        return
    images = sorted(root.rglob("*.jpg"))
    random.Random(0).shuffle(images)
    _audit(images[:100], root, folder / "warm")  # imports and compiling
    cache.clear()
    first = _audit(images[len(images) // 100 :], root, folder / "growing")[0]
    cases = {"after 1% more images": (images, "growing"), "of 70% of them": (images[: len(images) * 7 // 10], "subset")}
    warm = {name: _audit(some, root, folder / place) for name, (some, place) in cases.items()}
    for name, (some, place) in cases.items():
        cache.clear()
        (taken, leaks), cold = warm[name], _audit(some, root, folder / place)[1]
        result = f"{shown(taken)}; {'the same' if leaks == cold else 'other'} leaks as a cold run"
        is_met, baseline = taken <= 0.2 * first and leaks == cold, f"the first: {shown(first)}"
        row(f"A second audit of conecube, {name}", result, "ratio ≤ 0.2", is_met, baseline, taken / first)
