"""The verifier's word on a split, as pages show it."""

from collections.abc import Sequence

from sasp_core.codes import Code, Level
from sasp_core.dashboard.state import remedies
from sasp_core.dashboard.widgets import ui
from sasp_core.dashboard.widgets.markup import Tone
from sasp_core.notices import Notice
from sasp_core.splits.status import TITLES, Status, at_level, faults, status_of

_TONES: dict[Status, Tone] = {
    Status.LEAKS: "error",
    Status.LIKELY: "warning",
    Status.INCOMPLETE: "warning",
    Status.NONE_FOUND: "good",
}


def tone_of(findings: Sequence[Notice]) -> Tone:
    """Green is for a split of which everything could be checked."""
    if is_blind(findings):
        return "warning"
    status = status_of(findings)
    return "info" if status is Status.NONE_FOUND and at_level(findings, Level.GAP) else _TONES[status]


def is_blind(findings: Sequence[Notice]) -> bool:
    """Whether no leak was found by a search that left out the commonest kind."""
    return status_of(findings) is Status.NONE_FOUND and any(one.code is Code.OVERLAP_OFF for one in findings)


def show_status(findings: Sequence[Notice], name: str) -> None:
    """With the findings that decide it, and what could not be checked."""
    title = TITLES[status_of(findings)].lower() + ", but shared pixels were not compared" * is_blind(findings)
    said = map(remedies.worded, [*faults(findings), *at_level(findings, Level.GAP)])
    ui.note(" ".join(said), tone_of(findings), above=f"{name}: {title}.", is_small=True)
