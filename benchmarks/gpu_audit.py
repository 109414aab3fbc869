"""A whole audit from an empty cache, beside a plain transformers loop that only embeds the same photos."""

import time
from pathlib import Path

import numpy as np

import sasp_core
from benchmarks import cold
from benchmarks.measure import row, shown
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


def _against(work: str, taken: float, baseline: str, plain: float, *, is_judged: bool) -> None:
    judged = (f"ratio ≤ {_TARGET:.2f}", taken <= _TARGET * plain) if is_judged else ("", None)
    row(work, shown(taken), *judged, f"{baseline}: {shown(plain)}", taken / plain)


def run(folder: Path, model: str, gpu: str, count: int = 3000) -> None:
    few, many = write_leaky(folder / "few", 60), write_leaky(folder / "many", count)
    options, baseline = ("--embedder", model, "--device", gpu), "plain transformers loop, as a process"
    cold.audit(few, folder / "audit", *options)  # Numba compiles once for an installation
    cache.clear()
    taken, plain = cold.audit(many, folder / "audit", *options)[0], cold.plain(many, model, gpu)
    _against(f"A cold `sasp audit` of {count:,} photos, as a process", taken, baseline, plain, is_judged=True)

    cache.clear()
    ended, start = {}, time.perf_counter()
    sasp_core.audit(
        many, embedder=model, device=gpu, progress=lambda stage, *_: ended.update({stage: time.perf_counter() - start})
    )
    for stage in ("Embedding", "Finding keypoints", "Looking for shared keypoints", "Matching pixels"):
        _against(
            f"That audit without its imports, to the end of “{stage}”", ended[stage], baseline, plain, is_judged=False
        )
