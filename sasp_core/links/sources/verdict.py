"""Pairs that a user has judged to be the same."""

from sasp_core.links.edges import Kind, Pairs
from sasp_core.links.evidence import Evidence

VERDICT = Kind("verdict", "your verdict", "Your verdict", can_be_denied=True)


def find(evidence: Evidence) -> Pairs:
    return Pairs(VERDICT, *evidence.judged.pairs("same"))
