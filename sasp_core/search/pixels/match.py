"""Do two images show the same pixels? Align them by their keypoints, then let the pixels agree or not."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from sasp_core.features.keypoints import Sketch, mirrored, per_sketch

T = TypeVar("T", bound=np.generic)

MIN_CORRELATION = 0.6
MIN_CORRELATION_MOVED = 0.5
"""Logos, time stamps and dust keep their place in the frame, so they cannot help a pair that has moved."""

MIN_SHARED = 0.15
_STILL = 0.05
_HOPELESS, _ALIKE_IN_SCALE = 0.3, 0.5  # a rough correlation, and the ratio of areas above which it can be trusted
_MIN_AGREEING = (0.8, 0.47)  # of the textured area: where nearly all is plain, and where none is
_MIN_PIXELS = 1000  # fewer can agree by chance
_MIN_INLIERS = 4
_MIN_INLIERS_TILTED = 10
_MAX_TILT = 2.5  # how much farther one corner of a view may lie than another
_MAX_SCALE = 4.0
_MAX_STRETCH = 2.5
_MIN_TEXTURE = 0.5  # grey levels of local contrast; below it there is nothing to agree on


@dataclass(frozen=True, eq=False)
class Match:
    transform: NDArray[np.float64]  # 3×3, from fractions of the first image to fractions of the second
    correlation: float
    shared: tuple[float, float]  # of each image's area
    textured: float  # of the common area
    information: float  # that the two share, per pixel of the common area


def match(a: Sketch, b: Sketch, *, mirror: bool) -> Match | None:
    for transform in _alignments(a, b, mirror):
        if found := _compare(a, b, transform):
            return found
    return None


def paired_keypoints(a: Sketch, b: Sketch, mirror: bool) -> NDArray[np.float32]:
    """Rows of a point of a, mirrored if asked, and a point of b: mutual best matches that pass Lowe's ratio test."""
    if min(len(a.xy), len(b.xy)) < _MIN_INLIERS:
        return np.empty((0, 4), np.float32)
    scores = (mirrored(a.descriptors) if mirror else a.descriptors) @ b.descriptors.T
    rows, best = np.arange(len(scores)), scores.argmax(axis=1)
    first = scores[rows, best]
    good = np.flatnonzero(first == scores.max(axis=0)[best])
    good = good[np.unique(best[good], return_index=True)[1]]
    others = scores[good]
    others[np.arange(len(good)), best[good]] = -1
    good = good[1 - first[good] <= 0.8 * (1 - others.max(axis=1))]  # a squared distance is 2 - 2 × score
    points = np.hstack([a.xy[good] * (-1 if mirror else 1, 1), b.xy[best[good]]])
    return np.array(sorted(set(map(tuple, points.tolist()))), np.float32).reshape(-1, 4)


def _alignments(a: Sketch, b: Sketch, mirror: bool) -> Iterator[NDArray[np.float64]]:
    """Likely 3×3 transforms from a's pixels to b's, the simplest first."""
    points, flip = paired_keypoints(a, b, mirror), np.diag([-1.0 if mirror else 1.0, 1, 1])
    for turn in range(2):  # a logo can win the first round, so the second is held among its outliers
        explained = np.zeros(len(points), bool)
        for estimate, least in ((cv2.estimateAffinePartial2D, _MIN_INLIERS), (cv2.estimateAffine2D, _MIN_INLIERS + 1)):
            if len(points) < least:
                break
            matrix, inliers = estimate(
                points[:, :2].copy(), points[:, 2:].copy(), ransacReprojThreshold=2.5, maxIters=300
            )
            if matrix is not None and inliers.sum() >= max(least, explained.sum()):
                explained |= inliers.ravel() > 0
                yield np.vstack([matrix, [0, 0, 1]]) @ flip
        # A view from another angle is affine in places. Without such a place, the slow fit is not worth trying.
        if turn == 0 and explained.sum() > _MIN_INLIERS + 1 and len(points) >= _MIN_INLIERS_TILTED:
            matrix, inliers = cv2.findHomography(points[:, :2], points[:, 2:], cv2.USAC_DEFAULT, 2.5, maxIters=300)
            if matrix is not None and inliers.sum() >= max(_MIN_INLIERS_TILTED, explained.sum() + 1):
                yield matrix @ flip
        if not explained.any():
            return
        points = points[~explained]


def _compare(a: Sketch, b: Sketch, transform: NDArray[np.float64]) -> Match | None:
    if not np.isfinite(transform).all():
        return None
    in_fractions = _to_fractions(b.grey.shape) @ transform @ _to_pixels(a.grey.shape)
    if not _is_gentle(in_fractions):
        return None
    most, least = _stretches(a, transform)
    if not (least > 1 / _MAX_SCALE and most < _MAX_SCALE and most < _MAX_STRETCH * least):
        return None
    in_fractions /= in_fractions[2, 2]
    fine, coarse, onto, shrink = _fine_to_coarse(a, b, in_fractions)
    onto, size = _between(fine.small, coarse.small, onto), coarse.small.shape[::-1]
    inside = warp(fine.content + 1, onto, size, flags=cv2.INTER_NEAREST)
    both = (inside == 2) & (coarse.content > 0)
    enough = max(_MIN_PIXELS, MIN_SHARED * min(coarse.content.sum(), fine.content.sum() * shrink))
    if np.count_nonzero(both) < enough:
        return None
    other, other_has = detail_of(coarse)
    if shrink > _ALIKE_IN_SCALE:  # then its own detail, laid over the other's, soon shows a wrong alignment
        rough, inner = warp(detail_of(fine)[0], onto, size)[both], other[both]
        if normalised(rough @ inner, rough @ rough, inner @ inner) < _HOPELESS:
            return None
    one, one_has = detail(_warped(fine.small, onto, size, shrink))
    textured = both & one_has & other_has
    if np.count_nonzero(textured) < enough:
        return None
    products = (one * other, one * one, other * other)
    correlation = float(normalised(*(product[textured].sum() for product in products)))
    is_still = np.abs(in_fractions - np.eye(3)).max() < _STILL
    if correlation < (MIN_CORRELATION if is_still else MIN_CORRELATION_MOVED):
        return None
    # One bold thing, such as a boat beside a straight bank, can carry the total. Agreement must be widespread.
    local = normalised(*(cv2.blur(product, (9, 9)) for product in products))
    agreeing = textured & (local > MIN_CORRELATION)
    if agreeing.sum() / textured.sum() < np.interp(textured.sum() / both.sum(), (0, 1), _MIN_AGREEING):
        return None
    area = np.count_nonzero(inside)
    shares = (min(1.0, area / (fine.small.size * shrink)), area / coarse.small.size)
    information = float(_information(one + other, local)[textured].sum() / area)
    textured_share = float(textured.sum() / area)
    return Match(in_fractions, correlation, shares if fine is a else shares[::-1], textured_share, information)


def _information(common: NDArray[np.float32], correlation: NDArray[np.float32]) -> NDArray[np.float32]:
    """Per pixel: how closely the two agree, weighted by how fine their detail is in both directions.

    An outline varies across itself alone, so it adds next to nothing however well it fits.
    """
    across, down = (cv2.Sobel(common, -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    xx, yy, xy, energy = (cv2.blur(one, (9, 9)) for one in (across**2, down**2, across * down, common**2))
    fineness = np.maximum(xx * yy - xy**2, 0) / (energy + 0.004) ** 2
    return fineness * -np.log(1 - correlation.clip(0, 0.99) ** 2)


def _is_gentle(transform: NDArray[np.float64]) -> bool:
    """Does it keep the corners of both images well in front of the camera?"""
    if _is_affine(transform):
        return True
    backwards = np.cross(transform[:, 0], transform[:, 1])  # the inverse's last row, up to a factor
    depths = [(z, x + z, y + z, x + y + z) for x, y, z in (transform[2], backwards)]
    return all(min(one) * max(one) > 0 and 1 / _MAX_TILT < max(one) / min(one) < _MAX_TILT for one in depths)


def _is_affine(transform: NDArray[np.float64]) -> bool:
    return not (transform[2, 0] or transform[2, 1])


def _stretches(source: Sketch, transform: NDArray[np.float64]) -> tuple[float, float]:
    """The most and the least by which it scales a length, in the middle of the source."""
    (a, b, c), (d, e, f), (g, h, i) = transform.tolist()
    y, x = (side / 2 for side in source.grey.shape)
    depth = g * x + h * y + i
    across, down = (a * x + b * y + c) / depth, (d * x + e * y + f) / depth
    a, b, d, e = a - across * g, b - across * h, d - down * g, e - down * h
    turning, shearing = math.hypot(a + e, b - d), math.hypot(a - e, b + d)
    return (turning + shearing) / abs(2 * depth), abs(turning - shearing) / abs(2 * depth)


def warp(image: NDArray[T], transform: NDArray[np.float64], size: tuple[int, ...], **options: int) -> NDArray[T]:
    if not _is_affine(transform):
        return cv2.warpPerspective(image, transform, size, **options)
    return cv2.warpAffine(image, transform[:2] / transform[2, 2], size, **options)  # which is twice as fast


def lay_over(
    a: Sketch, b: Sketch, transform: NDArray[np.float64]
) -> tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.bool_]]:
    """A match's two images on one grid, at the sketches' full size, and where both have content."""
    fine, coarse, onto, shrink = _fine_to_coarse(a, b, transform)
    size = coarse.grey.shape[::-1]
    inside = warp(fine.content, _between(fine.small, coarse.grey, onto), size, flags=cv2.INTER_NEAREST)
    both = cv2.erode(inside, np.ones((5, 5))) & cv2.resize(coarse.content, size, interpolation=cv2.INTER_NEAREST)
    laid = _warped(fine.grey.astype(np.float32), _between(fine.grey, coarse.grey, onto), size, shrink)
    return laid, coarse.grey.astype(np.float32), both > 0


def _fine_to_coarse(
    a: Sketch, b: Sketch, in_fractions: NDArray[np.float64]
) -> tuple[Sketch, Sketch, NDArray[np.float64], float]:
    """Images are compared on the grid of the one that shows the scene smaller: the other has every detail that it has.

    Also gives the transform to it, and the factor by which that shrinks an area.
    """
    growth = math.prod(_stretches(a, _between(a.grey, b.grey, in_fractions)))
    if growth > 1:
        return b, a, cv2.invert(in_fractions)[1], 1 / growth
    return a, b, in_fractions, growth


def _between(
    source: NDArray[np.generic], target: NDArray[np.generic], in_fractions: NDArray[np.float64]
) -> NDArray[np.float64]:
    return _to_pixels(target.shape) @ in_fractions @ _to_fractions(source.shape)


def _warped(
    grey: NDArray[np.float32], onto: NDArray[np.float64], size: tuple[int, ...], shrink: float
) -> NDArray[np.float32]:
    source = grey if shrink > 0.7 else cv2.GaussianBlur(grey, (0, 0), 0.5 * (1 / shrink - 1) ** 0.5)
    return warp(source, onto, size, borderMode=cv2.BORDER_REFLECT)


def normalised(cross: NDArray[np.float32], one: NDArray[np.float32], other: NDArray[np.float32]) -> NDArray[np.float32]:
    return cross / np.sqrt(np.maximum(one * other, 1e-9))


def detail(grey: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """Band-passed and levelled, so that a bright logo counts for no more than grass; and where there is any."""
    band = cv2.GaussianBlur(grey, (3, 3), 0.6) - cv2.GaussianBlur(grey, (11, 11), 2.5)
    rms = np.sqrt(np.maximum(cv2.blur(band * band, (9, 9)), 0))
    return band / (rms + 1), rms > _MIN_TEXTURE


@per_sketch
def detail_of(sketch: Sketch) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    return detail(sketch.small)


@lru_cache(256)
def _to_pixels(shape: tuple[int, ...]) -> NDArray[np.float64]:
    return np.array([[shape[1], 0, -0.5], [0, shape[0], -0.5], [0, 0, 1]])


@lru_cache(256)
def _to_fractions(shape: tuple[int, ...]) -> NDArray[np.float64]:
    return np.linalg.inv(_to_pixels(shape)).astype(np.float64)
