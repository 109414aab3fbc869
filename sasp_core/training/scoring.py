"""Scoring a user's own model. This adds checkpoints, which have to be run, to what `scores` can do."""

import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeAlias, Union

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.files.text import read_json
from sasp_core.dataset.model import Dataset
from sasp_core.dataset.reader import is_frame
from sasp_core.errors import SaspError
from sasp_core.features.levels import levels_of
from sasp_core.paths import user_path
from sasp_core.progress import Progress, silent
from sasp_core.rows import Rows
from sasp_core.scores.measures.detection import Predictions
from sasp_core.scores.predicted import ASSUMED, Source, Table, judged, score_predictions
from sasp_core.scores.scored import Scored
from sasp_core.splits.existing import Existing
from sasp_core.splits.store.opening import open_split
from sasp_core.storage.files import write_json
from sasp_core.training.runs import Run
from sasp_core.training.tasks import detection_limit, why_untrainable
from sasp_core.words import few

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
    source = model if is_frame(model) else user_path(model)
    is_checkpoint = isinstance(source, Path) and source.suffix == ".pt"
    predictor = partial(_of_checkpoint, source, existing, progress) if is_checkpoint else None
    return score_predictions(
        existing, source, predictor=predictor, fold=fold, first_class=first_class, progress=progress
    )


def _of_checkpoint(path: Path, existing: Existing, progress: Progress, rows: Rows) -> tuple[Predictions, list[str]]:
    dataset = existing.analysis.dataset
    if reason := why_untrainable(dataset):
        raise SaspError(f"{reason} A CSV of image and loss can be scored for any task.")
    progress("Predicting", 0, 1)
    table, classes = _predict(path, dataset, rows, existing.analysis.similarity.device)
    notes = _about_limit(table, detection_limit(dataset))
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
