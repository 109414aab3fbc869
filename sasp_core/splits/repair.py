"""Mending an existing split. The cost is known before anything is written."""

from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sasp_core.audits.inquiry import open_any, partition_of
from sasp_core.dataset.fold_table import Listed
from sasp_core.errors import SplitError
from sasp_core.links.analysis import Analysis, Source
from sasp_core.links.proven import Evidence, joined, star
from sasp_core.progress import Progress, silent
from sasp_core.search.components import components, merged
from sasp_core.settings import Settings
from sasp_core.splits import advice
from sasp_core.splits.balance import balance_columns, imbalance, imbalance_floor, totals_by
from sasp_core.splits.manifest import Split
from sasp_core.splits.partition import DROPPED, Partition
from sasp_core.splits.pool import MAX_SHED, linked_to
from sasp_core.splits.record import SplitRecord
from sasp_core.splits.repairs import mend
from sasp_core.splits.splitter import provenance


@dataclass(frozen=True, eq=False)
class Repair:
    split: Split
    changes: list[tuple[str, str, str]]  # image, from, to

    @property
    def cost(self) -> list[tuple[str, str, int]]:
        """From, to, and how many images."""
        return sorted((*move, count) for move, count in Counter(change[1:] for change in self.changes).items())


def repair(
    dataset: Source,
    split: Split | str | Path | None = None,
    *,
    move_test: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> Repair:
    """Remove every proven leak from a split by moving as few images as possible. Writes nothing."""
    analysis, listed, _, settings = open_any(dataset, split, options, progress)
    return repair_listed(analysis, listed, settings, move_test=move_test, progress=progress)


def repair_listed(
    analysis: Analysis, listed: Listed, settings: Settings, *, move_test: bool = False, progress: Progress = silent
) -> Repair:
    """Test images stay test images unless `move_test`; the images linked to them are dropped instead."""
    before, names = partition_of(listed, len(analysis.dataset)), listed.fold_names
    is_listed, is_test = before.fold_of_image != DROPPED, np.zeros(len(analysis.dataset), bool)
    is_test[before.rows("test")] = not move_test
    is_free = is_listed & ~is_test
    shed = linked_to(analysis, is_test, is_free, progress, by_group=not listed.is_cut)
    if shed.sum() > MAX_SHED * is_free.sum():
        raise SplitError(
            f"The test set is beyond saving: {shed.sum():,} of the {is_free.sum():,} other images have a proven link "
            "to it. Let test images move too (--move-test), or make a new split."
        )
    is_free &= ~shed
    clusters, fold_of_cluster = _mended(analysis, listed, is_free, progress)
    fold_of_image = np.where(is_free, fold_of_cluster[clusters], np.where(is_test, before.fold_of_image, DROPPED))
    after = Partition(names, fold_of_image.astype(np.int32))
    fill = after.sizes / np.bincount(listed.fold)
    if fill.min() == 0 or (fill.min() < advice.MIN_FILL and not settings.allow_uneven):
        raise SplitError(
            f"Mending would leave {names[fill.argmin()]} with {after.sizes[fill.argmin()]:,} images, "
            f"{fill.min():.0%} of "
            f"its size. Make a new split{', or accept that (--allow-uneven)' if fill.min() else ''}."
        )
    moved = np.flatnonzero(after.fold_of_image[listed.row] != listed.fold)
    new_names = after.name_of_image
    changes = [
        (analysis.dataset.images[listed.row[at]], names[listed.fold[at]], str(new_names[listed.row[at]]))
        for at in moved
    ]
    record = {
        "tau_reason": "A mended split follows proven links only.",
        "notes": [f"Mended from an earlier split: {len(changes):,} images moved or dropped.", *listed.notes],
        "exceptions": ["kept test set"] * bool(is_test.any()) + ["cut"] * listed.is_cut,
        "dropped": {
            "linked to the kept test set": int(shed.sum()),
            "not in the earlier split": int((~is_listed).sum()),
        },
    }
    settings = settings.but(tau=1.0, method="sasp", cut=None, **asdict(analysis.dataset.options))
    return Repair(
        as_split(analysis, after, clusters, np.bincount(listed.fold) / len(listed.fold), settings, 1.0, record),
        changes,
    )


def _mended(
    analysis: Analysis, listed: Listed, is_free: NDArray[np.bool_], progress: Progress
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Clusters among the free images alone, since a chain through a dropped image leaks nothing; and their folds."""
    proof, rows, free = analysis.proof, np.flatnonzero(is_free), is_free[listed.row]
    groups = star(np.where(is_free & (not listed.is_cut), analysis.groups.group_of_image, -1), Evidence.group)
    links = joined([proof.links.take(is_free[proof.links.a] & is_free[proof.links.b]), groups])
    clusters = components(len(is_free), links.a, links.b)
    while True:
        fold_of_cluster = mend(clusters, listed.row[free], listed.fold[free], len(listed.fold_names))
        if not len(left := proof.across(rows, fold_of_cluster[clusters[rows]], progress)):
            return clusters, fold_of_cluster
        clusters = merged(clusters, rows[left.a], rows[left.b])


def as_split(
    analysis: Analysis,
    partition: Partition,
    clusters: NDArray[np.int32],
    shares: NDArray[np.float64],
    settings: Settings,
    tau: float,
    record: dict[str, Any],
) -> Split:
    clusters = np.unique(clusters.astype(np.int64) * (len(shares) + 1) + partition.fold_of_image, return_inverse=True)[
        1
    ].astype(np.int32)
    rows = np.flatnonzero(partition.fold_of_image != DROPPED)
    columns, sizes = balance_columns(analysis.dataset.counts[rows])[0], np.bincount(clusters[rows])
    loads = totals_by(partition.fold_of_image[rows], columns, len(shares)).toarray()
    record = {
        "tau": tau,
        "clusters": int(np.count_nonzero(sizes)),
        "largest_cluster": int(sizes.max()),
        "imbalance": round(imbalance(loads, shares), 6),
        "imbalance_floor": round(imbalance_floor(totals_by(clusters[rows], columns, len(sizes)), shares)[0], 6),
        **record,
        "warnings": [
            *record.get("warnings", ()),
            *advice.ignored_sequence(partition, analysis),
            *advice.missing_classes(partition, analysis),
        ],
        "dropped": {reason: count for reason, count in record["dropped"].items() if count},
        **provenance(analysis, tau),
    }
    return Split(analysis.dataset, analysis.features.sha256, partition, clusters, settings, SplitRecord(**record))
