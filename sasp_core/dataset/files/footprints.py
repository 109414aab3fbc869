"""The ground that GeoTIFFs cover, by their georeference."""

import zlib
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sasp_core.dataset.files.places import as_sites

Footprint = tuple[float, float, float, float, float, float]
"""A number for the coordinate system, 1 if it is in degrees, and west, south, east and north. NaN if unknown."""

NOWHERE: Footprint = (np.nan,) * 6
TAGS = _SCALE, _TIE_POINTS, _TRANSFORMATION, _KEYS, _DOUBLES = 33550, 33922, 34264, 34735, 34736

_MODEL, _GEOGRAPHIC, _PROJECTED = 1024, 2048, 3072
_USER_DEFINED = 32767
_DEGREE = 111_195  # metres
_FARTHEST = 1e9


def footprint_of(tags: Mapping[int, Any], width: int, height: int) -> Footprint:
    with suppress(Exception), np.errstate(all="ignore"):  # tags may be missing, or hold anything
        system, is_in_degrees = _system(tags)
        points = _corners(tags, width, height)
        low, high = points.min(axis=0).tolist(), points.max(axis=0).tolist()
        if (np.abs(points) < ((361, 91) if is_in_degrees else _FARTHEST)).all() and low != high:
            return system, is_in_degrees, low[0], low[1], high[0], high[1]
    return NOWHERE


def _system(tags: Mapping[int, Any]) -> tuple[int, bool]:
    """Its EPSG code, or else a checksum of its parameters."""
    entries = np.reshape(tags[_KEYS], (-1, 4))[1:].tolist()
    keys = {key: value for key, where, _, value in entries if where == 0}
    is_in_degrees = keys.get(_MODEL, 1 if _PROJECTED in keys else 2) == 2
    if 0 < (code := keys.get(_GEOGRAPHIC if is_in_degrees else _PROJECTED, 0)) < _USER_DEFINED:
        return code, is_in_degrees
    if not (parameters := sorted((key, value) for key, value in keys.items() if key >= _GEOGRAPHIC)):
        raise LookupError("It names no coordinate system.")
    doubles = np.ravel(tags.get(_DOUBLES, ())).tolist()
    return _USER_DEFINED + zlib.crc32(repr((parameters, doubles)).encode()), is_in_degrees


def _corners(tags: Mapping[int, Any], width: int, height: int) -> NDArray[np.float64]:
    pixels = np.array([(0, 0), (width, 0), (0, height), (width, height)], float)
    if _TRANSFORMATION in tags:
        matrix = np.reshape(tags[_TRANSFORMATION], (4, 4))
        return pixels @ matrix[:2, :2].T + matrix[:2, 3]
    ties = np.reshape(tags[_TIE_POINTS], (-1, 6))
    if _SCALE not in tags:
        return ties[:, 3:5]
    return ties[0, 3:5] + (pixels - ties[0, :2]) * np.multiply(tags[_SCALE][:2], (1, -1))


def areas(footprints: NDArray[np.float64]) -> NDArray[np.int32]:
    """Images that touch, or that short steps join, share an area. -1 without a georeference.

    One footprint that all have was copied from the image that they were cut from, and tells nothing.
    """
    area_of_image = np.full(len(footprints), -1, np.int32)
    known = np.flatnonzero(np.isfinite(footprints).all(axis=1))
    if (footprints[known] == footprints[known[:1]]).all():
        return area_of_image
    for system in np.unique(footprints[known, 0]):
        rows = known[footprints[known, 0] == system]
        within = partial(_within, footprints[rows, 2:], bool(footprints[rows[0], 1]))
        area_of_image[rows] = area_of_image.max() + 1 + as_sites(within)
    return area_of_image


def _within(boxes: NDArray[np.float64], is_in_degrees: bool, reach: float) -> NDArray[np.int32]:
    margins = np.full((len(boxes), 2), reach / 2)
    if is_in_degrees:
        margins[:, 0] /= np.maximum(np.cos(np.radians(boxes[:, 1])), 0.1)
        margins /= _DEGREE
    return _touching(boxes[:, :2] - margins, boxes[:, 2:] + margins)


def _touching(low: NDArray[np.float64], high: NDArray[np.float64]) -> NDArray[np.int32]:
    """Each box is sought among those of its own size and larger. A crowd of nearly equal ones counts as one."""
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    size = 2 ** np.ceil(np.log2((high - low).max(axis=1, keepdims=True)))
    cell = 2 ** np.floor(np.log2(high - low)) / 2
    crowd = _numbered(np.hstack([size, cell, np.floor((low + high) / 2 / cell)]))
    order = np.argsort(crowd, kind="stable")
    starts = np.flatnonzero(np.diff(crowd[order], prepend=-1))
    low, high = np.minimum.reduceat(low[order], starts), np.maximum.reduceat(high[order], starts)
    size, middle, half, pairs = size[order[starts], 0], (low + high) / 2, (high - low).max(axis=1) / 2, []
    classes = [np.flatnonzero(size == one) for one in np.unique(size)]
    trees = [KDTree(middle[rows]) for rows in classes]
    for at, larger in enumerate(classes):
        for smaller, tree in zip(classes[: at + 1], trees, strict=False):
            reach = half[larger].max() + half[smaller].max()
            near = trees[at].sparse_distance_matrix(tree, reach, p=np.inf, output_type="ndarray")
            a, b = larger[near["i"]], smaller[near["j"]]
            pairs.append(np.array([a, b])[:, ((low[a] <= high[b]) & (low[b] <= high[a])).all(axis=1)])
    a, b = np.hstack(pairs)
    graph = sparse.coo_array((np.ones(len(a), bool), (a, b)), shape=(len(low),) * 2)
    return connected_components(graph, directed=False)[1][crowd]


def _numbered(rows: NDArray[np.float64]) -> NDArray[np.intp]:
    """As `np.unique` numbers rows, in a fraction of the time."""
    order = np.lexsort(rows.T)
    numbers = np.empty(len(rows), np.intp)
    numbers[order] = np.cumsum(np.append(False, np.diff(rows[order], axis=0).any(axis=1)))
    return numbers
