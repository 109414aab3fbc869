"""Images whose pixels line up: an overlap, which is proof, or a shared backdrop, which is not."""

import numpy as np
from numpy.typing import NDArray

from sasp_core.features.extract import Features
from sasp_core.features.keypoints import Sketch
from sasp_core.links.edges import Kind, Pairs, Strength
from sasp_core.links.evidence import Evidence
from sasp_core.progress import Progress
from sasp_core.rows import Rows
from sasp_core.search.components import components
from sasp_core.search.pixels import findings
from sasp_core.search.pixels.backdrops import Nature
from sasp_core.search.pixels.overlaps import VERSION, Overlaps, find_overlaps, overlaps_between
from sasp_core.search.pixels.tiles import tiles_in
from sasp_core.storage import cache

OVERLAP = Kind("overlap", "shared pixels", "Shared pixels", can_be_denied=True)
BACKDROP = Kind("backdrop", "a shared backdrop", "The same backdrop", Strength.SOFT, can_be_denied=True)

_SAME_VIEW = 0.95
_MANY = 4  # images that each differ in a part of one still view
ENOUGH_PIXELS = 500  # of the original. Small digits agree by chance.


def find(evidence: Evidence) -> list[Pairs]:
    features = evidence.features
    if not features.options.overlap:
        return [Pairs(OVERLAP, np.empty(0, np.intp), np.empty(0, np.intp))]
    contents, places = features.contents, np.arange(len(features.contents))
    place_of_content = np.zeros(len(features.dataset), np.intp)
    place_of_content[contents] = places
    key = cache.digest(findings.KIND, VERSION, features.sha256[contents], *(one.is_large for one in features.tilings))

    def sketches(some: Rows) -> list[Sketch]:
        return features.sketches(contents[some])

    pictures = findings.Contents(features.sha256[contents], sketches, features.options.ray)

    def everywhere() -> Overlaps:
        return find_overlaps(pictures, evidence.progress).plus(tiles_in(features, places, places, evidence.progress))

    found = cache.cached(Overlaps, key, everywhere)
    a, b, is_changed = contents[found.a], contents[found.b], found.nature >= Nature.CHANGED
    view = components(len(features.dataset), a[is_changed], b[is_changed])
    is_on_backdrop = np.bincount(view)[view] >= _MANY

    def proves(some: Overlaps) -> NDArray[np.bool_]:
        a, b = contents[some.a], contents[some.b]
        is_backdrop = (some.nature == Nature.BACKDROP) | (
            (some.nature == Nature.CHANGED) & (is_on_backdrop[a] | is_on_backdrop[b])
        )
        is_backdrop |= (some.nature == Nature.VIEW) & is_on_backdrop[a] & (view[a] == view[b])
        source = evidence.hints.source_of_image
        is_confirmed = (source[a] >= 0) & (source[a] == source[b])  # an augmented copy may have parts blanked out
        return is_confirmed | (~is_backdrop & _has_enough_pixels(some, features, a, b))

    def search(queries: Rows, targets: Rows, progress: Progress) -> tuple[Rows, Rows]:
        queries, targets = np.sort(place_of_content[queries]), np.sort(place_of_content[targets])

        def between() -> Overlaps:
            tiles = tiles_in(features, queries, targets, progress), tiles_in(features, targets, queries, progress)
            return overlaps_between(pictures, queries, targets, progress).plus(*tiles)

        more = cache.cached(Overlaps, cache.digest(key, queries, targets), between)
        is_proof = proves(more)
        return contents[more.a[is_proof]], contents[more.b[is_proof]]

    is_proof = proves(found)
    is_same_view = found.shared[is_proof].min(axis=1) >= _SAME_VIEW
    return [Pairs(OVERLAP, a[is_proof], b[is_proof], is_same_view, search), Pairs(BACKDROP, a[~is_proof], b[~is_proof])]


def _has_enough_pixels(found: Overlaps, features: Features, a: Rows, b: Rows) -> NDArray[np.bool_]:
    areas = features.dataset.sizes.astype(float).prod(axis=1)
    pixels = found.textured * np.minimum(found.shared[:, 0] * areas[a], found.shared[:, 1] * areas[b])
    return pixels >= ENOUGH_PIXELS
