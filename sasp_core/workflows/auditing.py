"""Auditing any split: the dataset's own, one of ours, or anybody's table."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.fold_table import Listed, from_rows, own_split, read_fold_table
from sasp_core.dataset.model import Dataset
from sasp_core.dataset.text import few
from sasp_core.errors import SaspError
from sasp_core.folds.manifest import Split, label_checksums, open_split, split_folder
from sasp_core.folds.partition import DROPPED, Partition
from sasp_core.folds.settings import Settings
from sasp_core.links.proven import Evidence, joined
from sasp_core.links.search import ABSENT, Exempt, Rows, nearest
from sasp_core.links.similarity import search
from sasp_core.links.verdicts import read_verdicts
from sasp_core.metrics.balance import balance_columns, imbalance, totals_by
from sasp_core.metrics.leaks import Leaks, group_links, strongest
from sasp_core.metrics.lookalikes import CUTOFF, Closest, closest_from_lists, cutoff_says_nothing, made_exact
from sasp_core.progress import Progress, silent
from sasp_core.workflows import advice
from sasp_core.workflows.analysis import Analysis, Source, analyse, as_dataset, verdicts_for

_SAME_VIEW = 0.95
_PHRASES = {
    "identical": "identical files",
    "overlap": "shared pixels",
    "verdict": "your verdict",
    "group": "a shared group",
}


@dataclass(frozen=True, eq=False)
class Audit:
    """Arrays are per entry of `listed`: an image that two folds list is two entries."""

    analysis: Analysis
    listed: Listed
    leaks: Leaks
    closest: Closest
    cutoff: float
    notes: tuple[str, ...]

    @cached_property
    def folds(self) -> Partition:
        return Partition(self.listed.fold_names, self.listed.fold)

    @cached_property
    def into_training(self) -> NDArray[np.bool_]:
        """Per row of `leaks`."""
        return self.folds.is_training[self.listed.fold[self.leaks.partner]]

    @cached_property
    def leaked_rows(self) -> Rows:
        """The held-out images that leak into training."""
        return np.unique(self.listed.row[self.leaks.entry[self.into_training]])

    @cached_property
    def is_lookalike(self) -> NDArray[np.bool_]:
        """Per entry of `closest`: past the cut-off without a proven leak into training."""
        return (self.closest.cosine > self.cutoff) & ~np.isin(self.closest.rows, self.leaks.entry[self.into_training])

    @cached_property
    def matrix(self) -> NDArray[np.intp]:
        """Images of the row's fold that are linked to the column's."""
        matrix = np.zeros((len(self.listed.fold_names),) * 2, np.intp)
        np.add.at(matrix, (self.listed.fold[self.leaks.entry], self.listed.fold[self.leaks.partner]), 1)
        return matrix

    @cached_property
    def loads(self) -> tuple[NDArray[np.float64], list[str]]:
        """Per fold, its images and then its labels of each class; and those columns' names."""
        dataset = self.analysis.dataset
        columns, classes = balance_columns(dataset.counts[self.listed.row])
        loads = totals_by(self.listed.fold, columns, len(self.listed.fold_names)).toarray()
        return loads, ["images", *(dataset.class_names[at] for at in classes)]

    @cached_property
    def missing(self) -> list[dict[str, Any]]:
        """Classes and domains that some fold lacks: the paper's hidden stratification."""
        (loads, names), folds = self.loads, np.array(self.listed.fold_names)
        domain = self.analysis.domain_of_image[self.listed.row]
        by_domain = np.zeros((len(folds), domain.max() + 1))
        np.add.at(by_domain, (self.listed.fold, domain), 1)
        columns = [("class", name, loads[:, at]) for at, name in enumerate(names) if at]
        columns += [("domain", f"domain {at + 1}", column) for at, column in enumerate(by_domain.T) if column.any()]
        return [
            {"kind": kind, "name": name, "total": int(column.sum()), "missing_from": folds[column == 0].tolist()}
            for kind, name, column in columns
            if not column.all()
        ]

    @cached_property
    def disagreements(self) -> list[tuple[int, int]]:
        """Identical files whose labels differ at all, and images of one view whose counts per class differ."""
        proof, dataset = self.analysis.proof, self.analysis.dataset
        checksums = label_checksums(dataset)
        copies = np.flatnonzero(checksums != checksums[proof.content_of_image])
        same_view = proof.upheld(proof.overlaps.take(proof.overlaps.shared >= _SAME_VIEW))
        differs = abs(dataset.counts[same_view.a] - dataset.counts[same_view.b]).sum(axis=1) > 0
        a, b = np.append(proof.content_of_image[copies], same_view.a[differs]), np.append(copies, same_view.b[differs])
        return [
            (one, other)
            for one, other in zip(a.tolist(), b.tolist(), strict=True)
            if dataset.usable[[one, other]].all()
        ]

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The content of audit.json."""
        images, (loads, _) = self.analysis.dataset.images, self.loads
        kinds = np.full(len(self.listed.row), Evidence.similar, np.int8)
        np.minimum.at(kinds, self.leaks.entry[self.into_training], self.leaks.evidence[self.into_training])
        names = self.listed.fold_names
        return {
            "format_version": 1,
            "folds": dict(zip(names, self.folds.sizes.tolist(), strict=True)),
            "held_out": len(self.closest.rows),
            "leaks": len(np.unique(self.leaks.entry)),
            "leaks_into_training": len(np.unique(self.leaks.entry[self.into_training])),
            "evidence": {name: int(np.sum(kinds == Evidence[name])) for name in _PHRASES},
            "matrix": {
                name: dict(zip(names, row, strict=True)) for name, row in zip(names, self.matrix.tolist(), strict=True)
            },
            "cutoff": self.cutoff,
            "above_cutoff": self.closest.lookalikes(self.cutoff),
            "lookalikes": int(self.is_lookalike.sum()),
            "cutoff_says_nothing": cutoff_says_nothing(
                self.analysis.similarity, self.analysis.proof.scene_of_image, self.cutoff
            ),
            "imbalance": imbalance(loads, loads[:, 0] / loads[:, 0].sum()),
            "missing": self.missing,
            "label_disagreements": [[images[a], images[b]] for a, b in self.disagreements],
            "notes": list(self.notes),
        }

    @property
    def verdict(self) -> list[str]:
        """In plain words: the headline first."""
        found, fold = self.summary, self.listed.fold
        held_out, leaks = found["held_out"], found["leaks_into_training"]
        if leaks:
            counts = np.bincount(
                fold[np.unique(self.leaks.entry[self.into_training])], minlength=len(self.listed.fold_names)
            )
            where = few(
                (f"{count:,} in {name}" for name, count in zip(self.listed.fold_names, counts, strict=True) if count),
                10,
            )
            how = ", ".join(f"{_PHRASES[kind]} ({count:,})" for kind, count in found["evidence"].items() if count)
            target = "train" if "train" in self.listed.fold_names else "the folds that train for them"
            lines = [
                f"{leaks:,} of {held_out:,} held-out images leak into training.",
                f"That is {where}. What links them to {target}: {how}.",
            ]
        else:
            lines = [f"None of the {held_out:,} held-out images has a proven link to training."]
        if others := found["leaks"] - leaks:
            lines.append(
                f"{'Another' if leaks else 'But'} {others:,} are linked only to a held-out fold, as between val and test."
            )
        if found["cutoff_says_nothing"]:
            lines.append(
                f"The cosine cut-off of {self.cutoff:g} says nothing about this dataset: nearly every image passes it "
                f"with many others ({found['above_cutoff']:,} of the held-out do), so no split could avoid that."
            )
        elif found["lookalikes"]:
            lines.append(
                f"{found['lookalikes']:,} other images are lookalikes: "
                f"a cosine above {self.cutoff:g} to training data, but no proof."
            )
        else:
            lines.append(f"No {'other ' * bool(leaks)}image has a cosine above {self.cutoff:g} to training data.")
        return lines

    def leak_rows(self) -> list[tuple[str, str, str, str, str, float]]:
        """The rows of leaks.csv."""
        images, names, listed, leaks = self.analysis.dataset.images, self.listed.fold_names, self.listed, self.leaks
        return [
            (
                images[listed.row[a]],
                names[listed.fold[a]],
                images[listed.row[b]],
                names[listed.fold[b]],
                Evidence(kind).name,
                round(cosine, 4),
            )
            for a, b, kind, cosine in zip(
                leaks.entry, leaks.partner, leaks.evidence, leaks.cosine.tolist(), strict=True
            )
        ]


def listed_of(split: Split, analysis: Analysis) -> Listed:
    """One of our splits, as rows of the analysed dataset."""
    row_of, images = analysis.dataset.row_of_image, split.dataset.images
    rows = {
        name: [row_of[images[row]] for row in split.partition.rows(name) if images[row] in row_of]
        for name in split.partition.fold_names
    }
    listed = from_rows({name: np.array(some, np.intp) for name, some in rows.items() if some})
    return replace(listed, is_cut="cut" in split.record["exceptions"])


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
    if ours and not ours.record["search"]["exact"] and ours.settings.method == "sasp":
        notes.append(_exact_check(analysis, ours, whole, progress))
    notes += advice.ignored_sequence(whole, analysis)
    return Audit(
        analysis, listed, strongest(links, embeddings, listed.fold, folds.is_held_out), closest, cutoff, tuple(notes)
    )


def _exact_check(analysis: Analysis, split: Split, partition: Partition, progress: Progress) -> str:
    exempt = partition.fold_of_image == DROPPED
    exempt[partition.rows("test")] |= "kept test set" in split.record["exceptions"]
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


def open_any(
    dataset: Source, split: Split | str | Path | None, options: dict[str, Any], progress: Progress = silent
) -> tuple[Analysis, Listed, Split | None, Settings]:
    """The analysis and the split to look at. One of our own brings its groups, embedder and verdicts along."""
    ours, notes, settings = split if isinstance(split, Split) else None, [], Settings(**options)
    verdicts = dict(verdicts_for(settings))
    if isinstance(split, str | Path) and (Path(split).is_dir() or (split_folder(split) / "split.json").exists()):
        ours, changes = open_split(split, dataset)
        verdicts = {**read_verdicts(split_folder(split)), **verdicts}
        notes = [f"The dataset has changed since the split. Images: {text}."] if (text := changes.describe()) else []
    if ours:
        given = {name: getattr(settings, name) for name in settings.as_text()}
        cleared = dict.fromkeys(("groups", "group_column", "group_pattern")) if settings.group_source else {}
        settings, dataset = replace(ours.settings, **{"verdicts": None, **cleared, **given}), ours.dataset
    dataset = as_dataset(dataset, settings, progress)

    def listed_in(now: Dataset) -> Listed:
        return own_split(now) if split is None else read_fold_table(Path(str(split)).expanduser(), now)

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
