"""The GPU paths, checked against the CPU's results and timed. Nothing is downloaded."""

import time
from pathlib import Path

import numpy as np
import torch

import sasp_core
from benchmarks.embedding import plain_loop
from benchmarks.measure import row, seconds, shown
from benchmarks.synthetic import clustered_vectors, random_dinov2, write_photos
from sasp_core.features.dinov2 import Encoder
from sasp_core.features.weights import locate
from sasp_core.search.vectors.similarity import LOWEST_TAU, search
from sasp_core.storage import cache


def _default_split(photos: Path, model: str) -> dict[str, float]:
    """The seconds from the start, with listing, hashing and loading the model, to the end of each stage, and of all."""
    cache.clear()
    ended, start = {}, time.perf_counter()
    sasp_core.split(photos, embedder=model, progress=lambda stage, *_: ended.update({stage: time.perf_counter()}))
    return {stage: end - start for stage, end in (ended | {"": time.perf_counter()}).items()}


def _embedding(folder: Path) -> None:
    model, count, name = random_dinov2(folder / "model"), 6000, torch.cuda.get_device_name()
    write_photos(folder / "few", 64, (640, 480))
    on_cpu = sasp_core.embed(folder / "few", embedder=model, device="cpu")
    cache.clear()
    worst = (on_cpu * sasp_core.embed(folder / "few", embedder=model, device="cuda")).sum(axis=1).min()
    row("Lowest cosine between GPU and CPU embeddings", f"{worst:.6f}", "≥ 0.9999", bool(worst >= 0.9999))

    paths = write_photos(folder / "many", count, (640, 480))
    plain_loop(model, paths[:64], "cuda")
    plain, ended = seconds(lambda: plain_loop(model, paths, "cuda")), _default_split(folder / "many", model)
    for work, taken, limit in (
        (f"A default split of {count:,} images on {name}: until all are embedded", ended["Embedding"], 3),
        ("Until their keypoints are found too", ended["Finding keypoints"], None),
        ("Until the folds are made", ended[""], None),
    ):
        against = (f"plain transformers loop: {count / plain:,.0f} images/s", plain / taken)
        judged = (f"speed ratio ≥ {limit}", plain >= limit * taken) if limit else ("", None)
        row(work, f"{count / taken:,.0f} images/s", *judged, *against)

    encoder, pixels = (
        Encoder(locate(model, 224), "cuda:0"),
        np.random.default_rng(0).integers(256, size=(128, 224, 224, 3), dtype=np.uint8),
    )
    expected = encoder(pixels)
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 10**8) / torch.cuda.mem_get_info()[1])
    is_same = np.allclose(encoder(pixels), expected, atol=1e-3)
    torch.cuda.set_per_process_memory_fraction(1.0)
    row(
        "Embedding with 100 MB of GPU memory to spare",
        f"batch 128 → {encoder.batch_size}",
        "same values",
        is_same and encoder.batch_size < 128,
    )


def _search() -> None:
    vectors = clustered_vectors(100_000)
    forests, times = {}, {}
    search(vectors[:3000]).forest(LOWEST_TAU)
    for device in ("cuda", "cpu"):
        times[device] = seconds(
            lambda device=device: forests.update({device: search(vectors, device=device).forest(LOWEST_TAU)})
        )
    cosines = [forest.cosine[forest.cosine > LOWEST_TAU + 1e-4] for forest in forests.values()]
    shorter = min(map(len, cosines))
    is_same = abs(len(cosines[0]) - len(cosines[1])) < 3 and np.allclose(
        cosines[0][:shorter], cosines[1][:shorter], atol=1e-5
    )
    against = (f"that machine's CPU: {shown(times['cpu'])}", times["cuda"] / times["cpu"])
    row(
        "Exact neighbours and forest on the GPU, 100,000",
        shown(times["cuda"]),
        "the CPU's forest",
        bool(is_same),
        *against,
    )
    million = clustered_vectors(1_000_000)
    row(
        "Exact neighbours and forest on the GPU, 1,000,000",
        shown(seconds(lambda: search(million, device="cuda").forest(LOWEST_TAU))),
    )


def run(folder: Path) -> None:
    if not torch.cuda.is_available():
        row("Embedding and search on a GPU", "unmeasured: there is no CUDA device")
        return
    _embedding(folder)
    _search()
