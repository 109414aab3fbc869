"""Domains: broad families of similar images, found without metadata."""

import numpy as np
from numpy.typing import NDArray

from sasp_core.links.edges import Kind
from sasp_core.search.neighbours import Mask, nearest

DOMAIN = Kind("domain", "a shared domain", "One domain", is_metadata=True)
MAX_DOMAINS = 20
_SAMPLE = 5000
_NEIGHBOURS = 5
_MIN_SHARE = 0.01


def find_domains(
    embeddings: NDArray[np.float32], textures: NDArray[np.float16] | None, among: Mask
) -> NDArray[np.int32]:
    """Louvain communities of the nearest-neighbour graph, numbered from the largest; -1 outside `among`.

    Past 5,000 images they are found on a sample, and every other image joins its nearest sampled one.
    """
    import networkx as nx

    def vectors(rows: NDArray[np.intp]) -> NDArray[np.float32]:
        return embeddings[rows] if textures is None else np.hstack([embeddings[rows], textures[rows]]) * 0.5**0.5

    count = len(embeddings)
    sample = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(among))[:_SAMPLE])
    points = vectors(sample)
    graph = nx.empty_graph(len(sample))
    graph.add_edges_from(
        (a, b) for a, row in enumerate(nearest(points, _NEIGHBOURS).index.tolist()) for b in row if b >= 0
    )
    communities = _merge_small([sorted(one) for one in nx.community.louvain_communities(graph, seed=0)], points)
    domain = np.empty(len(sample), np.int32)
    for number, members in enumerate(sorted(communities, key=lambda members: (-len(members), members[0]))):
        domain[members] = number
    domain_of_image = np.full(count, -1, np.int32)
    if len(sample) == among.sum():
        domain_of_image[sample] = domain
        return domain_of_image
    for rows in np.array_split(np.flatnonzero(among), count // 2000):
        domain_of_image[rows] = domain[(vectors(rows) @ points.T).argmax(axis=1)]
    return domain_of_image


def _merge_small(communities: list[list[int]], points: NDArray[np.float32]) -> list[list[int]]:
    """The smallest joins the one most like it, until few enough are left and none is a speck."""
    sums = np.array([points[members].sum(axis=0) for members in communities])
    while len(communities) > 1:
        smallest = min(range(len(communities)), key=lambda at: len(communities[at]))
        if len(communities) <= MAX_DOMAINS and len(communities[smallest]) >= _MIN_SHARE * len(points):
            break
        members, total = communities.pop(smallest), sums[smallest]
        sums = np.delete(sums, smallest, axis=0)
        closest = int((sums @ total / np.linalg.norm(sums, axis=1)).argmax())
        communities[closest] = sorted(communities[closest] + members)
        sums[closest] += total
    return communities
