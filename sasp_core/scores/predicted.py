"""From a model's predictions, in whatever form, to its score on the split that it trained on."""

from collections.abc import Callable, Mapping
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, Union

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.formats.predictions import read_predictions
from sasp_core.dataset.labels import Boxes
from sasp_core.dataset.model import Dataset
from sasp_core.dataset.structure.fold_table import fold_name
from sasp_core.errors import SaspError
from sasp_core.fixes import Fix
from sasp_core.progress import Progress, silent
from sasp_core.rows import Rows
from sasp_core.scores.answers import SUFFIXES, read_answers
from sasp_core.scores.measures.detection import Predictions, judge, over_folds
from sasp_core.scores.outcomes import Outcomes
from sasp_core.scores.scored import Scored
from sasp_core.splits.existing import Existing
from sasp_core.splits.leaks import find_leaks
from sasp_core.splits.model import Partition, held_out_folds
from sasp_core.splits.status import faults
from sasp_core.words import counted, few

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = Union[Path, "pd.DataFrame"]
Table: TypeAlias = NDArray[np.float64]
"""A line for each prediction: the image's row, the class, the confidence, and x1, y1, x2, y2 as fractions."""
Predictor: TypeAlias = Callable[[Rows], tuple[Predictions, list[str]]]
"""Runs a model on some images. The last of its notes says whether it trained on them."""

_POOLED = "The test images are scored together with the other held-out ones. Name a fold to score it alone."
_MISREAD = (
    "Hardly any detection matches a label, so check their form: YOLO text is class, x, y, w, h and confidence, and a "
    "COCO box is left, top, width and height."
)
_HARDLY = 0.02  # of the labels
_MISNAMED = 0.05  # of the scored images
ASSUMED = "SASP assumes that the model did not train on these images."


def score_predictions(
    existing: Existing,
    source: Source,
    *,
    predictor: Predictor | None = None,
    fold: str | None = None,
    first_class: int | None = None,
    progress: Progress = silent,
) -> Scored:
    """`source` is a table of answers, a COCO results file, a folder of YOLO text, or the file that `predictor` runs.

    Without `fold`, saved predictions are scored on each held-out fold that they cover.
    """
    dataset = existing.analysis.dataset
    listed = existing.given.partition.among(dataset.is_decodable)
    if isinstance(source, Path) and not source.exists():
        raise SaspError(f"{source} does not exist.")
    held_out = list(compress(listed.fold_names, held_out_folds(listed.fold_names)))
    if (fold := fold and fold_name(fold)) not in held_out and (
        fold or (predictor and "train" not in listed.fold_names)
    ):
        raise SaspError(f"Which fold was the model not trained on: {', '.join(held_out)}?", Fix.NAME_FOLD)
    rows_of_fold = {name: listed.rows(name) for name in ([fold] if fold else held_out)}
    if predictor:
        predictions, notes = predictor(_covered(rows_of_fold, np.arange(len(dataset)), dataset)[0])
        outcomes = Outcomes.of(predictions)
    elif isinstance(source, Path) and source.suffix.lower() not in SUFFIXES:
        outcomes, notes = _of_detections(source, listed, rows_of_fold, dataset, first_class)
    else:
        outcomes, notes = _of_answers(source, rows_of_fold, dataset)
    asked = {"--model": source, "--fold": fold, "--first-class": first_class}
    words = [str(word) for pair in asked.items() if pair[1] is not None for word in pair]
    leaks = find_leaks(existing.analysis.graph, listed, progress).held_out(listed).into_training(listed)
    notes += [one.statement for one in faults(existing.given.notices)]
    return Scored(outcomes, existing, np.unique(leaks.a), notes, words if isinstance(source, Path) else None)


def judged(table: Table, rows: Rows, dataset: Dataset) -> Predictions:
    """The predictions on these images, held against their labels."""
    row, label, confidence = table[:, 0].astype(np.int32), table[:, 1].astype(np.int32), table[:, 2].astype(np.float32)
    said = Boxes.plain(row, label, table[:, 3:].astype(np.float32))
    if dataset.task == "detect":
        return judge(rows, said, confidence, _distinct(dataset.boxes.take(np.isin(dataset.boxes.image_row, rows))))
    truth = dataset.class_of_image[row]
    return Predictions(rows, row, label, confidence, said.xyxy, (label == truth)[:, None], row, truth)


def _distinct(boxes: Boxes) -> Boxes:
    """A label that is listed twice cannot be found twice. It counts once, as in Ultralytics."""
    first = np.unique(np.column_stack([boxes.image_row, boxes.class_id, boxes.xyxy]), axis=0, return_index=True)[1]
    return boxes.take(np.sort(first))


def _of_answers(source: Source, rows_of_fold: Mapping[str, Rows], dataset: Dataset) -> tuple[Outcomes, list[str]]:
    answers = read_answers(source, dataset)
    rows, notes = _covered(rows_of_fold, np.flatnonzero(answers.entry_of_image >= 0), dataset)
    outcomes, assumed = answers.outcomes(rows, dataset)
    return outcomes, [*notes, *answers.notes, *assumed, ASSUMED]


def _of_detections(
    path: Path, listed: Partition, rows_of_fold: Mapping[str, Rows], dataset: Dataset, first_class: int | None
) -> tuple[Outcomes, list[str]]:
    if dataset.task != "detect":
        raise SaspError(
            "Saved detections need a dataset with boxes. A CSV of image and loss can be scored for any task."
        )
    held_out = _covered(rows_of_fold, np.arange(len(dataset)), dataset)[0]
    table, strays = read_predictions(path, dataset, held_out, first_class)
    rows, notes = _covered(rows_of_fold, table[:, 0].astype(np.intp), dataset)
    predictions = judged(table, rows, dataset)
    notes += _about_gaps(path.name, strays, np.setdiff1d(predictions.true_row, predictions.row), len(rows), dataset)
    notes += [_MISREAD] * bool(predictions.correct[:, 0].sum() < _HARDLY * len(predictions.true_row))
    of_rounds = [predictions.on(one.val) for one in listed.rounds() if np.isin(one.val, rows).any()]
    if len(of_rounds) > 1:  # each round has a model of its own, and any test images go as one more
        others = np.setdiff1d(rows, np.concatenate([one.images for one in of_rounds]))
        predictions = over_folds(of_rounds + [predictions.on(others)] * bool(len(others)))
    return Outcomes.of(predictions), [*notes, ASSUMED]


def _about_gaps(file: str, strays: list[str], passed_over: Rows, scored: int, dataset: Dataset) -> list[str]:
    """Names that match no image, and images with objects but no detections. Many of both are the same, misnamed."""
    of_strays = f"{file} has detections for {counted(len(strays), 'image')} that the dataset lacks: {few(strays, 3)}."
    of_others = (
        f"There is no detection in {len(passed_over):,} of the {scored:,} scored images, whose objects count as "
        f"missed: {few((dataset.images[row] for row in passed_over), 3)}."
    )
    if min(len(strays), len(passed_over)) >= _MISNAMED * scored:
        raise SaspError(f"{of_strays} {of_others} Correct the names, or remove those detections.")
    return [of_strays] * bool(strays) + [of_others] * bool(len(passed_over))


def _covered(rows_of_fold: Mapping[str, Rows], answered: Rows, dataset: Dataset) -> tuple[Rows, list[str]]:
    """The images with labels of the folds that have any answer, or else of all; and a note about the other folds."""
    unanswered = [name for name, rows in rows_of_fold.items() if not np.isin(rows, answered).any()]
    scored = [name for name in rows_of_fold if name not in unanswered] or list(rows_of_fold)
    rows = np.unique(np.concatenate([rows_of_fold[name] for name in scored]))
    if not len(rows := rows[dataset.usable[rows]]):
        raise SaspError(f"No image of {' or '.join(scored)} has labels to score against.")
    left = [name for name in unanswered if name not in scored]
    notes = [f"There are no predictions for {', '.join(left)}, which is not scored."] * bool(left)
    return rows, notes + [_POOLED] * (len(scored) > 1 and "test" in scored)
