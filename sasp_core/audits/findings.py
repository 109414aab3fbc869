"""What an audit found, as numbers and in words."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from sasp_core.audits.leaks import Leaks
from sasp_core.audits.lookalikes import Closest, cutoff_says_nothing
from sasp_core.dataset.structure.fold_table import Listed
from sasp_core.links.analysis import Analysis
from sasp_core.links.edges import Edges, Kind, Strength
from sasp_core.notices import Code, Notice, texts
from sasp_core.rows import Rows
from sasp_core.splits.balance import balance_columns, imbalance, totals_by
from sasp_core.splits.existing import Existing
from sasp_core.splits.model import training_folds
from sasp_core.storage.files import FORMAT_VERSION
from sasp_core.words import few


@dataclass(frozen=True)
class Missing:
    """A class or a domain that some fold lacks: the paper's hidden stratification."""

    kind: Literal["class", "domain"]
    name: str
    total: int
    missing_from: list[str]


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """An image that two held-out folds list is counted in each."""

    existing: Existing
    leaks: Leaks
    likely: Leaks  # by hints and backdrops, where there is no proof
    closest: Closest
    cutoff: float
    notices: tuple[Notice, ...]

    def __repr__(self) -> str:
        return f"<Audit: {self.verdict[0]}>"

    @property
    def analysis(self) -> Analysis:
        return self.existing.analysis

    @property
    def listed(self) -> Listed:
        return self.existing.listed

    @property
    def notes(self) -> list[str]:
        return texts(self.notices)

    @property
    def stale(self) -> list[Notice]:
        """Why the split does not describe the dataset as it is now. Images that it does not cover were not audited."""
        return [notice for notice in self.notices if notice.code in (Code.DATASET_CHANGED, Code.NO_FOLD)]

    @cached_property
    def into_training(self) -> NDArray[np.bool_]:
        """Per row of `leaks`."""
        return training_folds(self.listed.fold_names)[self.leaks.side_b]

    @cached_property
    def _leaked(self) -> Leaks:
        """For each held-out image that leaks into training, its strongest such leak."""
        return self._strongest_into_training(self.leaks)

    def _strongest_into_training(self, leaks: Leaks) -> Leaks:
        leaks = leaks.take(training_folds(self.listed.fold_names)[leaks.side_b])
        leaks = leaks.take(np.argsort(leaks.kind, kind="stable"))
        return leaks.take(np.unique(self.listed.place(leaks.a, leaks.side_a), return_index=True)[1])

    @cached_property
    def leaked_rows(self) -> Rows:
        return np.unique(self._leaked.a)

    @cached_property
    def evidence(self) -> dict[Kind, int]:
        """The images that leak into training, by their strongest link."""
        return self._by_kind(self._leaked, proven=True)

    @cached_property
    def suspicions(self) -> dict[Kind, int]:
        """The held-out images with no proven leak into training, but a hint or a backdrop in common with it."""
        likely, place = self.likely, self.listed.place
        has_proof = np.isin(place(likely.a, likely.side_a), place(self._leaked.a, self._leaked.side_a))
        return self._by_kind(self._strongest_into_training(likely.take(~has_proof)), proven=False)

    def _by_kind(self, leaks: Leaks, *, proven: bool) -> dict[Kind, int]:
        kinds = self.analysis.graph.kinds
        counts = zip(kinds, np.bincount(leaks.kind, minlength=len(kinds)).tolist(), strict=True)
        return {kind: count for kind, count in counts if (kind.strength is Strength.PROOF) == proven}

    @cached_property
    def is_lookalike(self) -> NDArray[np.bool_]:
        """Per row of `closest`: past the cut-off without a proven leak into training."""
        closest, place = self.closest, self.listed.place
        has_leak = np.isin(place(closest.rows, closest.fold), place(self._leaked.a, self._leaked.side_a))
        return (closest.cosine > self.cutoff) & ~has_leak

    @cached_property
    def matrix(self) -> NDArray[np.intp]:
        """Images of the row's fold that are linked to the column's."""
        matrix = np.zeros((len(self.listed.fold_names),) * 2, np.intp)
        np.add.at(matrix, (self.leaks.side_a, self.leaks.side_b), 1)
        return matrix

    @cached_property
    def loads(self) -> tuple[NDArray[np.float64], list[str]]:
        """Per fold, its images and then its labels of each class; and those columns' names."""
        dataset = self.analysis.dataset
        columns, classes = balance_columns(dataset.counts[self.listed.row])
        loads = totals_by(self.listed.fold, columns, len(self.listed.fold_names)).toarray()
        return loads, ["images", *(dataset.class_names[at] for at in classes)]

    @cached_property
    def missing(self) -> list[Missing]:
        (loads, names), folds = self.loads, np.array(self.listed.fold_names)
        domain = self.analysis.domain_of_image[self.listed.row]
        by_domain = np.zeros((len(folds), domain.max() + 1))
        np.add.at(by_domain, (self.listed.fold, domain), 1)

        def lacking(kind: Literal["class", "domain"], names: list[str], table: NDArray[np.float64]) -> list[Missing]:
            return [
                Missing(kind, name, int(column.sum()), folds[column == 0].tolist())
                for name, column in zip(names, table.T, strict=True)
                if column.any() and not column.all()
            ]

        domains = [f"domain {at + 1}" for at in range(domain.max() + 1)]
        return lacking("class", names[1:], loads[:, 1:]) + lacking("domain", domains, by_domain)

    @cached_property
    def disagreements(self) -> list[tuple[int, int]]:
        """Copies whose labels differ at all, and images of one view whose counts per class differ."""
        graph, dataset = self.analysis.graph, self.analysis.dataset
        copies, views = graph.copies(), graph.same_views()
        copies = copies.take(dataset.label_checksums[copies.a] != dataset.label_checksums[copies.b])
        views = views.take(abs(dataset.counts[views.a] - dataset.counts[views.b]).sum(axis=1) > 0)
        pairs = Edges.joined([copies, views])
        pairs = pairs.take(dataset.usable[pairs.a] & dataset.usable[pairs.b])
        return list(dict.fromkeys(zip(pairs.a.tolist(), pairs.b.tolist(), strict=True)))

    @cached_property
    def summary(self) -> dict[str, Any]:
        analysis, names, loads = self.analysis, self.listed.fold_names, self.loads[0]
        images = analysis.dataset.images

        def by_fold(counts: NDArray[np.intp]) -> dict[str, int]:
            return dict(zip(names, counts.tolist(), strict=True))

        return {
            "format_version": FORMAT_VERSION,
            "folds": by_fold(self.listed.sizes),
            "held_out": len(self.closest.rows),
            "leaks": len(np.unique(self.listed.place(self.leaks.a, self.leaks.side_a))),
            "leaks_into_training": len(self._leaked),
            "evidence": {kind.name: count for kind, count in self.evidence.items()},
            "likely": {kind.name: count for kind, count in self.suspicions.items()},
            "matrix": {name: by_fold(row) for name, row in zip(names, self.matrix, strict=True)},
            "cutoff": self.cutoff,
            "above_cutoff": self.closest.lookalikes(self.cutoff),
            "lookalikes": int(self.is_lookalike.sum()),
            "cutoff_says_nothing": cutoff_says_nothing(analysis, self.cutoff),
            "imbalance": imbalance(loads, loads[:, 0] / loads[:, 0].sum()),
            "missing": [asdict(one) for one in self.missing],
            "label_disagreements": [[images[a], images[b]] for a, b in self.disagreements],
            "stale": bool(self.stale),
            "uncovered": [images[row] for row in self.listed.uncovered],
            "notes": self.notes,
        }

    @property
    def document(self) -> dict[str, Any]:
        """The content of audit.json."""
        return {**self.summary, "verdict": " ".join(self.verdict)}

    @property
    def verdict(self) -> list[str]:
        """In plain words: the headline first."""
        lines, leaked = self._about_leaks(), len(self._leaked)
        if others := self.summary["leaks"] - leaked:
            opening = "Another" if leaked else "But"
            verb = "is" if others == 1 else "are"
            lines.append(f"{opening} {others:,} {verb} linked only to other held-out images, as val to test.")
        if self.stale:
            lines.insert(1 if leaked else 0, "The split is stale: it does not describe the dataset as it is now.")
        return [*lines, *self._about_suspicions(), self._about_lookalikes()]

    def _about_suspicions(self) -> list[str]:
        found = {kind: count for kind, count in self.suspicions.items() if count}
        hints = {kind: count for kind, count in found.items() if kind.strength is Strength.HINT}
        lines = []
        if hints:
            how = ", ".join(f"{kind.phrase} ({count:,})" for kind, count in hints.items())
            lines.append(f"{sum(hints.values()):,} probably leak, although no pixels prove it: {how}.")
        if backdrops := sum(found.values()) - sum(hints.values()):
            lines.append(f"{backdrops:,} share only a backdrop with training, which is no leak.")
        return lines

    def _about_leaks(self) -> list[str]:
        names, held_out = self.listed.fold_names, len(self.closest.rows)
        if not len(self._leaked):
            return [f"None of the {held_out:,} held-out images has a proven link to training."]
        counts = np.bincount(self._leaked.side_a, minlength=len(names))
        where = few((f"{count:,} in {name}" for name, count in zip(names, counts, strict=True) if count), 10)
        how = ", ".join(f"{kind.phrase} ({count:,})" for kind, count in self.evidence.items() if count)
        target = "train" if "train" in names else "the folds that train for them"
        return [
            f"{len(self._leaked):,} of {held_out:,} held-out images leak into training.",
            f"That is {where}. What links them to {target}: {how}.",
        ]

    def _about_lookalikes(self) -> str:
        found = self.summary
        if found["cutoff_says_nothing"]:
            return (
                f"The cosine cut-off of {self.cutoff:g} says nothing about this dataset: nearly every image passes it "
                f"with many others ({found['above_cutoff']:,} held-out images do), so no split could avoid that."
            )
        if found["lookalikes"]:
            return (
                f"{found['lookalikes']:,} other images are lookalikes: "
                f"a cosine above {self.cutoff:g} to training data, but no proof."
            )
        subject = "No other image" if len(self._leaked) else "No image"
        return f"{subject} has a cosine above {self.cutoff:g} to training data."

    def leak_rows(self, *, likely: bool = False) -> list[tuple[str, str, str, str, str, float]]:
        """The rows of leaks.csv, or of likely.csv."""
        name, folds, kinds = self.analysis.dataset.own_name, self.listed.fold_names, self.analysis.graph.kinds
        leaks = self.likely if likely else self.leaks
        rows = zip(leaks.a, leaks.side_a, leaks.b, leaks.side_b, leaks.kind, leaks.cosine.tolist(), strict=True)
        return [
            (name(a), folds[fold_a], name(b), folds[fold_b], kinds[kind].name, round(cosine, 4))
            for a, fold_a, b, fold_b, kind, cosine in rows
        ]
