"""How a model did on each of some images, whatever its task, and the score of any of them with its interval."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sasp_core.rows import Rows, Subset
from sasp_core.scores.measures import resampling
from sasp_core.scores.measures.calibration import FLOOR, best_threshold
from sasp_core.scores.measures.detection import Predictions, headline, mistakes
from sasp_core.scores.measures.intervals import effective_count, interval_of_mean, interval_of_share

FEWEST_CLUSTERS = 3


@dataclass(frozen=True)
class Estimate:
    images: int
    score: float | None
    interval: tuple[float, float] | None  # 95%; withheld under `FEWEST_CLUSTERS`


@dataclass(frozen=True, eq=False)
class Outcomes:
    rows: Rows  # sorted
    error: NDArray[np.float64]  # per row: 0 or 1, the share of boxes that are missed or false, or the loss
    metric: str
    predictions: Predictions | None = None  # but for a loss
    thresholds: Sequence[float] = (0.0,)  # of confidence, under which each model makes no detection

    @classmethod
    def of(cls, predictions: Predictions, thresholds: Sequence[float] = ()) -> "Outcomes":
        """By default, detections count from each model's threshold with the best F1."""
        if predictions.is_classifier:
            order = np.argsort(predictions.row)
            rows = predictions.row[order].astype(np.intp)
            return cls(rows, 1.0 - predictions.correct[order, 0], "Accuracy", predictions)
        thresholds = thresholds or best_thresholds(predictions)
        shown = _is_shown(predictions, thresholds)
        boxes = np.append(predictions.row[shown], predictions.true_row)
        counts, order = np.bincount(boxes, minlength=predictions.images.max() + 1), np.argsort(predictions.images)
        error = mistakes(predictions, shown) / np.maximum(counts[predictions.images], 1)
        return cls(predictions.images[order], error[order], "mAP50", predictions, thresholds)

    def is_shown(self, some: Predictions) -> NDArray[np.bool_]:
        """Which of these detections are confident enough to count."""
        return _is_shown(some, self.thresholds)

    def of_class(self, class_id: int) -> "Outcomes":
        assert self.predictions
        return Outcomes.of(self.predictions.on(classes=np.array([class_id])), self.thresholds)

    def worst_first(self, rows: Rows) -> Rows:
        """A classifier's worst mistakes are its surest."""
        at, sureness = np.searchsorted(self.rows, rows), np.zeros(len(self.rows))
        if self.predictions and not self.has_boxes:
            sureness = np.nan_to_num(self.predictions.confidence[np.argsort(self.predictions.row)])
        return rows[np.lexsort((-sureness[at], -self.error[at]))]

    def failures_among(self, rows: Rows) -> Rows:
        """In the same order."""
        return rows[self.is_failure[np.searchsorted(self.rows, rows)]]

    @cached_property
    def is_failure(self) -> Subset:
        """With a loss: above the median, or at it if that is the highest loss and some are lower."""
        if not self.is_loss:
            return self.error > 0
        is_above = self.error > np.median(self.error)
        return is_above if is_above.any() else (self.error == self.error.max()) & (np.ptp(self.error) > 0)

    @property
    def has_boxes(self) -> bool:
        return self.predictions is not None and not self.predictions.is_classifier

    def values(self, rows: Rows) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Without boxes, a score is the mean of these values, under these weights."""
        error = self.error[np.searchsorted(self.rows, rows)]
        return (1 - error, self.predictions.weight_of(rows)) if self.predictions else (error, np.ones(len(rows)))

    @property
    def is_loss(self) -> bool:
        return self.predictions is None

    def shown(self, value: float) -> str:
        """A loss has the decimals that tell the scored images apart."""
        return f"{value:,.{self._decimals}f}" if self.is_loss else f"{value:.1%}"

    @cached_property
    def _decimals(self) -> int:
        error = self.error
        spread = np.ptp(np.percentile(error, [25, 75])) or (error.std() if np.ptp(error) else abs(error[0]))
        return int(np.clip(2 - np.floor(np.log10(spread or 1)), 0, 12))

    def in_words(self, estimate: Estimate) -> str:
        span = f" ({' to '.join(map(self.shown, estimate.interval))})" if estimate.interval else ""
        return "unknown" if estimate.score is None else self.shown(estimate.score) + span

    def estimate(self, rows: Rows, cluster_of_image: NDArray[np.int32]) -> Estimate:
        """Images of one cluster are not independent, so the interval resamples whole clusters."""
        rows = np.intersect1d(self.rows, rows)
        if self.predictions and self.has_boxes:
            score = headline(self.predictions.on(rows))
        else:
            values, weights = self.values(rows)
            score = float(np.average(values, weights=weights)) if len(rows) else None
        cluster = np.unique(cluster_of_image[rows], return_inverse=True)[1]
        if score is None or cluster.max() + 1 < FEWEST_CLUSTERS:
            return Estimate(len(rows), score, None)
        if self.predictions and self.has_boxes:
            resampled = resampling.of_boxes(self.predictions, rows, cluster)
        else:
            resampled, errors, own_error = resampling.of_means(values, weights, cluster)
            if self.error.min() < 0 or self.error.max() > 1:
                low, high = interval_of_mean(score, own_error, resampled, errors)
                return Estimate(len(rows), score, (max(low, float(self.error.min())), high))
        return Estimate(len(rows), score, interval_of_share(score, resampled, effective_count(cluster)))


def best_thresholds(predictions: Predictions) -> list[float]:
    """By the model's number."""
    found = {at: (best_threshold(own) or (FLOOR,))[0] for at, own in predictions.by_model().items()}
    return [found.get(at, FLOOR) for at in range(max(found) + 1)]


def _is_shown(predictions: Predictions, thresholds: Sequence[float]) -> NDArray[np.bool_]:
    return predictions.confidence >= np.array(thresholds)[predictions.model_of(predictions.row)]
