"""What a finished run's model knows: its predictions, sliced by class, domain, group and leak."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sasp_core.audits.inquiry import audit_existing
from sasp_core.errors import SaspError
from sasp_core.links.analysis import Analysis
from sasp_core.links.inputs import analyse
from sasp_core.progress import Progress, silent
from sasp_core.scores.measures.calibration import FLOOR, best_threshold, calibration
from sasp_core.scores.measures.detection import Predictions, headline, pooled
from sasp_core.scores.measures.intervals import LeakEffect, leak_effect
from sasp_core.scores.outcomes import Outcomes
from sasp_core.scores.scored import Scored
from sasp_core.search.vectors.neighbours import rows_by_label
from sasp_core.splits.existing import Existing
from sasp_core.splits.store.manifest import Split
from sasp_core.splits.store.opening import open_split
from sasp_core.splits.store.sealing import verdicts_for
from sasp_core.training.runs import Run

_THRESHOLD = "Suggested threshold"


@dataclass(frozen=True, eq=False)
class Slice:
    name: str
    score: float
    predictions: Predictions


def predictions_of(run: Run, part: str) -> Predictions | None:
    """Validation images are pooled over folds, each scored by the model that never saw it.

    Every fold's model scores the same test images, so those come from the first fold alone.
    """
    paths = [path for fold in run.folds if (path := run.fold_folder(fold) / f"{part}.npz").exists()]
    return pooled([Predictions.load(path) for path in (paths if part == "val" else paths[:1])]) if paths else None


def score_name(predictions: Predictions) -> str:
    return "Accuracy" if predictions.is_classifier else "mAP50"


def summary_row(run: Run, part: str) -> dict[str, Any]:
    predictions, validation = predictions_of(run, part), predictions_of(run, "val")
    assert predictions and validation
    found, threshold = calibration(predictions), best_threshold(validation)
    return {
        "Run": run.name,
        **run.about,
        score_name(predictions): headline(predictions),
        "Share above 0.7": found.confident_share,
        "Calibration error": found.error,
        _THRESHOLD: threshold and threshold[0],
    }


def fold_rows(run: Run) -> list[dict[str, Any]]:
    """Each fold's scores; with several, their mean and standard deviation."""
    result = run.result or {}
    keys = [key for key, value in result.items() if key.startswith(("val_", "test_")) and value is not None]
    rows = dict(result["folds"])
    if len(rows) > 1:
        rows |= {"mean": result, "spread (s.d.)": result["spread"]}
    labels = {key: key.replace("map50_95", "mAP50-95").replace("map", "mAP").replace("_", " ") for key in keys}
    return [{"Fold": name, **{labels[key]: row.get(key) for key in keys}} for name, row in rows.items()]


def in_percent(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """For people to read. A threshold is a confidence, and no score."""

    def shown(name: str, value: Any) -> Any:
        if not isinstance(value, float):
            return value
        return f"{value:.2f}" if name == _THRESHOLD else f"{value:.1%}"

    return [{name: shown(name, value) for name, value in row.items()} for row in rows]


def scored_on_other_images(runs: Mapping[str, Predictions]) -> bool:
    return len({np.sort(one.images).tobytes() for one in runs.values()}) > 1


def slices_by(predictions: Predictions, label_of_image: NDArray[np.integer], names: list[str]) -> list[Slice]:
    parts = [
        (names[at], predictions.on(predictions.images[rows]))
        for at, rows in enumerate(rows_by_label(label_of_image[predictions.images]))
        if len(rows)
    ]
    return _worst_first(parts)


def _worst_first(parts: list[tuple[str, Predictions]]) -> list[Slice]:
    scored = [Slice(name, score, part) for name, part in parts if (score := headline(part)) is not None]
    return sorted(scored, key=lambda one: one.score)


@dataclass(frozen=True, eq=False)
class Results:
    run: Run
    split: Split
    analysis: Analysis
    leaked: NDArray[np.intp]  # the held-out images that leak into training
    changes: str = ""  # to the dataset, since the run

    @property
    def note(self) -> str:
        if not self.changes:
            return ""
        return (
            f"The dataset has changed since this run. Images: {self.changes}. The scores are those that the run "
            "measured; pictures, true boxes and class names are today's."
        )

    def slices(self, predictions: Predictions) -> dict[str, list[Slice]]:
        """By class, domain and group, each worst first. Slices without labels have no score, and are left out."""
        analysis, names = self.analysis, self.split.dataset.class_names
        by_class = []
        for class_id in np.unique(predictions.true_class):
            by_class.append((names[class_id], predictions.on(classes=np.array([class_id]))))
        domains = [f"domain {at + 1}" for at in range(analysis.domain_of_image.max() + 1)]
        found = {
            "class": _worst_first(by_class),
            "domain": slices_by(predictions, analysis.domain_of_image, domains),
            "group": slices_by(predictions, analysis.groups.group_of_image, list(analysis.groups.names)),
        }
        return {kind: some for kind, some in found.items() if some}

    def scored(self, predictions: Predictions) -> Scored:
        outcomes = Outcomes.of(predictions, self.threshold)
        return Scored(outcomes, Existing.of(self.analysis, self.split), self.leaked)

    @property
    def threshold(self) -> float:
        """Of confidence: the best on the validation images."""
        validation = predictions_of(self.run, "val")
        return found[0] if validation and (found := best_threshold(validation)) else FLOOR

    def leak_effect(self, predictions: Predictions) -> LeakEffect:
        return leak_effect(predictions, self.leaked, self.analysis.graph.cluster_of_image)


def open_results(run: Run, dataset: str | Path | None = None, progress: Progress = silent) -> Results:
    if not run.spec or not run.result:
        raise SaspError(f"{run.folder} has not finished: it is {run.status.state}.")
    split, changes = open_split(run.folder / "split", dataset or run.spec.dataset)
    changes.refuse_edits()
    scored = predictions_of(run, "val")
    has_other_rows = any(changes.images[kind] for kind in ("new", "missing")) or not changes.is_in_order
    if has_other_rows or (scored and scored.true_class.max(initial=0) >= len(split.dataset.class_names)):
        raise SaspError(
            f"{split.dataset.root} has other images or classes than this run knew, so its predictions cannot be laid "
            f"over them. Images: {changes.describe()}. Put those back, or train again."
        )
    analysis = analyse(split.dataset, split.settings.but(overlap=True, hints=True), progress, verdicts_for(split)[0])
    audit = audit_existing(Existing.of(analysis, split), progress=progress)
    return Results(run, split, analysis, audit.leaked_rows, changes.describe())
