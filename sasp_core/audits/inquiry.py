"""Auditing a split: the search for its leaks and lookalikes."""

from collections import Counter

from sasp_core.audits.findings import Audit
from sasp_core.audits.leaks import find_leaks
from sasp_core.audits.lookalikes import closest_exactly
from sasp_core.notices import Code, Notice
from sasp_core.progress import Progress, silent
from sasp_core.search.vectors.neighbours import pair_rows
from sasp_core.settings import CUTOFF
from sasp_core.splits.existing import Existing, partition_of
from sasp_core.splits.make import advice
from sasp_core.splits.model import DROPPED, Partition
from sasp_core.splits.store.record import Caveat


def audit_existing(existing: Existing, cutoff: float = CUTOFF, progress: Progress = silent) -> Audit:
    analysis, listed = existing.analysis, existing.listed
    partition = partition_of(listed, len(analysis.dataset))
    leaks = find_leaks(existing.graph, listed, progress)
    likely = find_leaks(existing.graph.likely, listed, progress).besides(leaks, listed)
    closest = closest_exactly(analysis.similarity, listed, partition, progress)
    notices = [*listed.notices, *analysis.notices]
    if existing.groups_were_cut:
        notices.append(Notice(Code.GROUPS_WERE_CUT))
    if not analysis.features.options.overlap:
        notices.append(Notice(Code.OVERLAP_OFF))
    notices += _about_verdicts(existing, partition)
    notices += _exact_check(existing, partition, progress)
    if not analysis.uses_hints:
        notices += advice.about_sequences(partition, analysis)
    return Audit(existing, leaks, likely, closest, cutoff, tuple(notices))


def _about_verdicts(existing: Existing, partition: Partition) -> list[Notice]:
    counts = Counter(existing.analysis.judged.verdicts.values())
    if not counts:
        return []
    a, b = (partition.fold_of_image[rows] for rows in pair_rows(existing.graph.denied))
    parted = int(((a != b) & (a != DROPPED) & (b != DROPPED)).sum())
    return [Notice(Code.VERDICTS_APPLIED, {"same": counts["same"], "different": counts["different"], "parted": parted})]


def _exact_check(existing: Existing, partition: Partition, progress: Progress) -> list[Notice]:
    """Did an approximate search keep the promise about τ?"""
    split = existing.ours
    if split is None or split.record.search.exact or split.settings.method != "sasp":
        return []
    is_promised = partition.fold_of_image != DROPPED
    if Caveat.KEPT_TEST in split.record.exceptions:
        is_promised[partition.rows("test")] = False
    rows, _ = existing.graph.similar.to_other_sides(split.tau, partition.fold_of_image, is_promised, progress=progress)
    return [Notice(Code.EXACT_CHECK, {"count": len(set(rows.tolist())), "tau": split.tau})]
