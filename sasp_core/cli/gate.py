"""From the verifier's findings to the exit status."""

from collections.abc import Sequence

from sasp_core.cli import LeaksFound
from sasp_core.codes import Level
from sasp_core.errors import SaspError
from sasp_core.notices import Notice, texts
from sasp_core.splits.status import at_level, stale


def conclude(fails: bool, findings: Sequence[Notice] = ()) -> None:
    """Call it last: 1 if the split fails, and otherwise 2 if these findings leave the check incomplete."""
    if fails:
        raise LeaksFound
    if gaps := at_level(findings, Level.INCOMPLETE):
        raise SaspError(" ".join(["The split is stale." if stale(gaps) else "The check is incomplete.", *texts(gaps)]))
