"""One whole default split of 50,000 images, from the files to the manifest, without DINOv2's forward pass."""

from pathlib import Path
from unittest import mock

import numpy as np

import sasp_core
from benchmarks.measure import measured, row, shown
from benchmarks.synthetic import clustered_vectors, random_dinov2, write_photos
from sasp_core.features.dinov2 import Encoder

COUNT = 50_000


def run(folder: Path) -> None:
    model, vectors = random_dinov2(folder / "model", layers=1), (np.tile(one, 8) for one in clustered_vectors(COUNT))
    write_photos(folder / "photos", COUNT, (640, 480))
    with (
        mock.patch.object(Encoder, "_forward", lambda _, pixels: np.array([next(vectors) for _ in pixels])),
        measured() as cost,
    ):
        sasp_core.split(folder / "photos", embedder=model, device="cpu").write(folder / "split")
    each = cost.seconds / COUNT
    row(
        f"Everything but the forward pass, {COUNT:,} images of 640 px",
        f"{shown(each)} an image, {cost.peak_gb:.1f} GB",
        "40 ms, 4 GB",
        each <= 0.04 and cost.peak_gb <= 4,
    )
