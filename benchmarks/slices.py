"""Planted failures in a source that no column shows, errors at random, and the time for 100,000 predictions."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

import sasp_core
from benchmarks.measure import real_data, row, seconds, shown
from benchmarks.synthetic import clustered_vectors, labelled, write_images
from sasp_core.scores.outcomes import Outcomes
from sasp_core.scores.predicted import judged
from sasp_core.scores.scored import Scored
from sasp_core.scores.slices import Slice
from sasp_core.training.scoring import score_model

SEEDS, AT_RANDOM = 5, 50


def run(folder: Path) -> None:
    _planted()
    for name in ("wheat", "bccd"):
        _detector(name)
    _timed(folder)


def _timed(folder: Path, count: int = 100_000) -> None:
    write_images(made := labelled(count, 1, folder / "data"))
    vectors, rng = clustered_vectors(count), np.random.default_rng(0)
    frame = pd.DataFrame({"image": made.paths, "label": rng.integers(10, size=count)})
    analysis = sasp_core.analyse(frame, embeddings=vectors, overlap=False)
    split = sasp_core.split(analysis)
    is_hard = split.to_frame()["domain"] == 1
    frame["prediction"] = (frame["label"] + (rng.random(count) < np.where(is_hard, 0.6, 0.1))) % 10
    frame[["image", "prediction"]].to_csv(table := folder / "predictions.csv", index=False)
    taken = seconds(lambda: sasp_core.score(analysis, split, model=table, out=folder / "score"))
    row(f"{count:,} predictions to a report, from an analysis at hand", shown(taken), "20 s", taken < 20)


def _planted() -> None:
    if not (wheat := real_data("wheat")):
        return
    dataset = sasp_core.read_dataset(wheat)
    analysis, source = sasp_core.analyse(replace(dataset, metadata={})), dataset.metadata["source"]
    audit = sasp_core.audit(analysis, sasp_core.split(analysis))

    def slices(chance: ArrayLike, seed: int) -> list[Slice]:
        loss = 1.0 * (np.random.default_rng(seed).random(len(dataset)) < chance)
        return score_model(audit.existing, pd.DataFrame({"image": dataset.images, "loss": loss})).slices

    for name in sorted(set(source) - {""}):
        is_hard, purities, recalls = source == name, [], []
        for seed in range(SEEDS):
            found = slices(np.where(is_hard, 0.6, 0.1), seed)
            purities.append(is_hard[found[0].rows].mean() if found else 0)
            recalls.append(is_hard[found[0].rows].sum() / is_hard.sum() if found else 0)
        measured = f"at worst {min(purities):.0%} that source, and {min(recalls):.0%} of it"
        row(f"The first slice, with {name} failing", measured, "70%, 50%", min(purities) >= 0.7 and min(recalls) >= 0.5)
    alarms = sum(bool(slices(0.2, seed)) for seed in range(AT_RANDOM))
    row(
        "Runs that list a slice, with errors at random", f"{alarms} of {AT_RANDOM}", "a tenth", 10 * alarms <= AT_RANDOM
    )


def _detector(name: str) -> None:
    """One that misses boxes: at random, or more of them in the fifth of the images that have the most."""
    if not (root := real_data(name)):
        return
    analysis = sasp_core.analyse(replace(sasp_core.read_dataset(root), metadata={}))
    existing = sasp_core.audit(analysis, sasp_core.split(analysis, resplit=True)).existing
    dataset, boxes = analysis.dataset, analysis.dataset.boxes
    rows, counts = np.flatnonzero(dataset.usable), dataset.counts.sum(axis=1)

    def slices(chance: ArrayLike, seed: int) -> list[Slice]:
        miss, confidence = np.random.default_rng(seed).random((2, len(boxes.xyxy)))
        table = np.column_stack([boxes.image_row, boxes.class_id, 0.5 + confidence / 2, boxes.xyxy])[miss > chance]
        return Scored(Outcomes.of(judged(table, rows, dataset)), existing, rows[:0]).slices

    for rate in (0.2, 0.01):
        alarms = sum(bool(slices(rate, seed)) for seed in range(AT_RANDOM))
        work = f"Runs that list a slice, with {rate:.0%} of {name}'s boxes missed at random"
        row(work, f"{alarms} of {AT_RANDOM}", "a tenth", 10 * alarms <= AT_RANDOM)
    is_crowded = counts >= np.quantile(counts, 0.8)
    runs = (slices(np.where(is_crowded[boxes.image_row], 0.4, 0.1), seed) for seed in range(SEEDS))
    named = sum(bool(found) and found[0].name.startswith("number of objects ≥") for found in runs)
    row(f"Runs that name the crowded images of {name} first", f"{named} of {SEEDS}", "all", named == SEEDS)
