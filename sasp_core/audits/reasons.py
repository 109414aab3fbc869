"""Why an image lies in its fold, and why two images lie together or apart."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from sasp_core.links.analysis import Analysis
from sasp_core.links.edges import Edges, Kind, Link, Strength, sides_of
from sasp_core.links.graph import LinkGraph
from sasp_core.links.similar import SIMILAR
from sasp_core.rows import Rows, Subset
from sasp_core.splits.model import Partition
from sasp_core.splits.rules import EXEMPT, SPARE
from sasp_core.splits.store.manifest import Draft
from sasp_core.splits.store.record import Caveat, Drop
from sasp_core.words import counted, few

UNLINKED = Kind("none", "nothing", "Not linked", can_be_denied=True)
ONE_SCENE = Kind("scene", "one scene", "Alike enough to be one scene", Strength.SOFT, can_be_denied=True)
_AROUND, _AROUND_A_LONE_IMAGE = 8, 4


@dataclass(frozen=True, eq=False)
class Story:
    words: str
    rows: list[int]  # the image, then some around it, those that are linked side by side
    links: list[Link]
    scene: Rows  # all that was placed with it, itself first and then the most alike


@dataclass(frozen=True, eq=False)
class Reasons:
    analysis: Analysis
    partition: Partition
    ours: Draft | None = None  # if SASP made the split
    scene_of_image: NDArray[np.int32] | None = None
    chain: Callable[[int], list[Link]] | None = None  # the links that hold a cluster together, with similar ones

    @property
    def _chosen(self) -> Draft | None:
        """The split, if links decided it."""
        ours = self.ours
        return (
            ours if ours and ours.settings.method != "random" and Caveat.GIVEN not in ours.record.exceptions else None
        )

    def story(self, row: int) -> Story:
        graph, fold = self.analysis.graph, self.partition.fold_of_image
        likeness = self.analysis.features.embeddings @ self.analysis.features.embeddings[row]
        likeness[row] = np.inf

        def closest(which: Subset) -> Rows:
            return (rows := np.flatnonzero(which))[np.argsort(-likeness[rows], kind="stable")]

        proven, likely = (
            self._direct(one.listed, row, self.analysis.dataset.is_decodable) for one in (graph, graph.likely)
        )
        is_proven, is_likely = (self._subset([link.b for link in some]) for some in (proven, likely))
        cluster, scene = self._cluster(row), self._scene(row)
        leaks = is_proven & (fold != fold[row]) & (fold >= 0)
        order = [*closest(leaks), *closest(is_proven), *closest(cluster), *closest(scene), *closest(is_likely)]
        rows = list(dict.fromkeys([row, *map(int, order)]))[: 1 + _AROUND]
        if len(rows) == 1:
            rows = closest(self.analysis.dataset.is_decodable)[: 1 + _AROUND_A_LONE_IMAGE].tolist()
        network = self._network(rows, [link for link in (*likely, *proven) if link.b in rows])
        words = self._placement(row, int(cluster.sum()), int(scene.sum()))
        if leaks.any() and fold[row] >= 0:
            where = few(np.unique(self.partition.name_of_image[leaks]))
            words += f" It has a proven link to {counted(int(leaks.sum()), 'image')} in {where}: a leak."
        links = [link for *_, link in network.edges(data="link")]
        return Story(words, list(nx.dfs_preorder_nodes(network, row)), links, closest(cluster | scene))

    def why(self, a: int, b: int) -> tuple[str, list[Link]]:
        """Why two images share a fold, or do not; and the links that a verdict could change, the weakest first."""
        graph, (one, other) = self.analysis.graph, self.partition.name_of_image[[a, b]]
        where = f"Both are {_in(one)}" if one == other else f"One is {_in(one)}, and the other {_in(other)}"
        if path := self._direct(graph, a, self._subset([b]))[:1] or self._path(a, b):
            how = f"They are linked directly: {path[0].kind.phrase}"
            how = how if len(path) == 1 else f"A chain of {len(path)} links joins them, and its weakest comes first"
            fixed = [f"One image {why}." for row in (a, b) if one != other and (why := self._set_aside(row))]
            return " ".join([f"{how}. {where}.", *fixed[:1]]), path
        if likely := self._direct(graph.likely, a, self._subset([b]))[:1]:
            return f"No pixels prove a link, but one is likely: {likely[0].kind.phrase}. {where}.", likely
        direct = [self._link(a, b, UNLINKED)]
        if self._scene(a)[b]:
            return f"No link joins them, but they look like the same images, so they are one {self._unit}.", direct
        cause = self._set_aside(a) if one == other else ""
        if one == other and not cause and self._chosen:
            return f"Nothing holds them together. {where} only to even out the folds.", direct
        return f"Nothing holds them together. {where}." + f" Each {cause}." * bool(cause), direct

    @property
    def _unit(self) -> str:
        return "domain" if self.ours and self.ours.settings.strictness == "domains" else "scene"

    def _subset(self, rows: Sequence[int]) -> Subset:
        which = np.zeros(len(self.analysis.dataset), bool)
        which[list(rows)] = True
        return which

    def _with_label_of(self, row: int, labels: NDArray[np.int32] | None) -> Subset:
        return self._subset([row]) if labels is None or labels[row] < 0 else labels == labels[row]

    def _cluster(self, row: int) -> Subset:
        return self._with_label_of(row, (self._chosen or self.analysis.graph).cluster_of_image)

    def _scene(self, row: int) -> Subset:
        return self._with_label_of(row, self.scene_of_image if self._chosen else None)

    def _link(self, a: int, b: int, kind: Kind) -> Link:
        return Link(a, b, kind, float(self.analysis.graph.similar.cosines(np.array([a]), np.array([b]))[0]))

    def _links(self, edges: Edges) -> list[Link]:
        graph = self.analysis.graph
        columns = (edges.a, edges.b, edges.kind, graph.similar.cosines(edges.a, edges.b))
        rows = zip(*(column.tolist() for column in columns), strict=True)
        return [Link(a, b, graph.kinds[kind], cosine) for a, b, kind, cosine in rows]

    def _direct(self, graph: LinkGraph, row: int, among: Subset) -> list[Link]:
        """From the image to each of these that it is linked to, the strongest kind first."""
        found = graph.across(sides_of(np.where(self._subset([row]), 1, among - 1)))
        found = found.take(np.flatnonzero(found.side_a == 0)[np.argsort(found.kind[found.side_a == 0], kind="stable")])
        return self._links(Edges(np.full_like(found.a, row), found.a, found.kind))

    def _path(self, a: int, b: int) -> list[Link]:
        graph = self.analysis.graph
        links = self._links(graph.edges(self._with_label_of(a, graph.cluster_of_image)))
        if self.chain and self.ours and self._cluster(a)[b]:
            links += self.chain(int(self.ours.cluster_of_image[a]))
        network = nx.Graph((link.a, link.b, {"link": link}) for link in links)
        if not (a in network and b in network and nx.has_path(network, a, b)):
            return []
        path = [network.edges[step]["link"] for step in nx.utils.pairwise(nx.shortest_path(network, a, b))]
        return sorted(path, key=lambda link: (link.kind in graph.kinds, link.cosine))

    def _network(self, rows: list[int], direct: list[Link]) -> nx.Graph:
        """The image's own links, and the strongest others that join the rest to it."""
        graph, chosen, among = self.analysis.graph, self._chosen, self._subset(rows)
        cluster, scene, links = self._cluster(rows[0]), self._scene(rows[0]), []
        for at, a in enumerate(rows):
            for b in rows[at + 1 :]:
                link = self._link(a, b, SIMILAR)
                if not (chosen and cluster[a] and cluster[b] and link.cosine > chosen.tau):
                    is_together = (scene[a] and scene[b]) or (chosen and cluster[a] and cluster[b])
                    link = Link(a, b, ONE_SCENE if is_together else UNLINKED, link.cosine)
                links += [link] * (link.kind is not UNLINKED or a == rows[0])
        links += self._links(graph.likely.edges(among)) + self._links(graph.edges(among)) + direct
        rank = {UNLINKED: 6, ONE_SCENE: 4, SIMILAR: 2}

        def cost(link: Link) -> float:
            return rank.get(link.kind, 0 if link.kind.strength is Strength.PROOF else 3) - link.cosine / 2

        network = nx.Graph()
        network.add_node(rows[0])
        for link in sorted(links, key=cost, reverse=True):
            network.add_edge(link.a, link.b, link=link, weight=cost(link))
        tree = nx.minimum_spanning_tree(network)
        tree.add_edges_from((link.a, link.b, network.edges[link.a, link.b]) for link in direct)
        return tree

    def _set_aside(self, row: int) -> str:
        """Completes "It …", where something other than links and balance decided."""
        ours, partition = self.ours, self.partition
        if not partition.is_placed[row]:
            reasons = list(ours.record.dropped) if ours else []
            if ours and ours.role_of_image[row] == SPARE:
                return "is dropped as a spare copy"
            if not self.analysis.dataset.usable[row] and Drop.UNKNOWN_LABELS in reasons:
                return "is dropped because its labels are unknown"
            is_linked = partition.is_test[self._with_label_of(row, self.analysis.graph.cluster_of_image)].any()
            if is_linked and Drop.LINKED_TO_TEST in reasons:
                return "is dropped because it is linked to the test set, so training on it would be a leak"
            return f"is dropped with the images {' or '.join(reasons)}" if reasons else "has no fold in this split"
        if ours and partition.is_test[row] and ours.scope_of_image[row] == EXEMPT:
            return "is in the test set that was given, which SASP keeps as it is"
        if ours and ours.record.pins.get(self.analysis.dataset.images[row]):
            return f"is pinned to {partition.name_of_image[row]}"
        return ""

    def _placement(self, row: int, in_cluster: int, in_scene: int) -> str:
        fold = self.partition.name_of_image[row]
        if why := self._set_aside(row):
            return f"It {why}."
        if not self._chosen:
            linked = f"Proven links join it to {counted(in_cluster - 1, 'other image')}"
            by = "chance" if self.ours and self.ours.settings.method == "random" else "this split's author"
            return (
                f"It was put in {fold} by {by}. {linked if in_cluster > 1 else 'No proven link joins it to another'}."
            )
        said = [f"Links join it to {counted(in_cluster - 1, 'other image')}."] * (in_cluster > 1)
        if in_scene > in_cluster:
            said.append(f"It is in a {self._unit} of {in_scene:,} images that look most like each other.")
        if not said:
            return f"No link or {self._unit} joins it to another image, so it is in {fold} only to even out the folds."
        return " ".join([*said, f"They all go to one fold, and {fold} had room for them."])


def _in(fold: str) -> str:
    return fold if fold == "dropped" else f"in {fold}"
