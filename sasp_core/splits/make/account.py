"""From folds to a Split: the measures and the provenance that every way of making one records."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass

import numpy as np
from numpy.typing import NDArray

from sasp_core.links.analysis import Analysis
from sasp_core.links.verdicts import to_stored
from sasp_core.notices import Notice
from sasp_core.settings import Settings
from sasp_core.splits.make import advice
from sasp_core.splits.make.plan import Plan
from sasp_core.splits.make.planner import Choice
from sasp_core.splits.model import Partition
from sasp_core.splits.store.manifest import Split
from sasp_core.splits.store.record import Caveat, CutRecord, Drop, SearchRecord, SplitRecord


@dataclass(frozen=True)
class Account:
    """What only the maker of a split knows about it."""

    choice: Choice
    notices: Sequence[Notice]
    caveats: Iterable[Caveat]
    dropped: Mapping[Drop, int]
    group_tau: float | None = None
    cut: CutRecord | None = None


def record_split(
    analysis: Analysis,
    settings: Settings,
    partition: Partition,
    cluster_of_image: NDArray[np.int32],
    plan: Plan,
    account: Account,
) -> Split:
    """The measures are those of `plan`, which holds the folds that were balanced."""
    search, caveats = _search_record(analysis, account.choice.tau), set(account.caveats)
    if len(analysis.graph.denied):
        caveats.add(Caveat.DIFFERENT_VERDICTS)
    if not search.exact:
        caveats.add(Caveat.APPROXIMATE_SEARCH)
    notices = (
        *account.notices,
        *analysis.notices,
        *advice.about_hints(partition, analysis),
        *advice.about_sequences(partition, analysis),
        *advice.about_classes(partition, analysis),
        *advice.about_search(search),
    )
    floor, culprit = plan.floor
    record = SplitRecord(
        tau=account.choice.tau,
        tau_reason=account.choice.reason,
        group_tau=account.group_tau,
        clusters=int(np.count_nonzero(plan.cluster_sizes)),
        largest_cluster=int(plan.cluster_sizes.max()),
        scenes=None if plan.scene_of_image is None else int(plan.scene_of_image.max()) + 1,
        imbalance=round(plan.imbalance, 6),
        imbalance_floor=round(floor, 6),
        imbalance_floor_cluster=culprit,
        warnings=[str(notice) for notice in notices if notice.is_warning],
        notes=[str(notice) for notice in notices if not notice.is_warning],
        exceptions=[caveat for caveat in Caveat if caveat in caveats],
        cut=account.cut,
        dropped={reason: count for reason, count in account.dropped.items() if count},
        search=search,
        model_key=analysis.features.model_key,
        verdicts=to_stored(analysis.judged.verdicts),
        undecodable=list(analysis.dataset.undecodable),
    )
    if settings.read_options != analysis.dataset.options:
        settings = settings.but(**asdict(analysis.dataset.options))
    return Split(analysis.dataset, analysis.features.sha256, partition, cluster_of_image, settings, record, notices)


def _search_record(analysis: Analysis, tau: float) -> SearchRecord:
    if (cells := analysis.similarity.cells) is None:
        return SearchRecord(exact=True)
    recall, pairs = cells.recall(tau)
    return SearchRecord(exact=False, index="inverted file", recall=recall, recall_pairs=pairs)
