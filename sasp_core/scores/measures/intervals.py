"""Intervals: of a score, of the gap between leaked and clean images, and of that between arms over seeds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sasp_core.scores.measures.detection import Predictions, Ranking, headline
from sasp_core.scores.measures.resampling import draws

MIN_CLUSTERS = 10
_QUICK_RESAMPLES = 30
_USUAL = 1.96  # standard errors on each side of a 95% interval
_SMALLEST_ERROR = 10  # a draw's standard error is at least the sample's, divided by this


@dataclass(frozen=True)
class Difference:
    mean: float
    interval: tuple[float, float] | None  # 95%

    @property
    def is_conclusive(self) -> bool:
        return self.interval is not None and (self.interval[0] > 0 or self.interval[1] < 0)

    def in_points(self) -> str:
        span = f" ({100 * self.interval[0]:+.1f} to {100 * self.interval[1]:+.1f})" if self.interval else ""
        return f"{100 * self.mean:+.1f}{span}{'' if self.is_conclusive else ', inconclusive'}"


def paired_difference(a: Sequence[float], b: Sequence[float]) -> Difference:
    """The mean of a − b, with Student's interval. One pair has none."""
    from scipy.special import stdtrit

    gaps = np.subtract(a, b)
    if len(gaps) < 2:
        return Difference(float(gaps.mean()), None)
    half = stdtrit(len(gaps) - 1, 0.975) * gaps.std(ddof=1) / len(gaps) ** 0.5
    return Difference(float(gaps.mean()), (float(gaps.mean() - half), float(gaps.mean() + half)))


def effective_count(cluster: NDArray[np.integer]) -> float:
    """So many clusters of one size would tell as much as these do."""
    sizes = np.unique(cluster, return_counts=True)[1]
    return float(len(cluster) ** 2 / (sizes @ sizes))


def interval_of_share(share: float, resampled: NDArray[np.float64], clusters: float) -> tuple[float, float]:
    """Korn and Graubard's: Clopper and Pearson's, for as many independent cases as would vary as the resamples do.

    It is wider where the clusters are few. Where nothing varies, as for a perfect score, each is one case.
    """
    from scipy.special import betaincinv, stdtrit

    freedom = max(clusters - 1, 1)
    variance = np.var(resampled) * (freedom + 1) / freedom * (stdtrit(freedom, 0.975) / _USUAL) ** 2
    cases = share * (1 - share) / variance if variance > (1e-6 * share) ** 2 else clusters
    right, wrong = share * cases, (1 - share) * cases
    low = betaincinv(right, wrong + 1, 0.025) if right > 0 else 0
    high = betaincinv(right + 1, wrong, 0.975) if wrong > 0 else 1
    return float(low), float(high)


def interval_of_mean(
    mean: float, error: float, resampled: NDArray[np.float64], errors: NDArray[np.float64]
) -> tuple[float, float]:
    """The studentised bootstrap's, which reaches further where a loss has a long tail, but never less far."""
    if not error:
        return mean, mean
    least = error / _SMALLEST_ERROR  # a draw of one cluster alone has no error
    above, below = np.percentile((resampled - mean) / np.maximum(errors, least), [2.5, 97.5]).tolist()
    return mean - error * max(below, _USUAL), mean + error * max(-above, _USUAL)


@dataclass(frozen=True)
class Side:
    images: int
    clusters: int
    score: float | None  # mAP50 or accuracy, over the shared classes


@dataclass(frozen=True)
class LeakEffect:
    leaked: Side
    clean: Side
    shared_classes: tuple[int, ...]
    difference: Difference | None  # leaked − clean


def leak_effect(predictions: Predictions, leaked: NDArray[np.intp], cluster_of_image: NDArray[np.int32]) -> LeakEffect:
    """Scores on leaked and on clean images, over the classes that both have.

    Images of one cluster are not independent, so the interval resamples whole clusters, and is
    withheld under ten clusters a side.
    """
    halves = [predictions.on(leaked), predictions.on(np.setdiff1d(predictions.images, leaked))]
    shared = np.intersect1d(halves[0].true_class, halves[1].true_class)
    halves = [half.on(classes=shared) for half in halves]
    halves = [half.on(half.row) if half.is_classifier else half for half in halves]
    one, other = (
        Side(len(half.images), len(np.unique(cluster_of_image[half.images])), headline(half)) for half in halves
    )
    if one.score is None or other.score is None:
        return LeakEffect(one, other, tuple(shared.tolist()), None)
    interval = None
    if min(one.clusters, other.clusters) >= MIN_CLUSTERS:
        clusters = np.unique(cluster_of_image[predictions.images])
        place = np.searchsorted(clusters, cluster_of_image).clip(max=len(clusters) - 1)
        rankings, gaps = [Ranking(half, ious=1) for half in halves], []
        for drawn in draws(len(clusters)):
            weight = drawn[place] * 1.0
            first, second = (_weighted(half, ranking, weight) for half, ranking in zip(halves, rankings, strict=True))
            gaps.append(first - second)
        low, high = np.nanpercentile(gaps, [2.5, 97.5]).tolist()
        interval = (low, high)
    return LeakEffect(one, other, tuple(shared.tolist()), Difference(one.score - other.score, interval))


def standard_error(predictions: Predictions) -> float:
    """Of mAP50-95, by resampling the images, or of accuracy. Two labelled images say next to nothing."""
    count = len(predictions.images)
    if predictions.is_classifier:
        rate = (predictions.correct.sum() + 1) / (count + 2)
        return float(np.sqrt(rate * (1 - rate) / (count + 2)))
    ranking, random, found = Ranking(predictions), np.random.default_rng(0), []
    for _ in range(_QUICK_RESAMPLES):
        drawn = np.bincount(random.choice(predictions.images, count), minlength=predictions.images.max() + 1)
        if (table := ranking.mean_precision(drawn.astype(float))).size:
            found.append(table.mean())
    return float(np.std(found, ddof=1)) if len(np.unique(predictions.true_row)) > 2 else 0.5


def _weighted(predictions: Predictions, ranking: Ranking, weight_of_image: NDArray[np.float64]) -> float:
    if not weight_of_image[predictions.true_row].any():
        return np.nan
    if predictions.is_classifier:
        weights = weight_of_image[predictions.row] * predictions.weight_of(predictions.row)
        return float(np.average(predictions.correct[:, 0], weights=weights))
    return float(ranking.mean_precision(weight_of_image).mean())


def describe_effect(effect: LeakEffect, score: str) -> str:
    leaked, clean = effect.leaked, effect.clean
    if not leaked.images:
        return "No scored image leaks into training, so the score owes nothing to a proven leak."
    if not clean.images:
        return f"All {leaked.images:,} scored images leak into training, so there is no clean image to compare with."
    if effect.difference is None:
        return "The leaked and the clean images have no class in common, so their scores cannot be compared."
    text = (
        f"{score} is {leaked.score:.1%} on {leaked.images:,} leaked images and {clean.score:.1%} on {clean.images:,} "
        f"clean ones, over the {len(effect.shared_classes)} classes that both have. "
    )
    if effect.difference.interval is None:
        return (
            text + f"No interval is given: it needs {MIN_CLUSTERS} clusters a side, and there are {leaked.clusters} "
            f"and {clean.clusters}."
        )
    return text + f"The difference in points, with its 95% interval over clusters: {effect.difference.in_points()}."
