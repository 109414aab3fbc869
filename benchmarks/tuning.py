"""A new τ, split and scored: on ordinary data, and on the awkward kinds."""

import statistics
import warnings
from pathlib import Path

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from benchmarks.measure import seconds, shown, timed_row
from benchmarks.synthetic import analysed, clustered_vectors, labelled
from sasp_core.audits.tuning import Tuner
from sasp_core.links.analysis import Analysis
from sasp_core.settings import Settings
from sasp_core.splits.make.splitter import Splitter


def _time(name: str, analysis: Analysis, limit: float) -> None:
    tuner = Tuner(Splitter(analysis, Settings(allow_uneven=True)))
    times = [
        seconds(lambda tau=tau: tuner.view(tau).closest.lookalikes(tuner.cutoff))
        for tau in np.linspace(0.99, 0.87, 13).round(3).tolist()
    ]
    clusters, labels = tuner.view(0.93).split.cluster_of_image, analysis.dataset.counts.argmax(axis=1)
    with warnings.catch_warnings(action="ignore"):
        baseline = seconds(lambda: list(StratifiedGroupKFold(5).split(labels, labels, clusters)))
    timed_row(
        f"A new τ, {name}",
        statistics.median(times),
        limit,
        ("StratifiedGroupKFold", baseline),
        f", at worst {shown(max(times))}",
    )


def run(folder: Path) -> None:
    _time("10,000 images", analysed(labelled(10_000, 10), clustered_vectors(10_000)), 0.05)
    dataset, vectors = labelled(100_000, 10), clustered_vectors(100_000)
    _time("100,000 images", analysed(dataset, vectors), 0.3)
    _time("100,000 images in 1,000 classes", analysed(labelled(100_000, 1000), vectors), 0.3)
    content = np.where(np.arange(len(vectors)) % 2, np.arange(len(vectors)), 0)
    _time("50,000 copies of one image among 100,000", analysed(dataset, vectors[content], content), 0.3)
    vectors[10_000:] = 0.995 * vectors[-1] + 0.1 * vectors[10_000:]
    _time(
        "one cluster of 90% among 100,000",
        analysed(dataset, vectors / np.linalg.norm(vectors, axis=1, keepdims=True)),
        0.3,
    )
