"""The one owner of links. Sources add to it; splits, audits, repairs and scores only ask it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module

import numpy as np
from numpy.typing import NDArray

from sasp_core.links import crossings
from sasp_core.links.edges import Crossings, Edges, Keys, Kind, Pairs, Sides, Strength, edges_of, sides_of
from sasp_core.links.evidence import Evidence
from sasp_core.links.similar import Similar
from sasp_core.links.sources import SOURCES
from sasp_core.links.sources.group import GROUP
from sasp_core.links.sources.relative import RELATIVE
from sasp_core.links.sources.verdict import VERDICT
from sasp_core.progress import Progress, silent
from sasp_core.rows import Rows, Subset
from sasp_core.search.components import components, first_with_key, in_order
from sasp_core.search.vectors.neighbours import pair_codes
from sasp_core.search.vectors.similarity import search


@dataclass(frozen=True, eq=False)
class LinkGraph:
    """Its methods are about the links in `found`: the proven ones, unless it is `soft` or `likely`.

    Links that depend on τ are under `similar`.
    """

    kinds: tuple[Kind, ...]  # strongest first
    found: tuple[Keys | Pairs, ...]
    content_of_image: Rows
    denied: NDArray[np.int64]  # sorted `pair_codes` of the images judged different
    find_similar: Callable[[], Similar]
    unproven: tuple[Keys | Pairs, ...] = ()

    @cached_property
    def similar(self) -> Similar:
        return self.find_similar()

    def only(self, wanted: Callable[[Kind], bool]) -> "LinkGraph":
        return replace(self, found=tuple(one for one in self.found if wanted(one.kind)))

    def adding(self, links: Iterable[Keys | Pairs]) -> "LinkGraph":
        return replace(self, found=(*self.found, *links))

    @property
    def keys(self) -> list[Keys]:
        return [one for one in self.found if isinstance(one, Keys)]

    @property
    def keyed(self) -> "LinkGraph":
        """The links that join all the members of a set."""
        return replace(self, found=tuple(self.keys))

    @property
    def hints(self) -> list[Keys]:
        return self.hinted.keys

    @cached_property
    def hinted(self) -> "LinkGraph":
        return self.likely.only(lambda kind: kind.strength is Strength.HINT)

    @cached_property
    def likely(self) -> "LinkGraph":
        """The links that are no proof: hints, relatives and backdrops."""
        return replace(self, found=self.unproven)

    @cached_property
    def relatives(self) -> "LinkGraph":
        return self.likely.only(lambda kind: kind is RELATIVE)

    @cached_property
    def soft(self) -> "LinkGraph":
        return self.likely.only(lambda kind: kind.strength is Strength.SOFT)

    def undivided_by(self, fold_of_image: NDArray[np.int32]) -> "LinkGraph":
        """Without the groups and hints that these folds divide, so that a maker of folds can keep the others."""

        def undivided(keys: Keys) -> Keys:
            divided = keys.key_of_image[crossings.by_keys(keys.key_of_image, 0, sides_of(fold_of_image)).a]
            return replace(keys, key_of_image=np.where(np.isin(keys.key_of_image, divided), -1, keys.key_of_image))

        found = [undivided(one) if isinstance(one, Keys) and one.kind.is_metadata else one for one in self.found]
        return replace(self, found=tuple(found))

    def without_verdicts(self) -> "LinkGraph":
        similar = replace(self.similar, denied=self.denied[:0])
        return replace(self.only(lambda kind: kind is not VERDICT), denied=similar.denied, find_similar=lambda: similar)

    @cached_property
    def of_content(self) -> "LinkGraph":
        """The links that even a cut must respect."""
        return self.only(lambda kind: not kind.is_metadata)

    @cached_property
    def of_metadata(self) -> "LinkGraph":
        return self.only(lambda kind: kind.is_metadata)

    def edges(self, among: Subset | None = None) -> Edges:
        """Enough links to hold together each cluster of these images. A chain through any other does not count."""
        among = np.ones(len(self.content_of_image), bool) if among is None else among
        return Edges.joined(
            self._star(one, among) if isinstance(one, Keys) else self._between_copies(one, among) for one in self.found
        )

    def clusters(self, among: Subset | None = None) -> NDArray[np.int32]:
        """Each image's cluster, numbered in order of first appearance; -1 outside `among`."""
        edges = self.edges(among)
        clusters = components(len(self.content_of_image), edges.a, edges.b)
        return clusters if among is None else in_order(np.where(among, clusters, -1))

    @cached_property
    def cluster_of_image(self) -> NDArray[np.int32]:
        return self.clusters()

    def copies(self) -> Edges:
        """Links between images that are the very same picture."""
        return replace(self, found=tuple(one for one in self.keys if one.are_copies)).edges()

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
        by_pairs = [crossings.by_pairs(self._upheld(one), self._first_of_image(one), sides) for one in pairs]
        found = Crossings.joined([*by_keys, *by_pairs])
        for source in pairs:
            if source.search:
                more = self._searched(source, sides, found, progress)
                found = Crossings.joined([found, crossings.by_pairs(more, self.content_of_image, sides)])
        return found

    def sureness(self, edges: Edges) -> NDArray[np.float32]:
        """Of these links, and comparable within a kind: their cosine, unless their source has a better measure."""
        found, content = self.similar.cosines(edges.a, edges.b), self.content_of_image
        for one in self.found:
            if isinstance(one, Pairs) and one.sureness is not None:
                is_its, codes = edges.kind == self.kinds.index(one.kind), pair_codes(one.a, one.b)
                asked, order = pair_codes(content[edges.a[is_its]], content[edges.b[is_its]]), np.argsort(codes)
                found[is_its] = one.sureness[order[np.searchsorted(codes, asked, sorter=order)]]
        return found

    def sides_linked(self, side_of_image: NDArray[np.integer], count: int) -> NDArray[np.bool_]:
        """Per image and side, its own included: is a link to that side listed? Quicker than `across`."""
        rows, is_linked = np.flatnonzero(side_of_image >= 0), np.zeros((len(side_of_image), count), bool)
        for one in self.found:
            key = one.key_of_image if isinstance(one, Keys) else self._first_of_image(one)
            holds = np.zeros((key.max() + 2, count), bool)
            holds[key[rows], side_of_image[rows]] = True
            holds[-1] = False  # the place of the key -1
            if isinstance(one, Pairs):
                edges = self._upheld(one)
                here, there = np.append(edges.a, edges.b), np.append(edges.b, edges.a)
                (at, side), holds = np.nonzero(holds[there]), np.zeros_like(holds)
                holds[here[at], side] = True
            is_linked |= holds[key]
        return is_linked

    @cached_property
    def listed(self) -> "LinkGraph":
        """Without searching again, so `across` is instant but may miss links in a crowded cluster."""
        return replace(
            self, found=tuple(replace(one, search=None) if isinstance(one, Pairs) else one for one in self.found)
        )

    def linked_to(self, targets: Subset, others: Subset, progress: Progress = silent, enough: float = np.inf) -> Subset:
        """Which of the `others` have a direct link to one of the `targets`. It stops once it has more than `enough`."""
        linked = np.zeros_like(others)
        for graph in (self.listed, self):
            while (
                linked.sum() <= enough
            ):  # a search finds a partner or two per target, so those that it hid get their turn next
                side_of_image = np.select([targets, others & ~linked], [1, 0], -1)
                found = graph.across(sides_of(side_of_image), progress)
                if not len(found):
                    break
                linked[found.a[found.side_a == 0]] = True
        return linked

    def _as_strong_as(self, kind: Kind) -> NDArray[np.int32]:
        """The clusters of this kind of link and the stronger ones."""
        return self.only(lambda other: self.kinds.index(other) <= self.kinds.index(kind)).clusters()

    def _star(self, keys: Keys, among: Subset) -> Edges:
        """Each image linked to the first with its key."""
        rows = np.flatnonzero(among & (keys.key_of_image >= 0))
        first = rows[first_with_key(keys.key_of_image[rows])]
        return edges_of(first, rows, self.kinds.index(keys.kind)).take(first != rows)

    def _first_of_image(self, pairs: Pairs) -> Rows:
        return self.content_of_image if pairs.first_of_image is None else pairs.first_of_image

    def _between_copies(self, pairs: Pairs, among: Subset) -> Edges:
        """Links between contents, moved to the first copy of each that is `among` the images."""
        edges, rows = self._upheld(pairs), np.flatnonzero(among)[::-1]
        first_copy = np.full(len(among), -1)
        first_copy[self._first_of_image(pairs)[rows]] = rows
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
        content, cluster_of_image = self.content_of_image, self._as_strong_as(source.kind)
        cluster = cluster_of_image[sides.row]
        is_crowded = np.bincount(cluster_of_image[np.unique(content)])[cluster] > 2
        found = found.take(found.kind <= self.kinds.index(source.kind))  # a weaker link does not spare the search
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
    answers = [import_module(f"sasp_core.links.sources.{name}").find(evidence) for name in SOURCES]
    found = [one for answer in answers for one in (answer if isinstance(answer, list) else [answer])]
    is_decodable, denied = evidence.features.dataset.is_decodable, evidence.judged.denied
    found = [
        replace(one, key_of_image=np.where(is_decodable, one.key_of_image, -1)) if isinstance(one, Keys) else one
        for one in found
    ]
    proven = tuple(one for one in found if one.kind.strength is Strength.PROOF)
    unproven = tuple(one for level in (Strength.HINT, Strength.SOFT) for one in found if one.kind.strength is level)
    kinds = tuple(dict.fromkeys(one.kind for one in (*proven, *unproven)))
    similar = Similar(evidence.similarity, denied)
    return LinkGraph(kinds, proven, evidence.features.content_of_image, denied, lambda: similar, unproven)


def link_vectors(group_of_image: NDArray[np.integer], embeddings: Callable[[], NDArray[np.float32]]) -> LinkGraph:
    """The graph of rows that have no pixels. The embeddings are not asked for until similarity is."""
    denied, rows = np.empty(0, np.int64), np.arange(len(group_of_image))
    found = (Keys(GROUP, group_of_image),)
    return LinkGraph((GROUP,), found, rows, denied, lambda: Similar(search(embeddings(), exact=True), denied))
