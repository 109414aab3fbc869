"""From a dataset to a split. The dashboard and the command line both go through `Splitter`."""

from dataclasses import asdict
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sasp_core.errors import SplitError
from sasp_core.links import verdicts
from sasp_core.links.analysis import Analysis, Source, analyse, as_dataset
from sasp_core.links.proven import Evidence, star
from sasp_core.progress import Progress, silent
from sasp_core.search.components import components
from sasp_core.search.forest import Forest
from sasp_core.search.neighbours import ABSENT, Exempt
from sasp_core.search.similarity import LOWEST_TAU
from sasp_core.settings import Settings
from sasp_core.splits import advice
from sasp_core.splits.baselines import at_random
from sasp_core.splits.manifest import SPLIT, Split
from sasp_core.splits.partition import DROPPED, Partition
from sasp_core.splits.planner import Choice, Plan, Planner, forest_of_means, no_forest
from sasp_core.splits.pool import Pool, make_pool
from sasp_core.splits.record import SplitRecord
from sasp_core.storage.results import writing


class Splitter:
    """Slow to make; then `at` gives the split at any τ at once. The planner sees only the pool's free images."""

    def __init__(
        self, analysis: Analysis, settings: Settings, progress: Progress = silent, pool: Pool | None = None
    ) -> None:
        self.analysis, self.settings = analysis, settings
        self.pool = pool or make_pool(analysis, settings, progress)
        self.rows = np.flatnonzero(self.pool.is_free)
        self.lowest_tau = LOWEST_TAU if settings.tau == "auto" else min(LOWEST_TAU, settings.tau)
        self.fold_names = (*self.pool.layout.names, *(["test"] if self.pool.is_test.any() else []))
        units, self.forest, self.means = self._evidence(progress)
        place = np.cumsum(self.pool.is_free, dtype=np.int32) - 1
        images, means = (Forest(place[one.a], place[one.b], one.cosine) for one in (self.forest, self.means))
        links = star(units[self.rows], Evidence.group)
        self.planner = Planner(
            analysis.dataset.counts[self.rows],
            components(len(self.rows), links.a, links.b),
            images,
            means,
            self.pool.layout,
            settings.seed,
            settings.method,
            self.pool.largest_share,
        )
        self.plan_at = lru_cache(4)(self._plan_at)
        advice.check_possible(self.planner, analysis, settings)

    def _evidence(self, progress: Progress) -> tuple[NDArray[np.integer], Forest, Forest]:
        """The indivisible units, the forest between images, and the forest between group means."""
        analysis, pool, alone = self.analysis, self.pool, np.arange(len(self.pool.is_free))
        embeddings, group = analysis.features.embeddings, analysis.groups.group_of_image
        if self.settings.method == "random":
            return alone, no_forest(), no_forest()
        if self.settings.method == "paper":
            units = np.where(group >= 0, len(alone) + group, alone)
            return units, forest_of_means(embeddings, np.where(pool.is_free, units, -1), self.lowest_tau), no_forest()
        family = np.where(pool.is_free, pool.cut.family if pool.cut else -1, ABSENT).astype(np.int32)
        exempt = Exempt(family, analysis.proof.different)
        if pool.cut:
            group = np.where(pool.cut.block >= 0, len(alone) + pool.cut.block, group)
        has_exemptions = (family != -1).any() or len(exempt.pairs)
        return (
            pool.unit_of_image,
            analysis.similarity.forest(self.lowest_tau, exempt if has_exemptions else None, progress),
            forest_of_means(embeddings, np.where(pool.is_free, group, -1), self.lowest_tau, exempt),
        )

    @property
    def choice(self) -> Choice:
        if self.settings.method == "random":
            return Choice(1.0, "A random split uses no threshold.")
        return self.planner.choice

    def partition(self, fold_of_free_image: NDArray[np.int32]) -> Partition:
        fold_of_image = np.where(self.pool.is_test, len(self.pool.layout), DROPPED).astype(np.int32)
        fold_of_image[self.rows] = fold_of_free_image
        return Partition(self.fold_names, fold_of_image)

    @cached_property
    def random(self) -> Partition:
        """The baseline: the same images, folds and kept test set, drawn at random."""
        return self.partition(at_random(len(self.rows), self.pool.layout.shares, self.settings.seed))

    def _plan_at(self, tau: float) -> Plan:
        try:
            return self.planner.at(tau)
        except SplitError as error:
            raise SplitError(f"At τ = {tau:g}, similarity chains the images together: {error} Raise τ.") from error

    def at(self, tau: float | None = None) -> Split:
        """The split at this τ; by default, at the settings' own."""
        settings = self.settings if tau is None else self.settings.but(tau=tau)
        tau = self.choice.tau if settings.tau == "auto" else settings.tau
        plan = self.plan_at(tau)
        partition = self.partition(plan.fold_of_image)
        cluster_of_image = self._other_clusters.copy()
        cluster_of_image[self.rows] = plan.cluster_of_image
        cluster_of_image[~self.pool.is_free] += len(plan.fold_of_cluster)
        record = self._record(
            plan, partition, tau, self.choice.reason if settings.tau == "auto" else "Set by the user."
        )
        return Split(
            self.analysis.dataset,
            self.analysis.features.sha256,
            partition,
            cluster_of_image,
            settings,
            SplitRecord(**record),
        )

    @cached_property
    def _other_clusters(self) -> NDArray[np.int32]:
        """Kept test images and dropped images are clustered among their own kind, by proven links."""
        others, clusters = ~self.pool.is_free, np.zeros(len(self.pool.is_free), np.int32)
        clusters[others] = np.unique(
            (2 * self.analysis.unit_of_image + self.pool.is_test)[others], return_inverse=True
        )[1]
        return clusters

    def _record(self, plan: Plan, partition: Partition, tau: float, reason: str) -> dict[str, Any]:
        analysis, pool, (floor, culprit) = self.analysis, self.pool, plan.floor
        search = describe_search(analysis, tau)
        exceptions = {
            "kept test set": pool.is_test.any(),
            "cut": pool.cut is not None,
            "different verdicts": len(analysis.proof.different),
            "approximate search": not search["exact"],
            f"{self.settings.method} method": self.settings.method != "sasp",
        }
        return {
            "tau": tau,
            "tau_reason": reason,
            "group_tau": self.planner.group_tau_at(tau) if len(self.means.a) else None,
            "clusters": len(plan.fold_of_cluster),
            "largest_cluster": int(plan.cluster_sizes.max()),
            "imbalance": round(plan.imbalance, 6),
            "imbalance_floor": round(floor, 6),
            "imbalance_floor_cluster": culprit,
            "warnings": [
                *pool.warnings,
                *advice.about_plan(plan, self.planner, self.settings),
                *advice.ignored_sequence(partition, analysis),
                *advice.missing_classes(partition, analysis),
            ],
            "notes": [*pool.notes, *analysis.groups.notes, *advice.about_search(search)],
            "exceptions": [name for name, applies in exceptions.items() if applies],
            "dropped": {why: len(rows) for why, rows in pool.dropped.items()},
            **provenance(analysis, tau),
        }


def describe_search(analysis: Analysis, tau: float) -> dict[str, Any]:
    if (cells := analysis.similarity.cells) is None:
        return {"exact": True}
    recall, pairs = cells.recall(tau)
    return {"exact": False, "index": "FAISS inverted file", "recall": recall, "recall_pairs": pairs}


def provenance(analysis: Analysis, tau: float) -> dict[str, Any]:
    return {
        "search": describe_search(analysis, tau),
        "model_key": analysis.features.model_key,
        "verdicts": verdicts.to_stored(analysis.proof.verdicts),
        "undecodable": [asdict(problem) for problem in analysis.features.undecodable],
    }


def split(
    dataset: Source,
    out: str | Path | None = None,
    *,
    overwrite: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> Split:
    """Folds in which no two images of different folds have a proven link, or a cosine above τ.

    The options are those of `sasp split`, such as `folds=5`, `ratios=(70, 20, 10)`, `tau=0.93` or
    `group_column="source"`. Exceptions to the promise are listed in the result's `record`.
    """
    settings = Settings(**options)
    dataset = as_dataset(dataset, settings, progress)
    settings = settings.but(**asdict(dataset.options))
    if out is None:
        return Splitter(analyse(dataset, settings, progress), settings, progress).at()
    with writing(out, SPLIT, dataset=dataset.root, overwrite=overwrite) as output:
        result = Splitter(analyse(dataset, settings, progress), settings, progress).at()
        output.add(result.files())
    return result
