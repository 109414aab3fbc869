"""Where and when photos were taken, by their EXIF tags."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image
from scipy import sparse

Shot = tuple[float, float, float, float]
"""Latitude, longitude, seconds, and a number for the camera. NaN where unknown."""

UNKNOWN: Shot = (np.nan,) * 4

_EARTH = 6_371_000
_REACH = 100  # metres between neighbouring photos of one site
_WIDER = (2000, 1000, 500, 250)  # for sites that lie at least five times as far apart
_MOMENT = 10  # seconds


def shot_of(exif: Image.Exif) -> Shot:
    latitude = longitude = seconds = np.nan
    with suppress(Exception):  # cameras and editors write all sorts
        gps = exif.get_ifd(ExifTags.IFD.GPSInfo)
        degrees = [sum(float(part) / 60**at for at, part in enumerate(gps[tag])) for tag in (2, 4)]
        if any(degrees) and abs(degrees[0]) <= 90 and abs(degrees[1]) <= 180:  # zeros mean no fix
            latitude = -degrees[0] if gps.get(1) in ("S", b"S") else degrees[0]
            longitude = -degrees[1] if gps.get(3) in ("W", b"W") else degrees[1]
    camera = [exif.get(ExifTags.Base.Make), exif.get(ExifTags.Base.Model)]
    with suppress(Exception):
        # Not the plain DateTime, which tells when a batch was last edited.
        details = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
        camera.append(details.get(ExifTags.Base.BodySerialNumber))
        taken = datetime.strptime(details[ExifTags.Base.DateTimeOriginal][:19], "%Y:%m:%d %H:%M:%S")
        seconds = taken.replace(tzinfo=UTC).timestamp()
    return latitude, longitude, seconds, zlib.crc32(ascii(camera).encode())


def sites(shots: NDArray[np.float64]) -> NDArray[np.int32]:
    """Photos that chains of short steps join share a site. -1 without a place."""
    site_of_image = np.full(len(shots), -1, np.int32)
    rows = np.flatnonzero(np.isfinite(shots[:, :2]).all(axis=1))
    if not len(rows):
        return site_of_image
    latitude, longitude = np.radians(shots[rows, :2]).T
    ring = np.cos(latitude)
    points = _EARTH * np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])
    site_of_image[rows] = as_sites(partial(_within, points))
    return site_of_image


def as_sites(within: Callable[[float], NDArray[np.int32]]) -> NDArray[np.int32]:
    """`within` numbers the sets that steps of so many metres join."""
    nearest = within(_REACH)
    for reach in _WIDER if nearest.max() > 0 else ():
        wider = within(reach)
        if wider.max() > 0 and wider.max() == within(5 * reach).max():
            return wider
    return nearest


def _within(points: NDArray[np.float64], reach: float) -> NDArray[np.int32]:
    """Points are rounded to cells first, so that a crowd of them makes few pairs."""
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    cells, cell_of_point = np.unique(np.round(points * 4 / reach), axis=0, return_inverse=True)
    a, b = KDTree(cells).query_pairs(4, output_type="ndarray").T
    graph = sparse.coo_array((np.ones(len(a)), (a, b)), shape=(len(cells),) * 2)
    return connected_components(graph, directed=False)[1][cell_of_point.ravel()]


def moments(shots: NDArray[np.float64]) -> NDArray[np.int32]:
    """Photos that one camera took within seconds of each other share a moment. -1 without a time."""
    moment_of_image = np.full(len(shots), -1, np.int32)
    rows = np.flatnonzero(np.isfinite(shots[:, 2]))
    rows = rows[np.lexsort((shots[rows, 2], shots[rows, 3]))]
    steps = np.abs(np.diff(shots[rows], axis=0, prepend=shots[rows[:1]]))
    is_elsewhere = (steps[:, :2] > 0.01).any(axis=1)  # about a kilometre: another camera of the same model
    moment_of_image[rows] = np.cumsum((steps[:, 2] > _MOMENT) | (steps[:, 3] != 0) | is_elsewhere)
    return moment_of_image
