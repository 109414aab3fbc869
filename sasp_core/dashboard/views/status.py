"""The verifier's word on a split, as pages show it."""

from typing import Literal

import streamlit as st

from sasp_core.codes import Level
from sasp_core.dashboard.state import remedies
from sasp_core.dashboard.widgets import ui
from sasp_core.notices import Notice
from sasp_core.splits.status import TITLES, Status, at_level, faults
from sasp_core.splits.store.manifest import Split

TONES: dict[Status, Literal["error", "warning", "good"]] = {
    Status.LEAKS: "error",
    Status.LIKELY: "warning",
    Status.INCOMPLETE: "warning",
    Status.NONE_FOUND: "good",
}


def show_status(split: Split) -> None:
    """With the findings that decide it, and what could not be checked."""
    findings = split.record.findings
    said = map(remedies.worded, [*faults(findings), *at_level(findings, Level.GAP)])
    with st.container(key="status"):
        ui.note(" ".join([f"{TITLES[split.status]}.", *said]), TONES[split.status], is_small=True)


def remarks(split: Split) -> list[Notice]:
    """The findings that `show_status` leaves out."""
    return at_level(split.record.findings, Level.WARNING, Level.NOTE)
