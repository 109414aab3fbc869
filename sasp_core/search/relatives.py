"""Relatives: pairs that are far more alike, in what tells this dataset's images apart, than their neighbours are."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sasp_core.features.extract import OWN, Features
from sasp_core.progress import Progress
from sasp_core.rows import Rows
from sasp_core.search.vectors.neighbours import cosines, pair_codes, pair_rows
from sasp_core.search.vectors.similarity import Similarity, search
from sasp_core.search.vectors.whitening import whitening_of
from sasp_core.storage import cache
from sasp_core.thresholds import RELATIVE_BARS, RELATIVE_FLOOR

FEWEST = min(RELATIVE_BARS)
"""Among fewer images, nothing can be said to stand out."""

_VERSION = "v2"
_SAMPLE, _CHUNK = 2000, 4000
_COMPONENTS, _IMAGES_PER_COMPONENT = 160, 3
_COLOUR_COMPONENTS, _COLOUR_WEIGHT = 40, 0.36
_NEAREST = 8  # neighbours that may well be relatives, and so are no background
_BY_CHANCE = 1e-3  # that a dataset of independent vectors has any pair


@dataclass(frozen=True, eq=False)
class Relatives:
    """Pairs of places among `Features.contents`."""

    a: Rows
    b: Rows
    sureness: NDArray[np.float32]  # 1 at the bar, and rising


def find_relatives(features: Features, similarity: Similarity, progress: Progress) -> Relatives:
    contents, is_exact = features.contents, similarity.cells is None
    if len(contents) < FEWEST:
        return Relatives(contents[:0], contents[:0], np.empty(0, np.float32))

    def find() -> Relatives:
        fitted = _fitted(features, progress)
        lists = search(fitted, exact=is_exact, device=similarity.device, progress=progress).neighbours
        spread = fitted[:_SAMPLE].T @ fitted[:_SAMPLE]
        dimensions = float(np.trace(spread) ** 2 / max((spread**2).sum(), 1e-9))
        is_far = lists.index[:, _NEAREST:] >= 0
        background = 1 - (lists.cosine[:, _NEAREST:] * is_far).sum(axis=1) / np.maximum(is_far.sum(axis=1), 1)
        bar = np.interp(np.log(len(contents)), np.log(list(RELATIVE_BARS)), list(RELATIVE_BARS.values()))

        def sureness(a: Rows, b: Rows, cosine: NDArray[np.float32]) -> NDArray[np.float32]:
            """How much nearer the two are than their backgrounds lie, in the deviations of a chance cosine."""
            nearer = 1 - (1 - cosine) / np.sqrt(np.maximum(background[a] * background[b], 1e-12))
            return (nearer * dimensions**0.5 / bar).astype(np.float32)

        least = _beyond_chance(len(contents), dimensions) if features.model_key == OWN else 0
        a, slot = np.nonzero(lists.cosine > least)
        b = lists.index[a, slot].astype(np.intp)
        a, b = pair_rows(np.unique(pair_codes(a, b)[sureness(a, b, lists.cosine[a, slot]) > 1]))
        if features.model_key != OWN:  # nothing is known of the scale of other vectors
            is_alike = cosines(features.embeddings, contents[a], contents[b]) > RELATIVE_FLOOR
            a, b = a[is_alike], b[is_alike]
        return Relatives(a, b, sureness(a, b, cosines(fitted, a, b)))

    parts = (_VERSION, RELATIVE_BARS, RELATIVE_FLOOR, features.model_key, features.sha256, similarity.key)
    return cache.cached(Relatives, similarity.key and cache.digest(*parts), find)


def _fitted(features: Features, progress: Progress) -> NDArray[np.float32]:
    """A unit row for each content. The fit is on those of the lowest digests, which are as good as random."""
    contents = features.contents
    components = min(_COMPONENTS, len(contents) // _IMAGES_PER_COMPONENT)
    progress("Looking for relatives", 0, len(contents))
    layers, *colours = features.traits(contents[:_SAMPLE])
    parts = [(whitening_of(layers, components, standardise=True), components, 1.0)]
    for sample in colours:
        whitening = whitening_of(sample, _COLOUR_COMPONENTS, standardise=False)
        weight = _COLOUR_WEIGHT * whitening.rank / _COLOUR_COMPONENTS  # greys vary in few ways, and say little
        parts.append((whitening, components * _COLOUR_COMPONENTS // _COMPONENTS, weight / (1 - weight)))
    rows = []
    for start in range(0, len(contents), _CHUNK):
        progress("Looking for relatives", start, len(contents))
        traits = features.traits(contents[start : start + _CHUNK])
        some = [weight**0.5 * fit(one, most) for (fit, most, weight), one in zip(parts, traits, strict=True)]
        rows.append(np.hstack([*some, np.zeros((len(some[0]), 1), np.float32)]))  # never without a column
    return np.concatenate(rows) / np.float32(sum(weight for *_, weight in parts) ** 0.5)


def _beyond_chance(count: int, dimensions: float) -> float:
    """The cosine that no two of this many independent vectors are likely to reach."""
    from scipy.special import betaincinv

    return float(1 - betaincinv(max(dimensions - 1, 1e-3) / 2, 0.5, 4 * _BY_CHANCE / count**2)) ** 0.5
