"""Opening a split, and laying it over its dataset as that is now."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sasp_core.codes import Code
from sasp_core.dataset.model import Dataset
from sasp_core.dataset.structure.pins import pins_now
from sasp_core.errors import SaspError
from sasp_core.features.hashing import hash_files
from sasp_core.fixes import Fix
from sasp_core.links.inputs import Source, as_dataset
from sasp_core.notices import Notice, Remedy
from sasp_core.paths import user_path
from sasp_core.progress import Progress, silent
from sasp_core.rows import Subset
from sasp_core.settings import Settings
from sasp_core.splits.model import DROPPED, Partition, frozen_folds
from sasp_core.splits.rules import ORDINARY, PROMISED, RELEASED, WAITING, released_by
from sasp_core.splits.store.carried import is_carried, with_carried
from sasp_core.splits.store.identity import identify
from sasp_core.splits.store.locating import located
from sasp_core.splits.store.manifest import SPLIT, Split
from sasp_core.splits.store.migrations import as_checksums_of_today, as_first_read, without_unparsed
from sasp_core.splits.store.reading import Document, Entry, read_entries
from sasp_core.splits.store.record import Caveat, SplitRecord
from sasp_core.splits.store.sealing import checked
from sasp_core.storage.files import SPLIT_VERSION, DamagedError, read_stored
from sasp_core.storage.results import recover
from sasp_core.words import few


@dataclass(frozen=True, eq=False)
class Changes:
    """How a dataset differs from when its split was made. Of the images that it dropped, only names are watched."""

    images: dict[str, list[str]]  # by what happened to them
    is_waiting: Subset  # new or changed; or left for `extend` to place
    is_resaved: Subset
    is_in_order: bool  # the old images, whatever they are called now
    damaged: Sequence[str]  # images of frozen folds that are still there, but no longer pictures
    edits: Sequence[str] = ()  # to folds.csv

    def describe(self) -> str:
        return "; ".join(f"{len(names):,} {kind}: {few(names, 10)}" for kind, names in self.images.items() if names)

    @property
    def findings(self) -> list[Notice]:
        edited = Notice(Code.FOLDS_EDITED, {"edits": list(self.edits)}, (Remedy(Fix.UNDO_EDIT), Remedy(Fix.REPAIR)))
        changed = Notice(Code.DATASET_CHANGED, {"changes": self.describe()}, (Remedy(Fix.EXTEND),))
        return [edited] * bool(self.edits) + [changed] * bool(self.describe())

    def refuse_edits(self) -> None:
        if self.edits:
            raise SaspError(self.findings[0].statement, Fix.UNDO_EDIT, Fix.REPAIR)


def split_folder(path: str | Path) -> Path:
    path = user_path(path)
    return path.parent if path.is_file() and path.name in SPLIT.files else path


def is_ours(path: str | Path) -> bool:
    """A folds.csv with no split.json beside it is anybody's table."""
    return user_path(path).is_dir() or (split_folder(path) / SPLIT.marker).exists()


def read_split(path: str | Path, dataset: Source | None = None, *, progress: Progress = silent) -> Split:
    """Open a saved split. It is refused if it was edited, or if its dataset has changed since.

    Args:
        path: The split's folder.
        dataset: Where the dataset is now, if it has moved.
        progress: Called with a stage's name, the steps done and the steps in all.

    Returns:
        The verified split.

    Examples:
        >>> import sasp_core as sasp
        >>> made = sasp.split("survey", "split")
        >>> sasp.read_split("split").folds == made.folds
        True
    """
    return checked(unchanged_split(path, dataset), progress)


def unchanged_split(path: str | Path, dataset: Source | None = None) -> Split:
    """With the findings that it was stored with."""
    split, changes = open_split(path, dataset)
    changes.refuse_edits()
    if description := changes.describe():
        raise SaspError(
            f"{split.dataset.root} has changed since this split was made. Images: {description}.",
            Fix.EXTEND,
            Fix.NEW_SPLIT,
        )
    return split


def open_split(source: Split | str | Path, dataset: Source | None = None) -> tuple[Split, Changes]:
    """A split, stored or at hand, over the dataset as it is now. New images have the fold `dropped`."""
    if not isinstance(source, Split):
        return _open_stored(split_folder(source), dataset)
    rows, names = source.listed_rows, source.partition.fold_names
    before = source.dataset
    dataset = as_dataset(
        (before if is_carried(before.root) else before.root) if dataset is None else dataset, source.settings
    )
    dataset = replace(dataset, vectors=before.vectors) if before.vectors and not dataset.vectors else dataset
    columns = (source.partition.fold_of_image, source.cluster_of_image, source.sha256.astype(str))
    images = [source.dataset.images[row] for row in rows]
    entries = list(map(Entry, images, *(column[rows].tolist() for column in columns)))
    checksums = source.dataset.label_checksums[rows].tolist()
    split, changes = _laid_over(dataset, entries, checksums, source.packed, names, source.settings, source.record)
    return replace(split, verified_as=source.verified_as), changes


def _open_stored(folder: Path, source: Source | None) -> tuple[Split, Changes]:
    recover(folder, SPLIT)
    if missing := [name for name in SPLIT.files if not (folder / name).is_file()]:
        raise SaspError(f"{folder} is not a split: it has no {' and no '.join(missing)}.", Fix.NEW_SPLIT)
    stored, table = read_stored(folder / SPLIT.marker, Document, newest=SPLIT_VERSION), folder / "folds.csv"
    if source is not None and not isinstance(source, str | Path):
        source = as_dataset(source, stored.settings)
    named = None if source is None else source.root if isinstance(source, Dataset) else user_path(source)
    root, settings = located(folder, Path(stored.dataset), stored.settings, stored.relative, named)
    if source is None and not (root.exists() or is_carried(root)):
        raise SaspError(f"The dataset is no longer at {stored.dataset}.", Fix.NAME_DATASET)
    checksums, names = np.frombuffer(bytes.fromhex(stored.label_checksums), ">u4").tolist(), tuple(stored.folds)
    is_first = "masks" not in stored.settings.given
    if is_first and not isinstance(source, Dataset):
        listed = zip(read_entries(table, (), names), checksums, strict=False)
        settings = as_first_read(root, settings, {one.image: check for one, check in listed if one.fold != DROPPED})
    dataset = with_carried(root if source is None else source, settings, folder)
    if stored.format_version < 3 and dataset.task == "regress":  # it took each number for a class, or none
        settings = settings.but(format="folders" if any(checksums) else "unlabelled")
        dataset = as_dataset(dataset.root, settings)
    entries = read_entries(table, dataset.images, names)
    if len(entries) != len(checksums):
        raise DamagedError(table, f"it has {len(entries):,} images, but split.json was made for {len(checksums):,}")
    if stored.format_version < 3:
        checksums = as_checksums_of_today(dataset, [entry.image for entry in entries], checksums)
    packed = stored.packed(entries)
    if stored.format_version < 3 and not (Caveat.KEPT_TEST in stored.exceptions and stored.tau < 1):
        packed["role"] = _roles(entries, names, dataset)
    split, changes = _laid_over(dataset, entries, checksums, packed, names, settings, SplitRecord(**dict(stored)))
    return replace(split, verified_as=stored.verified_as), replace(changes, edits=stored.edits(entries))


def _roles(entries: Sequence[Entry], fold_names: tuple[str, ...], dataset: Dataset) -> list[int]:
    """Before version 3, a split could replace the dataset's test set, or follow a table, and not record that."""
    fold_of = {one.image: one.fold for one in entries}
    partition = Partition(fold_names, np.array([fold_of.get(image, DROPPED) for image in dataset.images], np.int32))
    released = set(dataset.names_in(released_by(partition, dataset)))
    return [RELEASED if one.image in released else ORDINARY for one in entries]


def _laid_over(
    dataset: Dataset,
    entries: list[Entry],
    label_checksums: list[int],
    packed: NDArray[np.void],
    fold_names: tuple[str, ...],
    settings: Settings,
    record: SplitRecord,
) -> tuple[Split, Changes]:
    names = [one.image for one in entries]
    dataset = without_unparsed(dataset, names)
    digests = hash_files(dataset.paths)
    known = identify(dataset, digests, names, [one.sha256 for one in entries], packed["fingerprint"].astype(np.uint64))
    entry = known.entry_of_image

    def column(values: Sequence[int] | NDArray[np.integer], of_new: int) -> NDArray[np.int32]:
        return np.append(values, of_new).astype(np.int32)[entry]

    partition = Partition(fold_names, column([one.fold for one in entries], DROPPED))
    is_old, is_placed, failed = entry >= 0, partition.is_placed, {problem.file for problem in record.undecodable}
    is_renamed = np.array([at >= 0 and names[at] != name for at, name in zip(entry, dataset.images, strict=True)])
    is_relabelled = is_old & ~known.is_changed & (np.append(label_checksums, 0)[entry] != dataset.label_checksums)
    gone = np.setdiff1d(np.arange(len(entries)), entry)
    images = {
        "missing": [names[at] for at in gone if entries[at].fold != DROPPED],
        "changed": dataset.names_in(known.is_changed & is_placed),
        "saved again": dataset.names_in(known.is_resaved & (is_placed | is_renamed)),
        "renamed": dataset.names_in(is_renamed & ~known.is_resaved),
        "with other labels": dataset.names_in(is_relabelled & is_placed),
        "new": [name for name in dataset.names_in(~is_old) if name not in failed],
    }
    if record.pins:
        now = {names[at]: image for at, image in zip(entry.tolist(), dataset.images, strict=True) if at >= 0}
        record = record.model_copy(update={"pins": pins_now(record.pins, dict.fromkeys(names) | now, dataset)})
    split = Split(
        dataset,
        partition,
        column([one.cluster for one in entries], -1),
        column(packed["scope"], PROMISED),
        column(packed["scene"], -1),
        column(packed["role"], ORDINARY),
        settings,
        record,
        np.array(digests, "S64"),
        np.append(packed["fingerprint"], np.uint64(0))[entry],
        column(packed["unit"], -1),
        column(packed["domain"], -1),
        verified_as="",
    )
    is_waiting = ~is_old | known.is_changed | ((split.role_of_image == WAITING) & dataset.usable)
    is_frozen, unread = np.append(frozen_folds(fold_names), False), set(dataset.unread)
    damaged = [names[at] for at in gone if is_frozen[entries[at].fold] and names[at] in unread]
    return split, Changes(images, is_waiting, known.is_resaved, bool((np.diff(entry[is_old]) > 0).all()), damaged)
