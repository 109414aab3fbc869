"""The images whose errors may go together, and which so count as one case."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sasp_core.links.analysis import Analysis
from sasp_core.rows import Rows
from sasp_core.scores.measures.intervals import effective_count
from sasp_core.search.components import merged

_ENOUGH_FOR_SLICES = 20


class Clusters(NamedTuple):
    of_score: NDArray[np.int32]  # for each image of the dataset
    of_slices: NDArray[np.int32]


def clusters_of(analysis: Analysis, rows: Rows) -> Clusters:
    """Images with a proven link go together, and so do relatives unless they chain most images into one.

    A few large groups, such as sites, are what slices should find, so for those only pixels may count.
    """
    graph = analysis.graph
    related = graph.relatives.edges(np.isin(np.arange(len(analysis.dataset)), rows))
    with_relatives = merged(graph.cluster_of_image, related.a, related.b)
    is_chained = 2 * np.bincount(with_relatives[rows]).max() > len(rows)
    many = (
        one
        for one in (with_relatives, graph.cluster_of_image)
        if effective_count(one[rows]) >= min(_ENOUGH_FOR_SLICES, len(rows))
    )
    of_slices = next(many, None)
    return Clusters(
        graph.cluster_of_image if is_chained else with_relatives,
        graph.of_content.cluster_of_image if of_slices is None else of_slices,
    )
