"""A user's own model, scored apart on the leaked and the clean images of the split that it trained on."""

import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sasp_core.audits.findings import Audit
from sasp_core.dataset.files.text import read_json
from sasp_core.dataset.formats.predictions import read_predictions
from sasp_core.dataset.labels import Boxes
from sasp_core.dataset.model import Dataset
from sasp_core.errors import SaspError
from sasp_core.features.levels import levels_of
from sasp_core.fixes import Fix
from sasp_core.paths import user_path
from sasp_core.progress import Progress, silent
from sasp_core.scores.measures.detection import Predictions, headline, judge
from sasp_core.scores.measures.intervals import LeakEffect, leak_effect
from sasp_core.storage.files import write_json
from sasp_core.training.results import describe_effect, score_name
from sasp_core.training.tasks import detection_limit, why_untrainable
from sasp_core.words import few


@dataclass(frozen=True, eq=False)
class Scored:
    predictions: Predictions
    effect: LeakEffect
    notes: list[str]

    @property
    def text(self) -> str:
        score, name = headline(self.predictions), score_name(self.predictions)
        overall = (
            [] if score is None else [f"Overall, {name} is {score:.1%} on {len(self.predictions.images):,} images."]
        )
        return " ".join([*overall, describe_effect(self.effect, name), *self.notes])


def score_model(
    audit: Audit,
    model: str | Path,
    *,
    fold: str | None = None,
    first_class: int | None = None,
    progress: Progress = silent,
) -> Scored:
    """`model` is an Ultralytics checkpoint, a COCO results file or a folder of YOLO text predictions."""
    dataset, listed, path = audit.analysis.dataset, audit.partition, user_path(model)
    held_out = [name for name in listed.fold_names if name != "train"]
    if not path.exists():
        raise SaspError(f"{path} does not exist.")
    if dataset.task != "unlabelled" and (reason := why_untrainable(dataset)):
        raise SaspError(reason)
    if dataset.task == "unlabelled" or (dataset.task == "classify" and path.suffix != ".pt"):
        raise SaspError("Scoring needs a dataset with boxes, or class folders and a checkpoint.")
    if fold not in held_out and (fold or "train" not in listed.fold_names):
        raise SaspError(f"Which fold was the model not trained on: {', '.join(held_out)}?", Fix.NAME_FOLD)
    scored = [fold] if fold else held_out
    rows = np.unique(np.concatenate([listed.rows(name) for name in scored]))
    if not len(rows := rows[dataset.usable[rows]]):
        raise SaspError(f"No image of {' or '.join(scored)} has labels to score against.")
    classes, notes = np.arange(len(dataset.class_names)), []
    if path.suffix == ".pt":
        progress("Predicting", 0, 1)
        table, classes = _predict(path, dataset, rows, audit.analysis.similarity.device)
        notes += _about_limit(table, detection_limit(dataset))
        if unknown := [name for at, name in enumerate(dataset.class_names) if at not in classes]:
            notes.append(f"The model does not know these classes, so they are not scored: {few(unknown)}.")
    else:
        table = read_predictions(path, dataset, rows, first_class)
        unanswered = [name for name in scored if not np.isin(table[:, 0], listed.rows(name)).any()]
        if unanswered and not fold:
            rows = np.setdiff1d(rows, np.concatenate([listed.rows(name) for name in unanswered]))
            notes.append(f"There are no predictions for {', '.join(unanswered)}, which is not scored.")
    row, label, confidence = table[:, 0].astype(np.int32), table[:, 1].astype(np.int32), table[:, 2].astype(np.float32)
    said = Boxes.plain(row, label, table[:, 3:].astype(np.float32))
    if dataset.task == "detect":
        predictions = judge(rows, said, confidence, dataset.boxes)
    else:
        truth = dataset.class_of_image[row]
        predictions = Predictions(rows, row, label, confidence, said.xyxy, (label == truth)[:, None], row, truth)
    predictions = predictions.on(classes=classes)
    return Scored(
        predictions, leak_effect(predictions, audit.leaked_rows, audit.analysis.graph.cluster_of_image), notes
    )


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
