"""Where to divide a large cluster, and which images to drop so that the blocks share no link."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee

from sasp_core.links.edges import sides_of
from sasp_core.links.graph import LinkGraph
from sasp_core.progress import Progress
from sasp_core.rows import Rows, Subset
from sasp_core.search.vectors.neighbours import rows_by_label

Blocks = NDArray[np.int32]

_SLIDE = 0.1  # a seam may move this share of a block to reach a thinner place
_SPECTRAL_UP_TO = 5000
_HOPS = 4  # an overlap that was not listed lies within this many that were


@dataclass(frozen=True, eq=False)
class Atoms:
    """The sets of images that a cut does not divide, and the links between them."""

    atom_of_image: NDArray[np.int32]
    sizes: NDArray[np.intp]
    links: sparse.csr_array
    likeness: sparse.csr_array

    def along_links(self, atoms: Rows) -> Rows:
        """An order in which linked atoms lie close, so that any cut of it is thin. Likeness orders the rest."""
        links = self.links[atoms][:, atoms]
        count, part = connected_components(links, directed=False)
        place = np.zeros(len(atoms))
        for members in rows_by_label(part):
            place[members] = _positions(links[members][:, members]) if len(members) > 2 else 0
        part_place = np.zeros(count)
        if count > 2:
            members = sparse.csr_array((np.ones(len(atoms)), (part, atoms)), shape=(count, len(self.sizes)))
            part_place = _positions(members @ self.likeness @ members.T)
        return atoms[np.lexsort((place, part, part_place[part]))]

    def divided(self, atoms: Rows, rooms: NDArray[np.float64], order: Callable[[Rows], Rows]) -> list[Rows]:
        """Blocks in proportion to the rooms. Each half is laid out anew, so that a wide area gets compact blocks."""
        if len(rooms) == 1 or len(atoms) == 1:
            return [atoms]
        line, half = order(atoms), len(rooms) // 2
        before, total = np.cumsum(self.sizes[line])[:-1], self.sizes[line].sum()
        links = sparse.triu(self.links[line][:, line], 1, format="coo")
        opened, closed = (np.bincount(ends, links.data, len(line)) for ends in (links.row, links.col))
        crossing = np.cumsum(opened - closed)[:-1]
        distance = np.abs(before - total * rooms[:half].sum() / rooms.sum())
        slide = _SLIDE * total * rooms.min() / rooms.sum()
        seam = 1 + np.lexsort((distance, crossing, np.maximum(distance, slide)))[0]
        return self.divided(line[:seam], rooms[:half], order) + self.divided(line[seam:], rooms[half:], order)


def _positions(links: sparse.csr_array) -> NDArray[np.float64]:
    """Along the Fiedler vector, or for a very large graph in Cuthill–McKee order."""
    from scipy.linalg import eigh

    if links.shape[0] > _SPECTRAL_UP_TO:
        return np.argsort(reverse_cuthill_mckee(sparse.csr_matrix(links), symmetric_mode=True)).astype(float)
    dense = links.toarray() + 1e-6 / links.shape[0]  # the faint complete graph joins whatever is apart
    fiedler = eigh(np.diag(dense.sum(axis=1)) - dense, subset_by_index=[1, 1])[1][:, 0]
    return np.round(fiedler * np.sign(fiedler[np.abs(fiedler).argmax()]), 9)


def without_listed_links(block_of_image: Blocks, grains: Atoms) -> Blocks:
    """Drop the grains with the most links to other blocks for their size, until no such link is left."""
    rows = np.flatnonzero(block_of_image >= 0)
    block = np.full(len(grains.sizes), -1)
    block[grains.atom_of_image[rows]] = block_of_image[rows]
    links = grains.links.tocoo()
    a, b = links.row, links.col
    while (is_crossing := (block[a] != block[b]) & (block[a] >= 0) & (block[b] >= 0)).any():
        a, b = a[is_crossing], b[is_crossing]
        worth = np.bincount(a, minlength=len(block)) / grains.sizes
        order = np.argsort(np.lexsort((block, worth)))  # on a tie the later block gives way
        is_outdone = np.bincount(a[order[a] < order[b]], minlength=len(block)) > 0
        block[(worth > 0) & ~is_outdone] = -1
    is_kept = np.append(block >= 0, False)[grains.atom_of_image]
    return np.where(is_kept, block_of_image, -1).astype(np.int32)


def without_hidden_links(block_of_image: Blocks, grains: Atoms, graph: LinkGraph, progress: Progress) -> Blocks:
    """Search again between each two blocks, near their seam, and drop the side of it that has fewer linked images."""
    block = block_of_image.copy()
    near = [_reach(block == number, grains) for number in range(block.max() + 1)]
    for one in range(len(near)):
        for other in range(one):
            while True:
                is_facing = ((block == one) & near[other]) | ((block == other) & near[one])
                found = graph.across(sides_of(np.where(is_facing, block, -1)), progress) if is_facing.any() else None
                if found is None or not len(found):
                    break
                ends = [np.unique(found.a[found.side_a == side]) for side in (one, other)]
                block[min(ends, key=len)] = -1
    return block


def _reach(is_start: Subset, grains: Atoms) -> Subset:
    reached = np.bincount(grains.atom_of_image[is_start], minlength=len(grains.sizes)) > 0
    for _ in range(_HOPS):
        reached = reached | (grains.links @ reached > 0)
    return np.append(reached, False)[grains.atom_of_image]
