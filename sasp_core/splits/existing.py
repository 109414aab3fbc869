"""A split that already exists, with the evidence to judge it by: the dataset's own, one of ours, or anybody's table."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from sasp_core.dataset.model import Dataset
from sasp_core.dataset.structure.fold_table import Listed, from_rows, own_split, read_fold_table
from sasp_core.dataset.structure.joining import joined
from sasp_core.fixes import Fix
from sasp_core.links.analysis import Analysis, Source, analyse, as_dataset
from sasp_core.links.graph import LinkGraph
from sasp_core.links.verdicts import Verdicts, from_stored, read_verdicts, still_standing
from sasp_core.notices import Code, Notice, Remedy
from sasp_core.paths import user_path
from sasp_core.progress import Progress, silent
from sasp_core.settings import GroupSource, ReadOptions, Settings
from sasp_core.splits.model import DROPPED, Partition
from sasp_core.splits.store.manifest import Split
from sasp_core.splits.store.opening import is_ours, open_split


@dataclass(frozen=True, eq=False)
class Existing:
    analysis: Analysis
    listed: Listed
    settings: Settings
    ours: Split | None = None

    @classmethod
    def of(cls, analysis: Analysis, split: Split) -> "Existing":
        return cls(analysis, listed_of(split), split.settings, split)

    @property
    def groups_were_cut(self) -> bool:
        """A cut excuses only the groups that it was made with."""
        if self.ours is None or not (self.ours.record.cut and self.ours.record.cut.divides_groups):
            return False
        return self.settings.group_source == self.ours.settings.group_source

    @cached_property
    def graph(self) -> LinkGraph:
        """The links that this split should respect."""
        if self.ours and self.groups_were_cut:
            return self.analysis.graph.excusing(self.ours.partition.fold_of_image)
        return self.analysis.graph


@dataclass(frozen=True, eq=False)
class Found:
    """All that can be read, and can be wrong, before the slow work."""

    dataset: Dataset
    listed: Listed
    settings: Settings
    verdicts: Verdicts
    ours: Split | None = None

    def analysed(self, progress: Progress = silent) -> Existing:
        analysis = analyse(self.dataset, self.settings, progress, self.verdicts)
        return Existing(analysis, self.listed.among(analysis.dataset.is_decodable), self.settings, self.ours)


def find_existing(
    source: Source, split: Split | str | Path | None, options: Settings, progress: Progress = silent
) -> Found:
    """One of our splits brings its own settings and verdicts, where the options do not say otherwise."""
    if split is not None and (isinstance(split, Split) or is_ours(split)):
        return _find_ours(source, split, options, progress)
    dataset = as_dataset(source, options, progress)
    listed = own_split(dataset) if split is None else read_fold_table(user_path(split, follow=False), dataset)
    return Found(dataset, listed, options, read_verdicts(options.verdicts))


def find_against(source: Source, other: Source, options: Settings, progress: Progress = silent) -> Found:
    """All of one dataset against all of another. Labels are not read, as they could only leave images out."""
    held_out = as_dataset(source, options.but(format="unlabelled", labels=None, class_column=None), progress)
    training = as_dataset(other, Settings(format="unlabelled", masks=options.masks), progress)
    dataset = joined(held_out, training, columns=bool(options.group_column))
    listed = replace(own_split(dataset), notices=(Notice(Code.TWO_DATASETS),))
    return Found(dataset, listed, options, read_verdicts(options.verdicts))


def _find_ours(source: Source, split: Split | str | Path, options: Settings, progress: Progress) -> Found:
    if options.read_options != ReadOptions():
        source = as_dataset(source, options, progress)
    ours, changes = open_split(split, source)
    verdicts, notices = (read_verdicts(options.verdicts), []) if options.verdicts else verdicts_for(ours)
    if description := changes.describe():
        notices.append(Notice(Code.DATASET_CHANGED, {"changes": description}, (Remedy(Fix.EXTEND),)))
    uncovered = sorted(ours.dataset.row_of_image[image] for image in (*changes.added, *changes.changed))
    listed = replace(listed_of(ours), notices=tuple(notices), uncovered=tuple(uncovered))
    return Found(ours.dataset, listed, _inherited(ours.settings, options), verdicts, ours)


def verdicts_for(split: Split) -> tuple[Verdicts, list[Notice]]:
    """This user's own, over those that the split carries and that still stand."""
    carried, own = from_stored(split.record.verdicts), read_verdicts()
    verdicts = {**still_standing(carried, split.settings.verdicts), **own}
    lapsed = sum(verdicts.get(pair) != verdict for pair, verdict in carried.items())
    return verdicts, [Notice(Code.VERDICTS_LAPSED, {"count": lapsed})] if lapsed else []


def _inherited(stored: Settings, options: Settings) -> Settings:
    """How a split was made must not blind its audit, so `overlap` and `hints` are never inherited."""
    changes: dict[str, object] = {"overlap": options.overlap, "hints": options.hints}
    if options.group_source:
        changes |= GroupSource().settings
    if "embedder" in options.given:
        changes["embeddings"] = None
    return stored.but(**changes | options.given)


def listed_of(split: Split) -> Listed:
    return from_rows({name: split.partition.rows(name) for name in split.partition.fold_names})


def partition_of(listed: Listed, count: int) -> Partition:
    """One fold per image. One that is listed twice counts as in the later fold, which is the held-out one."""
    fold_of_image = np.full(count, DROPPED, np.int32)
    np.maximum.at(fold_of_image, listed.row, listed.fold)
    return Partition(listed.fold_names, fold_of_image)
