"""Images that share pixels."""

import numpy as np

from sasp_core.features import keypoints
from sasp_core.links.edges import Kind, Pairs
from sasp_core.links.evidence import Evidence
from sasp_core.progress import Progress
from sasp_core.search.neighbours import Rows
from sasp_core.search.overlaps import VERSION, Overlaps, find_overlaps, overlaps_between
from sasp_core.storage import cache

OVERLAP = Kind("overlap", "shared pixels", "Shared pixels", can_be_denied=True)
_SAME_VIEW = 0.95


def find(evidence: Evidence) -> Pairs:
    features = evidence.features
    if not features.options.overlap:
        return Pairs(OVERLAP, np.empty(0, np.intp), np.empty(0, np.intp))
    key = cache.digest(keypoints.KIND, VERSION, features.sha256)
    contents = np.unique(features.content_of_image[features.dataset.is_decodable])
    found = cache.cached(Overlaps, key, lambda: find_overlaps(features.sketches, contents, evidence.progress))

    def search(queries: Rows, targets: Rows, progress: Progress) -> tuple[Rows, Rows]:
        own_key = cache.digest(key, queries, targets)
        more = cache.cached(Overlaps, own_key, lambda: overlaps_between(features.sketches, queries, targets, progress))
        return more.a, more.b

    return Pairs(OVERLAP, found.a, found.b, found.shared >= _SAME_VIEW, search)
