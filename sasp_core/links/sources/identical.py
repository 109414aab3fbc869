"""Files with the same bytes."""

from sasp_core.links.edges import Keys, Kind
from sasp_core.links.evidence import Evidence

IDENTICAL = Kind("identical", "identical files", "Identical files")


def find(evidence: Evidence) -> Keys:
    return Keys(IDENTICAL, evidence.features.content_of_image, are_copies=True)
