"""Previews: pictures once more, with their labels drawn on or at a smaller size."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ImageOps

from sasp_core.dataset.files.listing import folder_of, sample, stem_of
from sasp_core.dataset.files.members import open_picture
from sasp_core.dataset.files.probe import opened, probe
from sasp_core.dataset.files.split_names import split_in_path
from sasp_core.dataset.masks.families import LONGER_STEM, SAME_FOLDER, Family, Partners
from sasp_core.dataset.tables.names import words_in
from sasp_core.errors import check_memory

_NAMED = re.compile(
    r"visuali[sz]|preview|overlay|thumb(?!s? ?(up|down))|annotated"
    r"|(?<![a-z])(vi[sz]|drawn?|plots|pred(icted|ictions?|s)?)\b"
)
_SAMPLE = 5
_SIDE = 256


def find_previews(root: Path, families: Sequence[Family], *, has_labels: bool) -> dict[str, bool]:
    """Each preview, and whether its name says so too.

    Paint alone counts only where there are labels to paint, as a recoloured copy in a class folder is an image.
    """
    fewest = min((_signs(family.title) for family in families), default=0)
    partners = Partners(file for family in families if _signs(family.title) == fewest for file in family.files)
    previews: dict[str, bool] = {}
    for family in families:
        names_it = _signs(family.title) > fewest
        some = sample(family.files, _SAMPLE)
        if not (names_it or (has_labels and any(map(partners.may_have_one, some)))):
            continue
        loosest = SAME_FOLDER if names_it else LONGER_STEM
        found = partners.of(some, loosest, family.files).items()
        pairs = [(file, pictures[0]) for file, pictures in found if all(_may_preview(file, one) for one in pictures)]
        if 2 * len(pairs) <= len(some) or any(picture in previews for _, picture in pairs):
            continue
        is_named = _signs(pairs[0][0]) > _signs(pairs[0][1])
        # A figure has margins or panels, and so does not line up with its picture.
        is_a_figure = is_named and has_labels and _area(root / pairs[0][0]) != _area(root / pairs[0][1])
        if is_a_figure or _are_previews(root, pairs, is_named=is_named):
            previews |= dict.fromkeys(partners.of(family.files, loosest, family.files), is_named)
    return previews


def is_named_as_preview(family: Family) -> bool:
    return _signs(family.title) > 0


def _signs(file: str) -> int:
    return len(_NAMED.findall(file.lower().replace("_", " ")))


def _may_preview(file: str, picture: str) -> bool:
    """A copy in another split is a leak, and a namesake in a folder of another number is another sequence's frame."""
    splits = {split_in_path(folder_of(one)) for one in (file, picture)} - {None}
    differences = words_in(file) ^ words_in(picture)
    return len(splits) < 2 and not all(word.isdecimal() for word in differences) and _signs(file) >= _signs(picture)


def _area(path: Path) -> int:
    header = probe(path)
    return 0 if isinstance(header, str) else header.width * header.height


def _are_previews(root: Path, pairs: list[tuple[str, str]], *, is_named: bool) -> bool:
    votes = 0
    for file, picture in pairs:
        try:
            other, original = _pixels(root / file, root / picture)
        except Exception as error:  # Pillow's plugins raise many types on damaged files, which are reported elsewhere
            check_memory(error, root / file)
            continue
        if not _shows_the_same(other, original):
            votes -= 1
            if not is_named:
                return False
        elif is_named or _area(root / file) < _area(root / picture) / 2:
            votes += 1
        else:
            votes += _paint(other, original, is_longer=len(stem_of(file)) > len(stem_of(picture)))
    return votes > 0


def _pixels(*paths: Path) -> list[NDArray[np.float32]]:
    """Both at the smaller's size, or less. Of two panels side by side, the right one."""
    images = []
    for path in paths:
        with open_picture(path) as file:
            image = opened(file)
            assert image
            image.draft("RGB", (_SIDE, _SIDE))
            images.append(ImageOps.exif_transpose(image).convert("RGB"))
    first, second = images
    if abs(first.width / first.height / (second.width / second.height) - 2) < 0.1:
        first = first.crop((first.width // 2, 0, first.width, first.height))
    scale = min(1, first.width / second.width, 2 * _SIDE / max(second.size))
    size = (max(8, round(second.width * scale)), max(8, round(second.height * scale)))
    return [np.asarray(image.resize(size), np.float32) for image in (first, second)]


def _shows_the_same(one: NDArray[np.float32], other: NDArray[np.float32]) -> bool:
    """Do their edges run the same way? Signs, so that a few bright lines do not outweigh the scene."""
    a, b = (np.diff(pixels.mean(axis=2), axis=1) for pixels in (one, other))
    is_edge = (abs(a) > 2) & (abs(b) > 2)
    return is_edge.sum() > 20 and (np.sign(a) == np.sign(b))[is_edge].mean() > 0.75


def _paint(one: NDArray[np.float32], other: NDArray[np.float32], *, is_longer: bool) -> int:
    """1 if the first is the second painted over, -1 if the reverse. Paint is smoother or brighter than a scene."""
    change = abs(one - other).max(axis=2)[:-1, :-1]
    differs = change > 40
    is_coloured = [np.median(np.ptp(pixels, axis=2)) > 2 for pixels in (one, other)]
    if differs.mean() < 0.002 or np.quantile(change, 0.3) > 8 or is_coloured[0] != is_coloured[1]:
        return 0  # the same picture, or another band of it
    if is_longer:
        return 1

    def grain(pixels: NDArray[np.float32]) -> float:
        grey = pixels.mean(axis=2)
        return float(np.minimum(abs(np.diff(grey, axis=0))[:, :-1], abs(np.diff(grey, axis=1))[:-1])[differs].mean())

    smoothing = (grain(other) + 8) / (grain(one) + 8)
    chroma = float((np.ptp(one, axis=2) - np.ptp(other, axis=2))[:-1, :-1][differs].mean())
    if not 1 / 1.4 < smoothing < 1.4:
        return 1 if smoothing > 1 else -1
    return int(np.sign(chroma)) if abs(chroma) > 30 else 0
