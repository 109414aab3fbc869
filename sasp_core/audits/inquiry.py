"""Auditing any split: the dataset's own, one of ours, or anybody's table."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sasp_core.audits.findings import Audit
from sasp_core.audits.leaks import group_links, strongest
from sasp_core.audits.lookalikes import Closest, closest_from_lists, made_exact
from sasp_core.dataset.fold_table import Listed, from_rows, own_split, read_fold_table
from sasp_core.dataset.model import Dataset
from sasp_core.errors import SaspError
from sasp_core.links.analysis import Analysis, Source, analyse, as_dataset, verdicts_for
from sasp_core.links.proven import joined
from sasp_core.links.verdicts import read_verdicts
from sasp_core.paths import user_path
from sasp_core.progress import Progress, silent
from sasp_core.search.neighbours import ABSENT, Exempt, nearest
from sasp_core.search.similarity import search
from sasp_core.settings import CUTOFF, Settings
from sasp_core.splits import advice
from sasp_core.splits.manifest import Split, open_split, split_folder
from sasp_core.splits.partition import DROPPED, Partition
from sasp_core.splits.record import Caveat


def listed_of(split: Split, analysis: Analysis) -> Listed:
    """One of our splits, as rows of the analysed dataset."""
    row_of, images = analysis.dataset.row_of_image, split.dataset.images
    rows = {
        name: [row_of[images[row]] for row in split.partition.rows(name) if images[row] in row_of]
        for name in split.partition.fold_names
    }
    listed = from_rows({name: np.array(some, np.intp) for name, some in rows.items() if some})
    return replace(listed, is_cut=Caveat.CUT in split.record.exceptions)


def partition_of(listed: Listed, count: int) -> Partition:
    """One fold per image. One that is listed twice counts as in the later fold, which is the held-out one."""
    fold_of_image = np.full(count, DROPPED, np.int32)
    np.maximum.at(fold_of_image, listed.row, listed.fold)
    return Partition(listed.fold_names, fold_of_image)


def audit_listed(
    analysis: Analysis,
    listed: Listed,
    *,
    ours: Split | None = None,
    cutoff: float = CUTOFF,
    progress: Progress = silent,
) -> Audit:
    folds, whole = Partition(listed.fold_names, listed.fold), partition_of(listed, len(analysis.dataset))
    embeddings, group = analysis.features.embeddings[listed.row], analysis.groups.group_of_image[listed.row]
    notes = [*listed.notes, *analysis.groups.notes]
    if listed.is_cut:
        group = np.full_like(group, -1)
        notes.append("This split was cut: its blocks replace the groups, so sharing a group is not counted as a leak.")
    links = joined(
        [analysis.proof.across(listed.row, listed.fold, progress), group_links(embeddings, group, listed.fold)]
    )

    if len(np.unique(listed.row)) == len(listed.row):
        similarity, fold, entry_of = analysis.similarity, whole.fold_of_image, np.cumsum(whole.fold_of_image >= 0) - 1
    else:  # the dataset's neighbour lists do not know that an image is its own nearest partner
        similarity, fold, entry_of = search(embeddings, progress=progress), listed.fold, np.arange(len(listed.row))
    found = closest_from_lists(similarity, fold, folds.is_training, folds.is_held_out)
    found = made_exact(found, similarity, fold, folds.is_training, recheck=True, progress=progress)
    closest = Closest(entry_of[found.rows], entry_of[found.partner].astype(np.int32), found.cosine)

    if not analysis.features.options.overlap:
        notes.append("Pixel overlap is switched off, so only identical files, groups and verdicts count as proof.")
    if ours and not ours.record.search.exact and ours.settings.method == "sasp":
        notes.append(_exact_check(analysis, ours, whole, progress))
    notes += advice.ignored_sequence(whole, analysis)
    return Audit(
        analysis, listed, strongest(links, embeddings, listed.fold, folds.is_held_out), closest, cutoff, tuple(notes)
    )


def _exact_check(analysis: Analysis, split: Split, partition: Partition, progress: Progress) -> str:
    exempt = partition.fold_of_image == DROPPED
    exempt[partition.rows("test")] |= Caveat.KEPT_TEST in split.record.exceptions
    different = analysis.proof.different
    found = nearest(
        analysis.features.embeddings,
        1,
        labels=partition.fold_of_image,
        blocks=[np.flatnonzero(~exempt)],
        floor=split.tau,
        exempt=Exempt(np.where(exempt, ABSENT, -1).astype(np.int32), different) if len(different) else None,
        device=analysis.similarity.device,
        progress=progress,
    )
    count = np.count_nonzero(found.index >= 0)
    return (
        f"Exact check of the approximate search: {count:,} images have a cosine above τ = {split.tau:g} to "
        "another fold."
    )


def _is_ours(split: str | Path) -> bool:
    """A folds.csv with no split.json beside it is anybody's table."""
    return user_path(split).is_dir() or (split_folder(split) / "split.json").exists()


def open_any(
    dataset: Source, split: Split | str | Path | None, options: dict[str, Any], progress: Progress = silent
) -> tuple[Analysis, Listed, Split | None, Settings]:
    """The analysis and the split to look at. One of our own brings its groups, embedder and verdicts along."""
    ours, notes, settings = split if isinstance(split, Split) else None, [], Settings(**options)
    verdicts = dict(verdicts_for(settings))
    if isinstance(split, str | Path) and _is_ours(split):
        ours, changes = open_split(split, dataset)
        verdicts = {**read_verdicts(split_folder(split)), **verdicts}
        notes = [f"The dataset has changed since the split. Images: {text}."] if (text := changes.describe()) else []
    if ours:
        given = {name: getattr(settings, name) for name in settings.as_text()}
        cleared = dict.fromkeys(("groups", "group_column", "group_pattern")) if settings.group_source else {}
        settings, dataset = ours.settings.but(**{"verdicts": None, **cleared, **given}), ours.dataset
    dataset = as_dataset(dataset, settings, progress)

    def listed_in(now: Dataset) -> Listed:
        return own_split(now) if split is None else read_fold_table(user_path(str(split), follow=False), now)

    if not ours:
        listed_in(dataset)  # a table that cannot be read should fail before the slow work
    analysis = analyse(dataset, settings, progress)
    analysis = analysis.judged(analysis.groups, verdicts)
    listed = replace(listed_of(ours, analysis), notes=tuple(notes)) if ours else listed_in(analysis.dataset)
    return analysis, listed, ours, settings


def audit(
    dataset: Source,
    split: Split | str | Path | None = None,
    *,
    cutoff: float = CUTOFF,
    progress: Progress = silent,
    **options: Any,
) -> Audit:
    """Find the leaks in the dataset's own split, or in `split`: one of ours, or a table of image and fold."""
    if not 0 < cutoff <= 1:
        raise SaspError(f"The cut-off is a cosine above 0 and at most 1, not {cutoff:g}.")
    analysis, listed, ours, _ = open_any(dataset, split, options, progress)
    return audit_listed(analysis, listed, ours=ours, cutoff=cutoff, progress=progress)
