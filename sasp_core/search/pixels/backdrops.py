"""Two images line up. Do they show the same thing, or only the same background, design or pattern?"""

from enum import IntEnum

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.fft import irfft2, rfft2

from sasp_core.features.keypoints import Sketch, per_sketch
from sasp_core.search.pixels.match import Match, detail_of, lay_over, normalised
from sasp_core.thresholds import INDIVIDUAL_DETAIL

Grey = NDArray[np.float32]

_AGREES = 0.6  # a local correlation
_BOLD = 9  # squared grey levels; weaker detail may be noise
_SUBJECT_AREA, _SUBJECT_CONTRAST = 0.07, 0.45
_SMALLEST_CHANGE = 0.004
_NOT_MOVED, _STILL, _PLACED_AGAIN = 0.005, 0.015, 0.1  # of the frame
_EQUAL = 0.98  # a correlation of grey levels. Signs of one design reach 0.97.
_SURROUND, _UNRELATED, _SHARPLY = 0.12, 0.3, 0.92  # a share of the common area, and two local correlations


class Nature(IntEnum):
    COPY = 0  # nothing differs
    VIEW = 1  # the same things, seen with some parallax or movement
    CHANGED = 2  # a part differs from a still or exact rest: a backdrop if many images do that, else a stamp on a copy
    BACKDROP = 3


def nature_of(a: Sketch, b: Sketch, found: Match) -> Nature:
    movement = np.abs(found.transform - np.eye(3)).max()
    laid = lay_over(a, b, found.transform)
    if found.information < INDIVIDUAL_DETAIL:  # too little detail to tell a thing from another of its design
        return Nature.COPY if _are_equal(*laid) else Nature.BACKDROP
    fine = _agreement(*laid[:2], 0.9, 3, 9)
    area, contrast, typical = _disagreement(*(one[laid[2]] for one in fine))
    # Wind and parallax spread their disagreement thinly. Another subject takes most of the contrast in a small part.
    if area >= _SUBJECT_AREA and contrast >= max(_SUBJECT_CONTRAST, 1.5 * area):
        return Nature.BACKDROP
    if _is_a_pattern(a if found.shared[0] > found.shared[1] else b, found.correlation, movement > _NOT_MOVED):
        return Nature.BACKDROP
    if area < _SMALLEST_CHANGE:
        return Nature.COPY
    is_put_back = movement < _PLACED_AGAIN and typical > 0.95  # as a form on a scanner: the rest agrees exactly
    if movement < _STILL or is_put_back:
        return Nature.CHANGED
    is_elsewhere = area >= _SURROUND / 4 and _stands_elsewhere(*laid, *fine)  # as a coin on another background
    return Nature.CHANGED if is_elsewhere else Nature.VIEW


def _are_equal(one: Grey, other: Grey, both: NDArray[np.bool_]) -> bool:
    """In their very shading, and not only in their outlines."""
    one, other = (grey[both] - grey[both].sum() / max(1, both.sum()) for grey in (one, other))
    return bool(normalised(one @ other, one @ one, other @ other) > _EQUAL)


def _agreement(one: Grey, other: Grey, finest: float, broadest: float, window: int) -> tuple[Grey, Grey]:
    """Per pixel, the local correlation and contrast of the detail between two scales."""
    one, other = (
        cv2.GaussianBlur(grey, (0, 0), finest) - cv2.GaussianBlur(grey, (0, 0), broadest) for grey in (one, other)
    )
    cross, first, second = (cv2.blur(product, (window, window)) for product in (one * other, one * one, other * other))
    return normalised(cross, first, second), np.maximum(first, second)


def _stands_elsewhere(one: Grey, other: Grey, both: NDArray[np.bool_], fine: Grey, contrast: Grey) -> bool:
    """Does a part agree sharply, while what lies around it differs even in its broad shapes? Parallax leaves those."""
    if (fine[both] < _UNRELATED).mean() < _SURROUND or np.percentile(fine[both & (contrast > _BOLD)], 70) <= _SHARPLY:
        return False
    broad, broad_contrast = _agreement(one, other, 3, 10, 25)
    return bool(((np.maximum(fine, broad) < _UNRELATED) & (broad_contrast > _BOLD))[both].mean() >= _SURROUND)


def _disagreement(correlation: Grey, contrast: Grey) -> tuple[float, float, float]:
    """The shares of the common area and of its contrast that disagree, and the median local correlation."""
    is_bold, disagrees = contrast > _BOLD, correlation < _AGREES
    if not is_bold.any():
        return 0.0, 0.0, 1.0
    return (
        float(np.mean(is_bold & disagrees)),
        float(contrast[disagrees].sum() / contrast.sum()),
        float(np.median(correlation[is_bold])),
    )


def _is_a_pattern(sketch: Sketch, correlation: float, has_moved: bool) -> bool:
    """Does the image fit itself, shifted, nearly as well as it fits the other? Then the fit proves nothing."""
    itself = _self_fit(sketch)
    margin = max((1 - itself) / 4, 0.03 if has_moved else 0)  # a copy that has not moved needs no search to find
    return itself > 0.6 and correlation - itself < margin


@per_sketch
def _self_fit(sketch: Sketch) -> float:
    levelled, has_detail = detail_of(sketch)
    is_textured = ((sketch.content > 0) & has_detail).astype(np.float32)
    levelled = levelled * is_textured
    shape = tuple(cv2.getOptimalDFTSize(side * 3 // 2) for side in levelled.shape)
    values, squares, ones = (rfft2(one, shape) for one in (levelled, levelled**2, is_textured))

    def shifted_sums(one: NDArray[np.complex64], other: NDArray[np.complex64]) -> NDArray[np.float32]:
        return irfft2(one * other.conj(), shape)

    fits = normalised(shifted_sums(values, values), shifted_sums(squares, ones), shifted_sums(ones, squares))
    y, x = (np.fft.fftfreq(side, 1 / side) for side in shape)
    counts = (np.hypot(y[:, None], x) > 6) & (shifted_sums(ones, ones) > 0.4 * is_textured.sum())
    return float(fits[counts].max(initial=0))
