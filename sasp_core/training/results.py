"""What a finished run's model knows: its predictions, laid over its split."""

from collections.abc import Mapping, Sequence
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
from sasp_core.scores.measures.calibration import best_threshold, calibration
from sasp_core.scores.measures.detection import Predictions, headline, over_folds
from sasp_core.scores.outcomes import Outcomes, best_thresholds
from sasp_core.scores.scored import Scored
from sasp_core.search.vectors.neighbours import rows_by_label
from sasp_core.splits.existing import Existing
from sasp_core.splits.store.manifest import Split
from sasp_core.splits.store.opening import open_split
from sasp_core.splits.store.sealing import verdicts_for
from sasp_core.training.runs import Run

_THRESHOLD = "Suggested threshold"


def predictions_of(run: Run, part: str) -> Predictions | None:
    """Each validation image is scored by the model that never saw it.

    Every fold's model scores the same test images, so those come from the first fold alone.
    """
    paths = [path for fold in run.folds if (path := run.fold_folder(fold) / f"{part}.npz").exists()]
    return over_folds([Predictions.load(path) for path in (paths if part == "val" else paths[:1])]) if paths else None


def predictions_by_name(runs: Sequence[Run], part: str) -> dict[str, Predictions]:
    """Runs of one name are told apart by their folders."""
    is_crowded = len({run.title for run in runs}) < len(runs)
    found = {f"{run.title} ({run.name})" if is_crowded else run.title: predictions_of(run, part) for run in runs}
    return {name: one for name, one in found.items() if one}


def score_name(predictions: Predictions) -> str:
    return "Accuracy" if predictions.is_classifier else "mAP50"


def summary_row(run: Run, part: str) -> dict[str, Any]:
    predictions, validation = predictions_of(run, part), predictions_of(run, "val")
    assert predictions and validation
    found, threshold = calibration(predictions), best_threshold(validation)
    return {
        "Run": run.title,
        **run.about,
        score_name(predictions): headline(predictions),
        "Confidence above 0.7": found.confident_share,
        "Calibration error": found.error,
    } | ({} if predictions.is_classifier else {_THRESHOLD: threshold and threshold[0]})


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


def worst_score(predictions: Predictions, label_of_image: NDArray[np.integer]) -> float:
    """Of the sets of images that have one label. A negative label is none."""
    parts = (predictions.on(predictions.images[rows]) for rows in rows_by_label(label_of_image[predictions.images]))
    return min((score for part in parts if (score := headline(part)) is not None), default=np.nan)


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

    def scored(self, part: str) -> Scored:
        """Detections count from the threshold that is best on the validation images."""
        predictions, validation = predictions_of(self.run, part), predictions_of(self.run, "val")
        if predictions is None or validation is None:
            raise SaspError(f"{self.run.folder.name} has no {part} images.")
        notes = [f"Test images are scored by the model that validated on {self.run.folds[0]}."]
        return Scored(
            Outcomes.of(predictions, best_thresholds(validation)),
            Existing.of(self.analysis, self.split),
            self.leaked,
            notes * (part == "test" and len(self.run.folds) > 1) + [self.note] * bool(self.note),
        )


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
