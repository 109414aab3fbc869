"""Outlines and poses as fractions of the upright image, whichever format gave them."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import cv2
import numpy as np
import yaml
from numpy.typing import NDArray
from PIL import Image
from scipy.spatial import KDTree

from sasp_core.dataset.files.probe import Header, probe
from sasp_core.dataset.files.text import read_text
from sasp_core.dataset.geometry import UPRIGHT, Frame, clipped, paired, points_of
from sasp_core.dataset.masks import rle
from sasp_core.dataset.model import Dataset

Points = NDArray[np.float64]

_SIDES = re.compile(r"left|right|(?<![a-z])[lr](?=[_ -])|(?<=[_ -])[lr]$", re.IGNORECASE)
_OTHER_SIDE = {"left": "right", "right": "left", "l": "r", "r": "l"}


class Shapes:
    """Labels are known by their places in `dataset.boxes`."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset, self.boxes, self.is_coco = dataset, dataset.boxes, dataset.format == "coco"
        self.damaged: set[object] = set()

    def of_image(self, row: int) -> range:
        return range(*np.searchsorted(self.boxes.image_row, [row, row + 1]))

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Of the dataset's data.yaml, if it has one."""
        if not (file := self.dataset.native.get("yaml")):
            return {}
        top = yaml.compose(read_text(self.dataset.root / file), yaml.SafeLoader)
        return {key.value: _plain(value) for key, value in (top.value if top else ())}

    @cached_property
    def has_outlines(self) -> bool:
        return any(self.boxes.outline) or (self.is_coco and any('"segmentation"' in one for one in self.boxes.native))

    @cached_property
    def pose_shape(self) -> tuple[int, int] | None:
        """The most points of a pose, and the values of each."""
        if shape := self.dataset.native.get("kpt_shape"):
            return shape[0], shape[1]
        poses = (self.pose(at) for at, one in enumerate(self.boxes.native) if self.is_coco and '"keypoints"' in one)
        return (most, 3) if (most := max((len(pose) for pose in poses if pose.any()), default=0)) else None

    def point_names(self, class_id: int) -> list[str]:
        """A name for every point of a pose."""
        names = self.settings.get("kpt_names")
        if self.is_coco:
            names = {class_id: self.dataset.native["categories"][class_id].get("keypoints")}
        own = names.get(class_id) if isinstance(names, dict) else names
        own = list(map(str, own)) if isinstance(own, list) else []
        return [own[at] if at < len(own) else str(at) for at in range(self.pose_shape[0] if self.pose_shape else 0)]

    def mirrored_points(self) -> list[int] | None:
        """Where each point goes in a mirror, if the names tell left from right, and alike in every posed class."""
        orders = set()
        for names in map(self.point_names, range(len(self.dataset.class_names))):
            names = [name.lower() for name in names]
            others = [_SIDES.sub(lambda side: _OTHER_SIDE[side[0]], name) for name in names]
            if not all(map(str.isdecimal, names)):
                orders.add(tuple(map(names.index, others)) if others != names and set(others) <= set(names) else ())
        return list(orders.pop()) or None if len(orders) == 1 else None

    def pose(self, at: int) -> Points:
        """Rows of x, y and COCO's visibility. A point that is unlabelled or outside the image is all zeros."""
        if not (written := self.boxes.native[at]) or not (self.is_coco or self.pose_shape):
            return np.zeros((0, 3))
        points = np.zeros((0, 3))
        if self.is_coco:
            with self._checking(at):
                native = json.loads(written)
                frame, given = Frame(*native["frame"]), np.array(native.get("keypoints", []), float).reshape(-1, 3)
                points = np.reshape([(*frame.point(x, y), seen) for x, y, seen in given], (-1, 3))
        else:
            points = np.array(written.split()[4:], float).reshape(self.pose_shape or (-1, 3))
            points = points if points.shape[1] == 3 else np.column_stack([points, np.full(len(points), 2)])
        is_inside = ((points[:, :2] >= 0) & (points[:, :2] <= 1)).all(axis=1)
        return np.where((is_inside & (points[:, 2] > 0))[:, None], points, 0)

    def outline(self, at: int) -> Points:
        """One polygon, or else the box's corners. Several parts, and holes, are joined by bridges of no width."""
        corners = self.boxes.xyxy[at, [0, 1, 2, 1, 2, 3, 0, 3]].astype(float).reshape(4, 2)
        if written := self.boxes.outline[at]:
            return np.array(points_of(written))
        native = json.loads(self.boxes.native[at] or "{}") if self.is_coco else {}
        if not (given := native.get("segmentation")):
            return corners
        parts = []
        with self._checking(at):
            frame = Frame(*native["frame"])
            if isinstance(given, dict):
                parts = _traced(self._upright(given, frame, self.boxes.image_row[at]))
            else:
                polygons = [given] if isinstance(given[0], int | float) else given
                parts = [np.array(clipped([frame.point(*point) for point in paired(one)])) for one in polygons]
        parts = [part for part in parts if len(part) >= 3]
        return _bridged(parts) if parts else corners

    def _upright(self, mask: dict[str, Any], frame: Frame, row: int) -> NDArray[np.uint8]:
        """A run-length mask has a size of its own, which may show a quarter turn that the image's entry does not."""
        (height, width), size, orientation = mask["size"], tuple(self.dataset.sizes[row]), frame.orientation
        if size[0] != size[1] and (width, height) in (size, size[::-1]):
            header = probe(self.dataset.path(row)) if (width, height) != size else None
            orientation = header.orientation if isinstance(header, Header) else orientation if orientation < 5 else 1
        pixels = Image.fromarray(rle.decoded(mask))
        return np.asarray(pixels.transpose(UPRIGHT[orientation]) if orientation > 1 else pixels)

    @contextmanager
    def _checking(self, at: int) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError, LookupError):
            self.damaged.add(at)


def _plain(node: yaml.Node) -> Any:
    """A value that only Python's own tags describe, or an impossible date, is taken as text."""
    try:
        return yaml.constructor.SafeConstructor().construct_document(node)
    except (yaml.YAMLError, ValueError):
        return yaml.constructor.BaseConstructor().construct_document(node)


def _traced(mask: NDArray[np.uint8]) -> list[Points]:
    """Traced at twice the size, so that a line or a single pixel still has an area."""
    left, top, width, height = cv2.boundingRect(mask)
    part = np.pad(mask[top : top + height, left : left + width].repeat(2, 0).repeat(2, 1), 1)
    contours = cv2.findContours(part, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    return [((one[:, 0] - 0.5) / 2 + (left, top)) / mask.shape[::-1] for one in contours]


def _bridged(parts: list[Points]) -> Points:
    """Each further part is entered where it lies closest, gone round, and left the same way."""
    whole, *others = sorted(parts, key=len, reverse=True)
    for part in others:
        distances, nearest = KDTree(whole).query(part)
        here, there = nearest[distances.argmin()], distances.argmin()
        whole = np.vstack([whole[: here + 1], part[there:], part[: there + 1], whole[here:]])
    return whole
