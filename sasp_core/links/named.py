"""Which of the sets that paths name are in force."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.model import Dataset
from sasp_core.dataset.saved import READER_VERSION
from sasp_core.dataset.structure.frames import Frames
from sasp_core.dataset.structure.hints import Hints, KeyOfImage, shared
from sasp_core.dataset.structure.holders import Holders
from sasp_core.dataset.structure.names.rule import LARGEST
from sasp_core.dataset.structure.names.sets import NameSets, find_sets
from sasp_core.dataset.structure.names.shown import name_of_set
from sasp_core.rows import Rows
from sasp_core.search.components import in_order
from sasp_core.search.vectors.neighbours import cosines
from sasp_core.storage import cache

_WORTH_CACHING = 2000
_RIVALS, _EVIDENT = 3, 0.7  # chance is 1 in 4
_FEWEST_CONTESTS, _MOST_CONTESTS = 16, 2000
_SHOWN = 20


@dataclass(frozen=True, eq=False)
class Names:
    """Keys per image, or -1."""

    individual: KeyOfImage
    other: KeyOfImage  # within an individual only if that is too large for a fold

    @property
    def coarsest(self) -> KeyOfImage:
        return np.where(self.individual >= 0, self.individual, self.other)


def no_names(count: int) -> Names:
    return Names(*np.full((2, count), -1, np.int32))


def names_in_force(
    dataset: Dataset, hints: Hints, holders: Holders, frames: Frames, embeddings: NDArray[np.float32], rank: Rows
) -> Names:
    """Without the sets that say no more than another hint, nor videos if one is so long that it must be cut."""
    is_large = len(dataset) >= _WORTH_CACHING
    parts = (READER_VERSION, dataset.images, dataset.class_names, dataset.class_of_image, list(dataset.roots))
    sets = cache.cached(NameSets, cache.digest(*parts) if is_large else None, lambda: find_sets(dataset))
    other = sets.sure.copy()
    for keys in sets.possible:
        keys = shared(np.where((other < 0) & dataset.is_decodable, keys, -1))
        if _is_borne_out(keys, dataset.class_of_image, hints.source_of_image, embeddings, rank):
            other = np.where(keys >= 0, keys, other)
    is_video = (other >= 0) & (np.bincount(other + 1, frames.sequence >= 0)[other + 1] > _sizes(other) / 2)
    lengths = np.where(is_video, _sizes(other), _sizes(frames.sequence) * (frames.sequence >= 0))
    if lengths.max() > LARGEST * len(other):
        other[is_video] = -1
    parents = np.where(_sizes(hints.parent_of_image) <= LARGEST * len(other), hints.parent_of_image, -1)
    layers = [sets.individual, other]
    groups = (one.group_of_image for one in (*hints.individuals.values(), holders.files))
    for known in (hints.source_of_image, parents, *groups):
        layers = [_beyond(keys, known) for keys in layers]
    individual, other = (in_order(shared(keys), rank) for keys in layers)
    return Names(individual, np.where(other >= 0, other + individual.max() + 1, -1))


def described(names: Names, dataset: Dataset) -> list[str]:
    """As in "30 sets of names, such as person12"; nothing if there are none."""
    keys = names.coarsest
    if not len(rows := np.flatnonzero(keys >= 0)):
        return []
    is_member, count = keys == keys[rows[len(rows) // 2]], len(np.unique(keys[rows]))
    members, others = np.flatnonzero(is_member), np.flatnonzero(~is_member)
    nearest = others[np.argsort(np.abs(others - members[0]), kind="stable")[:_SHOWN]]
    members = members[np.linspace(0, len(members) - 1, _SHOWN).astype(int)]
    example = name_of_set(*([dataset.unpacked[row] for row in some] for some in (members, nearest)))
    return [f"{count:,} set{'s' * (count > 1)} of names, such as {example}"]


def _sizes(keys: KeyOfImage) -> NDArray[np.intp]:
    return np.bincount(keys + 1)[keys + 1]


def _beyond(keys: KeyOfImage, known: KeyOfImage) -> KeyOfImage:
    """Without the sets that lie within a known one."""
    one_known = np.full(keys.max() + 2, -1)
    one_known[keys + 1] = known
    differs = (known < 0) | (known != one_known[keys + 1])
    return np.where(np.bincount(keys + 1, differs)[keys + 1] > 0, keys, -1)


def _is_borne_out(
    keys: KeyOfImage, label: KeyOfImage, source: KeyOfImage, embeddings: NDArray[np.float32], rank: Rows
) -> bool:
    """Is an image mostly more like another of its set than like any of a few others of its class?"""
    rows = np.flatnonzero(keys >= 0)
    if len(rows) < _FEWEST_CONTESTS:
        return False
    rows = rows[np.lexsort((rank[rows], in_order(keys, rank)[rows]))]
    is_pair = (keys[rows[1:]] == keys[rows[:-1]]) & ((source[rows[1:]] < 0) | (source[rows[1:]] != source[rows[:-1]]))
    random = np.random.default_rng(0)
    at = random.permutation(np.flatnonzero(is_pair))[:_MOST_CONTESTS]
    own, mates = rows[at], rows[at + 1]
    by_class = np.lexsort((rank, label))
    first, end = (np.searchsorted(label[by_class], label[mates], side) for side in ("left", "right"))
    to_mate, wins = cosines(embeddings, own, mates), np.ones(len(own), bool)
    is_contest = np.zeros(len(own), bool)
    for _ in range(_RIVALS):
        rivals = by_class[random.integers(first, end)]
        is_fair = keys[rivals] != keys[own]
        wins &= ~is_fair | (to_mate > cosines(embeddings, own, rivals))
        is_contest |= is_fair
    return bool(is_contest.sum() >= _FEWEST_CONTESTS and wins[is_contest].mean() >= _EVIDENT)
