"""Images as they are shown: with their boxes and masks, and in pairs with the shared region outlined."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from sasp_core.dataset.geometry import points_of
from sasp_core.dataset.masks.regions import ANY_CLASS, regions_of
from sasp_core.dataset.model import Dataset
from sasp_core.features.decode import thumbnail
from sasp_core.features.extract import Features
from sasp_core.reports.charts.theme import PALETTE
from sasp_core.search.pixels.match import match, warp
from sasp_core.search.pixels.tiles import placement

_CORNERS = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.float32)
_OUTLINE = "#FFE94A"
_BOX_COLOURS = (_OUTLINE, "#4FE3FF", "#FF7AD9", "#8CFF66", "#FF9F40", *PALETTE[3:])  # bright first, to show on photos


def class_colour(class_id: int) -> str:
    return _BOX_COLOURS[class_id % len(_BOX_COLOURS)]


def picture(dataset: Dataset, row: int, side: int = 320) -> Image.Image:
    try:
        return thumbnail(dataset.path(row), side)
    except Exception:  # the file has gone or been damaged since it was read; Pillow raises many types
        image = Image.new("RGB", (side, side * 3 // 4), "#8B95A1")
        ImageDraw.Draw(image).text((12, 12), "This image cannot be read", "white", font_size=16)
        return image


def draw_boxes(
    image: Image.Image, xyxy: NDArray[np.float32], colours: list[str], labels: list[str] | None = None
) -> Image.Image:
    draw, scale = ImageDraw.Draw(image), max(1, round(max(image.size) / 400))
    for at, box in enumerate((xyxy.clip(0, 1) * np.tile(image.size, 2)).tolist()):
        around = [edge + step * scale for edge, step in zip(box, (-1, -1, 1, 1), strict=True)]
        draw.rectangle(around, outline="#1B2733", width=4 * scale)
        draw.rectangle(box, outline=colours[at], width=2 * scale)
        if labels:
            place = (box[0] + 3 * scale, box[1] + 2 * scale)
            draw.text(place, labels[at], "white", font_size=11 * scale, stroke_width=2, stroke_fill="black")
    return image


def with_labels(dataset: Dataset, row: int, side: int = 320) -> Image.Image:
    boxes = dataset.boxes.of_image(row)
    image = _with_masks(dataset, row, picture(dataset, row, side))
    for class_id, outline in zip(boxes.class_id, boxes.outline, strict=True):
        if outline:
            points = [(x * image.width, y * image.height) for x, y in points_of(outline)]
            for colour, width in (("#1B2733", 4), (class_colour(class_id), 2)):
                ImageDraw.Draw(image).line([*points, points[0]], colour, width, joint="curve")
    boxes = boxes.take(boxes.outline == "")
    return draw_boxes(image, boxes.xyxy, [class_colour(one) for one in boxes.class_id])


def _with_masks(dataset: Dataset, row: int, image: Image.Image) -> Image.Image:
    try:
        regions = regions_of(dataset, row, image.size)
    except Exception:  # as for the picture itself
        return image
    for class_id, region in regions.items():
        is_inner = cv2.erode(region.astype(np.uint8), np.ones((3, 3), np.uint8), iterations=2) > 0
        opacity = Image.fromarray(np.where(is_inner, 90, region * 255).astype(np.uint8))
        image.paste("white" if class_id == ANY_CLASS else class_colour(class_id), mask=opacity)
    return image


@dataclass(frozen=True)
class Pair:
    first: Image.Image
    second: Image.Image
    overlay: Image.Image | None  # the second laid over the first in a chequer, if they align
    shared: float | None  # of the first's area


def pair(features: Features, a: int, b: int, side: int = 400) -> Pair:
    return aligned(features.dataset, a, b, _alignment(features, a, b), side)


def aligned(dataset: Dataset, a: int, b: int, transform: NDArray[np.float64] | None, side: int) -> Pair:
    first, second = (picture(dataset, row, side) for row in (a, b))
    if transform is None:
        return Pair(first, second, None, None)
    pixels = np.diag([*first.size, 1]) @ np.linalg.inv(transform) @ np.diag([1 / second.width, 1 / second.height, 1])
    laid = warp(np.asarray(second.convert("RGBA")), pixels, first.size)
    y, x = np.indices(laid.shape[:2]) // (side // 10)
    inside = laid[..., 3:] == 255
    # Squares alternate between the two images, so edges run on unbroken only where the scene is the same.
    overlay = np.where(
        inside & ((x + y) % 2 == 0)[..., None], 0.86 * laid[..., :3] + 35, np.asarray(first) // np.where(inside, 1, 3)
    )
    for image, onto in ((first, np.linalg.inv(transform)), (second, transform)):
        other = cv2.perspectiveTransform(_CORNERS[None], onto)[0]
        area, polygon = cv2.intersectConvexConvex(_CORNERS * 0.998 + 0.001, other)
        if area:
            points = polygon.reshape(-1, 2) * image.size
            for colour, width in (("#1B2733", 6), (_OUTLINE, 4)):
                ImageDraw.Draw(image).polygon([tuple(point) for point in points], outline=colour, width=width)
    return Pair(first, second, Image.fromarray(overlay.astype(np.uint8)), float(inside.mean()))


def _alignment(features: Features, a: int, b: int) -> NDArray[np.float64] | None:
    """3×3, from fractions of a to fractions of b."""
    if features.sha256[a] == features.sha256[b]:
        return np.eye(3)
    if not features.options.overlap:
        return None
    if (placed := placement(features, a, b)) is not None:
        return placed
    if (placed := placement(features, b, a)) is not None:
        return np.linalg.inv(placed).astype(np.float64)
    one, other = features.sketches([a, b])
    for mirror in (False, True):
        if found := match(one, other, mirror=mirror):
            return found.transform
        if found := match(other, one, mirror=mirror):
            return np.linalg.inv(found.transform).astype(np.float64)
    return None
