"""A model's predictions on some images, and their mAP. A classifier's answer is one prediction without a box."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.labels import Boxes
from sasp_core.storage.files import DamagedError, read_arrays, write_whole

IOUS = np.linspace(0.5, 0.95, 10)
_RECALLS = np.linspace(0, 1, 101)


@dataclass(frozen=True, eq=False)
class Predictions:
    images: NDArray[np.intp]  # every image that was scored, with or without predictions
    row: NDArray[np.int32]
    class_id: NDArray[np.int32]
    confidence: NDArray[np.float32]
    xyxy: NDArray[np.float32]
    correct: NDArray[np.bool_]  # per prediction and IoU threshold; a classifier has one column
    true_row: NDArray[np.int32]
    true_class: NDArray[np.int32]
    model_of_image: NDArray[np.intp] | None = None  # by the dataset's rows, where each fold has a model of its own

    def model_of(self, rows: NDArray[np.integer]) -> NDArray[np.intp]:
        return np.zeros(len(rows), np.intp) if self.model_of_image is None else self.model_of_image[rows]

    def weight_of(self, rows: NDArray[np.integer]) -> NDArray[np.float64]:
        """Each model counts alike, however many images it was scored on."""
        if self.model_of_image is None:
            return np.ones(len(rows))
        return 1 / np.bincount(self.model_of_image + 1)[self.model_of(rows) + 1]

    def by_model(self) -> dict[int, "Predictions"]:
        if self.model_of_image is None:
            return {0: self}
        models = self.model_of(self.images)
        return {at: self.on(self.images[models == at]) for at in np.unique(models).tolist()}

    @property
    def is_classifier(self) -> bool:
        return self.correct.shape[1] == 1

    def on(
        self, images: NDArray[np.integer] | None = None, classes: NDArray[np.integer] | None = None
    ) -> "Predictions":
        """Only these images, or only these classes. A classifier's answers go by the true class."""
        images = (self.images if images is None else np.intersect1d(self.images, images)).astype(np.intp)
        said, true = np.isin(self.row, images), np.isin(self.true_row, images)
        if classes is not None:
            true &= np.isin(self.true_class, classes)
            said &= np.isin(self.row, self.true_row[true]) if self.is_classifier else np.isin(self.class_id, classes)
        columns = (self.row, self.class_id, self.confidence, self.xyxy, self.correct)
        picked: list[Any] = [column[said] for column in columns] + [self.true_row[true], self.true_class[true]]
        return replace(Predictions(images, *picked), model_of_image=self.model_of_image)

    def save(self, path: Path) -> None:
        buffer = io.BytesIO()
        np.savez_compressed(buffer, **{name: getattr(self, name) for name in _ARRAYS})
        write_whole(path, buffer.getbuffer())

    @classmethod
    def load(cls, path: Path) -> "Predictions":
        arrays = read_arrays(path)
        if arrays.keys() != set(_ARRAYS):
            raise DamagedError(path, "it lacks some of its arrays")
        return cls(**arrays)


_ARRAYS = [one.name for one in fields(Predictions)][:-1]


def pooled(parts: Sequence[Predictions]) -> Predictions:
    """One model's predictions on several sets of images."""
    return Predictions(*(np.concatenate([getattr(part, name) for part in parts]) for name in _ARRAYS))


def over_folds(parts: Sequence[Predictions]) -> Predictions:
    """Each part comes from another model. Their confidences do not compare, so a score is the mean of the models'."""
    whole = pooled(parts)
    model_of_image = np.full(whole.images.max(initial=0) + 1, -1)
    for at, part in enumerate(parts):
        model_of_image[part.images] = at
    return replace(whole, model_of_image=model_of_image) if len(parts) > 1 else whole


def scores(predictions: Predictions) -> dict[str, float | None]:
    """`map50` and `map50_95` as Ultralytics computes them, or `accuracy`. None where there are no labels."""
    if predictions.is_classifier:
        weights = predictions.weight_of(predictions.row)
        return {"accuracy": float(np.average(predictions.correct[:, 0], weights=weights)) if len(weights) else None}
    if not len(predictions.true_row):
        return {"map50": None, "map50_95": None}
    precision = Ranking(predictions).mean_precision()
    return {"map50": float(precision[0]), "map50_95": float(precision.mean())}


def headline(predictions: Predictions) -> float | None:
    """mAP50, or accuracy."""
    return next(iter(scores(predictions).values()))


class Ranking:
    """Predictions sorted once, so that they can be scored under many weightings of the images."""

    def __init__(self, predictions: Predictions, ious: int = len(IOUS)) -> None:
        self._models = []
        for own in predictions.by_model().values():
            order = np.argsort(-own.confidence)
            row, class_id, correct = own.row[order], own.class_id[order], own.correct[order, :ious]
            classes = [
                (row[class_id == one], correct[class_id == one], own.true_row[own.true_class == one])
                for one in np.unique(own.true_class)
            ]
            self._models.append((classes, own.weight_of(own.images).sum()))

    def mean_precision(self, weight_of_image: NDArray[np.float64] | None = None) -> NDArray[np.float64]:
        """mAP at each IoU threshold. Empty where there are no labels."""
        tables = ((_average_precision(classes, weight_of_image), weight) for classes, weight in self._models)
        means = [(np.mean(table, axis=0), weight) for table, weight in tables if table]
        return np.average([one[0] for one in means], 0, [one[1] for one in means]) if means else np.empty(0)


def _average_precision(classes: Sequence[Any], weight_of_image: NDArray[np.float64] | None) -> list[list[float]]:
    """Per class that has labels, and per IoU threshold: the area under the 101-point precision envelope."""
    table = []
    for rows, correct, true_rows in classes:
        weights = np.ones(len(rows)) if weight_of_image is None else weight_of_image[rows]
        if not (labels := len(true_rows) if weight_of_image is None else weight_of_image[true_rows].sum()):
            continue
        correct, weights = correct[weights > 0], weights[weights > 0, None]
        hits = np.cumsum(correct * weights, axis=0)
        table.append(
            [_area(*curve) for curve in zip((hits / labels).T, (hits / weights.cumsum(axis=0)).T, strict=True)]
        )
    return table


def _area(recall: NDArray[np.float64], precision: NDArray[np.float64]) -> float:
    if not len(recall):
        return 0.0
    envelope = np.maximum.accumulate(np.concatenate([[1], precision, [0, 0]])[::-1])[::-1]
    return float(np.trapezoid(np.interp(_RECALLS, np.concatenate([[0], recall, [recall[-1], 1]]), envelope), _RECALLS))


def judge(images: NDArray[np.intp], said: Boxes, confidence: NDArray[np.float32], truth: Boxes) -> Predictions:
    """Match predictions to labels as Ultralytics does: by falling confidence, each to the best label still free."""
    order = np.lexsort((-confidence, said.image_row))
    order = order[np.isin(said.image_row[order], images)]
    said, confidence, truth = said.take(order), confidence[order], truth.take(np.isin(truth.image_row, images))
    correct, thresholds = np.zeros((len(said), len(IOUS)), bool), np.arange(len(IOUS))
    for row in np.intersect1d(said.image_row, truth.image_row):
        mine, labels, first = said.of_image(row), truth.of_image(row), np.searchsorted(said.image_row, row)
        overlap = _iou(mine.xyxy, labels.xyxy) * (mine.class_id[:, None] == labels.class_id)
        taken = np.zeros((len(labels), len(IOUS)), bool)
        for at in np.flatnonzero((overlap >= IOUS[0]).any(axis=1)):
            free = np.where(taken, 0, overlap[at, :, None])
            correct[first + at] = free.max(axis=0) >= IOUS
            taken[free.argmax(axis=0), thresholds] |= correct[first + at]
    return Predictions(
        images, said.image_row, said.class_id, confidence, said.xyxy, correct, truth.image_row, truth.class_id
    )


def missed(
    xyxy: NDArray[np.float32], class_id: NDArray[np.int32], confidence: NDArray[np.float32], truth: Boxes
) -> NDArray[np.bool_]:
    """Which of one image's labels these detections leave unmatched, at an IoU of 0.5."""
    overlap, is_missed = _iou(xyxy, truth.xyxy) * (class_id[:, None] == truth.class_id), np.ones(len(truth), bool)
    for free in (overlap[at] * is_missed for at in np.argsort(-confidence, kind="stable")):
        if free.max(initial=0) >= IOUS[0]:
            is_missed[free.argmax()] = False
    return is_missed


def _iou(a: NDArray[np.float32], b: NDArray[np.float32]) -> NDArray[np.float32]:
    shared = (np.minimum(a[:, None, 2:], b[:, 2:]) - np.maximum(a[:, None, :2], b[:, :2])).clip(0).prod(axis=2)
    return shared / ((a[:, 2:] - a[:, :2]).prod(axis=1)[:, None] + (b[:, 2:] - b[:, :2]).prod(axis=1) - shared + 1e-12)


def mistakes(predictions: Predictions, shown: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Per image of `predictions.images`: false detections among those `shown`, plus labels missed."""
    size = int(predictions.images.max()) + 1
    hits = np.bincount(predictions.row[shown & predictions.correct[:, 0]], minlength=size)
    said, labels = (np.bincount(rows, minlength=size) for rows in (predictions.row[shown], predictions.true_row))
    return (said + labels - 2 * hits)[predictions.images]
