"""What is settled before τ: the test set that is kept, the images that are dropped, any cut, and the hints."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from sasp_core.fixes import Fix
from sasp_core.links.analysis import Analysis
from sasp_core.links.edges import Keys
from sasp_core.links.graph import LinkGraph
from sasp_core.notices import Code, Notice, RefusedError, Remedy
from sasp_core.progress import Progress, silent
from sasp_core.rows import Rows, Subset
from sasp_core.search.components import in_order, joined, merged, sizes_of
from sasp_core.settings import Settings
from sasp_core.splits.balance import balance_columns
from sasp_core.splits.make.cut import Cut, Cutter, oversized
from sasp_core.splits.make.layout import Layout, layout_of
from sasp_core.splits.make.plan import MIN_FILL, Plan, balanced
from sasp_core.splits.store.record import Drop

MAX_SHED = 0.10
"""A test set that is linked to more than this share of the other images is beyond saving."""

_RESPLIT = Remedy(Fix.RESPLIT, {"resplit": True})
_FAIRLY_EVEN = 0.5


@dataclass(frozen=True, eq=False)
class GivenTest:
    rows: Rows
    description: str
    seam: Subset | None = None  # if it was cut out of its groups, the images dropped to do so


@dataclass(eq=False)
class Pool:
    """The images that are still to be placed, and the folds that they go to."""

    analysis: Analysis
    graph: LinkGraph  # with the hints that are kept
    layout: Layout
    is_free: Subset
    is_test: Subset
    labels: NDArray[np.integer]  # equal for images that must stay together
    cut: Cut | None = None
    lost_test: dict[str, int] | None = None  # the counts that put the dataset's own test set beyond saving
    dropped: dict[Drop, int] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)

    def drop(self, reason: Drop, which: Subset) -> None:
        if count := int(np.count_nonzero(which & self.is_free)):
            self.dropped[reason] = self.dropped.get(reason, 0) + count
            self.is_free = self.is_free & ~which

    def with_blocks(self, label_of_image: NDArray[np.integer]) -> NDArray[np.integer]:
        """The labels of the free images, with a cut's blocks in place of what it divided; -1 for other images."""
        return np.where(self.is_free, self.cut.with_blocks(label_of_image) if self.cut else label_of_image, -1)

    def numbered(self, label_of_image: NDArray[np.integer]) -> NDArray[np.int32]:
        """The free images' labels, numbered by content and never by name; -1 for other images."""
        return in_order(np.where(self.is_free, label_of_image, -1), self.analysis.features.rank_of_image)

    def plan(self, label_of_image: NDArray[np.integer], layout: Layout | None = None) -> Plan:
        columns = balance_columns(self.analysis.dataset.counts, self.is_free)[0]
        return balanced(self.numbered(label_of_image), columns, (layout or self.layout).shares)

    @property
    def largest_share(self) -> float | None:
        """Nobody asked for a replacement test set, so its size must not stop other folds' clusters from growing."""
        is_replaced = self.lost_test and "test" in self.layout.names
        return float(self.layout.shares[:-1].min()) if is_replaced else None


def make_pool(
    analysis: Analysis, settings: Settings, progress: Progress = silent, test: GivenTest | None = None
) -> Pool:
    """`test` names a test set to keep whatever it costs, in place of the dataset's own."""
    dataset, layout, graph = analysis.dataset, layout_of(settings), analysis.graph
    pool = Pool(analysis, graph, layout, dataset.is_decodable, np.zeros(len(dataset), bool), graph.cluster_of_image)
    pool.drop(Drop.UNKNOWN_LABELS, ~dataset.usable)
    # A hint that covers most of the dataset, as one field's coordinates do, must not cost the test set.
    hinted = graph.adding(_up_to(hint, len(dataset) / 2) for hint in graph.hints)
    if test is not None:
        if test.seam is not None:
            pool.drop(Drop.SEAM, test.seam)
        _keep_test(pool, hinted if test.seam is None else graph.of_content, test.rows, progress, at_any_cost=True)
    elif not settings.resplit and dataset.has_test_set:
        _keep_test(pool, hinted, dataset.splits["test"], progress, at_any_cost=False)
        if "test" in layout.names:
            pool.notices.append(Notice(Code.TEST_SIZE_IGNORED, remedies=(_RESPLIT,)))
    if not pool.is_free.any():
        raise RefusedError(Notice(Code.ONLY_TEST_IMAGES, remedies=(_RESPLIT,)))
    if settings.method != "sasp":
        return pool
    is_unasked = bool(pool.lost_test) and "test" not in layout.names
    if is_unasked:
        whole = hinted.cluster_of_image
        if not oversized(sizes_of(pool.numbered(whole)), layout.shares)[0] and not _fits(pool.plan(whole)):
            pool.layout = layout  # the folds that were asked for need no cut, so none is made for a test set
    _cut(pool, settings, progress)
    if is_unasked and not _fits(pool.plan(pool.labels)):
        pool.layout = layout
    _keep_hints(pool)
    return pool


def _fits(plan: Plan) -> bool:
    """Is every fold filled, and the last, which is the test set, not far too large?"""
    return bool(plan.fill.min() >= MIN_FILL and plan.fill[-1] <= 2 - MIN_FILL)


def _up_to(hint: Keys, size: float) -> Keys:
    keys = hint.key_of_image
    return replace(hint, key_of_image=np.where(np.bincount(keys + 1)[keys + 1] <= size, keys, -1))


def _keep_test(pool: Pool, graph: LinkGraph, test: Rows, progress: Progress, *, at_any_cost: bool) -> None:
    is_test = np.zeros_like(pool.is_free)
    is_test[test] = pool.is_free[test]
    others = pool.is_free & ~is_test
    most = np.inf if at_any_cost else MAX_SHED * others.sum()
    linked = graph.linked_to(is_test, others, progress, enough=most)
    counts = {"test": int(is_test.sum()), "others": int(others.sum()), "linked": int(linked.sum())}
    if linked.sum() > most:
        pool.layout, pool.lost_test = pool.layout.with_test(is_test.sum() / pool.is_free.sum()), counts
        return
    pool.layout, pool.is_test, pool.is_free = pool.layout.without_test(), is_test, others
    pool.drop(Drop.LINKED_TO_TEST, linked)
    pool.notices.append(Notice(Code.TEST_KEPT, counts))


def _cut(pool: Pool, settings: Settings, progress: Progress) -> None:
    proven = pool.numbered(pool.labels)
    if settings.allow_uneven and not settings.cut and proven.max() + 1 >= len(pool.layout):
        return
    cameras = pool.analysis.camera_of_image  # each is kept whole, or cut into blocks in time
    for labels in (joined(proven, cameras), proven) if cameras.max() >= 0 else (proven,):
        cutter = Cutter(pool.analysis, labels, pool.layout.shares, settings.cut, progress, in_time=labels is not proven)
        cut = cutter.best()
        if labels is proven or settings.cut or cutter.plan(cut).imbalance <= pool.plan(proven).imbalance + _FAIRLY_EVEN:
            break  # or else the numbers do not follow time, but class, say
    pool.labels = labels
    if cut is None:
        pool.notices += [Notice(Code.NOTHING_CUT)] if settings.cut else []
        return
    pool.cut, pool.labels = cut, cut.with_blocks(labels)
    data = {
        "images": np.count_nonzero(cut.family >= 0),
        "blocks": len(np.unique(cut.block[cut.block >= 0])),
        "dropped": int(cut.on_seam.sum()),
        "share": float(cut.on_seam.mean()),
    }
    pool.drop(Drop.SEAM, cut.on_seam)
    if proven.max() == 0:
        pool.notices.append(Notice(Code.ONE_SCENE_CUT))
    pool.notices.append(Notice(Code.CUT_BY_FRAMES if cut.kind == "frames" else Code.CUT_BY_LINKS, data))
    if cut.groups_divided:
        pool.notices.append(Notice(Code.GROUPS_DIVIDED, {"count": cut.groups_divided}))
    if cut.still_linked:
        pool.notices.append(Notice(Code.CUT_STILL_LINKED, {"count": cut.still_linked}))


def _keep_hints(pool: Pool) -> None:
    """All that the folds can be filled with. The largest sets give way first, and those that a cut divides."""
    labels, hints = pool.numbered(pool.labels), pool.graph.hints
    everything = pool.graph.likely.only(lambda kind: kind.is_metadata)
    if not len(everything.edges(pool.is_free)):
        return
    if pool.cut:
        hints = everything.excusing(pool.cut.block).keys
    least = min(MIN_FILL, pool.plan(labels).fill.min())
    offsets = np.arange(len(hints))[:, None] * len(labels)
    keys = np.array([hint.key_of_image for hint in hints], np.int64)
    sets = in_order(np.where((keys >= 0) & pool.is_free, keys + offsets, -1).ravel()).reshape(keys.shape)
    largest_first, released = np.argsort(-sizes_of(sets.ravel()), kind="stable"), 0
    while True:
        kept = np.where(np.isin(sets, largest_first[:released]), -1, sets)
        kept_hints = [replace(hint, key_of_image=one) for hint, one in zip(hints, kept, strict=True)]
        edges = replace(everything, found=tuple(kept_hints)).edges()
        pool.labels = merged(labels, edges.a, edges.b)
        if released >= len(largest_first) or pool.plan(pool.labels).fill.min() >= least:
            break
        released += 1 + released // 4
    pool.graph = pool.graph.adding(kept_hints)
