"""Opening a split, and laying it over its dataset as that is now."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from sasp_core.dataset.model import Dataset
from sasp_core.dataset.tables.names import ImageIndex
from sasp_core.dataset.tables.table import read_table
from sasp_core.errors import SaspError
from sasp_core.features.hashing import hash_files
from sasp_core.fixes import Fix
from sasp_core.links.analysis import Source, as_dataset
from sasp_core.paths import user_path
from sasp_core.settings import Settings
from sasp_core.splits.model import DROPPED, Partition
from sasp_core.splits.store.manifest import COLUMNS, SPLIT, Split
from sasp_core.splits.store.migrations import as_checksums_of_today, as_first_read, without_unparsed
from sasp_core.splits.store.record import Caveat, SplitRecord
from sasp_core.storage.files import SPLIT_VERSION, DamagedError, read_stored
from sasp_core.storage.results import recover
from sasp_core.storage.tables import escaped
from sasp_core.words import few

# A default in place of one of these would quietly change what is read, or what counts as a leak.
_NEEDED_SETTINGS = ("format", "images", "labels", "embedder", "embeddings", "groups", "group_column", "group_pattern")


def _settings(stored: Any) -> Settings:
    if not isinstance(stored, dict):
        raise ValueError("they are not a mapping")
    if missing := [name for name in _NEEDED_SETTINGS if name not in stored]:
        raise ValueError(f"they lack {few(missing)}")
    return Settings.among(stored)


class _Document(SplitRecord):
    """All of split.json."""

    folds: dict[str, int] = Field(min_length=2)
    dataset: str
    settings: Annotated[Settings, BeforeValidator(_settings)]
    label_checksums: str = Field(pattern="^([0-9a-f]{8})*$")

    @model_validator(mode="before")
    @classmethod
    def _migrated(cls, document: Any) -> Any:
        """Version 1 knew neither scenes nor hints, and any cut could divide groups."""
        settings = document.get("settings")
        if document["format_version"] > 1:
            return document
        if not isinstance(settings, dict):
            return document | {"scenes": None, "cut": None}  # so that the error names the settings
        was_cut = Caveat.CUT in (document.get("exceptions") or ())
        return document | {
            "scenes": None,
            "cut": {"kind": settings.get("cut") or "graph", "divides_groups": True} if was_cut else None,
            "settings": settings | {"hints": False, "links_only": not settings.get("whole_domains")},
        }


class _Entry(NamedTuple):
    image: str
    fold: int
    cluster: int
    sha256: str


@dataclass(frozen=True, eq=False)
class Changes:
    """How a dataset differs from when its split was made. Images that the split dropped are not watched."""

    missing: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    relabelled: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    fold_of_gone: dict[str, int] = field(default_factory=dict)  # by digest, as a missing image may only be renamed

    def describe(self) -> str:
        kinds = {
            "missing": self.missing,
            "changed": self.changed,
            "with other labels": self.relabelled,
            "new": self.added,
        }
        return "; ".join(f"{len(names):,} {kind}: {few(names, 10)}" for kind, names in kinds.items() if names)


def split_folder(path: str | Path) -> Path:
    path = user_path(path)
    return path.parent if path.is_file() and path.name in SPLIT.files else path


def is_ours(path: str | Path) -> bool:
    """A folds.csv with no split.json beside it is anybody's table."""
    return user_path(path).is_dir() or (split_folder(path) / SPLIT.marker).exists()


def read_split(path: str | Path, dataset: Source | None = None) -> Split:
    """A stored split, refused if its dataset has changed since. `dataset` says where a moved one is now."""
    split, changes = open_split(path, dataset)
    if description := changes.describe():
        raise SaspError(
            f"{split.dataset.root} has changed since this split was made. Images: {description}.",
            Fix.EXTEND,
            Fix.NEW_SPLIT,
        )
    return split


def open_split(source: Split | str | Path, dataset: Source | None = None) -> tuple[Split, Changes]:
    """A split, stored or at hand, over the dataset as it is now. New images have the fold `dropped`."""
    if isinstance(source, Split):
        rows = source.listed_rows
        dataset = as_dataset(source.dataset.root if dataset is None else dataset, source.settings)
        columns = (source.partition.fold_of_image, source.cluster_of_image, source.sha256.astype(str))
        images = [source.dataset.images[row] for row in rows]
        entries = list(map(_Entry, images, *(column[rows].tolist() for column in columns)))
        checksums = source.dataset.label_checksums[rows].tolist()
        return _laid_over(dataset, entries, checksums, source.partition.fold_names, source.settings, source.record)
    folder = split_folder(source)
    recover(folder, SPLIT)
    if missing := [name for name in SPLIT.files if not (folder / name).is_file()]:
        raise SaspError(f"{folder} is not a split: it has no {' and no '.join(missing)}.", Fix.NEW_SPLIT)
    stored = read_stored(folder / SPLIT.marker, _Document, newest=SPLIT_VERSION)
    if dataset is None and not Path(stored.dataset).is_dir():
        raise SaspError(f"The dataset is no longer at {stored.dataset}.", Fix.NAME_DATASET)
    dataset, settings = stored.dataset if dataset is None else dataset, stored.settings
    checksums = np.frombuffer(bytes.fromhex(stored.label_checksums), ">u4").tolist()
    is_earlier = "masks" not in settings.given
    if is_earlier and not isinstance(dataset, Dataset):
        listed = _read_entries(folder / "folds.csv", (), tuple(stored.folds))
        placed = {one.image: checksum for one, checksum in zip(listed, checksums, strict=False) if one.fold != DROPPED}
        settings = as_first_read(dataset, settings, placed)
    dataset = as_dataset(dataset, settings)
    entries = _read_entries(folder / "folds.csv", dataset.images, tuple(stored.folds))
    if len(entries) != len(checksums):
        cause = f"it has {len(entries):,} images, but split.json was made for {len(checksums):,}"
        raise DamagedError(folder / "folds.csv", cause)
    if is_earlier:
        checksums = as_checksums_of_today(dataset, [entry.image for entry in entries], checksums)
    return _laid_over(dataset, entries, checksums, tuple(stored.folds), settings, SplitRecord(**dict(stored)))


def _laid_over(
    dataset: Dataset,
    entries: list[_Entry],
    label_checksums: list[int],
    fold_names: tuple[str, ...],
    settings: Settings,
    record: SplitRecord,
) -> tuple[Split, Changes]:
    dataset = without_unparsed(dataset, [entry.image for entry in entries])
    digests = hash_files(dataset.paths)
    fold_of_image, cluster_of_image = np.full((2, len(dataset)), DROPPED, np.int32)
    changes = Changes()
    for entry, checksum in zip(entries, label_checksums, strict=True):
        row = dataset.row_of_image.get(entry.image)
        if row is not None:
            fold_of_image[row], cluster_of_image[row] = entry.fold, entry.cluster
        if entry.fold == DROPPED:
            continue
        if row is None:
            changes.missing.append(entry.image)
            changes.fold_of_gone[entry.sha256] = entry.fold
        elif entry.sha256 != digests[row]:
            changes.changed.append(entry.image)
        elif checksum != dataset.label_checksums[row]:
            changes.relabelled.append(entry.image)
    known = {entry.image for entry in entries} | {problem.file for problem in record.undecodable}
    changes.added.extend(image for image in dataset.images if image not in known)
    partition = Partition(fold_names, fold_of_image)
    return Split(dataset, np.array(digests, "S64"), partition, cluster_of_image, settings, record), changes


def _read_entries(path: Path, images: Sequence[str], fold_names: tuple[str, ...]) -> list[_Entry]:
    """In the order in which they were written, even if a spreadsheet has sorted them."""
    index, known = ImageIndex(images), set(images)
    table = read_table(path, index)
    fold_at, cluster_at, sha256_at = map(table.column, COLUMNS[1:])
    if fold_at is None or cluster_at is None or sha256_at is None:
        raise DamagedError(path, f"it needs the columns {', '.join(COLUMNS)}, and has {', '.join(table.headers)}")
    number_of_fold = {name.casefold(): at for at, name in enumerate(fold_names)} | {"dropped": DROPPED}
    number_of_fold |= {escaped(name): at for name, at in number_of_fold.items()}
    entries = []
    for (line, image, fold), cells in zip(table.pairs(fold_at), table.rows, strict=True):
        if fold.casefold() not in number_of_fold or not re.fullmatch(r"-?\d{1,9}", cells[cluster_at]):
            raise DamagedError(path, f"line {line} needs one of {', '.join(number_of_fold)}, and a cluster number")
        name = image if image in known else _as_listed(image, images, index)
        entries.append(_Entry(name, number_of_fold[fold.casefold()], int(cells[cluster_at]), cells[sha256_at].lower()))
    return sorted(entries, key=lambda entry: entry.image)


def _as_listed(image: str, images: Sequence[str], index: ImageIndex) -> str:
    """The dataset's spelling of the same path. A namesake in another folder is not the same image."""
    row = index.find(image)
    bare = image.replace("\\", "/").removeprefix("./").casefold()
    return images[row] if row is not None and images[row].casefold()[2:] == bare else image
