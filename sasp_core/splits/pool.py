"""What is settled before τ: the test set that is kept, the images that are dropped, and any cut."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from sasp_core.errors import SplitError
from sasp_core.links.analysis import Analysis
from sasp_core.links.proven import Evidence, star
from sasp_core.progress import Progress, silent
from sasp_core.search.components import merged
from sasp_core.search.neighbours import Rows
from sasp_core.settings import Settings
from sasp_core.splits.cut import Cut, cut_clusters
from sasp_core.splits.layout import Layout, layout_of

MAX_SHED = 0.10
"""A test set that is linked to more than this share of the other images is beyond saving."""

Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class GivenTest:
    rows: Rows
    description: str
    seam: Mask | None = None  # if it was cut out of its groups, the images dropped to do so


@dataclass(eq=False)
class Pool:
    """The images that are still to be placed, and the folds that they go to."""

    layout: Layout
    is_free: Mask
    is_test: Mask
    unit_of_image: NDArray[np.int32]
    cut: Cut | None = None
    largest_share: float | None = None
    dropped: dict[str, Rows] = field(default_factory=dict)  # by reason
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def drop(self, reason: str, which: Mask) -> None:
        if len(rows := np.flatnonzero(which & self.is_free)):
            self.dropped[reason] = rows
            self.is_free[rows] = False


def linked_to(
    analysis: Analysis, is_test: Mask, others: Mask, progress: Progress = silent, *, by_group: bool = True
) -> Mask:
    """Which of the `others` have a proven link straight to a test image."""
    group = analysis.groups.group_of_image
    linked = others & (group >= 0) & np.isin(group, group[is_test]) & by_group
    while True:  # each search finds a partner or two per test image, so those that it hid get their turn next
        rows = np.flatnonzero(is_test | (others & ~linked))
        found = rows[analysis.proof.across(rows, is_test[rows].astype(np.int32), progress).a]
        linked[found] = others[found]
        if not len(found):
            return linked


def make_pool(
    analysis: Analysis, settings: Settings, progress: Progress = silent, test: GivenTest | None = None
) -> Pool:
    """`test` names a test set to keep whatever it costs, in place of the dataset's own."""
    dataset, nobody = analysis.dataset, np.zeros(len(analysis.dataset), bool)
    pool = Pool(layout_of(settings), ~nobody, nobody.copy(), analysis.unit_of_image)
    pool.drop("whose labels are unknown", ~dataset.usable)
    if test is not None:
        if test.seam is not None:
            pool.drop("on the seam of a cut", test.seam)
        _keep_test(pool, analysis, test.rows, progress, at_any_cost=True, by_group=test.seam is None)
    elif not settings.resplit and "test" in dataset.splits and "test" not in dataset.unlabelled_splits:
        _keep_test(pool, analysis, dataset.splits["test"], progress, at_any_cost=False)
        if "test" in layout_of(settings).names:
            pool.notes.append("The dataset's own test set decides the test size. Use --resplit for the size asked for.")
    if not pool.is_free.any():
        raise SplitError("No image is left outside the test set. Use --resplit to ignore the existing split.")
    if settings.method != "sasp":
        return pool
    if settings.whole_domains:
        links = star(np.where(pool.is_free, analysis.domain_of_image, -1), Evidence.group)
        pool.unit_of_image = merged(pool.unit_of_image, links.a, links.b)
    if settings.cut:
        _cut(pool, analysis, settings, progress)
    return pool


def _keep_test(
    pool: Pool, analysis: Analysis, test: Rows, progress: Progress, *, at_any_cost: bool, by_group: bool = True
) -> None:
    is_test = np.zeros_like(pool.is_free)
    is_test[test] = pool.is_free[test]
    others = pool.is_free & ~is_test
    linked = linked_to(analysis, is_test, others, progress, by_group=by_group)
    if linked.sum() > MAX_SHED * others.sum() and not at_any_cost:
        pool.layout = pool.layout.with_test(is_test.sum() / pool.is_free.sum())
        # Nobody asked for a test set this small, so it must not stop the other folds' clusters from growing.
        pool.largest_share = float(pool.layout.shares[:-1].min())
        pool.warnings.append(
            f"The dataset's test set is beyond saving: {linked.sum():,} of the {others.sum():,} other images have a "
            f"proven link to it. A new test set of the same size ({is_test.sum():,}) is held out instead."
        )
        return
    pool.layout, pool.is_test, pool.is_free = pool.layout.without_test(), is_test, others
    pool.drop("linked to the kept test set", linked)
    pool.notes.append(
        f"The test set of {is_test.sum():,} images is kept, so τ does not apply to it; "
        f"{linked.sum():,} images with a proven link to it are dropped."
    )


def _cut(pool: Pool, analysis: Analysis, settings: Settings, progress: Progress) -> None:
    assert settings.cut
    cut = cut_clusters(
        np.where(pool.is_free, pool.unit_of_image, -1),
        pool.layout.shares,
        settings.cut,
        frames=analysis.frames,
        links=analysis.proof.links,
        neighbours=analysis.similarity.neighbours,
        across=lambda rows, side: analysis.proof.across(rows, side, progress),
    )
    if not (cut.family >= 0).any():
        pool.notes.append("Every cluster fits in a fold, so nothing was cut.")
        return
    pool.cut = cut
    pool.unit_of_image = np.where(cut.block >= 0, len(cut.block) + cut.block, pool.unit_of_image).astype(np.int32)
    pool.drop("on the seam of a cut", cut.on_seam)
    how = "by frame number" if settings.cut == "frames" else "where their links are thinnest"
    pool.notes.append(
        f"{np.count_nonzero(cut.family >= 0):,} linked images are cut {how} into "
        f"{len(np.unique(cut.block[cut.block >= 0]))} "
        f"blocks, between which τ does not apply; {cut.on_seam.sum():,} images at the seams are dropped "
        f"({cut.on_seam.mean():.1%})."
    )
    if cut.still_linked:
        pool.warnings.append(
            f"The cut cannot separate the folds: {cut.still_linked:,} images still share pixels with another block, as "
            "under a fixed camera, where every frame shows the same background. Scores will hold for this scene only."
        )
