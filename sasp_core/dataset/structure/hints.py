"""Structure that names, columns, EXIF and georeferences show unasked. Each is a key per image, or -1."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sasp_core.dataset.files.footprints import areas
from sasp_core.dataset.files.listing import folder_of, name_of, stem_of
from sasp_core.dataset.files.places import moments, sites
from sasp_core.dataset.files.text import folded
from sasp_core.dataset.model import Dataset
from sasp_core.dataset.structure.groups import Groups, from_values
from sasp_core.dataset.tables.table import key

KeyOfImage = NDArray[np.int32]

_ROBOFLOW = re.compile(r"(.+)_[A-Za-z]+\.rf\.\w+")
_NUMBER = r"[_-]+(?:[xyrcij]|row|col)?_?(\d{1,7})"
_CORNERS = re.compile(rf"(.+?){_NUMBER * 4}")
_GRID = re.compile(rf"(.+?){_NUMBER * 2}", re.IGNORECASE)
_NUMBERED_TILE = re.compile(r"(.+?)[_-]+(?:tile|patch|crop|chip)[_-]?\d+", re.IGNORECASE)
_DATE = re.compile(r"(19|20)\d\d[_-]\d\d[_-]\d\d$|(19|20)\d{6}[_-]\d{6}[_-]\d+$")
_NO_PARENT = re.compile(r"tiles?|patch|crop|chip|img|image", re.IGNORECASE)
_ID = "(id|ids|no|nr|num|number|name|uid|code|instanceuid)"
_BEING = re.compile(rf"(patient|subject|participant|individual|lesion|study){_ID}?|(person|animal|case){_ID}")
_RECORDING = re.compile(
    rf"(video|sequence|track|sharedmask){_ID}?|(series|slide|specimen|clip|seq|flight|recording){_ID}"
)
_MAY_BE_A_CATEGORY = ("subject", "lesion", "study", "track")  # unless there are at least this many:
_MANY_INDIVIDUALS = 5
_UNNAMED = ("", "nan", "n/a", "#n/a", "na", "null", "none", "unknown", "-", "?")


@dataclass(frozen=True, eq=False)
class Hints:
    source_of_image: KeyOfImage  # of Roboflow's copies
    parent_of_image: KeyOfImage  # of tiles
    site_of_image: KeyOfImage
    area_of_image: KeyOfImage  # by georeference
    moment_of_image: KeyOfImage
    individuals: dict[str, Groups]  # by column; patients and the like come first


def no_hints(count: int) -> Hints:
    nothing = np.full(count, -1, np.int32)
    return Hints(nothing, nothing, nothing, nothing, nothing, {})


def roboflow_sources(images: Sequence[str]) -> list[str]:
    """The name of the image that each is a copy of, if its own name says."""
    matches = (_ROBOFLOW.fullmatch(stem_of(image)) if ".rf." in image else None for image in images)
    return [match[1] if match else "" for match in matches]


def read_hints(dataset: Dataset) -> Hints:
    stems, sources = list(map(stem_of, dataset.unpacked)), roboflow_sources(dataset.unpacked)
    parents = _parents([source or stem for source, stem in zip(sources, stems, strict=True)], dataset.unpacked)
    found = (
        from_values(sources).group_of_image,
        from_values(parents).group_of_image,
        sites(dataset.shots),
        areas(dataset.footprints),
        moments(dataset.shots),
    )
    source, parent, site, area, moment = (np.where(_tells_the_class(keys, dataset), -1, shared(keys)) for keys in found)
    return Hints(source, parent, site, area, moment, individuals(dataset))


def _tells_the_class(keys: NDArray[np.integer], dataset: Dataset) -> bool:
    """Do most labels lie in classes that one key holds nearly alone? No fold could then score what it learnt."""
    rows, totals = np.flatnonzero(keys >= 0), dataset.counts.sum(axis=0)
    if not len(rows) or np.count_nonzero(totals) < 2:
        return False
    members = sparse.csr_array((np.ones(len(rows)), (keys[rows], rows)), shape=(keys.max() + 1, len(keys)))
    largest = (members @ dataset.counts).max(axis=0).toarray().ravel()
    return bool(totals[(largest >= 0.8 * totals) & (totals > 1)].sum() > totals.sum() / 2)


def shared(keys: NDArray[np.integer]) -> KeyOfImage:
    """Without the keys that one image has alone."""
    return np.where(np.bincount(keys + 1)[keys + 1] > 1, keys, -1).astype(np.int32)


def individuals(dataset: Dataset) -> dict[str, Groups]:
    """The columns that name individuals. Of two, one must lie within the other: a visit's number names nobody.

    Those that the files themselves declare need no such test.
    """
    declared, candidates = {column: from_values(dataset.metadata[column]) for column in dataset.id_columns}, []
    for column, values in dataset.metadata.items():
        name = key(column)
        if column in declared or not (_BEING.fullmatch(name) or _RECORDING.fullmatch(name)):
            continue
        groups = from_values(["" if folded(value) in _UNNAMED else value for value in values.tolist()])
        fewest = _MANY_INDIVIDUALS if name in _MAY_BE_A_CATEGORY else 2
        if (
            len(groups.names) >= fewest
            and groups.sizes.max() > 1
            and not _tells_the_class(groups.group_of_image, dataset)
        ):
            is_main = name.startswith(
                ("patient", "subject", "participant", "individual", "person", "animal", "video", "seq")
            )
            candidates.append((not is_main, len(groups.names), column, groups))
    found: dict[str, Groups] = {}
    for *_, column, groups in sorted(candidates, key=lambda one: one[:3]):
        if all(_are_nested(groups.group_of_image, other.group_of_image) for other in found.values()):
            found[column] = groups
    return declared | {
        column: groups
        for column, groups in found.items()
        if not any(_lies_within(groups.group_of_image, other.group_of_image) for other in declared.values())
    }


def _lies_within(one: KeyOfImage, other: KeyOfImage) -> bool:
    pairs = np.unique(np.column_stack([one, other])[one >= 0], axis=0)
    return bool((pairs[:, 1] >= 0).all()) and len(pairs) == len(np.unique(pairs[:, 0]))


def _are_nested(one: KeyOfImage, other: KeyOfImage) -> bool:
    """Nearly, and with `one` the finer: a coarser column beside a patient's names a site or a phase."""
    pairs = np.unique(np.column_stack([one, other])[(one >= 0) & (other >= 0)], axis=0)
    return len(pairs) <= 1.1 * len(np.unique(pairs[:, 0]))


def _parents(stems: list[str], images: Sequence[str]) -> list[str]:
    """The image that each was cut from, or "": `scene_x_y`, `scene_x1_y1_x2_y2`, `scene_tile3` or `scene/tile_x_y`."""
    parents = [""] * len(stems)
    grids: dict[str, list[tuple[int, int, int]]] = defaultdict(list)
    for row, stem in enumerate(stems):
        if not stem[-1:].isdigit() or _DATE.search(stem):
            continue
        if match := _NUMBERED_TILE.fullmatch(stem):
            parents[row] = match[1]
            continue
        match = _CORNERS.fullmatch(stem)
        if not (match and int(match[4]) > int(match[2]) and int(match[5]) > int(match[3])):
            match = _GRID.fullmatch(stem)
        if match:
            parent = name_of(folder_of(images[row])) if _NO_PARENT.fullmatch(match[1]) else match[1]
            grids[parent].append((row, int(match[2]), int(match[3])))
    if _are_grids([{tile[1:] for tile in tiles} for tiles in grids.values()]):
        for parent, tiles in grids.items():
            for row, _, _ in tiles:
                parents[row] = parent
    return parents


def _are_grids(grids: list[set[tuple[int, int]]]) -> bool:
    """Several parents, each a grid of its own or a part of one that they share, with sides of like length.

    Times of day and frame numbers are neither.
    """
    if len(grids) < 2:
        return False

    def fill(places: set[tuple[int, int]]) -> float:
        short, long = sorted(len(set(side)) for side in zip(*places, strict=True))
        return len(places) / (short * long) if short > 1 and long <= 4 * short else 0

    everywhere = set().union(*grids)
    is_shared = fill(everywhere) > 0 and len(everywhere) <= 0.6 * sum(map(len, grids))
    return is_shared or bool(np.median([fill(places) for places in grids]) >= 0.7)
