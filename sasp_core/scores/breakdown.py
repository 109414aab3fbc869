"""The score of every class, domain or group, each beside the score of all images on the same classes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.model import Dataset
from sasp_core.dataset.structure.groups import Groups
from sasp_core.rows import Rows
from sasp_core.scores.measures.detection import Predictions, headline
from sasp_core.scores.outcomes import Outcomes
from sasp_core.scores.quantities import class_titles
from sasp_core.search.vectors.neighbours import rows_by_label


@dataclass(frozen=True, eq=False)
class Part:
    name: str
    rows: Rows  # those that were scored
    everywhere: Rows  # with those that were not
    labels: int
    score: float
    usual: float  # the score of all images, on the classes that these have
    class_id: int | None = None  # where only the boxes of one class count


def by_class(outcomes: Outcomes, dataset: Dataset, overall: float) -> list[Part]:
    """The worst first. A detector's class also has the images on which it is falsely found."""
    parts, predictions, holders = [], outcomes.predictions, dataset.counts.T.tocsr()
    for at, name in enumerate(class_titles(dataset)):
        everywhere = holders[[at]].nonzero()[1]
        rows = np.intersect1d(outcomes.rows, everywhere)
        if predictions is not None and outcomes.has_boxes:
            own = predictions.on(classes=np.array([at]))
            if (score := headline(own)) is not None:
                rows = np.union1d(own.true_row, own.row[outcomes.is_shown(own)])
                parts.append(Part(name, rows, everywhere, len(own.true_row), score, overall, at))
        elif len(rows):
            parts.append(Part(name, rows, everywhere, len(rows), _mean(outcomes, rows), overall))
    return _worst_first(parts, outcomes)


def by_group(outcomes: Outcomes, dataset: Dataset, groups: Groups) -> list[Part]:
    """The furthest below what is usual for its classes first, so that a hard class does not count against it."""
    measure = measure_of(outcomes, dataset)
    is_scored, parts = np.isin(np.arange(len(dataset)), outcomes.rows), []
    for name, everywhere in zip(groups.names, rows_by_label(groups.group_of_image), strict=False):
        if len(rows := everywhere[is_scored[everywhere]]) and (found := measure(rows)):
            parts.append(Part(name, rows, everywhere, *found))
    return _worst_first(parts, outcomes)


Measure = Callable[[Rows], tuple[int, float, float] | None]
"""The labels, the score and the usual score of some images, if they have labels."""


def measure_of(outcomes: Outcomes, dataset: Dataset) -> Measure:
    predictions = outcomes.predictions if outcomes.has_boxes else None
    return _of_boxes(predictions) if predictions else _of_images(outcomes, dataset.class_of_image)


def _of_boxes(predictions: Predictions) -> Measure:
    @cache
    def usual(*classes: int) -> float:
        return headline(predictions.on(classes=np.array(classes))) or 0

    def measure(rows: Rows) -> tuple[int, float, float] | None:
        own = predictions.on(rows)
        score = headline(own)
        return None if score is None else (len(own.true_row), score, usual(*np.unique(own.true_class).tolist()))

    return measure


def _of_images(outcomes: Outcomes, class_of_image: NDArray[np.integer]) -> Measure:
    (values, weights), stratum = outcomes.values(outcomes.rows), class_of_image[outcomes.rows] + 1
    of_class = np.bincount(stratum, values * weights) / np.maximum(np.bincount(stratum, weights), 1e-300)

    def measure(rows: Rows) -> tuple[int, float, float]:
        at = np.searchsorted(outcomes.rows, rows)
        score, usual = np.average([values[at], of_class[stratum[at]]], 1, weights[at]).tolist()
        return len(rows), score, usual

    return measure


def _mean(outcomes: Outcomes, rows: Rows) -> float:
    values, weights = outcomes.values(rows)
    return float(np.average(values, weights=weights))


def _worst_first(parts: list[Part], outcomes: Outcomes) -> list[Part]:
    return sorted(parts, key=lambda one: (one.score - one.usual) * (-1 if outcomes.is_loss else 1))
