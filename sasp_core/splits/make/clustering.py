"""From a pool to a planner: what links its images at each τ, and what gathers the clusters."""

import numpy as np

from sasp_core.links.scenes import affinities, kinship
from sasp_core.progress import Progress, silent
from sasp_core.search.vectors.forest import no_forest
from sasp_core.settings import Settings
from sasp_core.splits.make.gathering import into_relatives, into_scenes
from sasp_core.splits.make.planner import Gather, Planner
from sasp_core.splits.make.pool import Pool
from sasp_core.thresholds import NEAR_COPIES


def planner_for(pool: Pool, settings: Settings, floor: float, progress: Progress = silent) -> Planner:
    """Good for every τ down to `floor`. If that is 1, the embeddings are never asked for."""
    units, images, means = pool.labels, no_forest(), no_forest()
    family, near_copies = pool.cut.family if pool.cut else None, NEAR_COPIES
    if settings.method == "random":
        units = np.arange(len(units))
    elif settings.method == "paper":
        units = pool.numbered(pool.graph.of_metadata.cluster_of_image)
        images = pool.graph.without_verdicts().similar.forest_of_means(floor, units)
    elif floor < 1:
        similar = pool.graph.similar
        near_copies = similar.near_copies
        images = similar.forest(floor, pool.is_free, family, progress)
        means = similar.forest_of_means(floor, pool.with_blocks(pool.group_of_image), family)
    has_relatives = settings.method == "sasp" and pool.graph.relatives.found
    return Planner(
        pool.counts,
        pool.numbered(units),
        images,
        means,
        pool.layout,
        settings.seed,
        settings.method,
        gather=scenes_of(pool, settings),
        relate=into_relatives(lambda: kinship(pool.graph, pool.is_free, family)) if has_relatives else None,
        lowest_auto=pool.graph.similar.floor if floor < 1 else 1.0,
        near_copies=near_copies,
        has_groups=bool((pool.group_of_image >= 0).mean() > 0.5),
        pins=pool.pins,
    )


def scenes_of(pool: Pool, settings: Settings) -> Gather | None:
    """If the settings ask for scenes."""
    if (settings.method, settings.strictness) != ("sasp", "scenes"):
        return None
    family = pool.cut.family if pool.cut else None
    return into_scenes(lambda: affinities(pool.graph, pool.is_free, pool.rank_of_image, family))
