"""Cutting clusters that are too large for any fold into blocks: which way is cheapest, if any is worth it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sasp_core.errors import SplitError
from sasp_core.fixes import Fix
from sasp_core.links.analysis import Analysis
from sasp_core.links.edges import sides_of
from sasp_core.progress import Progress
from sasp_core.rows import Rows, Subset
from sasp_core.search.components import first_with_key, in_order, merged, sizes_of
from sasp_core.search.vectors.neighbours import rows_by_label
from sasp_core.settings import CutKind
from sasp_core.splits.balance import balance_columns, totals_by
from sasp_core.splits.make.pinning import outvoted
from sasp_core.splits.make.plan import Plan, balanced
from sasp_core.splits.make.seams import Atoms, Blocks, without_hidden_links, without_listed_links

_OVERFILL = 1.15  # a cluster may pass a fold's room by this much before it is cut
_ORDERS, _MOST_BLOCKS = 16, 64
_MAX_LOSS = 2 / 3
_TRAPPED = 0.8  # of a class, in one cluster

# What is bad about a cut, on one scale: 1 is as bad as dropping every image.
_COST_OF_IMBALANCE, _COST_OF_MORE_SEAMS = 0.4, 0.03
_DOUBT_OF_GRAPH = 1.4  # its seams seek out the places where links are not listed, so it costs more than it seems
_CHEAP, _EVEN = 0.05, 0.15


@dataclass(frozen=True, eq=False)
class Cut:
    kind: CutKind
    family: NDArray[np.int32]  # per image, the cluster that was cut, or -1
    block: Blocks  # per image, its block, or -1 if it was not cut or lies on a seam
    has_more_seams: bool = False
    is_separated: bool = True  # false under a fixed camera, where every block shares pixels with the others

    @property
    def on_seam(self) -> Subset:
        return (self.family >= 0) & (self.block < 0)

    def with_blocks(self, label_of_image: NDArray[np.integer]) -> NDArray[np.integer]:
        """The labels, with blocks in place of what was cut, and -1 on the seams."""
        return np.select([self.block >= 0, self.on_seam], [len(self.block) + self.block, -1], label_of_image)


def oversized(
    label_of_image: NDArray[np.int32], shares: NDArray[np.float64], pins: NDArray[np.int32] | None
) -> tuple[list[int], NDArray[np.float64]]:
    """The clusters that fit no fold when packed largest first, and the room that the others leave.

    A pinned cluster must fit each fold that it is pinned to.
    """
    sizes = sizes_of(label_of_image)
    room, too_large, most = shares * sizes.sum(), [], np.full(len(sizes), np.inf)
    if pins is not None:
        rows = np.flatnonzero((pins >= 0) & (label_of_image >= 0))
        np.minimum.at(most, label_of_image[rows], room[pins[rows]])
    for cluster in np.argsort(-sizes, kind="stable")[: 10 * len(shares)]:
        if sizes[cluster] > max(1, _OVERFILL * min(room.max(), most[cluster])):
            too_large.append(int(cluster))
        else:
            room[room.argmax()] -= sizes[cluster]
    return too_large, room[room > 0]


class Cutter:
    """`kind` is the way of cutting that was asked for. Unasked, the cheapest is taken, which may be none.

    A group is divided only if a cut was asked for.
    """

    def __init__(
        self,
        analysis: Analysis,
        unit_of_image: NDArray[np.integer],
        shares: NDArray[np.float64],
        kind: CutKind | None,
        progress: Progress,
        *,
        in_time: bool = False,
        pins: NDArray[np.int32] | None = None,
    ) -> None:
        self.pins = pins
        self.in_time = in_time  # only frame numbers say where these clusters are thin
        self.analysis, self.shares, self.kind, self.progress = analysis, shares, kind, progress
        self.graph, self.rank = analysis.graph, analysis.features.rank_of_image
        self.unit_of_image = in_order(unit_of_image, self.rank)
        self.columns = balance_columns(analysis.dataset.counts, self.unit_of_image >= 0)[0]
        too_large, self.rooms = oversized(self.unit_of_image, shares, pins)
        self.too_large, self.trapping = too_large, self._trapping()
        self.is_inside = np.isin(self.unit_of_image, [*too_large, *self.trapping])

    def _trapping(self) -> list[int]:
        """Clusters that each hold a class nearly alone, as when every class is one video, if that is the rule."""
        totals = totals_by(self.unit_of_image, self.columns, self.unit_of_image.max() + 1)[:, 1:].tocoo()
        labels = totals.sum(axis=0)
        is_trapped = (totals.data >= _TRAPPED * labels[totals.col]) & (totals.data >= len(self.shares))
        is_the_rule = len(labels) > 1 and totals.data[is_trapped].sum() > labels.sum() / 2
        return np.unique(totals.row[is_trapped]).tolist() if is_the_rule else []

    def best(self) -> Cut | None:
        if not self.is_inside.any():
            return None
        self.progress("Cutting large clusters", 0, 1)
        whole = np.inf if self.kind else self._cost(None)
        drafts = [(self._cost(cleared), at, draft, cleared) for at, (draft, cleared) in enumerate(self._drafts())]
        drafts = sorted(one for one in drafts if one[0] < whole or self.kind)
        for _, _, draft, cleared in drafts:
            if self._is_gutted(draft, cleared):
                continue
            block = without_hidden_links(cleared.block, self._grains, self.graph.of_content, self.progress)
            cleared = replace(cleared, block=block)
            if not self._is_gutted(draft, cleared) and (self.kind or self._cost(cleared) < whole):
                return cleared
        return self._inseparable() if whole == np.inf else None

    def plan(self, cut: Cut | None) -> Plan:
        labels = cut.with_blocks(self.unit_of_image) if cut else self.unit_of_image
        columns = balance_columns(self.analysis.dataset.counts, labels >= 0)[0]
        return balanced(in_order(labels, self.rank), columns, self.shares, pins=self.pins)

    def _cost(self, cut: Cut | None) -> float:
        plan = self.plan(cut)
        if not plan.fill.all():
            return np.inf
        cost = _COST_OF_IMBALANCE * plan.imbalance + self._parts_pins(cut)
        if cut:
            cost += cut.on_seam.sum() / np.count_nonzero(self.unit_of_image >= 0)
            cost += _COST_OF_MORE_SEAMS * cut.has_more_seams
            cost *= _DOUBT_OF_GRAPH if cut.kind == "graph" else 1
        return cost

    def _parts_pins(self, cut: Cut | None) -> bool:
        """Does a block, or a cluster that is not cut, hold pins to several folds?"""
        labels = cut.with_blocks(self.unit_of_image) if cut else self.unit_of_image
        return self.pins is not None and bool(outvoted(labels, self.pins).any())

    def _is_gutted(self, draft: Cut, cleared: Cut) -> bool:
        sizes = sizes_of(draft.block)
        left = np.bincount(cleared.block + 1, minlength=len(sizes) + 1)[1:]
        return bool((left < (1 - _MAX_LOSS) * sizes)[sizes >= sizes.max() / 4].any())

    def _inseparable(self) -> Cut | None:
        """No seam can be cleared. Blocks in time are still of some use; others only if they were asked for.

        If whole groups are in the way, a cut through them may leave no link, and that is the user's to ask for.
        """
        has_groups = len(self._atoms.sizes) < len(self._grains.sizes)
        kind = self.kind or ("frames" if self._has_frames and not has_groups else None)
        if kind is None:
            return None
        cut = self._draft(kind, self._atoms, self.rooms)
        found = self.graph.of_content.across(sides_of(cut.block), self.progress)
        return replace(cut, is_separated=not len(found)) if cut.block.max() > 0 else None

    def _drafts(self) -> Iterator[tuple[Cut, Cut]]:
        """Ways to cut, each before and after its known links are cleared. The search stops at one that is good."""
        if self.kind == "frames" and not self._has_frames:
            raise SplitError(
                f"The names in a cluster of {self.is_inside.sum():,} images hold no frame numbers.", Fix.CUT_GRAPH
            )
        kinds: list[CutKind] = ["graph"]
        if self._has_frames:
            kinds = ["frames"] if self.in_time else ["frames", "graph"]
        for kind in [self.kind] if self.kind else kinds:
            for rooms in (self.rooms, np.repeat(self.rooms / 2, 2), None, *self._small_rooms):
                draft = self._evenest(kind, self._atoms, rooms)
                cleared = replace(draft, block=without_listed_links(draft.block, self._grains))
                if cleared.block.max() < 1:
                    continue
                yield draft, cleared
                is_even = self.plan(cleared).imbalance < _EVEN and not self._parts_pins(cleared)
                if is_even and cleared.on_seam.sum() < _CHEAP * self.is_inside.sum():
                    return
                if is_even:
                    break

    @property
    def _small_rooms(self) -> Iterator[NDArray[np.float64]]:
        """Pins may need blocks that can go to any fold, and that are short enough to lie between two of them."""
        for parts in (1, 2, 4) if self.pins is not None and len(self.rooms) else ():
            yield np.ones(min(_MOST_BLOCKS, round(parts * self.rooms.sum() / self.rooms.min())))

    def _evenest(self, kind: CutKind, atoms: Atoms, rooms: NDArray[np.float64] | None) -> Cut:
        """Classes change along a sequence, so the blocks' order matters. A graph is too slow to lay out again."""
        if rooms is None or kind == "graph":
            return self._draft(kind, atoms, rooms)
        random = np.random.default_rng(0)
        orders = dict.fromkeys(tuple(random.permutation(rooms)) for _ in range(_ORDERS))
        return min((self._draft(kind, atoms, np.array(order)) for order in orders), key=self._cost)

    def _draft(self, kind: CutKind, atoms: Atoms, rooms: NDArray[np.float64] | None) -> Cut:
        """Blocks to fill these rooms; or, without any, every cluster in as many blocks as there are folds."""
        rows = np.flatnonzero(self.is_inside)
        unit_of_atom, slot_of_atom = np.full((2, len(atoms.sizes)), len(self.is_inside))
        unit_of_atom[atoms.atom_of_image[rows]] = self.unit_of_image[rows]
        np.minimum.at(slot_of_atom, atoms.atom_of_image[rows], self.analysis.frames.slots[1][rows])

        def order(some: Rows) -> Rows:
            some = some[np.argsort(slot_of_atom[some], kind="stable")] if kind == "frames" else atoms.along_links(some)
            return some[np.argsort(unit_of_atom[some], kind="stable")]

        if rooms is None:
            clusters = [members for members in rows_by_label(unit_of_atom) if len(members)]
            pieces = [piece for members in clusters for piece in atoms.divided(members, self.shares, order)]
        else:
            crowded = np.flatnonzero(np.isin(unit_of_atom, self.too_large))
            pieces = atoms.divided(crowded, rooms, order) if len(crowded) else []
        piece_of_atom = np.full(len(atoms.sizes) + 1, -1, np.int64)
        for number, piece in enumerate(pieces):
            piece_of_atom[piece] = number
        return self._as_cut(
            kind, piece_of_atom[atoms.atom_of_image], has_more_seams=rooms is None or len(rooms) > len(self.rooms)
        )

    def _as_cut(self, kind: CutKind, piece_of_image: NDArray[np.int64], *, has_more_seams: bool) -> Cut:
        is_cut = piece_of_image >= 0
        block = np.full(len(is_cut), -1, np.int32)
        block[is_cut] = np.unique((piece_of_image * len(is_cut) + self.unit_of_image)[is_cut], return_inverse=True)[1]
        if kind == "frames" and is_cut.any():  # numbers alone make a gap, even where they are no link
            is_earlier = np.arange(block.max() + 1) < block[:, None]
            block[(self.analysis.numbered.sides_linked(block, block.max() + 1) & is_earlier).any(axis=1)] = -1
        return Cut(kind, np.where(is_cut, self.unit_of_image, -1).astype(np.int32), block, has_more_seams)

    @cached_property
    def _has_frames(self) -> bool:
        frames = self.analysis.frames
        is_numbered = self.is_inside & (frames.sequence >= 0)
        return is_numbered.sum() >= self.is_inside.sum() / 2 and len(np.unique(frames.slots[1][is_numbered])) > 1

    @cached_property
    def _atoms(self) -> Atoms:
        """What goes to one block."""
        return self._grains if self.kind else self._joined(np.flatnonzero(self.is_inside))

    @cached_property
    def _grains(self) -> Atoms:
        """Copies of one image or frame, and slices of one volume, which are dropped together or not at all."""
        return self._joined(np.empty(0, np.intp))

    def _joined(self, whole: Rows) -> Atoms:
        """Copies, volumes, and the groups of these images."""
        holders, atom = self.analysis.holders, self.graph.of_content.keyed.clusters(self.is_inside)
        slices = np.flatnonzero(self.is_inside & holders.is_slice)
        for rows, keys in ((whole, self.graph.of_metadata.cluster_of_image), (slices, holders.files.group_of_image)):
            atom = merged(atom, rows, rows[first_with_key(keys[rows])])
        atom = in_order(atom, self.rank)
        edges, rows = self.graph.of_content.edges(self.is_inside), np.flatnonzero(self.is_inside)
        alike = self.analysis.similarity.neighbours.index[rows, :5]

        def between(a: NDArray[np.integer], b: NDArray[np.integer]) -> sparse.csr_array:
            a, b = atom[a], np.append(atom, -1)[b]
            is_between = (a != b) & (b >= 0)
            matrix = sparse.csr_array(
                (np.ones(is_between.sum()), (a[is_between], b[is_between])), shape=(atom.max() + 1,) * 2
            )
            return matrix + matrix.T

        return Atoms(
            atom, sizes_of(atom), between(edges.a, edges.b), between(np.repeat(rows, alike.shape[1]), alike.ravel())
        )
