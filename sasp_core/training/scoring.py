"""A user's own model or its saved predictions, laid over the split that it trained on."""

import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, Union

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.files.text import read_json
from sasp_core.dataset.formats.predictions import read_predictions
from sasp_core.dataset.labels import Boxes
from sasp_core.dataset.model import Dataset
from sasp_core.dataset.reader import is_frame
from sasp_core.dataset.structure.fold_table import fold_name
from sasp_core.errors import SaspError
from sasp_core.features.levels import levels_of
from sasp_core.fixes import Fix
from sasp_core.paths import user_path
from sasp_core.progress import Progress, silent
from sasp_core.rows import Rows
from sasp_core.scores.answers import SUFFIXES, read_answers
from sasp_core.scores.measures.detection import Predictions, judge
from sasp_core.scores.outcomes import Outcomes
from sasp_core.scores.scored import Scored
from sasp_core.splits.existing import Existing
from sasp_core.splits.leaks import find_leaks
from sasp_core.splits.model import held_out_folds
from sasp_core.splits.status import faults
from sasp_core.splits.store.opening import open_split
from sasp_core.storage.files import write_json
from sasp_core.training.runs import Run
from sasp_core.training.tasks import detection_limit, why_untrainable
from sasp_core.words import few

if TYPE_CHECKING:
    import pandas as pd

Model: TypeAlias = Union[str, Path, "pd.DataFrame"]

_ASSUMED = "SASP assumes that the model did not train on these images."


def score_model(
    existing: Existing,
    model: Model,
    *,
    fold: str | None = None,
    first_class: int | None = None,
    progress: Progress = silent,
) -> Scored:
    """`model` is a table of answers, an Ultralytics checkpoint, a COCO results file or a folder of YOLO text.

    Without `fold`, saved predictions are scored on each held-out fold that they cover.
    """
    dataset = existing.analysis.dataset
    listed = existing.given.partition.among(dataset.is_decodable)
    source = model if is_frame(model) else user_path(model)
    if isinstance(source, Path) and not source.exists():
        raise SaspError(f"{source} does not exist.")
    is_checkpoint = isinstance(source, Path) and source.suffix == ".pt"
    held_out = list(compress(listed.fold_names, held_out_folds(listed.fold_names)))
    if (fold := fold and fold_name(fold)) not in held_out and (
        fold or (is_checkpoint and "train" not in listed.fold_names)
    ):
        raise SaspError(f"Which fold was the model not trained on: {', '.join(held_out)}?", Fix.NAME_FOLD)
    rows_of_fold = {name: listed.rows(name) for name in ([fold] if fold else held_out)}
    if not isinstance(source, Path) or source.suffix.lower() in SUFFIXES:
        answers = read_answers(source, dataset)
        rows, notes = _covered(rows_of_fold, np.flatnonzero(answers.entry_of_image >= 0), dataset)
        outcomes, assumed = answers.outcomes(rows, dataset)
        notes += [*answers.notes, *assumed]
    else:
        outcomes, notes = _of_detector(source, rows_of_fold, existing, first_class, progress)
    notes.append(_about_training(source, dataset, outcomes.rows) if is_checkpoint else _ASSUMED)
    asked = {"--model": source, "--fold": fold, "--first-class": first_class}
    words = (
        [str(word) for pair in asked.items() if pair[1] is not None for word in pair]
        if isinstance(source, Path)
        else None
    )
    leaks = find_leaks(existing.analysis.graph, listed, progress).held_out(listed).into_training(listed)
    notes += [one.statement for one in faults(existing.given.notices)]
    return Scored(outcomes, existing, np.unique(leaks.a), notes, words)


def _covered(rows_of_fold: Mapping[str, Rows], answered: Rows, dataset: Dataset) -> tuple[Rows, list[str]]:
    """The images with labels of the folds that have any answer, or else of all; and a note about the other folds."""
    unanswered = [name for name, rows in rows_of_fold.items() if not np.isin(rows, answered).any()]
    scored = [name for name in rows_of_fold if name not in unanswered] or list(rows_of_fold)
    rows = np.unique(np.concatenate([rows_of_fold[name] for name in scored]))
    if not len(rows := rows[dataset.usable[rows]]):
        raise SaspError(f"No image of {' or '.join(scored)} has labels to score against.")
    left = [name for name in unanswered if name not in scored]
    return rows, [f"There are no predictions for {', '.join(left)}, which is not scored."] * bool(left)


def _about_training(checkpoint: Path, dataset: Dataset, rows: Rows) -> str:
    """The weights of one of our runs say what they trained on."""
    run = Run(checkpoint.parent.parent)
    with suppress(SaspError):  # it is no run, or one of another dataset
        if checkpoint.parent in map(run.fold_folder, run.folds if run.spec else ()):
            trained = open_split(run.folder / "split", dataset)[0].partition.round(checkpoint.parent.name).train
            if seen := int(np.isin(rows, trained).sum()):
                return (
                    f"Warning: these weights trained on {seen:,} of the {len(rows):,} images, so the score is too high."
                )
            return "These weights did not train on these images."
    return _ASSUMED


def _of_detector(
    path: Path, rows_of_fold: Mapping[str, Rows], existing: Existing, first_class: int | None, progress: Progress
) -> tuple[Outcomes, list[str]]:
    """Or of a classifier's checkpoint."""
    dataset = existing.analysis.dataset
    if dataset.task != "unlabelled" and (reason := why_untrainable(dataset)):
        raise SaspError(f"{reason} A CSV of image and loss can be scored for any task.")
    if dataset.task == "unlabelled" or (dataset.task == "classify" and path.suffix != ".pt"):
        raise SaspError("Scoring needs a CSV of predictions, a dataset with boxes, or class folders and a checkpoint.")
    classes, (rows, notes) = (
        np.arange(len(dataset.class_names)),
        _covered(rows_of_fold, np.arange(len(dataset)), dataset),
    )
    if path.suffix == ".pt":
        progress("Predicting", 0, 1)
        table, classes = _predict(path, dataset, rows, existing.analysis.similarity.device)
        notes += _about_limit(table, detection_limit(dataset))
        if unknown := [name for at, name in enumerate(dataset.class_names) if at not in classes]:
            notes.append(f"The model does not know these classes, so they are not scored: {few(unknown)}.")
    else:
        table = read_predictions(path, dataset, rows, first_class)
        rows, notes = _covered(rows_of_fold, table[:, 0].astype(np.intp), dataset)
    row, label, confidence = table[:, 0].astype(np.int32), table[:, 1].astype(np.int32), table[:, 2].astype(np.float32)
    said = Boxes.plain(row, label, table[:, 3:].astype(np.float32))
    if dataset.task == "detect":
        predictions = judge(rows, said, confidence, dataset.boxes)
    else:
        truth = dataset.class_of_image[row]
        predictions = Predictions(rows, row, label, confidence, said.xyxy, (label == truth)[:, None], row, truth)
    return Outcomes.of(predictions.on(classes=classes)), notes


def _about_limit(table: NDArray[np.float64], limit: int) -> list[str]:
    rows, counts = np.unique(table[:, 0], return_counts=True)
    if not (weakest := [table[table[:, 0] == row, 2].min() for row in rows[counts >= limit]]):
        return []
    return [
        f"{len(weakest):,} of the images reached the limit of {limit:,} detections; "
        f"those left out have a confidence below {max(weakest):.3f}."
    ]


def _predict(
    checkpoint: Path, dataset: Dataset, rows: NDArray[np.intp], device: str
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """The predictions, with classes matched by name, and the dataset's classes that the model knows."""
    with tempfile.TemporaryDirectory() as folder:
        job = Path(folder) / "job.json"
        images, limit = [str(dataset.path(row)) for row in rows], detection_limit(dataset)
        asked = {"checkpoint": str(checkpoint), "device": device, "images": images, "limit": limit}
        write_json(job, asked | {"levels": levels_of(dataset)})
        command = [sys.executable, "-P", "-m", "sasp_core.training.backends.ultralytics.predict", str(job)]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        if done.returncode:
            raise SaspError(
                f"{checkpoint.name} could not be run: {(done.stderr.strip() or 'it was killed').splitlines()[-1]}"
            )
        answer = read_json(job)
    if (answer["task"] == "classify") != (dataset.task == "classify"):
        raise SaspError(f"{checkpoint.name} is a {answer['task']} model, which does not fit this dataset's labels.")
    own = {name.casefold(): at for at, name in enumerate(dataset.class_names)}
    class_of = np.array([own.get(str(name).casefold(), -1) for name in answer["names"]])
    class_of = np.zeros(1, int) if len(own) == len(class_of) == 1 else class_of
    if (class_of < 0).all():
        raise SaspError(f"{checkpoint.name} knows {few(answer['names'])}; the dataset has {few(dataset.class_names)}.")
    table = np.array(answer["rows"], float).reshape(-1, 7)
    table[:, 0], table[:, 1] = rows[table[:, 0].astype(int)], class_of[table[:, 1].astype(int)]
    return table, class_of[class_of >= 0]
