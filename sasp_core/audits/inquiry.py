"""Auditing a split: the search for its leaks and lookalikes."""

from collections import Counter

from sasp_core.audits.findings import Audit
from sasp_core.audits.lookalikes import closest_exactly
from sasp_core.codes import Code
from sasp_core.notices import Notice
from sasp_core.progress import Progress, silent
from sasp_core.search.vectors.neighbours import pair_rows
from sasp_core.settings import AuditOptions
from sasp_core.splits.existing import Existing
from sasp_core.splits.model import DROPPED, Partition


def audit_existing(existing: Existing, options: AuditOptions | None = None, progress: Progress = silent) -> Audit:
    analysis, found = existing.analysis, existing.verified(progress)
    closest = closest_exactly(analysis.similarity, found.partition, progress)
    remarks = [one for one in existing.given.notices if one not in found.findings]
    return Audit(
        existing,
        found,
        closest,
        options or AuditOptions(),
        (*remarks, *analysis.notices, *_about_verdicts(existing, found.partition)),
    )


def _about_verdicts(existing: Existing, partition: Partition) -> list[Notice]:
    counts = Counter(existing.analysis.judged.verdicts.values())
    if not counts:
        return []
    a, b = (partition.fold_of_image[rows] for rows in pair_rows(existing.analysis.graph.denied))
    parted = int(((a != b) & (a != DROPPED) & (b != DROPPED)).sum())
    return [Notice(Code.VERDICTS_APPLIED, {"same": counts["same"], "different": counts["different"], "parted": parted})]
