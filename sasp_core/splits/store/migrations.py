"""Splits of earlier versions. 0.1.0 knew no masks, fewer formats and only a few names for the class column."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from pydantic import BaseModel

from sasp_core.codes import Code
from sasp_core.dataset.files.probe import Header, probe
from sasp_core.dataset.model import Dataset
from sasp_core.errors import DatasetError
from sasp_core.links.inputs import Source, as_dataset
from sasp_core.notices import Notice
from sasp_core.settings import Settings
from sasp_core.splits.store.record import Caveat

_BOXES = ("visdrone", "yolo", "coco", "voc", "csv")


class _Said(BaseModel):
    warnings: list[str]
    notes: list[str]


def migrated(document: dict[str, Any]) -> dict[str, Any]:
    """An earlier split.json with the fields of today's. It has no findings until it is verified."""
    version, settings = document["format_version"], document.get("settings")
    if isinstance(settings, dict) and "image_size" not in settings:  # neither was an option
        earlier = {"class_level": 1} | ({} if settings.get("embeddings") else {"image_size": 224})
        document = document | {"settings": (settings := settings | earlier)}
    if isinstance(settings, dict) and "containers" not in settings:  # none was read
        document = document | {"settings": (settings := settings | {"containers": "none"})}
    if isinstance(settings, dict) and "levels" not in settings:  # deep images shared no scale
        document = document | {"settings": (settings := settings | {"levels": "own"})}
    if version < 2:  # it knew neither scenes nor hints, and any cut could divide groups
        document = document | {"scenes": None, "cut": None}
    if version < 2 and isinstance(settings, dict):
        if Caveat.CUT in (document.get("exceptions") or ()):
            document["cut"] = {"kind": settings.get("cut") or "graph", "divides_groups": True}
        document["settings"] = settings | {"hints": False, "links_only": not settings.get("whole_domains")}
    if version < 3:  # it stored words, not codes
        said = _Said.model_validate(document)
        notices = [Notice(Code.EARLIER_WARNING, {"warning": warning}) for warning in said.warnings]
        notices += [Notice(Code.EARLIER_NOTE, {"note": note}) for note in said.notes]
        document = document | {"notices": notices, "findings": [], "relative": {}, "verified_as": "", "rows": ""}
    if isinstance(rows := document.get("rows"), str):  # on one line, and with neither unit nor domain: both become -1
        document = document | {"rows": [f"{rows[at : at + 20]}////////" for at in range(0, len(rows), 20)]}
    return document


def as_first_read(source: Source, settings: Settings, checksum_of_image: Mapping[str, int]) -> Settings:
    """The settings under which the folder gives the split's images and labels. If there are none, it has changed."""
    for format in [settings.format] if settings.format else [None, *_BOXES, "folders", "unlabelled"]:
        found = None
        for masks in (True, False):
            with suppress(DatasetError):
                found = as_dataset(source, tried := settings.but(format=format, masks=masks))
                if _fits(found, checksum_of_image):
                    return tried
        if format is None and found and found.format in _BOXES:  # 0.1.0 would have read these labels too
            break
    return settings


def as_checksums_of_today(dataset: Dataset, images: Sequence[str], checksums: Sequence[int]) -> list[int]:
    """Rotations, clipped polygons and merged spellings give other checksums now, though no file has changed.

    So do the boxes of an image that XMP turns, whose earlier checksum cannot be told.
    """

    def of_today(image: str, checksum: int) -> int:
        if (row := dataset.row_of_image.get(image)) is None or (now := int(dataset.label_checksums[row])) == checksum:
            return checksum
        is_turned = (
            isinstance(header := probe(dataset.path(row)), Header) and header.turns_oddly and header.orientation > 1
        )
        return now if is_turned or dataset.first_checksums.get(image) == checksum else checksum

    return list(map(of_today, images, checksums))


def _fits(dataset: Dataset, checksum_of_image: Mapping[str, int]) -> bool:
    if not checksum_of_image.keys() <= dataset.row_of_image.keys():
        return False
    rows = [dataset.row_of_image[image] for image in checksum_of_image]
    checksums = as_checksums_of_today(dataset, list(checksum_of_image), list(checksum_of_image.values()))
    return np.array_equal(dataset.label_checksums[rows], checksums)


def without_unparsed(dataset: Dataset, listed: Sequence[str]) -> Dataset:
    """Splits before version 3 have no row for an image whose label file is unreadable, and their runs go by rows."""
    unlisted = set(dataset.unparsed).difference(listed)
    return dataset.keeping(np.array([image not in unlisted for image in dataset.images])) if unlisted else dataset
