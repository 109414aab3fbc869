"""The four answers to "does this split leak?". Each follows from the verifier's findings alone."""

from collections.abc import Iterable
from enum import StrEnum

from sasp_core.codes import Code, Level
from sasp_core.notices import Notice


class Status(StrEnum):
    LEAKS = "leaks"
    LIKELY = "likely"
    INCOMPLETE = "incomplete"
    NONE_FOUND = "none_found"


TITLES = {
    Status.LEAKS: "Leaks",
    Status.LIKELY: "Likely leaks",
    Status.INCOMPLETE: "Incomplete check",
    Status.NONE_FOUND: "No leak found",
}
_STATUS_OF = {Level.LEAK: Status.LEAKS, Level.LIKELY: Status.LIKELY, Level.INCOMPLETE: Status.INCOMPLETE}


def status_of(findings: Iterable[Notice]) -> Status:
    levels = {one.code.level for one in findings}
    return next((status for level, status in _STATUS_OF.items() if level in levels), Status.NONE_FOUND)


def at_level(findings: Iterable[Notice], *levels: Level) -> list[Notice]:
    return [one for one in findings if one.code.level in levels]


def faults(findings: Iterable[Notice]) -> list[Notice]:
    """Those that keep a split from an all-clear."""
    return at_level(findings, *_STATUS_OF)


def remarks(findings: Iterable[Notice]) -> list[Notice]:
    """Those that are neither a fault nor a gap."""
    return at_level(findings, Level.WARNING, Level.NOTE)


def stale(findings: Iterable[Notice]) -> list[Notice]:
    """Those that say that the split does not describe the dataset as it is now."""
    return [one for one in findings if one.code in (Code.DATASET_CHANGED, Code.NO_FOLD)]
