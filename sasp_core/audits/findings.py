"""What an audit found, as numbers and in words."""

from dataclasses import asdict, dataclass
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from sasp_core.audits import verdict
from sasp_core.audits.lookalikes import Closest, cutoff_says_nothing
from sasp_core.codes import Level
from sasp_core.links.analysis import Analysis
from sasp_core.links.edges import Edges, Kind, Strength
from sasp_core.notices import Notice, texts
from sasp_core.rows import Rows
from sasp_core.settings import AuditOptions
from sasp_core.splits.balance import balance_columns, imbalance, totals_by
from sasp_core.splits.existing import Existing
from sasp_core.splits.leaks import Leaks
from sasp_core.splits.model import Partition
from sasp_core.splits.status import Status, at_level, remarks, stale, status_of
from sasp_core.splits.store.record import as_json
from sasp_core.splits.verify import Verification
from sasp_core.storage.files import FORMAT_VERSION

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Missing:
    """A class or a domain that some fold lacks: the paper's hidden stratification."""

    kind: Literal["class", "domain"]
    name: str
    total: int
    missing_from: list[str]


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """What `audit` found. An image that two held-out folds list is counted in each.

    Attributes:
        status: "leaks", "likely", "incomplete" or "none_found".
        passes: Whether `sasp audit` would exit with 0.
        verdict: The findings in plain sentences, the headline first.
        not_checked: What this audit could not rule out.
        notes: Remarks beside those.
        document: The content of audit.json.
    """

    existing: Existing
    found: Verification
    closest: Closest
    options: AuditOptions
    remarks: tuple[Notice, ...]  # beside the findings

    def __repr__(self) -> str:
        return f"<Audit, {self.status}: {self.verdict[0]}>"

    def _repr_html_(self) -> str:
        return import_module("sasp_core.reports.notebook").audit_html(self)

    @property
    def analysis(self) -> Analysis:
        return self.existing.analysis

    @property
    def partition(self) -> Partition:
        return self.found.partition

    @property
    def findings(self) -> tuple[Notice, ...]:
        return self.found.findings

    @property
    def status(self) -> Status:
        return status_of(self.findings)

    @property
    def fails(self) -> bool:
        """For leaks, and for likely ones unless only proof counts."""
        return self.status is Status.LEAKS or (self.status is Status.LIKELY and not self.options.proven_only)

    @property
    def passes(self) -> bool:
        """Would `sasp audit` exit with 0?"""
        return not self.fails and not at_level(self.findings, Level.INCOMPLETE)

    @property
    def cutoff(self) -> float:
        return self.options.cutoff or self.analysis.features.cutoff

    @property
    def notices(self) -> list[Notice]:
        """What the verdict and `not_checked` do not say."""
        return [*remarks(self.findings), *self.remarks]

    @property
    def notes(self) -> list[str]:
        return texts([*self.stale, *self.notices])

    @property
    def not_checked(self) -> list[str]:
        return verdict.not_checked(self.findings, self.analysis.dataset)

    @property
    def stale(self) -> list[Notice]:
        """Why the split does not describe the dataset as it is now. Images that it does not cover were not audited."""
        return stale(self.findings)

    @cached_property
    def leaks(self) -> Leaks:
        """For each held-out image, its strongest proven link to each other fold."""
        return self.found.proven.held_out(self.partition)

    @cached_property
    def likely(self) -> Leaks:
        """The same by hints, relatives and backdrops, where there is no proof. The surest come first."""
        likely = self.found.likely.held_out(self.partition).besides(self.leaks, self.partition)
        return likely.take(np.lexsort((-likely.sureness, likely.kind)))

    @cached_property
    def pairs(self) -> Leaks:
        """Every image that has a proven link to another fold is in one of these, or more."""
        return self.found.proven.pairs(self.partition)

    @cached_property
    def _leaked(self) -> Leaks:
        return self.leaks.into_training(self.partition)

    @cached_property
    def leaked_rows(self) -> Rows:
        return np.unique(self._leaked.a)

    def to_frame(self) -> "pd.DataFrame":
        """`image`, `fold`, `leaks`, `likely` and `domain`: on a DataFrame's index, or for each of `dataset.images`."""
        rows, likely = np.arange(len(self.analysis.dataset)), self.likely.into_training(self.partition).a
        leaks = np.isin(rows, self.leaked_rows)
        return self.analysis.dataset.as_frame(
            {
                "fold": (self.partition.name_of_image, "dropped"),
                "leaks": (leaks, False),
                "likely": (np.isin(rows, likely) & ~leaks, False),
                "domain": (self.analysis.domain_of_image, -1),
            }
        )

    @cached_property
    def evidence(self) -> dict[Kind, int]:
        """The images that leak into training, by their strongest link."""
        return self._by_kind(self._leaked, proven=True)

    @cached_property
    def suspicions(self) -> dict[Kind, int]:
        """The held-out images with no proven leak into training, but a hint, a relative or a backdrop there."""
        likely, place = self.likely, self.partition.place
        has_proof = np.isin(place(likely.a, likely.side_a), place(self._leaked.a, self._leaked.side_a))
        return self._by_kind(likely.take(~has_proof).into_training(self.partition), proven=False)

    def _by_kind(self, leaks: Leaks, *, proven: bool) -> dict[Kind, int]:
        counts = leaks.by_kind(self.analysis.graph.kinds)
        return {kind: count for kind, count in counts.items() if (kind.strength is Strength.PROOF) == proven}

    @cached_property
    def is_lookalike(self) -> NDArray[np.bool_]:
        """Per row of `closest`: past the cut-off without a proven leak into training."""
        closest, place = self.closest, self.partition.place
        has_leak = np.isin(place(closest.rows, closest.fold), place(self._leaked.a, self._leaked.side_a))
        return (closest.cosine > self.cutoff) & ~has_leak

    @cached_property
    def matrix(self) -> NDArray[np.intp]:
        """Images of the row's fold that are linked to the column's."""
        matrix = np.zeros((len(self.partition.fold_names),) * 2, np.intp)
        np.add.at(matrix, (self.leaks.side_a, self.leaks.side_b), 1)
        return matrix

    @cached_property
    def loads(self) -> tuple[NDArray[np.float64], list[str]]:
        """Per fold, its images and then its labels of each class; and those columns' names."""
        dataset = self.analysis.dataset
        columns, classes = balance_columns(dataset.counts[self.partition.sides.row])
        loads = totals_by(self.partition.sides.side, columns, len(self.partition.fold_names)).toarray()
        return loads, ["images", *(dataset.class_names[at] for at in classes)]

    @cached_property
    def missing(self) -> list[Missing]:
        (loads, names), folds = self.loads, np.array(self.partition.fold_names)
        domain = self.analysis.domain_of_image[self.partition.sides.row]
        by_domain = np.zeros((len(folds), domain.max() + 1))
        np.add.at(by_domain, (self.partition.sides.side, domain), 1)

        def lacking(kind: Literal["class", "domain"], names: list[str], table: NDArray[np.float64]) -> list[Missing]:
            return [
                Missing(kind, name, int(column.sum()), folds[column == 0].tolist())
                for name, column in zip(names, table.T, strict=True)
                if column.any() and not column.all()
            ]

        domains = list(self.analysis.domains_as_groups.names)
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
        analysis, names, loads = self.analysis, self.partition.fold_names, self.loads[0]
        images = analysis.dataset.images

        def by_fold(counts: NDArray[np.intp]) -> dict[str, int]:
            return dict(zip(names, counts.tolist(), strict=True))

        return {
            "format_version": FORMAT_VERSION,
            "status": self.status,
            "split": self.existing.given.name,
            "dropped": dict(self.existing.given.dropped),
            "folds": by_fold(self.partition.sizes),
            "held_out": len(self.closest.rows),
            "leaks": len(np.unique(self.partition.place(self.leaks.a, self.leaks.side_a))),
            "leaks_into_training": len(self._leaked),
            "pairs": len(self.pairs),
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
            "uncovered": list(self.existing.given.uncovered),
            "notes": self.notes,
            "not_checked": self.not_checked,
            "findings": list(map(as_json, self.findings)),
        }

    @property
    def document(self) -> dict[str, Any]:
        """The content of audit.json."""
        return {**self.summary, "verdict": " ".join(self.verdict)}

    @property
    def heading(self) -> str:
        """The status, and the split that it is about."""
        return verdict.heading(self.status, self.existing)

    @property
    def verdict(self) -> list[str]:
        """In plain words: the headline first."""
        return verdict.lines(self.existing, self.findings, self.summary, self._leaked)

    def leak_rows(self, leaks: Leaks | None = None) -> list[tuple[str, str, str, str, str, float]]:
        """The rows of leaks.csv; or, given `likely` or `pairs`, those of their table."""
        leaks = self.leaks if leaks is None else leaks
        name, folds, kinds = self.analysis.dataset.own_name, self.partition.fold_names, self.analysis.graph.kinds
        rows = zip(leaks.a, leaks.side_a, leaks.b, leaks.side_b, leaks.kind, leaks.cosine.tolist(), strict=True)
        return [
            (name(a), folds[fold_a], name(b), folds[fold_b], kinds[kind].name, round(cosine, 4))
            for a, fold_a, b, fold_b, kind, cosine in rows
        ]
