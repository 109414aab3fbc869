"""A score again and again, on clusters that are drawn with replacement."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from sasp_core.rows import Rows
from sasp_core.scores.measures.detection import Predictions, Ranking

Floats = NDArray[np.float64]

_RESAMPLES, _RESAMPLES_OF_BOXES = 500, 200


def draws(count: int, times: int = _RESAMPLES) -> Iterator[NDArray[np.intp]]:
    """How often each of so many clusters is drawn."""
    random = np.random.default_rng(0)
    return (np.bincount(random.integers(count, size=count), minlength=count) for _ in range(times))


def of_boxes(predictions: Predictions, rows: Rows, cluster: NDArray[np.intp]) -> Floats:
    """mAP50 on these images, for each draw that has labels."""
    ranking, weight = Ranking(predictions.on(rows), ious=1), np.zeros(rows.max() + 1)
    found = []
    for drawn in draws(cluster.max() + 1, _RESAMPLES_OF_BOXES):
        weight[rows] = drawn[cluster]
        found += ranking.mean_precision(weight).tolist()
    return np.array(found)


def of_means(values: Floats, weights: Floats, cluster: NDArray[np.intp]) -> tuple[Floats, Floats, float]:
    """The mean of each draw, its standard error, and that of the values as they are."""
    centre = np.average(values, weights=weights)
    sums, sizes = np.bincount(cluster, (values - centre) * weights), np.bincount(cluster, weights)
    terms = np.column_stack([sums, sizes, sums**2, sums * sizes, sizes**2])
    total, size, of_sums, of_both, of_sizes = np.array(
        [terms.sum(axis=0), *(one @ terms for one in draws(len(sums)))]
    ).T
    shift = total / size
    errors = np.sqrt(np.maximum(of_sums - 2 * shift * of_both + shift**2 * of_sizes, 0)) / size
    return centre + shift[1:], errors[1:], float(errors[0])
