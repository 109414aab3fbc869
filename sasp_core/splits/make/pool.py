"""What is settled before τ, in this order: the images that are set aside, any cut, and the hints."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sasp_core.codes import Code
from sasp_core.dataset.structure.pins import read_pins
from sasp_core.links.analysis import Analysis
from sasp_core.links.edges import Strength
from sasp_core.links.graph import LinkGraph
from sasp_core.notices import Notice, RefusedError
from sasp_core.progress import Progress, silent
from sasp_core.rows import Rows, Subset
from sasp_core.search.components import in_order, joined, merged, sizes_of
from sasp_core.settings import Settings
from sasp_core.splits.balance import balance_columns
from sasp_core.splits.demands import Demands
from sasp_core.splits.make.account import ruled_out
from sasp_core.splits.make.advice import fewer_folds
from sasp_core.splits.make.cut import Cut, Cutter
from sasp_core.splits.make.layout import Layout, layout_of
from sasp_core.splits.make.pinning import refuse_parted, sparing_pins, spread, torn
from sasp_core.splits.make.plan import MIN_FILL, Plan, balanced
from sasp_core.splits.make.shedding import RESPLIT, suspects_of_test, with_hints
from sasp_core.splits.store.record import Drop

_FAIRLY_EVEN = 0.5


@dataclass(frozen=True, eq=False)
class ChosenTest:
    """A test set to keep whatever it costs. The dataset's own is then left out."""

    is_test: Subset
    seam: Subset | None = None  # if it was cut out of larger clusters, the images dropped to do so


@dataclass(eq=False)
class Pool:
    """The images that are still to be placed, and the folds that they go to."""

    counts: sparse.csr_array  # labels per image and class
    rank_of_image: Rows  # by content, so that no tie goes by name or position
    group_of_image: NDArray[np.integer]
    graph: LinkGraph  # with the hints that are kept
    layout: Layout
    is_free: Subset = field(init=False)
    is_test: Subset = field(init=False)
    labels: NDArray[np.integer] = field(init=False)  # equal for images that must stay together
    cut: Cut | None = None
    demands: Demands | None = None
    pins: NDArray[np.int32] | None = None  # each free image's fold, or -1
    dropped: dict[Drop, int] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.labels = self.graph.cluster_of_image
        self.is_free, self.is_test = np.ones(len(self.labels), bool), np.zeros(len(self.labels), bool)

    def drop(self, reason: Drop, which: Subset) -> None:
        if count := int(np.count_nonzero(which & self.is_free)):
            self.dropped[reason] = self.dropped.get(reason, 0) + count
            self.is_free = self.is_free & ~which

    def with_blocks(self, label_of_image: NDArray[np.integer]) -> NDArray[np.integer]:
        """The labels of the free images, with a cut's blocks in place of what it divided; -1 for other images."""
        return np.where(self.is_free, self.cut.with_blocks(label_of_image) if self.cut else label_of_image, -1)

    def numbered(self, label_of_image: NDArray[np.integer]) -> NDArray[np.int32]:
        """The free images' labels, numbered by content and never by name; -1 for other images."""
        return in_order(np.where(self.is_free, label_of_image, -1), self.rank_of_image)

    def plan(self, label_of_image: NDArray[np.integer]) -> Plan:
        columns = balance_columns(self.counts, self.is_free)[0]
        return balanced(self.numbered(label_of_image), columns, self.layout.shares)


def make_pool(
    analysis: Analysis, settings: Settings, progress: Progress = silent, chosen: ChosenTest | None = None
) -> Pool:
    dataset, rank = analysis.dataset, analysis.features.rank_of_image
    pins, about_pins = read_pins(settings.pin, dataset)
    demands, layout = Demands(analysis, settings, pins), layout_of(settings)
    demands.refuse_typing_errors()
    demands.refuse_contradictions(layout.names)
    pool = Pool(demands.counts, rank, analysis.groups.group_of_image, analysis.graph, layout, demands=demands)
    pool.is_free, pool.notices = dataset.is_decodable, [*about_pins, *demands.about_copies]
    pool.drop(Drop.UNKNOWN_LABELS, ~dataset.usable)
    for reason, is_out in ruled_out(demands).items():
        pool.drop(reason, is_out)
    _set_aside(pool, demands, chosen, progress)
    if not pool.is_free.any():
        raise RefusedError(Notice(Code.ONLY_TEST_IMAGES, remedies=(RESPLIT,)))
    if demands.is_pinned.any():
        pool.pins = np.where(demands.is_pinned, demands.pinned_among(pool.layout.names), -1)
    if settings.method == "sasp":
        _cut(pool, analysis, settings, progress)
        _keep_hints(pool, settings)
    if pool.pins is not None:
        _pin(pool, pool.pins, demands)
    return pool


def _pin(pool: Pool, pins: NDArray[np.int32], demands: Demands) -> None:
    """Proofs and groups take a pinned image's fold, and then hints do, if they hold no pin to another."""
    proofs, cut = pool.graph.only(lambda kind: kind.strength is Strength.PROOF), pool.cut
    clusters = proofs.clusters(pool.is_free | demands.is_pinned)  # a pinned image may still lack its labels
    proven = cut.with_blocks(clusters) if cut else clusters
    refuse_parted(demands, proven, pins, cut.family >= 0 if cut else None)
    # A pinned image on a seam stays, and the verifier drops what links it to other folds.
    on_seam = demands.is_pinned & demands.analysis.dataset.usable & ~pool.is_free
    if on_seam.any():
        pool.dropped[Drop.SEAM] -= int(on_seam.sum())
        pool.labels = np.where(on_seam, pool.labels.max() + np.cumsum(on_seam), pool.labels)
        pool.is_free = pool.is_free | on_seam
    pins = np.where(on_seam, pins, spread(pins, proven))
    pool.labels = torn(pool.numbered(pool.labels), pins)
    pool.pins = spread(pins, pool.labels)


def _set_aside(pool: Pool, demands: Demands, chosen: ChosenTest | None, progress: Progress) -> None:
    """Given test images that have no labels get no fold, but training is kept clear of them all the same."""
    is_given = demands.is_test
    pool.is_test = pool.is_free & (chosen.is_test if chosen else is_given)
    pool.is_free, graph = pool.is_free & ~pool.is_test, with_hints(pool.graph)
    pool.drop(Drop.OWN_TEST, is_given)
    if is_given.any():
        remedies = () if demands.is_named.any() else (RESPLIT,)
        shed = suspects_of_test(pool.graph, is_given, pool.is_free, progress, *remedies)
        pool.drop(Drop.LINKED_TO_TEST, sparing_pins(demands, pool.graph, is_given, shed, progress))
    if chosen and pool.is_test.any():
        if chosen.seam is not None:
            pool.drop(Drop.SEAM, chosen.seam)
            graph = pool.graph.of_content
        pool.drop(Drop.LINKED_TO_TEST, graph.linked_to(pool.is_test, pool.is_free & ~demands.is_pinned, progress))
    linked = pool.dropped.get(Drop.LINKED_TO_TEST, 0)
    if pool.is_test.any():
        pool.notices.append(Notice(Code.TEST_KEPT, {"test": int(pool.is_test.sum()), "linked": linked}))
        if not (chosen or demands.conditions) and (demands.pin_of_image[pool.is_test] == "test").all():
            return  # pins add to a test share
        if "test" in pool.layout.names and not chosen:
            pool.notices.append(Notice(Code.TEST_SIZE_IGNORED, remedies=() if demands.conditions else (RESPLIT,)))
        pool.layout = pool.layout.without_test()


def _cut(pool: Pool, analysis: Analysis, settings: Settings, progress: Progress) -> None:
    proven = pool.numbered(pool.labels)
    if settings.allow_uneven and not settings.cut and proven.max() + 1 >= len(pool.layout):
        return
    cameras = analysis.camera_of_image  # each is kept whole, or cut into blocks in time
    for labels in (joined(proven, cameras), proven) if cameras.max() >= 0 else (proven,):
        cutter = Cutter(
            analysis, labels, pool.layout.shares, settings.cut, progress, in_time=labels is not proven, pins=pool.pins
        )
        cut = cutter.best()
        if labels is proven or settings.cut or cutter.plan(cut).imbalance <= pool.plan(proven).imbalance + _FAIRLY_EVEN:
            break  # or else the numbers do not follow time, but class, say
    pool.labels = labels
    if cut is None:
        pool.notices += [Notice(Code.NOTHING_CUT)] if settings.cut else []
        return
    pool.cut, pool.labels = cut, cut.with_blocks(labels)
    data = {
        "images": int(np.count_nonzero(cut.family >= 0)),
        "blocks": len(np.unique(cut.block[cut.block >= 0])),
        "dropped": int(cut.on_seam.sum()),
        "share": float(cut.on_seam.mean()),
    }
    pool.drop(Drop.SEAM, cut.on_seam)
    if proven.max() == 0 and cut.is_separated:
        pool.notices.append(Notice(Code.ONE_SCENE_CUT))
    pool.notices.append(Notice(Code.CUT_BY_FRAMES if cut.kind == "frames" else Code.CUT_BY_LINKS, data))


def _keep_hints(pool: Pool, settings: Settings) -> None:
    """All that the folds can be filled with. The largest sets give way first, and those that a cut divides."""
    labels, hints = pool.numbered(pool.labels), pool.graph.hints
    everything = pool.graph.likely.only(lambda kind: kind.is_metadata)
    if not len(everything.edges(pool.is_free)):
        return
    if pool.cut:
        hints = everything.undivided_by(pool.cut.block).keys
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
    if released and not pool.cut:
        edges = everything.edges(pool.is_free)
        remedy = fewer_folds(settings, int(merged(labels, edges.a, edges.b).max()) + 1)
        pool.notices.append(Notice(Code.HINTS_GIVE_WAY, {"folds": len(pool.layout)}, (remedy,)))
