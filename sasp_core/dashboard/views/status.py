"""The verifier's word on a split, as pages show it."""

from sasp_core.codes import Level
from sasp_core.dashboard.state import remedies
from sasp_core.dashboard.widgets import ui
from sasp_core.dashboard.widgets.markup import Tone
from sasp_core.splits.status import TITLES, Status, at_level, faults
from sasp_core.splits.store.manifest import Split

TONES: dict[Status, Tone] = {
    Status.LEAKS: "error",
    Status.LIKELY: "warning",
    Status.INCOMPLETE: "warning",
    Status.NONE_FOUND: "good",
}


def show_status(split: Split, name: str) -> None:
    """With the findings that decide it, and what could not be checked."""
    findings = split.record.findings
    said = map(remedies.worded, [*faults(findings), *at_level(findings, Level.GAP)])
    ui.note(" ".join(said), TONES[split.status], above=f"{name}: {TITLES[split.status].lower()}.", is_small=True)
