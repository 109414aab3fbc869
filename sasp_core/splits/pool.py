"""What is settled before τ: the test set that is kept, the images that are dropped, and any cut."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from sasp_core.links.analysis import Analysis
from sasp_core.links.domains import DOMAIN
from sasp_core.links.edges import Keys
from sasp_core.links.graph import LinkGraph
from sasp_core.notices import Code, Fix, Notice, RefusedError, Remedy
from sasp_core.progress import Progress, silent
from sasp_core.search.neighbours import Mask, Rows
from sasp_core.settings import CutKind, Settings
from sasp_core.splits.cut import Cut, cut_clusters
from sasp_core.splits.layout import Layout, layout_of
from sasp_core.splits.record import Drop

MAX_SHED = 0.10
"""A test set that is linked to more than this share of the other images is beyond saving."""

_RESPLIT = Remedy(Fix.RESPLIT, {"resplit": True})


@dataclass(frozen=True, eq=False)
class GivenTest:
    rows: Rows
    description: str
    seam: Mask | None = None  # if it was cut out of its groups, the images dropped to do so


@dataclass(eq=False)
class Pool:
    """The images that are still to be placed, and the folds that they go to."""

    graph: LinkGraph
    layout: Layout
    is_free: Mask
    is_test: Mask
    cut: Cut | None = None
    largest_share: float | None = None
    dropped: dict[Drop, int] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)

    def drop(self, reason: Drop, which: Mask) -> None:
        if count := int(np.count_nonzero(which & self.is_free)):
            self.dropped[reason] = self.dropped.get(reason, 0) + count
            self.is_free = self.is_free & ~which

    def with_blocks(self, label_of_image: NDArray[np.integer]) -> NDArray[np.integer]:
        """The labels of the free images, with a cut's blocks in place of what it divided; -1 for other images."""
        if self.cut:
            label_of_image = np.where(self.cut.block >= 0, len(self.is_free) + self.cut.block, label_of_image)
        return np.where(self.is_free, label_of_image, -1)

    @property
    def unit_of_image(self) -> NDArray[np.integer]:
        """What no τ divides."""
        return self.with_blocks(self.graph.cluster_of_image)


def make_pool(
    analysis: Analysis, settings: Settings, progress: Progress = silent, test: GivenTest | None = None
) -> Pool:
    """`test` names a test set to keep whatever it costs, in place of the dataset's own."""
    dataset, layout = analysis.dataset, layout_of(settings)
    pool = Pool(analysis.graph, layout, dataset.is_decodable, np.zeros(len(dataset), bool))
    pool.drop(Drop.UNKNOWN_LABELS, ~dataset.usable)
    if test is not None:
        if test.seam is not None:
            pool.drop(Drop.SEAM, test.seam)
        graph = pool.graph if test.seam is None else pool.graph.of_content
        _keep_test(pool, graph, test.rows, progress, at_any_cost=True)
    elif not settings.resplit and dataset.has_test_set:
        _keep_test(pool, pool.graph, dataset.splits["test"], progress, at_any_cost=False)
        if "test" in layout.names:
            pool.notices.append(Notice(Code.TEST_SIZE_IGNORED, remedies=(_RESPLIT,)))
    if not pool.is_free.any():
        raise RefusedError(Notice(Code.ONLY_TEST_IMAGES, remedies=(_RESPLIT,)))
    if settings.method != "sasp":
        return pool
    if settings.whole_domains:
        pool.graph = pool.graph.adding(Keys(DOMAIN, np.where(pool.is_free, analysis.domain_of_image, -1)))
    if settings.cut:
        _cut(pool, analysis, settings.cut, progress)
    return pool


def _keep_test(pool: Pool, graph: LinkGraph, test: Rows, progress: Progress, *, at_any_cost: bool) -> None:
    is_test = np.zeros_like(pool.is_free)
    is_test[test] = pool.is_free[test]
    others = pool.is_free & ~is_test
    linked = graph.linked_to(is_test, others, progress)
    counts = {"test": int(is_test.sum()), "others": int(others.sum()), "linked": int(linked.sum())}
    if linked.sum() > MAX_SHED * others.sum() and not at_any_cost:
        pool.layout = pool.layout.with_test(is_test.sum() / pool.is_free.sum())
        # Nobody asked for a test set this small, so it must not stop the other folds' clusters from growing.
        pool.largest_share = float(pool.layout.shares[:-1].min())
        pool.notices.append(Notice(Code.TEST_REPLACED, counts))
        return
    pool.layout, pool.is_test, pool.is_free = pool.layout.without_test(), is_test, others
    pool.drop(Drop.LINKED_TO_TEST, linked)
    pool.notices.append(Notice(Code.TEST_KEPT, counts))


def _cut(pool: Pool, analysis: Analysis, kind: CutKind, progress: Progress) -> None:
    cut = cut_clusters(pool.unit_of_image, pool.layout.shares, kind, analysis.frames, pool.graph.of_content, progress)
    if not (cut.family >= 0).any():
        pool.notices.append(Notice(Code.NOTHING_CUT))
        return
    pool.cut = cut
    pool.drop(Drop.SEAM, cut.on_seam)
    data = {
        "images": np.count_nonzero(cut.family >= 0),
        "blocks": len(np.unique(cut.block[cut.block >= 0])),
        "dropped": int(cut.on_seam.sum()),
        "share": float(cut.on_seam.mean()),
    }
    pool.notices.append(Notice(Code.CUT_BY_FRAMES if kind == "frames" else Code.CUT_BY_LINKS, data))
    if cut.still_linked:
        pool.notices.append(Notice(Code.CUT_STILL_LINKED, {"count": cut.still_linked}))
