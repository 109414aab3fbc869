"""Embedding on the CPU, against a plain transformers loop and against the bare forward pass."""

from pathlib import Path

import torch
from PIL import Image
from transformers import AutoModel

import sasp_core
from benchmarks.measure import row, seconds
from benchmarks.plain import plain_loop
from benchmarks.synthetic import random_dinov2, write_photos
from sasp_core.storage import cache
from sasp_core.thresholds import IMAGE_SIZE


def _bare(model_folder: str, paths: list[Path]) -> None:
    model = AutoModel.from_pretrained(model_folder)
    for start in range(0, len(paths), 16):
        for path in paths[start : start + 16]:
            with Image.open(path) as image:
                image.draft("RGB", (IMAGE_SIZE, IMAGE_SIZE))
                image.resize((IMAGE_SIZE, IMAGE_SIZE))
        with torch.inference_mode():
            model(pixel_values=torch.rand(16, 3, IMAGE_SIZE, IMAGE_SIZE))


def uncached(folder: Path, model: str, device: str) -> float:
    dataset = sasp_core.read_dataset(folder)
    cache.clear()
    return seconds(lambda: sasp_core.embed(dataset, embedder=model, device=device))


def _compare(folder: Path, model: str, name: str, size: tuple[int, int], count: int) -> None:
    paths = write_photos(folder, count, size)
    _bare(model, paths[:8])
    ours, bare, plain = (
        uncached(folder, model, "cpu"),
        seconds(lambda: _bare(model, paths)),
        seconds(lambda: plain_loop(model, paths, "cpu")),
    )
    for baseline, taken, limit in (
        ("forward pass and reduced decode", bare, 1.1),
        ("plain transformers loop", plain, 1),
    ):
        against = (f"{baseline}: {count / taken:.1f} images/s", ours / taken)
        row(
            f"Embedding on the CPU, {name}",
            f"{count / ours:.1f} images/s",
            f"time ratio ≤ {limit}",
            ours <= limit * taken,
            *against,
        )


def run(folder: Path) -> None:
    model = random_dinov2(folder / "model")
    _compare(folder / "small", model, "640×480", (640, 480), 160)
    _compare(folder / "large", model, "12 megapixels", (4000, 3000), 80)
