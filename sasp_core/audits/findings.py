"""What an audit found, as numbers and in words."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sasp_core.audits.leaks import Leaks
from sasp_core.audits.lookalikes import Closest, cutoff_says_nothing
from sasp_core.dataset.fold_table import Listed
from sasp_core.links.analysis import Analysis
from sasp_core.links.proven import Evidence
from sasp_core.search.neighbours import Rows
from sasp_core.splits.balance import balance_columns, imbalance, totals_by
from sasp_core.splits.partition import Partition
from sasp_core.words import few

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
        checksums = dataset.label_checksums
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
                f"{'Another' if leaks else 'But'} {others:,} are linked only to other held-out images, as val to test."
            )
        if found["cutoff_says_nothing"]:
            lines.append(
                f"The cosine cut-off of {self.cutoff:g} says nothing about this dataset: nearly every image passes it "
                f"with many others ({found['above_cutoff']:,} held-out images do), so no split could avoid that."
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
