"""All that is known about a dataset before it is split or audited, gathered once."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sasp_core.codes import Code
from sasp_core.dataset.model import Dataset
from sasp_core.dataset.structure.frames import Frames, read_frames
from sasp_core.dataset.structure.groups import Groups
from sasp_core.dataset.structure.hints import Hints, no_hints, read_hints
from sasp_core.dataset.structure.holders import Holders, read_holders
from sasp_core.dataset.structure.proposals import Proposal, propose_groups
from sasp_core.features.extract import Features
from sasp_core.fixes import Fix
from sasp_core.links.cameras import fixed_cameras
from sasp_core.links.domains import MAX_DOMAINS, Spectrum, spectrum_of
from sasp_core.links.evidence import Evidence
from sasp_core.links.graph import LinkGraph, link
from sasp_core.links.named import Names, described, names_in_force, no_names
from sasp_core.links.sequences import evident_frames
from sasp_core.links.sources.frame import links_of
from sasp_core.links.sources.recording import RECORDING
from sasp_core.links.verdicts import Judged, Verdicts
from sasp_core.notices import Notice, Remedy
from sasp_core.progress import Progress, silent
from sasp_core.rows import Rows
from sasp_core.search.components import in_order
from sasp_core.search.vectors.similarity import Similarity
from sasp_core.settings import DEFAULT_FOLDS, Settings
from sasp_core.storage import cache

_ROW_OF_TILES = 8


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """The embeddings and links that `analyse` found. Any function takes it in place of a dataset.

    Attributes:
        dataset: What was read.
        domain_of_image: The number of each image's domain: a large set of images that look alike.
    """

    features: Features
    similarity: Similarity
    groups: Groups  # those given, or else those of a column that names individuals, or else videos and volumes
    has_ids: bool  # the groups say more than which file a picture is from
    holders: Holders
    hints: Hints
    uses_hints: bool
    frames: Frames  # as the names number them
    sequences: Frames  # those that the embeddings bear out
    names: Names
    judged: Judged
    graph: LinkGraph
    settings: Settings = field(default_factory=Settings)  # that it was made with

    def __repr__(self) -> str:
        return f"<Analysis of {self.dataset!r}>"

    @classmethod
    def of(
        cls,
        features: Features,
        similarity: Similarity,
        groups: Groups,
        verdicts: Verdicts,
        progress: Progress = silent,
        *,
        uses_hints: bool = True,
        folds: int = DEFAULT_FOLDS,
    ) -> "Analysis":
        dataset, judged = features.dataset, Judged(features, verdicts)
        hints = read_hints(dataset) if uses_hints else no_hints(len(dataset))
        holders = read_holders(dataset)
        files = holders.groups(without=holders.to_cut(dataset.is_test, folds))
        every = [one for one in (groups, *hints.individuals.values(), files) if one.names] or [groups]
        has_ids = bool(groups.names or hints.individuals)
        named = read_frames(dataset, holders)
        frames = Frames(in_order(named.sequence, features.rank_of_image), named.number)  # so that names break no tie
        # Neighbours in a short row of tiles are alike, but no frames.
        is_tile = (hints.parent_of_image >= 0) & (np.bincount(frames.sequence + 1)[frames.sequence + 1] < _ROW_OF_TILES)
        sequences = evident_frames(
            frames.only(dataset.is_decodable & ~is_tile & ~holders.is_frame), features.embeddings
        )
        sequences = sequences.besides(frames.only(dataset.is_decodable & holders.is_frame))
        in_force = sequences.only(holders.is_frame | uses_hints)
        names = no_names(len(dataset))
        if uses_hints:
            names = names_in_force(dataset, hints, holders, sequences, features.embeddings, features.rank_of_image)
        graph = link(
            Evidence(features, similarity, every, holders, hints, in_force, names, judged, progress, uses_hints)
        )
        return cls(
            features, similarity, every[0], has_ids, holders, hints, uses_hints, frames, sequences, names, judged, graph
        )

    @property
    def dataset(self) -> Dataset:
        return self.features.dataset

    @cached_property
    def numbered(self) -> LinkGraph:
        """Links between all neighbouring numbers, even those that are no proof. A cut by frames parts them too."""
        return replace(self.graph, found=tuple(links_of(self.frames)))

    @cached_property
    def in_sequence(self) -> LinkGraph:
        """Links between neighbouring frames, even where hints are off."""
        return replace(self.graph, found=tuple(links_of(self.sequences)))

    @cached_property
    def camera_of_image(self) -> NDArray[np.int32]:
        return fixed_cameras(self.frames.only(np.full(len(self.dataset), self.uses_hints)), self.graph)

    def without_verdicts(self) -> "Analysis":
        return replace(self, judged=Judged(self.features, {}), graph=self.graph.without_verdicts())

    def spectrum(self, parts: int = MAX_DOMAINS) -> Spectrum:
        key = cache.digest("v2", self.similarity.key, self.features.sha256, self.features.textures is None, parts)
        return cache.cached(Spectrum, key, lambda: spectrum_of(self.features, parts))

    def domains(self, parts: int, most: int = MAX_DOMAINS) -> NDArray[np.int32]:
        """Each image's domain, if there are this many of at `most`; -1 for an image that does not decode."""
        spectrum = self.spectrum(most)
        key = cache.digest("v2", spectrum.vectors, spectrum.sampled_of_image, parts)
        return cache.remembered("domains", key, lambda: {"domain": spectrum.domains(parts)})["domain"]

    @cached_property
    def domain_of_image(self) -> NDArray[np.int32]:
        return self.domains(self.spectrum().natural_parts())

    @property
    def domains_as_groups(self) -> Groups:
        domains = self.domain_of_image
        return Groups(tuple(f"domain {at + 1}" for at in range(domains.max() + 1)), domains)

    def typical_of(self, rows: Rows) -> int:
        """The one of these images that is most like the rest."""
        vectors = self.features.embeddings[rows]
        return int(rows[(vectors @ vectors.mean(axis=0)).argmax()])

    @cached_property
    def proposals(self) -> list[Proposal]:
        """Groups that are not in force already."""
        return propose_groups(self.dataset, besides_hints=self.uses_hints)

    @cached_property
    def notices(self) -> list[Notice]:
        """What was found unasked."""
        taken, hints = self.holders.described(self.dataset.options.frame_rate), self.hints
        notices = [Notice(Code.SAMPLED, {"taken": taken})] if taken else []
        keys = {
            "sequence{:s} of frames": self.sequences.sequence[~self.holders.is_frame & self.uses_hints],
            "recording{:s} cut into clips": next(one.key_of_image for one in self.graph.hints if one.kind is RECORDING),
            "Roboflow source{:s} with copies": hints.source_of_image,
            "tiled image{:s}": hints.parent_of_image,
            "place{:s} by EXIF": hints.site_of_image,
            "place{:s} by georeference": hints.area_of_image,
            "burst{:s} by EXIF": hints.moment_of_image,
        }
        counts = {what: len(np.unique(one[one >= 0])) for what, one in keys.items()}
        found = [
            f"{count:,} {what.replace('{:s}', 's' if count > 1 else '')}" for what, count in counts.items() if count
        ]
        found += [f"{len(one.names):,} groups in the column {column}" for column, one in hints.individuals.items()]
        found += described(self.names, self.dataset)
        if found:
            notices.append(Notice(Code.HINTS_FOUND, {"found": found}, (Remedy(Fix.NO_HINTS, {"hints": False}),)))
        backdrop = self.graph.soft.cluster_of_image
        sharing = int(np.count_nonzero(np.bincount(backdrop)[backdrop] > 1))
        if sharing > len(backdrop) / 2:
            notices.append(Notice(Code.SHARED_BACKDROP, {"count": sharing, "images": len(backdrop)}))
        return notices
