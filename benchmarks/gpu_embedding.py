"""Does a GPU give the CPU's embeddings, and so its folds?"""

from pathlib import Path

import numpy as np

import sasp_core
from benchmarks.gpu_limits import memory_to_spare, tf32_allowed
from benchmarks.measure import row, seconds
from benchmarks.survey import write_survey
from benchmarks.synthetic import write_photos
from sasp_core.features.dinov2 import Encoder
from sasp_core.features.weights import locate
from sasp_core.storage import cache

_ROUNDING = 1e-5  # between unit vectors. TF32 and fp16 are far above it.


def _same_folds(name: str, root: Path, model: str, gpu: str, **options: bool) -> None:
    vectors, folds = [], []
    for device in ("cpu", gpu):
        cache.clear()
        made = sasp_core.split(root, embedder=model, device=device, resplit=True, **options)
        folds.append(made.partition.fold_of_image)
        vectors.append(sasp_core.embed(root, embedder=model, device=device))
    apart, moved = float(np.linalg.norm(vectors[0] - vectors[1], axis=1).max()), int((folds[0] != folds[1]).sum())
    row(f"Largest distance between GPU and CPU embeddings, {name}", f"{apart:.1e}", f"{_ROUNDING}", apart <= _ROUNDING)
    row(f"Images whose fold differs between GPU and CPU, {name}", f"{moved:,} of {len(folds[0]):,}", "0", not moved)


def _encoder(model: str, gpu: str) -> None:
    encoder = Encoder(locate(model), gpu)
    batch = encoder.batch_size
    pixels = np.random.default_rng(0).integers(256, size=(4 * batch, encoder.side, encoder.side, 3), dtype=np.uint8)
    expected = encoder(pixels)
    row("The forward pass alone, in fp32", f"{len(pixels) / seconds(lambda: encoder(pixels), 5):,.0f} images/s")
    with tf32_allowed():
        is_same = np.array_equal(encoder(pixels), expected)
    row("Embedding in a program that allows TF32", "", "same values", is_same)
    with memory_to_spare(100):
        is_same = np.allclose(encoder(pixels), expected, atol=1e-4)
    result = f"batch {batch} → {encoder.batch_size}"
    row("Embedding with 100 MB of GPU memory to spare", result, "same values", is_same and encoder.batch_size < batch)
    encoder.release()


def run(folder: Path, model: str, gpu: str, photos: int = 1000, frames_per_line: int = 22) -> None:
    write_photos(folder / "photos", photos, (640, 480))
    _same_folds("runs of five photos", folder / "photos", model, gpu)
    write_survey(folder / "survey", frames_per_line)
    # Without proof or hints, the cosines alone decide where this continuous field is cut.
    _same_folds("a survey by similarity alone", folder / "survey", model, gpu, overlap=False, hints=False)
    _encoder(model, gpu)
