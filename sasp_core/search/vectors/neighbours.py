"""Exact nearest neighbours by cosine, a tile at a time and never as an N×N matrix."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sasp_core.features.devices import devices, fall_back
from sasp_core.features.threads import cores, single_threaded
from sasp_core.progress import Progress, silent
from sasp_core.rows import Rows
from sasp_core.storage.compiled import njit

_Tile = tuple[Rows, Rows, bool]  # rows, columns, and whether the columns' lists are filled too

NO_FLOOR = -2.0
_TILE = 1024
_WIDE, _MOST_THREADS = 3, 64  # tiles of a wave for each thread
_GPU_FROM = 20_000**2  # pairs; fewer take less time on a CPU than importing torch does


@dataclass(frozen=True, eq=False)
class Neighbours:
    """Per image, its nearest others, best first. Empty places hold -1 and the search's floor."""

    index: NDArray[np.int32]
    cosine: NDArray[np.float32]


class Exempt(NamedTuple):
    """Pairs that similarity must not link."""

    family: NDArray[np.int32]  # two images with one value ≥ 0 are exempt; ABSENT is exempt from everything
    pairs: NDArray[np.int64]  # sorted `pair_codes`


ABSENT = -2


def no_exemptions(count: int) -> Exempt:
    return Exempt(np.full(count, -1, np.int32), np.empty(0, np.int64))


def pair_codes(a: NDArray[np.integer], b: NDArray[np.integer]) -> NDArray[np.int64]:
    """One number per unordered pair of rows."""
    return (np.minimum(a, b).astype(np.int64) << 32) | np.maximum(a, b)


def pair_rows(codes: NDArray[np.int64]) -> tuple[Rows, Rows]:
    return codes >> 32, codes & 0xFFFFFFFF


@njit(cache=True, nogil=True)
def is_exempt(family: NDArray[np.int32], pairs: NDArray[np.int64], a: int, b: int) -> bool:
    if family[a] == ABSENT or family[b] == ABSENT or (family[a] >= 0 and family[a] == family[b]):
        return True
    code = (np.int64(min(a, b)) << 32) | np.int64(max(a, b))
    at = np.searchsorted(pairs, code)
    return bool(at < len(pairs) and pairs[at] == code)


@njit(cache=True, nogil=True)
def _offer(
    index: NDArray[np.int32], cosine: NDArray[np.float32], labels: NDArray[np.int32], row: int, other: int, value: float
) -> None:
    """Put `other` in its place in the row's list, displacing a worse entry with its label, or the last."""
    at = index.shape[1] - 1
    for slot in range(index.shape[1]):
        if index[row, slot] < 0 or labels[index[row, slot]] == labels[other]:
            if cosine[row, slot] >= value:
                return
            at = slot
            break
    while at > 0 and cosine[row, at - 1] < value:
        index[row, at], cosine[row, at] = index[row, at - 1], cosine[row, at - 1]
        at -= 1
    index[row, at], cosine[row, at] = other, value


@njit(cache=True, nogil=True)
def _scan(
    tile: NDArray[np.float32],
    rows: Rows,
    columns: Rows,
    both_ways: bool,
    labels: NDArray[np.int32],
    family: NDArray[np.int32],
    pairs: NDArray[np.int64],
    index: NDArray[np.int32],
    cosine: NDArray[np.float32],
) -> None:
    column_bars = cosine[columns, -1] if both_ways else np.full(len(columns), 2, np.float32)
    column_labels = labels[columns]
    for i, row in enumerate(rows):
        values, bar, label = tile[i], cosine[row, -1], labels[row]
        for start in range(0, len(columns), 64):
            stop, hits = min(start + 64, len(columns)), 0
            for j in range(np.uint32(start), np.uint32(stop)):  # unsigned and branch-free, so that it vectorises
                hits += ((values[j] > bar) | (values[j] > column_bars[j])) & (column_labels[j] != label)
            for j in range(start, stop if hits else start):
                value, column = values[j], columns[j]
                if (value <= bar and value <= column_bars[j]) or column_labels[j] == label:
                    continue
                if (family[row] != -1 or family[column] != -1 or len(pairs)) and is_exempt(family, pairs, row, column):
                    continue
                if value > bar:
                    _offer(index, cosine, labels, row, column, value)
                    bar = cosine[row, -1]
                if value > column_bars[j]:
                    _offer(index, cosine, labels, column, row, value)
                    column_bars[j] = cosine[column, -1]


def nearest(
    embeddings: NDArray[np.float32],
    k: int,
    *,
    labels: NDArray[np.integer] | None = None,
    blocks: Sequence[Rows] | None = None,
    queries: Rows | None = None,
    floor: float = NO_FLOOR,
    exempt: Exempt | None = None,
    device: str = "cpu",
    progress: Progress = silent,
) -> Neighbours:
    """Each image's k nearest images with another label and a cosine above `floor`.

    Images are compared within each of the `blocks` (by default one, of all). With `queries`, just
    those images are answered, against the blocks. On a CPU, a list holds only the best of each label.
    """
    count = len(embeddings)
    label_of = (np.arange(count) if labels is None else labels).astype(np.int32)
    blocks = [np.arange(count)] if blocks is None else blocks
    found = Neighbours(np.full((count, k), -1, np.int32), np.full((count, k), floor, np.float32))
    exempt = exempt or no_exemptions(count)
    gpu = gpu_for(sum(len(block) * len(block if queries is None else queries) for block in blocks), device)
    if gpu and len(blocks) > 1:
        fall_back("The approximate search runs on the CPU, as its cells are too small for a GPU.")
    elif gpu:
        from sasp_core.search.vectors.on_gpu import Apart, search_on_gpu

        asked = blocks[0] if queries is None else queries
        asked, block = (rows[exempt.family[rows] != ABSENT] for rows in (asked, blocks[0]))
        apart = Apart(label_of, exempt.family, np.stack(pair_rows(exempt.pairs)))
        if search_on_gpu(embeddings, apart, asked, block, found.index, found.cosine, gpu, progress):
            return found

    def compare(tile: _Tile) -> None:
        rows, columns, _ = tile
        _scan(embeddings[rows] @ embeddings[columns].T, *tile, label_of, *exempt, found.index, found.cosine)

    _run([wave for block in blocks for wave in _waves(block, queries, label_of)], compare, progress)
    np.minimum(found.cosine, 1, out=found.cosine)  # rounding must not lift a copy past τ = 1
    return found


def _waves(block: Rows, queries: Rows | None, labels: NDArray[np.int32]) -> list[list[_Tile]]:
    """The tiles, in waves within which no two write to one list.

    Those near the diagonal come first: they hold the best neighbours, which spares later insertions.
    """

    def strips(rows: Rows) -> list[Rows]:
        rows = rows[np.argsort(labels[rows], kind="stable")]
        return [rows[start : start + _TILE] for start in range(0, len(rows), _TILE)]

    def has_two_labels(tile: _Tile) -> bool:
        return len({labels[strip[end]] for strip in tile[:2] for end in (0, -1)}) > 1

    columns = strips(block)
    if queries is None:
        count = len(columns)
        waves = [
            [(columns[at], columns[at + gap], gap > 0) for at in range(count - gap) if at // max(gap, 1) % 2 == odd]
            for gap in range(count)
            for odd in (0, 1)
        ]
    else:
        asking = strips(queries)
        waves = [[(rows, strip, False) for rows in asking] for strip in columns]
    return [kept for wave in waves if (kept := list(filter(has_two_labels, wave)))]


def _run(waves: list[list[_Tile]], compare: Callable[[_Tile], None], progress: Progress) -> None:
    """Wide waves take a thread for each tile, so that the scans are shared out as well as the products."""
    done, total = 0, sum(map(len, waves))
    is_wide = total >= _WIDE * cores(_MOST_THREADS) * len(waves) > 0
    with ThreadPoolExecutor(cores(_MOST_THREADS)) as pool, single_threaded() if is_wide else nullcontext():
        for wave in waves:
            progress("Comparing images", done, total)
            done += len(list((pool.map if is_wide else map)(compare, wave)))


def gpu_for(pairs: int, device: str) -> str | None:
    """The GPU that a search of this many pairs would run on, if any."""
    return name if pairs >= _GPU_FROM and (name := devices(device)[0]) != "cpu" else None


def cosines(embeddings: NDArray[np.float32], a: NDArray[np.integer], b: NDArray[np.integer]) -> NDArray[np.float32]:
    """The cosine of each pair a–b."""
    parts = [slice(start, start + _TILE) for start in range(0, len(a) + 1, _TILE)]
    return np.concatenate([np.einsum("ij,ij->i", embeddings[a[at]], embeddings[b[at]]) for at in parts]).clip(-1, 1)


def rows_by_label(labels: NDArray[np.integer]) -> list[Rows]:
    """For each label from 0 up, the rows that carry it. Negative labels are passed over."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.searchsorted(labels[order], np.arange(labels.max(initial=-1) + 1)))[1:]
