"""The same images split with rising strictness, several times each."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.structure.proposals import Basis, Proposal
from sasp_core.progress import Progress, silent
from sasp_core.search.components import in_order
from sasp_core.settings import Strictness, switches_for
from sasp_core.splits.existing import own_folds
from sasp_core.splits.make.baselines import at_random
from sasp_core.splits.make.gathering import by_majority
from sasp_core.splits.make.plan import balanced
from sasp_core.splits.make.splitter import Splitter
from sasp_core.splits.model import DROPPED, Partition

SEEDS = 5
MOST_PROPOSALS = 6
STRICTNESS: tuple[Strictness, ...] = get_args(Strictness)
TITLES = {
    "random": "Random",
    "own": "Its own split",
    "links": "Links",
    "scenes": "Scenes",
    "domains": "Whole domains",
    "audited": "This split",
}
_NAMES = {Basis.SEQUENCE: "videos", Basis.FOLDER: "folders"}


@dataclass(frozen=True, eq=False)
class Draws:
    """One rung's splits, a seed each. A kept test set is the same on every rung, so it is in none of them."""

    name: str
    title: str
    partitions: list[Partition]
    settings: Mapping[str, object] | None  # the changes that adopt it; None if no settings do


def draw_rungs(splitter: Splitter, progress: Progress = silent) -> Iterator[Draws]:
    """`splitter` must use the method "sasp". The first draw of each of its strictnesses is the split itself."""
    analysis, pool, planner = splitter.analysis, splitter.pool, splitter.planner
    names, shares, dataset = pool.layout.names, pool.layout.shares, analysis.dataset
    seeds = range(splitter.settings.seed, splitter.settings.seed + SEEDS)

    def dealt(unit_of_image: NDArray[np.int32], first: int = 0) -> list[Partition]:
        folds = min(len(names), int(unit_of_image.max()) + 1)  # two groups make two folds
        own_names = names if folds == len(names) else tuple(f"fold{at + 1}" for at in range(folds))
        own_shares = shares if folds == len(names) else np.full(folds, 1 / folds)
        partitions = []
        for done, seed in enumerate(seeds[first:], first):
            progress("Splitting with each seed", done, SEEDS)
            plan = balanced(unit_of_image, planner.columns, own_shares, seed)
            partitions.append(Partition(own_names, plan.fold_of_image))
        return partitions

    by_content = np.argsort(analysis.features.rank_of_image)
    free, randoms = by_content[pool.is_free[by_content]], np.full((SEEDS, len(dataset)), DROPPED, np.int32)
    randoms[:, free] = [at_random(len(free), shares, seed) for seed in seeds]
    yield Draws("random", TITLES["random"], [Partition(names, folds) for folds in randoms], {"method": "random"})
    if own := own_folds(dataset):
        yield Draws("own", TITLES["own"], [own], None)
    for strictness in STRICTNESS:
        progress(f"Splitting by {strictness}", 0, 1)
        tau = splitter.settings.tau  # above the automatic one, scenes would come apart
        is_loose = strictness == "scenes" and tau != "auto" and tau > planner.choice.tau
        plan = splitter.with_strictness(strictness).plan_at(planner.choice.tau if is_loose else None)
        units = plan.cluster_of_image if plan.scene_of_image is None else plan.scene_of_image
        partitions = [Partition(names, plan.fold_of_image), *dealt(units, 1)]
        yield Draws(strictness, TITLES[strictness], partitions, {"method": None, **switches_for(strictness)})
    clusters = splitter.planner.unit_of_image
    for proposal in proposed(splitter)[:MOST_PROPOSALS]:
        group = proposal.groups.group_of_image
        units = by_majority(clusters, np.where(group >= 0, group, group.max() + 1 + clusters.clip(0)))
        if units.max() > 0:
            name = _NAMES.get(proposal.basis) or str(proposal.source.column)
            name = f"column {name}" if proposal.basis is Basis.COLUMN and name in (*TITLES, *_NAMES.values()) else name
            settings = {"method": None, **switches_for("scenes"), **proposal.source.settings}
            yield Draws(name, f"By {name}", dealt(in_order(units, analysis.features.rank_of_image)), settings)


def proposed(splitter: Splitter) -> list[Proposal]:
    """Columns, videos and folders that are not the groups already, the finest first."""
    in_use = splitter.analysis.groups.group_of_image
    proposals = [
        one
        for one in splitter.analysis.proposals
        if one.basis is not Basis.ROBOFLOW
        and len(one.groups.names) > 1
        and not np.array_equal(one.groups.group_of_image, in_use)
    ]
    return sorted(proposals, key=lambda one: -len(one.groups.names))
