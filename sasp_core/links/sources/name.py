"""Images whose paths name one patient, one recording or one original."""

from sasp_core.links.edges import Keys, Kind, Strength
from sasp_core.links.evidence import Evidence

NAME = Kind("name", "names with one id", "One id in their names", Strength.HINT, is_metadata=True)


def find(evidence: Evidence) -> list[Keys]:
    return [Keys(NAME, evidence.names.individual), Keys(NAME, evidence.names.other)]
