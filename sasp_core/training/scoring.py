"""Scoring a user's own model. This adds checkpoints, which have to be run, to what `scores` can do."""

import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeAlias, Union

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.model import Dataset
from sasp_core.dataset.reader import is_frame
from sasp_core.errors import SaspError
from sasp_core.export.folders import folder_names
from sasp_core.export.images import ImagePlacer
from sasp_core.paths import user_path
from sasp_core.progress import Progress, silent
from sasp_core.rows import Rows
from sasp_core.scores.measures.detection import Predictions
from sasp_core.scores.predicted import ASSUMED, Source, Table, judged, score_predictions
from sasp_core.scores.scored import Scored
from sasp_core.splits.existing import Existing
from sasp_core.splits.store.opening import open_split
from sasp_core.storage.files import read_arrays, write_json
from sasp_core.training.installed import other_version, why_missing
from sasp_core.training.runs import Run
from sasp_core.training.tasks import detection_limit, why_untrainable
from sasp_core.words import few, without_escapes

Model: TypeAlias = Union[str, Source]  # noqa: UP007  (one of its members is a forward reference)


def score_model(
    existing: Existing,
    model: Model,
    *,
    fold: str | None = None,
    first_class: int | None = None,
    progress: Progress = silent,
) -> Scored:
    """`model` is an Ultralytics checkpoint, or any predictions that `score_predictions` reads."""
    checkpoint = runnable_checkpoint(model)
    source = model if is_frame(model) else user_path(model)
    predictor = partial(_of_checkpoint, checkpoint, existing, progress) if checkpoint else None
    return score_predictions(
        existing, source, predictor=predictor, fold=fold, first_class=first_class, progress=progress
    )


def runnable_checkpoint(model: Model) -> Path | None:
    """None for saved predictions. A checkpoint is refused if Ultralytics is not there to run it."""
    if not is_frame(model) and not isinstance(model, str | os.PathLike):
        raise SaspError(
            f"The model's predictions are a {type(model).__name__}. Give a path, or a DataFrame with `image` and "
            "`prediction` or `loss`, as from a Series' `to_frame()`."
        )
    if is_frame(model) or not is_checkpoint(model):
        return None
    if reason := why_missing("Scoring a checkpoint"):
        raise SaspError(f"{reason}\nSaved predictions are scored without it.")
    return user_path(model)


def is_checkpoint(path: str | Path) -> bool:
    return user_path(path).suffix == ".pt"


def _of_checkpoint(path: Path, existing: Existing, progress: Progress, rows: Rows) -> tuple[Predictions, list[str]]:
    dataset = existing.analysis.dataset
    if reason := why_untrainable(dataset):
        raise SaspError(f"{reason} A CSV of image and loss can be scored for any task.")
    progress("Predicting", 0, 1)
    table, classes = _predict(path, dataset, rows, existing.analysis.similarity.device)
    notes = _about_limit(table, detection_limit(dataset))
    if mismatch := other_version():
        notes.append(f"{mismatch} Its predictions may differ.")
    if unknown := [name for at, name in enumerate(dataset.class_names) if at not in classes]:
        notes.append(f"The model does not know these classes, so they are not scored: {few(unknown)}.")
    return judged(table, rows, dataset).on(classes=classes), [*notes, _about_training(path, dataset, rows)]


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
    return ASSUMED


def _about_limit(table: Table, limit: int) -> list[str]:
    rows, counts = np.unique(table[:, 0], return_counts=True)
    if not (weakest := [table[table[:, 0] == row, 2].min() for row in rows[counts >= limit]]):
        return []
    return [
        f"{len(weakest):,} of the images reached the limit of {limit:,} detections; "
        f"those left out have a confidence below {max(weakest):.3f}."
    ]


def _predict(checkpoint: Path, dataset: Dataset, rows: Rows, device: str) -> tuple[Table, NDArray[np.intp]]:
    """The predictions, with classes matched by name, and the dataset's classes that the model knows."""
    with tempfile.TemporaryDirectory() as name:
        folder, placer = Path(name), ImagePlacer(dataset)
        for row in rows:
            placer.place(row, folder / "train" / "images")
        job = {"checkpoint": str(checkpoint), "task": dataset.task, "device": device, "limit": detection_limit(dataset)}
        write_json(folder / "job.json", job | {"row_of_stem": {placer.stems[row]: row for row in rows.tolist()}})
        command = [sys.executable, "-P", "-m", "sasp_core.training.backends.ultralytics.predict", name]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        if done.returncode:
            cause = without_escapes(done.stderr.strip() or "it was killed").splitlines()[-1]
            if mismatch := other_version():
                cause += f"\n{mismatch} Save the predictions with yours, and score those."
            raise SaspError(f"{checkpoint.name} could not be run: {cause}")
        answer = read_arrays(folder / "answer.npz")
    if len(lost := np.setdiff1d(rows, answer["rows"])):
        raise SaspError(f"Ultralytics could not read these images: {few(dataset.images[row] for row in lost)}.")
    table, class_of = answer["table"], _matched(answer["names"].tolist(), dataset)
    if (class_of < 0).all():
        raise SaspError(f"{checkpoint.name} knows {few(answer['names'])}; the dataset has {few(dataset.class_names)}.")
    table[:, 1] = class_of[table[:, 1].astype(int)]
    return table, class_of[class_of >= 0]


def _matched(names: list[str], dataset: Dataset) -> NDArray[np.intp]:
    """The dataset's class for each of a model's, or -1. A classifier knows its classes by their folders."""
    if len(names) == len(dataset.class_names) == 1:
        return np.zeros(1, np.intp)
    own = {name: at for some in (folder_names(dataset), dataset.class_names) for at, name in enumerate(some)}
    folded = {name.casefold(): at for name, at in own.items()}
    return np.array([own.get(name, folded.get(name.casefold(), -1)) for name in names])
