"""Does the validation score stop lying? Default splits, with `resplit` alone, against truth that they never saw."""

import shutil
import tempfile
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

import sasp_core
from benchmarks import judges
from benchmarks.measure import half_product, measured, real_data, row, shown
from benchmarks.survey import overlapping_another_fold, write_survey
from benchmarks.synthetic import clustered_vectors
from sasp_core.dataset.model import Dataset
from sasp_core.links.inputs import analyse
from sasp_core.links.sources.overlap import OVERLAP
from sasp_core.settings import Settings
from sasp_core.splits.make.planner import STEP, taus_down_to
from sasp_core.splits.make.splitter import Splitter
from sasp_core.splits.store.manifest import Split

_SEEDS = range(5)


def objects(root: Path) -> None:
    analysis = analyse(root, Settings())
    dataset, truth = analysis.dataset, judges.true_objects(root.parent, analysis.dataset)
    removed = judges.optimism_removed(judges.pixel_accuracy(dataset), truth.tolist(), dataset.class_of_image)
    splits, loose = (
        [Splitter(analysis, Settings(resplit=True, seed=seed, links_only=links_only)).at() for seed in _SEEDS]
        for links_only in (False, True)
    )
    shares, others = ([removed(one.partition.fold_of_image) for one in some] for some in (splits, loose))
    worst = max(one.imbalance for one in splits)
    result = (
        f"{np.mean(shares):.0%}; {min(shares):.0%} to {max(shares):.0%} over 5 seeds, at most {worst:.1%} imbalance"
    )
    baseline = f"`--links-only`: {min(others):.0%} to {max(others):.0%}"
    row("objects: optimism removed", result, "75%, at 6%", min(shares) >= 0.75 and worst <= 0.06, baseline)
    links = analysis.graph.edges()
    wrong = np.count_nonzero(truth[links.a] != truth[links.b])
    row("objects: proven links between different objects", f"{wrong} of {len(links)}", "2%", wrong <= 0.02 * len(links))


def bccd(root: Path) -> None:
    analysis = analyse(root, Settings())
    links, names = (
        analysis.graph.only(lambda kind: kind is OVERLAP).edges(),
        [Path(one).name for one in analysis.dataset.images],
    )
    found = {frozenset((names[a], names[b])) for a, b in zip(links.a, links.b, strict=True)}
    truth = set(map(frozenset, pd.read_csv(root.parent / "bccd-overlaps.csv")[["a", "b"]].to_numpy()))
    result = f"{len(found & truth)} of {len(truth)}, and {len(found - truth)} others"
    row("BCCD: overlapping pairs proven", result, "all", truth <= found)


def video(root: Path) -> None:
    made = sasp_core.split(root, resplit=True)
    fold = made.partition.fold_of_image
    beside, dropped = judges.beside_another_fold(made.dataset.images, fold), np.mean(fold < 0)
    loose = sasp_core.split(root, resplit=True, hints=False, links_only=True).partition.fold_of_image
    row(
        f"{root.name}: images with a frame at most 2 away in another fold",
        f"{beside:.0%}; {dropped:.1%} dropped, {made.imbalance:.1%} imbalance",
        "none; 5%, 12%",
        beside == 0 and dropped <= 0.05 and made.imbalance <= 0.12,
        f"`--no-hints --links-only`: {judges.beside_another_fold(made.dataset.images, loose):.0%}",
    )


def wheat(root: Path) -> None:
    dataset = sasp_core.read_dataset(root)
    source, blind = dataset.metadata["source"], replace(dataset, metadata={})
    analysis = analyse(blind, Settings())
    splitter = Splitter(analysis, Settings(resplit=True))
    default, whole = splitter.at(), Splitter(analysis, Settings(resplit=True, whole_domains=True)).at()
    main, smallest = judges.in_main_fold(source, whole.partition.fold_of_image), whole.partition.sizes.min()
    row(
        "wheat, `--whole-domains`: images in their source's main fold",
        f"{main:.0%}; the smallest fold has {smallest}",
        "80%; 100",
        main >= 0.8 and smallest >= 100,
        f"the default: {judges.in_main_fold(source, default.partition.fold_of_image):.0%}",
    )
    removed = judges.optimism_removed(judges.count_score(dataset), source.tolist(), np.zeros(len(source), int))
    scenes, domains = (removed(one.partition.fold_of_image) for one in (default, whole))
    row("wheat: optimism about a new source removed", f"{scenes:.0%}; with `--whole-domains` {domains:.0%}")

    folds = [splitter.at(round(default.tau + STEP * step, 3)).partition.fold_of_image for step in range(-10, 11)]
    moved = [np.mean(one != other) for one, other in pairwise(folds)]
    beside = max(moved[9:11])
    result = f"{beside:.1%} beside the automatic τ; at most {max(moved):.1%} within ten steps"
    row("wheat: images moved by one step of τ", result, "10%", beside <= 0.1)
    plans = [splitter.plan_at(tau) for tau in taus_down_to(default.tau)]
    steps = [np.mean(one.fold_of_image != other.fold_of_image) for one, other in pairwise(plans)]
    result = (
        f"{min(steps):.1%} to {max(steps):.1%}, at an imbalance of at most {max(one.imbalance for one in plans):.1%}"
    )
    row("wheat: images moved by each step from the automatic τ up to 1", result, "5%", max(steps) <= 0.05)
    renamed = _renamed(blind).partition.fold_of_image
    moved_by_names = np.count_nonzero(renamed[::-1] != default.partition.fold_of_image)
    row("wheat: images moved by renaming", f"{moved_by_names}", "none", moved_by_names == 0)


def _renamed(dataset: Dataset) -> Split:
    """The split of a copy whose names sort the other way round."""
    with tempfile.TemporaryDirectory() as folder:
        for row_ in range(len(dataset)):
            name = Path(folder) / f"{len(dataset) - row_:05d}x"
            shutil.copy(dataset.path(row_), name.with_suffix(".jpg"))
            name.with_suffix(".txt").write_text("0 0.5 0.5 0.1 0.1\n" * len(dataset.labels.of_image(row_)))
        return sasp_core.split(folder, resplit=True)


def unrelated(root: Path | None) -> None:
    if root:
        made = sasp_core.split(root, resplit=True)
        count = len(made.dataset)
        row(
            "raccoon: unrelated photos left alone",
            f"{made.record.scenes} of {count}",
            "all",
            made.record.scenes == count,
        )
    for cosine in (0.0, 0.7, 0.9):
        rng, labels = np.random.default_rng(0), np.arange(2000) % 4
        common = np.full(64, np.sqrt(cosine / (1 - cosine)))
        vectors = rng.standard_normal((2000, 64)) + 0.3 * rng.standard_normal((4, 64))[labels] + common
        score, ours = judges.accuracy_of(vectors, labels), []
        for seed in _SEEDS:
            fold = np.empty(len(labels), int)
            for number, (_, rows) in enumerate(sasp_core.SaspKFold(random_state=seed).split(vectors, labels)):
                fold[rows] = number
            ours.append(score(fold))
        random = judges.at_random(score, len(labels))
        work = f"Independent vectors at a mean cosine of {cosine}: accuracy"
        row(
            work,
            f"{np.mean(ours):.1%}",
            "within 2 points",
            np.mean(ours) >= random - 0.02,
            f"a random split: {random:.1%}",
        )


def survey(folder: Path) -> None:
    corner_of_image = write_survey(folder)
    analyse(folder, Settings())
    groups = {"group_pattern": r"(flight\w+)_", "cut": "graph"}
    for name, options in (("default", {}), ("flights as groups", groups)):
        with measured() as cost:
            made = sasp_core.split(folder, resplit=True, test=0.2, **options)
        fold = made.partition.fold_of_image
        left = overlapping_another_fold(np.array([corner_of_image[one] for one in made.dataset.images]), fold, 0.25)
        row(
            f"A survey of {len(fold):,} crossing frames, {name}: frames with a quarter of their ground in another fold",
            f"{left}; {np.mean(fold < 0):.0%} dropped, {made.imbalance:.1%} imbalance, {shown(cost.seconds)}",
            "1%",
            left <= 0.01 * len(fold),
        )


def scale() -> None:
    vectors, labels = clustered_vectors(100_000), np.random.default_rng(0).integers(10, size=100_000)
    with measured() as cost:
        list(sasp_core.SaspKFold().split(vectors, labels))
    product = half_product(vectors)
    ratio, result = cost.seconds / product, f"{shown(cost.seconds)}, {cost.peak_gb:.1f} GB"
    baseline = f"half product: {shown(product)}"
    row(
        "100,000 embeddings through `SaspKFold`",
        result,
        "ratio ≤ 1.5, 2 GB",
        ratio <= 1.5 and cost.peak_gb <= 2,
        baseline,
        ratio,
    )


def run(folder: Path) -> None:
    scale()  # first, while the process holds nothing else
    for name, measure in (
        ("objects", objects),
        ("bccd", bccd),
        ("conecube", video),
        ("porong", video),
        ("wheat", wheat),
    ):
        if root := real_data(name):
            measure(root)
    unrelated(real_data("raccoon"))
    survey(folder / "survey")
