"""Cutting clusters that are too large for any fold into blocks, and clearing the seams between them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from sasp_core.dataset.frames import GAP, Frames
from sasp_core.errors import SplitError
from sasp_core.links.edges import Edges, sides_of
from sasp_core.links.graph import LinkGraph
from sasp_core.progress import Progress
from sasp_core.search.components import sizes_of
from sasp_core.search.neighbours import Neighbours, Rows
from sasp_core.settings import CutKind

_OVERFILL = 1.15  # a cluster may pass a fold's room by this much before it is cut
_SLIDE = 0.1  # a seam may move this share of a block to reach a thinner place
_SPECTRAL_UP_TO = 5000
_MAX_LOSS = 2 / 3


@dataclass(frozen=True, eq=False)
class Cut:
    family: NDArray[np.int32]  # per image, the cluster that was cut, or -1
    block: NDArray[np.int32]  # per image, its block, or -1 if it was not cut or lies on a seam
    still_linked: int  # images that keep a proven link to another block

    @property
    def on_seam(self) -> NDArray[np.bool_]:
        return (self.family >= 0) & (self.block < 0)


def oversized(sizes: NDArray[np.intp], shares: NDArray[np.float64]) -> tuple[list[int], NDArray[np.float64]]:
    """The clusters that fit no fold when packed largest first, and the room that the others leave."""
    room, too_large = shares * sizes.sum(), []
    for cluster in np.argsort(-sizes, kind="stable")[: 10 * len(shares)]:
        if sizes[cluster] > max(1, _OVERFILL * room.max()):
            too_large.append(int(cluster))
        else:
            room[room.argmax()] -= sizes[cluster]
    return too_large, room[room > 0]


def cut_clusters(
    cluster_of_image: NDArray[np.integer],
    shares: NDArray[np.float64],
    kind: CutKind,
    frames: Frames,
    graph: LinkGraph,
    progress: Progress,
) -> Cut:
    """Lay the oversized clusters out in one line, by frame number or along their links, and cut it to fit.

    Images with a negative cluster take no part.
    """
    too_large, room = oversized(sizes_of(cluster_of_image), shares)
    family = np.where(np.isin(cluster_of_image, too_large), cluster_of_image, -1).astype(np.int32)
    block = np.full(len(family), -1, np.int32)
    if not too_large:
        return Cut(family, block, 0)
    links, neighbours = graph.edges(), graph.similar.similarity.neighbours
    members = [np.flatnonzero(family == cluster) for cluster in too_large]
    line = np.concatenate(
        [_by_frame(rows, frames) if kind == "frames" else _by_links(rows, links, neighbours) for rows in members]
    )
    slot = frames.slots[1][line] if kind == "frames" else np.arange(len(line))
    seams = _seams(line, slot, links, np.sort(room)[::-1], len(family))
    pieces = np.searchsorted(seams, np.arange(len(line)), "right")
    block[line] = np.cumsum(np.append(False, (np.diff(pieces) != 0) | (np.diff(family[line]) != 0)))
    if kind == "frames":
        for seam in seams:
            same_sequence = frames.sequence[line] == frames.sequence[line[seam - 1]]
            block[line[same_sequence & (slot > slot[seam - 1]) & (slot <= slot[seam - 1] + GAP)]] = -1
    return Cut(family, *_clear_seams(block, graph, progress))


def _by_frame(rows: Rows, frames: Frames) -> Rows:
    if len(np.unique(frames.slots[1][rows])) < 2 or np.mean(frames.sequence[rows] < 0) > 0.5:
        raise SplitError(f"The names in a cluster of {len(rows):,} images hold no frame numbers. Use --cut graph.")
    return rows[np.argsort(frames.slots[1][rows], kind="stable")]


def _by_links(rows: Rows, links: Edges, neighbours: Neighbours) -> Rows:
    """An order in which linked images lie close, so that any cut of it is thin."""
    count, near = len(neighbours.index), neighbours.index[rows, :5]
    a, b = (
        np.append(links.a, np.repeat(rows, near.shape[1])),
        np.append(links.b, np.where(near < 0, rows[:, None], near)),
    )
    weights = np.where(np.arange(len(a)) < len(links), 1, 0.02)  # likeness only orders what pixels leave open
    graph = sparse.csr_array((weights, (a, b)), shape=(count, count))[rows][:, rows]
    graph = sparse.csr_matrix(graph + graph.T)
    if len(rows) > _SPECTRAL_UP_TO:
        return rows[reverse_cuthill_mckee(graph, symmetric_mode=True)]
    from scipy.linalg import eigh

    dense = graph.toarray() + 1e-6 / len(rows)  # the faint complete graph joins what only a group holds together
    fiedler = eigh(np.diag(dense.sum(axis=1)) - dense, subset_by_index=[1, 1])[1][:, 0]
    return rows[np.argsort(np.round(fiedler * np.sign(fiedler[np.abs(fiedler).argmax()]), 9), kind="stable")]


def _seams(line: Rows, slot: Rows, links: Edges, room: NDArray[np.float64], count: int) -> Rows:
    """Where to cut the line: near the sizes wanted, crossing the fewest links, never inside a frame."""
    place = np.full(count, -1)
    place[line] = np.arange(len(line))
    ends = np.sort([place[links.a], place[links.b]], axis=0)
    first, last = ends[:, ends[0] >= 0]
    crossing = np.cumsum(
        np.bincount(first + 1, minlength=len(line) + 1) - np.bincount(last + 1, minlength=len(line) + 1)
    )
    allowed, sizes = np.flatnonzero(np.diff(slot)) + 1, room / room.sum() * len(line)
    seams = []
    for wanted, size in zip(np.cumsum(sizes)[:-1], sizes[1:], strict=True):
        distance = np.abs(allowed - wanted)
        seams.append(allowed[np.lexsort((distance, crossing[allowed], np.maximum(distance, _SLIDE * size)))[0]])
    return np.unique(np.array(seams, np.intp))


def _clear_seams(block: NDArray[np.int32], graph: LinkGraph, progress: Progress) -> tuple[NDArray[np.int32], int]:
    """Drop images until no two blocks are linked. If that would gut a block, drop none and count the links."""
    cleared, sizes = block.copy(), np.bincount(block[block >= 0])
    first_count = None
    while True:
        links = graph.across(sides_of(cleared), progress)
        first_count = len(np.unique(links.a)) if first_count is None else first_count
        if not len(links):
            return cleared, 0
        side, other_side = links.side_a, links.side_b
        for one, other in np.unique(np.sort([side, other_side], axis=0), axis=1).T:
            ends = [np.unique(links.a[(side == x) & (other_side == y)]) for x, y in ((other, one), (one, other))]
            cleared[min(ends, key=len)] = -1
        left = np.bincount(cleared[cleared >= 0], minlength=len(sizes))
        if (left < (1 - _MAX_LOSS) * sizes)[sizes >= sizes.max() / 4].any():
            return block, first_count
