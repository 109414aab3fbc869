"""Confidence, and whether it is deserved. A model can grow more confident without growing more right."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sasp_core.scores.measures.detection import Predictions

FLOOR = 0.1
"""Weaker detections are left out. Validation keeps them down to 0.001, where they would swamp every share."""

CONFIDENT = 0.7
EDGES = np.linspace(0, 1, 21)
_RELIABILITY_EDGES = np.linspace(0, 1, 11)


@dataclass(frozen=True, eq=False)
class Calibration:
    """Of the predictions at or above the floor. A true one has the right class and an IoU of 0.5."""

    true_counts: NDArray[np.intp]  # per bin of EDGES
    false_counts: NDArray[np.intp]
    mean_confidence: NDArray[np.float64]  # per occupied tenth
    share_true: NDArray[np.float64]
    counts: NDArray[np.intp]
    confident_share: float | None
    error: float | None  # expected calibration error


def calibration(predictions: Predictions) -> Calibration:
    kept = predictions.confidence >= (0 if predictions.is_classifier else FLOOR)
    confidence, is_true = predictions.confidence[kept].astype(float), predictions.correct[kept, 0]
    counts, total, hits = (
        np.histogram(confidence, _RELIABILITY_EDGES, weights=w)[0] for w in (None, confidence, is_true * 1.0)
    )
    used = counts > 0
    return Calibration(
        np.histogram(confidence[is_true], EDGES)[0],
        np.histogram(confidence[~is_true], EDGES)[0],
        total[used] / counts[used],
        hits[used] / counts[used],
        counts[used],
        float(np.mean(confidence > CONFIDENT)) if kept.any() else None,
        float(np.abs(total - hits).sum() / counts.sum()) if kept.any() else None,
    )


def best_threshold(predictions: Predictions) -> tuple[float, float] | None:
    """The confidence threshold with the best F1, and that F1. Choose it on validation images only."""
    if not predictions.correct[:, 0].any():
        return None
    order = np.argsort(-predictions.confidence, kind="stable")
    confidence = predictions.confidence[order]
    f1 = 2 * np.cumsum(predictions.correct[order, 0]) / (np.arange(1, len(order) + 1) + len(predictions.true_row))
    best = np.where(np.append(np.diff(confidence) != 0, True), f1, -1).argmax()  # a threshold cannot part ties
    return float(confidence[best]), float(f1[best])
