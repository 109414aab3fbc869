"""A whole audit with its report, as a process with an empty cache, beside a plain loop that only embeds."""

import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.measure import real_data, row, seconds, shown, timed_row
from sasp_core.demo.survey import write_demo
from sasp_core.settings import DEFAULT_EMBEDDER
from sasp_core.storage import cache


def audit(root: Path, out: Path, *options: object) -> tuple[float, float | None]:
    """Seconds until its end, and until it printed a first leak."""
    command = [sys.executable, "-m", "sasp_core", "audit", root, "--out", out, "--overwrite", *options]
    start, first = time.perf_counter(), None
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as one:
        said = []
        for line in one.stderr or ():
            said.append(line)
            first = time.perf_counter() - start if "first proven leak" in line else first
    if one.returncode not in (0, 1):
        raise RuntimeError("".join(said))
    return time.perf_counter() - start, first


def plain(root: Path, model: str = DEFAULT_EMBEDDER, device: str = "cpu") -> float:
    command = [sys.executable, "-m", "benchmarks.plain", model, str(root), device]
    return seconds(lambda: subprocess.run(command, capture_output=True, check=True))


def mixed(roots: list[Path], folder: Path) -> Path:
    """Their images without labels, of which a fifth are held out at random."""
    images = sorted(image for root in roots for image in root.rglob("*.jpg"))
    random.Random(0).shuffle(images)
    for at, image in enumerate(images):
        (part := folder / ("train" if at % 5 else "val")).mkdir(parents=True, exist_ok=True)
        shutil.copy(image, part / f"{at}-{image.name}" if (part / image.name).exists() else part)
    return folder


def _compare(name: str, root: Path, folder: Path) -> None:
    cache.clear()
    (taken, first), loop = audit(root, folder / "audit"), plain(root)
    against = f"the plain loop: {shown(loop)}", taken / loop
    row(f"A cold `sasp audit` of {name}", shown(taken), "ratio ≤ 0.5", taken <= 0.5 * loop, *against)
    timed_row("Its first proven leak", first or taken, 15)


def run(folder: Path) -> None:
    audit(write_demo(folder / "demo"), folder / "audit")  # Numba compiles once for an installation
    if (wheat := real_data("wheat")) and (bccd := real_data("bccd")):
        _compare("wheat and bccd together", mixed([wheat, bccd], folder / "mixed"), folder)
    if conecube := real_data("conecube"):
        _compare("conecube", conecube, folder)
