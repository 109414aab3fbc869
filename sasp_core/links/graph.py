"""The one owner of links. Sources add to it; splits, audits, repairs and scores only ask it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module

import numpy as np
from numpy.typing import NDArray

from sasp_core.links import crossings
from sasp_core.links.edges import Crossings, Edges, Keys, Kind, Pairs, Sides, edges_of, sides_of
from sasp_core.links.evidence import Evidence
from sasp_core.links.similar import Similar
from sasp_core.links.sources import SOURCES
from sasp_core.links.sources.group import GROUP
from sasp_core.progress import Progress, silent
from sasp_core.search.components import components, first_with_key, in_order
from sasp_core.search.neighbours import Mask, Rows, pair_codes
from sasp_core.search.similarity import search


@dataclass(frozen=True, eq=False)
class LinkGraph:
    """Its methods are about proven links. Those that depend on τ are under `similar`."""

    kinds: tuple[Kind, ...]  # strongest first
    found: tuple[Keys | Pairs, ...]
    content_of_image: Rows
    denied: NDArray[np.int64]  # sorted `pair_codes` of the images judged different
    find_similar: Callable[[], Similar]

    @cached_property
    def similar(self) -> Similar:
        return self.find_similar()

    def only(self, wanted: Callable[[Kind], bool]) -> "LinkGraph":
        return replace(self, found=tuple(one for one in self.found if wanted(one.kind)))

    def adding(self, links: Keys) -> "LinkGraph":
        return replace(self, kinds=(*self.kinds, links.kind), found=(*self.found, links))

    def excusing(self, fold_of_image: NDArray[np.int32]) -> "LinkGraph":
        """Without the groups that these folds divide, as a cut may. The others still bind."""

        def undivided(keys: Keys) -> Keys:
            divided = keys.key_of_image[crossings.by_keys(keys.key_of_image, 0, sides_of(fold_of_image)).a]
            return replace(keys, key_of_image=np.where(np.isin(keys.key_of_image, divided), -1, keys.key_of_image))

        found = [undivided(one) if isinstance(one, Keys) and one.kind.is_metadata else one for one in self.found]
        return replace(self, found=tuple(found))

    @cached_property
    def of_content(self) -> "LinkGraph":
        """The links that even a cut must respect."""
        return self.only(lambda kind: not kind.is_metadata)

    @cached_property
    def of_metadata(self) -> "LinkGraph":
        return self.only(lambda kind: kind.is_metadata)

    def edges(self, among: Mask | None = None) -> Edges:
        """Enough links to hold together each cluster of these images. A chain through any other does not count."""
        among = np.ones(len(self.content_of_image), bool) if among is None else among
        return Edges.joined(
            self._star(one, among) if isinstance(one, Keys) else self._between_copies(self._upheld(one), among)
            for one in self.found
        )

    def clusters(self, among: Mask | None = None) -> NDArray[np.int32]:
        """Each image's cluster, numbered in order of first appearance; -1 outside `among`."""
        edges = self.edges(among)
        clusters = components(len(self.content_of_image), edges.a, edges.b)
        return clusters if among is None else in_order(np.where(among, clusters, -1))

    @cached_property
    def cluster_of_image(self) -> NDArray[np.int32]:
        return self.clusters()

    def copies(self) -> Edges:
        """Links between images that are the very same picture."""
        return replace(self, found=tuple(one for one in self.found if isinstance(one, Keys) and one.are_copies)).edges()

    def same_views(self) -> Edges:
        """Links between images that each show nearly all of the other."""
        views = [
            Pairs(one.kind, one.a[one.is_same_view], one.b[one.is_same_view])
            for one in self.found
            if isinstance(one, Pairs) and one.is_same_view is not None
        ]
        return Edges.joined(map(self._upheld, views))

    def across(self, sides: Sides, progress: Progress = silent, *, closest: bool = False) -> Crossings:
        """An image is an `a` at least once for each other side that it is directly linked to.

        With `closest`, the partner among many with one key is the most similar, and otherwise the first.
        """
        by_keys = [self._across_keys(one, sides, closest) for one in self.found if isinstance(one, Keys)]
        pairs = [one for one in self.found if isinstance(one, Pairs)]
        known = Edges.joined(map(self._upheld, pairs))
        found = Crossings.joined([*by_keys, crossings.by_pairs(known, self.content_of_image, sides)])
        for source in pairs:
            if source.search:
                more = self._searched(source, sides, found, progress)
                found = Crossings.joined([found, crossings.by_pairs(more, self.content_of_image, sides)])
        return found

    def linked_to(self, targets: Mask, others: Mask, progress: Progress = silent) -> Mask:
        """Which of the `others` have a direct link to one of the `targets`."""
        linked = np.zeros_like(others)
        for graph in (self.of_metadata, self.of_content):
            while True:  # a search finds a partner or two per target, so those that it hid get their turn next
                side_of_image = np.select([targets, others & ~linked], [1, 0], -1)
                found = graph.across(sides_of(side_of_image), progress)
                if not len(found):
                    break
                linked[found.a[found.side_a == 0]] = True
        return linked

    def _star(self, keys: Keys, among: Mask) -> Edges:
        """Each image linked to the first with its key."""
        rows = np.flatnonzero(among & (keys.key_of_image >= 0))
        first = rows[first_with_key(keys.key_of_image[rows])]
        return edges_of(first, rows, self.kinds.index(keys.kind)).take(first != rows)

    def _between_copies(self, edges: Edges, among: Mask) -> Edges:
        """Links between contents, moved to the first copy of each that is `among` the images."""
        rows = np.flatnonzero(among)[::-1]
        first_copy = np.full(len(among), -1)
        first_copy[self.content_of_image[rows]] = rows
        moved = Edges(first_copy[edges.a], first_copy[edges.b], edges.kind)
        return moved.take((moved.a >= 0) & (moved.b >= 0))

    def _upheld(self, pairs: Pairs) -> Edges:
        edges = edges_of(pairs.a, pairs.b, self.kinds.index(pairs.kind))
        return edges.take(~np.isin(pair_codes(edges.a, edges.b), self.denied)) if pairs.kind.can_be_denied else edges

    def _across_keys(self, keys: Keys, sides: Sides, closest: bool) -> Crossings:
        kind = self.kinds.index(keys.kind)
        if closest and not keys.are_copies:
            return crossings.by_keys_closest(keys.key_of_image, kind, sides, self.similar.embeddings)
        return crossings.by_keys(keys.key_of_image, kind, sides)

    def _searched(self, source: Pairs, sides: Sides, found: Crossings, progress: Progress) -> Edges:
        """Search again from each image that shares a crowded cluster with a side, but has no known link to it."""
        assert source.search
        content, cluster_of_image = self.content_of_image, self.of_content.cluster_of_image
        cluster = cluster_of_image[sides.row]
        is_crowded = np.bincount(cluster_of_image[np.unique(content)])[cluster] > 2
        found = found.take(np.array([not kind.is_metadata for kind in self.kinds])[found.kind])
        parts = []
        for side in np.unique(sides.side):
            is_here = sides.side == side
            has_link = np.isin(sides.row, found.a[found.side_b == side])
            is_query = is_crowded & ~is_here & ~has_link & np.isin(cluster, cluster[is_here])
            if is_query.any():
                is_target = is_here & np.isin(cluster, cluster[is_query])
                queries, targets = (np.unique(content[sides.row[which]]) for which in (is_query, is_target))
                parts.append(self._upheld(Pairs(source.kind, *source.search(queries, targets, progress))))
        return Edges.joined(parts)


def link(evidence: Evidence) -> LinkGraph:
    """Ask every source. What is slow to find is cached, so other groups or verdicts cost little."""
    found = [import_module(f"sasp_core.links.sources.{name}").find(evidence) for name in SOURCES]
    is_decodable, denied = evidence.features.dataset.is_decodable, evidence.judged.denied
    found = [
        replace(one, key_of_image=np.where(is_decodable, one.key_of_image, -1)) if isinstance(one, Keys) else one
        for one in found
    ]
    kinds = tuple(dict.fromkeys(one.kind for one in found))
    similar = Similar(evidence.similarity, denied)
    return LinkGraph(kinds, tuple(found), evidence.features.content_of_image, denied, lambda: similar)


def link_vectors(group_of_image: NDArray[np.integer], embeddings: Callable[[], NDArray[np.float32]]) -> LinkGraph:
    """The graph of rows that have no pixels. The embeddings are not asked for until similarity is."""
    denied, rows = np.empty(0, np.int64), np.arange(len(group_of_image))
    found = (Keys(GROUP, group_of_image),)
    return LinkGraph((GROUP,), found, rows, denied, lambda: Similar(search(embeddings(), exact=True), denied))
