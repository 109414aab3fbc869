"""Images that seem to show one patient, object or place, although they may share no pixels."""

from sasp_core.links.edges import Kind, Pairs, Strength
from sasp_core.links.evidence import Evidence
from sasp_core.search.relatives import find_relatives

RELATIVE = Kind(
    "relative", "views of one subject", "Perhaps one patient, object or place", Strength.HINT, can_be_denied=True
)


def find(evidence: Evidence) -> Pairs:
    found, contents = (
        find_relatives(evidence.features, evidence.similarity, evidence.progress),
        evidence.features.contents,
    )
    return Pairs(RELATIVE, contents[found.a], contents[found.b], sureness=found.sureness)
