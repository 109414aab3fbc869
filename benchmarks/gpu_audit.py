"""A whole audit from an empty cache, beside a plain transformers loop that only embeds the same photos."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import sasp_core
from benchmarks.measure import measured, row, shown
from benchmarks.synthetic import write_photos
from sasp_core.storage import cache

_TARGET = 1 / 3


def write_leaky(folder: Path, count: int) -> Path:
    """A fifth of the photos, drawn at random, are held out."""
    paths = write_photos(folder / "train", count, (640, 480))
    (folder / "val").mkdir()
    for at in np.random.default_rng(0).permutation(count)[: count // 5]:
        paths[at].rename(folder / "val" / paths[at].name)
    return folder


def _process(*arguments: object, status: int = 0) -> tuple[float, str]:
    """Its seconds, from an empty cache, and what it printed."""
    cache.clear()
    with measured() as cost:
        done = subprocess.run([sys.executable, "-m", *map(str, arguments)], capture_output=True, text=True, check=False)
    if done.returncode != status:
        raise RuntimeError(f"{arguments} ended with {done.returncode}, not {status}:\n{done.stdout}{done.stderr}")
    return cost.seconds, done.stdout


def _against(work: str, taken: float, baseline: str, plain: float, *, is_judged: bool) -> None:
    judged = (f"ratio ≤ {_TARGET:.2f}", taken <= _TARGET * plain) if is_judged else ("", None)
    row(work, shown(taken), *judged, f"{baseline}: {shown(plain)}", taken / plain)


def run(folder: Path, model: str, gpu: str, count: int = 6000) -> None:
    few, many = write_leaky(folder / "few", 60), write_leaky(folder / "many", count)

    def audit(root: Path, *options: str) -> float:
        return _process("sasp_core", "audit", root, "--embedder", model, "--device", gpu, *options, status=1)[0]

    audit(few)  # Numba compiles once for an installation
    plain, loop = _process("benchmarks.plain", model, many, gpu)
    baseline = "plain transformers loop, as a process"
    _against(f"A cold `sasp audit` of {count:,} photos, as a process", audit(many), baseline, plain, is_judged=True)
    _against("The same with `--no-overlap`", audit(many, "--no-overlap"), baseline, plain, is_judged=False)

    cache.clear()
    ended, start = {}, time.perf_counter()
    sasp_core.audit(
        many, embedder=model, device=gpu, progress=lambda stage, *_: ended.update({stage: time.perf_counter() - start})
    )
    for work, taken in (
        ("That audit without its imports: until all are embedded", ended["Embedding"]),
        ("Until their keypoints are found too", ended["Finding keypoints"]),
        ("Until the pixels are matched", ended["Matching pixels"]),
        ("Until its end", time.perf_counter() - start),
    ):
        _against(work, taken, "that loop without its imports", float(loop), is_judged="embedded" in work)
