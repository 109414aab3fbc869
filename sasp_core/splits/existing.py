"""A split that already exists, with the evidence to judge it by: the dataset's own, one of ours, or anybody's table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from sasp_core.codes import Code
from sasp_core.dataset.model import Dataset
from sasp_core.dataset.reader import is_frame
from sasp_core.dataset.structure.fold_table import from_column, read_fold_table
from sasp_core.dataset.structure.groups import about_strays, columns_of, metadata_column
from sasp_core.dataset.structure.joining import joined
from sasp_core.errors import DatasetError
from sasp_core.fixes import Fix
from sasp_core.links.analysis import Analysis
from sasp_core.links.inputs import Source, WithVectors, analyse, as_dataset, known_of
from sasp_core.links.verdicts import Verdicts, read_verdicts
from sasp_core.notices import Notice, Remedy
from sasp_core.paths import user_path
from sasp_core.progress import Progress, silent
from sasp_core.settings import GroupSource, ReadOptions, Settings
from sasp_core.splits.model import Partition
from sasp_core.splits.rules import EXEMPT, Rules, rules_of_others
from sasp_core.splits.status import faults
from sasp_core.splits.store.manifest import Split
from sasp_core.splits.store.opening import is_ours, open_split, split_folder
from sasp_core.splits.store.sealing import verdicts_for
from sasp_core.splits.verify import Verification, verify
from sasp_core.words import few

Folds: TypeAlias = Split | str | Path | ArrayLike
"""One of our splits, a table of image and fold, the name of a column, or a fold for each row."""


@dataclass(frozen=True, eq=False)
class Given:
    """Folds as they were handed in, and what reading them showed."""

    partition: Partition
    name: str  # completes "Audit of …"
    notices: Sequence[Notice] = ()
    unread: Sequence[str] = ()  # as in `verify`
    uncovered: Sequence[str] = ()  # images of the dataset that it does not describe
    dropped: Mapping[str, int] = field(default_factory=dict)  # by reason
    ours: Split | None = None
    words: Sequence[str] | None = None  # that name it on a command line, if any can

    @classmethod
    def of(cls, split: Split, name: str = "a split made by SASP") -> "Given":
        dropped = {reason.value: count for reason, count in split.record.dropped.items()}
        return cls(split.partition, name, dropped=dropped, ours=split)


@dataclass(frozen=True, eq=False)
class Existing:
    analysis: Analysis
    given: Given
    settings: Settings

    @classmethod
    def of(cls, analysis: Analysis, split: Split, name: str = "a split made by SASP") -> "Existing":
        return cls(analysis, Given.of(split, name), split.settings)

    @property
    def rules(self) -> Rules:
        ours = self.given.ours
        return ours.rules_under(self.analysis) if ours else rules_of_others(self.analysis, self.given.partition)

    def verified(self, progress: Progress = silent) -> Verification:
        found = verify(self.analysis, self.given.partition, self.rules, self.given.unread, progress)
        return replace(found, findings=(*faults(self.given.notices), *found.findings))


@dataclass(frozen=True, eq=False)
class Found:
    """All that can be read, and can be wrong, before the slow work."""

    dataset: Dataset
    given: Given
    settings: Settings
    verdicts: Verdicts
    known: Analysis | None = None

    def analysed(self, progress: Progress = silent) -> Existing:
        return Existing(
            analyse(self.dataset, self.settings, progress, self.verdicts, self.known), self.given, self.settings
        )


def own_split(dataset: Dataset) -> Given:
    """With or without labels: an image needs none to leak."""
    if not dataset.has_own_split:
        raise DatasetError(f"{dataset.root} has no split of its own.", Fix.NAME_SPLIT, Fix.NEW_SPLIT)
    partition = Partition.of_rows(dataset.splits, len(dataset))
    outside = dataset.names_in(~partition.is_placed)
    return Given(partition, "the dataset's own split", unread=[*dataset.unread, *outside], words=())


def own_folds(dataset: Dataset) -> Partition | None:
    """One fold for each image of the dataset's own split that decodes, if it has one."""
    return own_split(dataset).partition.without(~dataset.is_decodable) if dataset.has_own_split else None


def find_existing(source: Source, split: Folds | None, options: Settings, progress: Progress = silent) -> Found:
    """One of our splits brings its own settings and verdicts, where the options do not say otherwise."""
    if isinstance(split, Split) or (isinstance(split, str | Path) and is_ours(split) and not _is_column(source, split)):
        return _find_ours(source, split, options, progress)
    dataset = as_dataset(source, options, progress)
    if split is None and not dataset.has_own_split and dataset.listed and metadata_column(dataset, "fold"):
        split = "fold"
    given = own_split(dataset) if split is None else _of_others(split, dataset)
    return Found(dataset, given, options, read_verdicts(options.verdicts), known_of(source))


def _is_column(source: Source, name: str | Path) -> bool:
    """A DataFrame's column goes before a folder of the same name, such as `split`."""
    source = source.source if isinstance(source, WithVectors) else source
    source = source.dataset if isinstance(source, Analysis) else source
    if isinstance(source, Dataset):
        return bool(source.listed and source.listed.is_frame and name in source.listed.headers)
    return isinstance(name, str) and is_frame(source) and name in source.columns


def find_against(source: Source, other: Source, options: Settings, progress: Progress = silent) -> Found:
    """All of one dataset against all of another. Labels are not read, as they could only leave images out."""
    held_out = as_dataset(source, options.but(format="unlabelled", labels=None, class_column=None), progress)
    column = options.image_column if is_frame(other) and options.image_column in other.columns else None
    training = as_dataset(other, Settings(format="unlabelled", masks=options.masks, image_column=column), progress)
    dataset = joined(held_out, training, columns=bool(options.group_column))
    name = " against ".join(one.root.name for one in (held_out, training))
    given = replace(
        own_split(dataset), name=name, notices=(Notice(Code.TWO_DATASETS),), words=("--against", str(training.root))
    )
    return Found(dataset, given, options, read_verdicts(options.verdicts))


def _of_others(split: str | Path | ArrayLike, dataset: Dataset) -> Given:
    listed, notices = dataset.listed, []
    if not isinstance(split, str | Path):
        table = from_column(_as_texts(split, dataset), dataset, title := "the given array")
    elif listed and str(split) in listed.headers:
        at, title = listed.headers.index(str(split)), f"the column {split}"
        table = from_column([cells[at] for cells in listed.cells], dataset, title)
    elif (path := user_path(split, follow=False)).exists() or path.suffix:
        table, title = read_fold_table(path, dataset), path.name
        notices = [about_strays(table.strays, title)] if table.strays else []
    elif column := metadata_column(dataset, str(split)):
        table = from_column(column, dataset, title := f"the column {split}", of_entries=False)
    else:
        columns = few(columns_of(dataset), 20)
        raise DatasetError(
            f"{path} does not exist{f', and {str(split)!r} is none of the columns {columns}' * bool(columns)}."
        )
    if table.unlisted:
        notices.append(Notice(Code.NO_FOLD, {"images": table.unlisted, "table": title}, (Remedy(Fix.LIST_THEM),)))
    partition = Partition.of_rows(table.rows_of_fold, len(dataset))
    words = ("--split", str(split)) if isinstance(split, str | Path) else None
    dropped = {"that the table drops": table.dropped} if table.dropped else {}
    return Given(partition, f"the split in {title}", notices, table.strays, table.unlisted, dropped, words=words)


def _as_texts(folds: ArrayLike, dataset: Dataset) -> list[str]:
    values, count = np.asarray(folds, object), len(dataset.row_of_entry)
    if values.shape != (count,):
        raise DatasetError(f"The folds have the shape {values.shape}. Give one fold for each of the {count:,} rows.")
    if dataset.listed:
        dataset.listed.check_order(folds, "folds")
    return ["" if value is None else str(value) for value in values.tolist()]


def _find_ours(source: Source, split: Split | str | Path, options: Settings, progress: Progress) -> Found:
    known = known_of(source)
    if options.read_options != ReadOptions():
        source = as_dataset(source, options, progress)
    ours, changes = open_split(split, source)
    ours = replace(ours, scope_of_image=np.where(changes.is_resaved, EXEMPT, ours.scope_of_image))
    verdicts, notices = (read_verdicts(options.verdicts), []) if options.verdicts else verdicts_for(ours)
    given = Given.of(ours) if isinstance(split, Split) else Given.of(ours, f"the split in {split_folder(split).name}")
    uncovered = sorted([*changes.images["new"], *changes.images["changed"]])
    words = None if isinstance(split, Split) else ("--split", str(split_folder(split)))
    given = replace(given, notices=[*notices, *changes.findings], uncovered=uncovered, words=words)
    return Found(ours.dataset, given, _inherited(ours.settings, options), verdicts, known)


def _inherited(stored: Settings, options: Settings) -> Settings:
    """How a split was made must not blind its audit, so `overlap` and `hints` are never inherited."""
    changes: dict[str, object] = {"overlap": options.overlap, "hints": options.hints}
    if options.group_source:
        changes |= GroupSource().settings
    if options.given.keys() & {"embedder", "image_size"}:
        changes["embeddings"] = None
    return stored.but(**changes | options.given)
