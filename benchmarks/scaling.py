"""Each stage at 2,000 and at 20,000 images. A one-layer model stands in for DINOv2, whose cost per image is fixed."""

import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import psutil

import sasp_core
from benchmarks.measure import Cost, measured, row, shown
from benchmarks.synthetic import clustered_vectors, random_dinov2, write_photos
from sasp_core.dataset.structure.groups import read_groups
from sasp_core.features.extract import extract
from sasp_core.links.analysis import Analysis
from sasp_core.search.vectors.similarity import LOWEST_TAU, search
from sasp_core.settings import FeatureOptions, GroupSource, Settings
from sasp_core.splits.make.splitter import Splitter
from sasp_core.storage import cache

_INDEX, _PRODUCT = "keypoint index and its search", "exact neighbours and forest"
_LIMITS = {_PRODUCT: None}  # exact, and so quadratic: its own benchmark has its target


def _stages(folder: Path, count: int, model: str) -> dict[str, Cost]:
    write_photos(folder, count, (320, 240))
    costs: dict[str, Cost] = defaultdict(Cost)
    with measured() as costs["reading"]:
        dataset = sasp_core.read_dataset(folder)
    with measured() as costs["decoding, embedding and keypoints"]:
        features = extract(dataset, FeatureOptions(model, device="cpu"))
    features = replace(features, embeddings=clustered_vectors(count))
    with measured() as costs[_PRODUCT]:
        similarity = search(features.embeddings, keep=True)
        similarity.forest(LOWEST_TAU)
    current, since = _INDEX, time.perf_counter()

    def clock(stage: str, done: int, total: int) -> None:
        nonlocal current, since
        costs[current].seconds += time.perf_counter() - since
        costs[current].peak_gb = max(costs[current].peak_gb, psutil.Process().memory_info().rss / 1e9)
        current, since = "matching pixels" if stage == "Matching pixels" else _INDEX, time.perf_counter()

    analysis = Analysis.of(features, similarity, read_groups(dataset, GroupSource()), {}, clock)
    clock("", 0, 0)
    assert analysis.graph.cluster_of_image.max() + 1 <= 1.01 * count / 5, "the runs of five were not found"
    with measured() as costs["choosing τ, folds and manifest"]:
        Splitter(analysis, Settings()).at().files()
    return costs


def run(folder: Path) -> None:
    _stages(folder / "warm", 100, random_dinov2(folder / "model", layers=1))
    model = str(folder / "model")
    costs = []
    for count in (2_000, 20_000):
        cache.clear()
        costs.append(_stages(folder / str(count), count, model))
    for stage, small in costs[0].items():
        large, limit = costs[1][stage], _LIMITS.get(stage, 13)
        ratio = large.seconds / small.seconds
        met = max(ratio, large.peak_gb / small.peak_gb) <= limit if limit else None
        result, baseline = (f"{shown(cost.seconds)}, {cost.peak_gb:.1f} GB" for cost in (large, small))
        row(
            f"20,000 images: {stage}",
            result,
            f"ratio ≤ {limit}" if limit else "",
            met,
            f"2,000 images: {baseline}",
            ratio,
        )
