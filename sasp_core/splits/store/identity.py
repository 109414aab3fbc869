"""Which of a dataset's images are those of a stored split. An image is known by its pixels, and last by its name."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from posixpath import splitext

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.model import Dataset
from sasp_core.features.fingerprints import NONE, fingerprints
from sasp_core.rows import Rows, Subset

_BITS = 4  # by which saving an image again may change its fingerprint
_AT_ONCE = 2**22  # pairs of fingerprints


@dataclass(frozen=True, eq=False)
class Identities:
    entry_of_image: Rows  # -1 for a new image
    is_resaved: Subset  # the same picture in other bytes
    is_changed: Subset  # another picture under the same name


def identify(
    dataset: Dataset,
    digests: list[str],
    names: Sequence[str],
    old_digests: Sequence[str],
    old_prints: NDArray[np.uint64],
) -> Identities:
    """The last three hold the split's entries. No entry is given to two images."""
    entry_of_image, is_open = np.full(len(dataset), -1), np.ones(len(names), bool)

    def left() -> tuple[Rows, Rows]:
        return np.flatnonzero(entry_of_image < 0), np.flatnonzero(is_open)

    def join(rows: Rows, entries: Rows) -> None:
        entry_of_image[rows], is_open[entries] = entries, False

    def equal(new_keys: Sequence[Hashable], old_keys: Sequence[Hashable]) -> tuple[Rows, Rows]:
        rows, entries = left()
        waiting = defaultdict(list)
        for entry in entries[::-1].tolist():
            waiting[old_keys[entry]].append(entry)
        pairs = [(row, some.pop()) for row in rows.tolist() if (some := waiting.get(new_keys[row]))]
        rows, entries = np.array(pairs, np.intp).reshape(-1, 2).T
        return rows, entries

    join(*equal(list(zip(dataset.images, digests, strict=True)), list(zip(names, old_digests, strict=True))))
    join(*equal(digests, old_digests))
    is_same = entry_of_image >= 0
    if is_same.all() or not is_open.any():
        return Identities(entry_of_image, *np.zeros((2, len(dataset)), bool))

    prints, paths, rows = np.zeros(len(dataset), np.uint64), dataset.paths, left()[0]
    prints[rows] = fingerprints([paths[row] for row in rows], [digests[row] for row in rows])
    rows, entries = equal([splitext(name)[0] for name in dataset.images], [splitext(name)[0] for name in names])
    # Without a fingerprint to go by, only another ending suggests that a picture was merely saved again.
    has_other_ending = np.array([dataset.images[row] != names[at] for row, at in zip(rows, entries, strict=True)], bool)
    is_alike = np.where(
        old_prints[entries] == NONE, has_other_ending, np.bitwise_count(prints[rows] ^ old_prints[entries]) <= _BITS
    )
    # A name may have passed to a neighbouring frame, so exact matches come first.
    is_exact = prints[rows] == old_prints[entries]
    join(rows[is_alike & is_exact], entries[is_alike & is_exact])
    join(*equal([one or None for one in prints.tolist()], old_prints.tolist()))
    is_alike &= (entry_of_image[rows] < 0) & is_open[entries]
    join(rows[is_alike], entries[is_alike])
    while len((pairs := _closest(prints, old_prints, *left()))[0]):
        join(*pairs)
    is_resaved = (entry_of_image >= 0) & ~is_same
    join(*equal(dataset.images, names))
    return Identities(entry_of_image, is_resaved, (entry_of_image >= 0) & ~is_same & ~is_resaved)


def _closest(
    prints: NDArray[np.uint64], old_prints: NDArray[np.uint64], rows: Rows, entries: Rows
) -> tuple[Rows, Rows]:
    """For each entry that is some image's closest, and close enough, the closest such image."""
    rows, entries = rows[prints[rows] != NONE], entries[old_prints[entries] != NONE]
    if not (len(rows) and len(entries)):
        return rows[:0], entries[:0]
    chunks = np.array_split(prints[rows], 1 + len(rows) * len(entries) // _AT_ONCE)
    best = entries[np.concatenate([np.bitwise_count(some[:, None] ^ old_prints[entries]).argmin(1) for some in chunks])]
    bits = np.bitwise_count(prints[rows] ^ old_prints[best])
    order = np.argsort(bits, kind="stable")[: np.count_nonzero(bits <= _BITS)]
    first = order[np.unique(best[order], return_index=True)[1]]
    return rows[first], best[first]
