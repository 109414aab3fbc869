"""Images that must not pass for background, though they have no labels."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from sasp_core.dataset.drafts.draft import Draft
from sasp_core.dataset.files.listing import folder_of, name_of, stem_of
from sasp_core.dataset.files.text import folded
from sasp_core.dataset.kinds import IMAGE_SUFFIXES


def meant_by_unmatched(draft: Draft) -> set[int]:
    """Those that a label without an image may have been for: its namesakes, near namesakes, or, if many are so, all."""
    free = set(range(len(draft.listing.images))) - draft.described
    if not free or not draft.unmatched:
        return set()
    if len(draft.unmatched) >= max(2, len(draft.described)):
        return free
    rows_of_key = defaultdict(set)
    for row in free:
        for key in _near_keys(draft.listing.images[row]):
            rows_of_key[key].add(row)
    rows = {row for name, file in draft.unmatched for row in draft.index.candidates(name, file)}
    return free & rows.union(*(rows_of_key.get(key, ()) for name, _ in draft.unmatched for key in _near_keys(name)))


def _near_keys(name: str) -> set[str]:
    """The name without separators and leading zeros, and also without a word or a copy's number at either end."""
    name = name_of(folded(name))
    stem = stem_of(name) if name.rpartition(".")[2] in IMAGE_SUFFIXES else name
    stems = {
        stem,
        re.sub(r"([\W_]+[^\W\d_]+|\s*\(\d+\))$", "", stem),
        re.sub(r"^([0-9a-f]{8}|gt|labels?)[-_]", "", stem),
    }
    return {re.sub(r"[\W_]+|(?<!\d)0+(?=\d)", "", one) for one in stems}


def meant_by_unused(draft: Draft, files: Iterable[str]) -> set[int]:
    """Those with an unused file of their own, unless most labelled images have one too, as for calibration."""
    rows_of_kind = defaultdict(set)
    for file in files:
        if draft.listing.is_sidecar(file):
            rows_of_kind[folder_of(file), file.rpartition(".")[2]].update(draft.index.candidates(stem_of(file), file))
    labelled = Counter(folder_of(draft.listing.images[row]) for row in draft.described)
    doubted: set[int] = set()
    for rows in rows_of_kind.values():
        neighbours = sum(labelled[folder] for folder in {folder_of(draft.listing.images[row]) for row in rows})
        if 2 * len(rows & draft.described) <= neighbours:
            doubted |= rows - draft.described
    return doubted
