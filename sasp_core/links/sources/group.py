"""Images that metadata keeps together: a video, a patient, a plot."""

from sasp_core.links.edges import Keys, Kind
from sasp_core.links.evidence import Evidence

GROUP = Kind("group", "a shared group", "One group", is_metadata=True)


def find(evidence: Evidence) -> list[Keys]:
    return [Keys(GROUP, one.group_of_image, names=one.names) for one in evidence.groups]
