"""All that is known about a dataset before it is split or audited, gathered once."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.frames import Frames, read_frames
from sasp_core.dataset.groups import Groups, read_groups
from sasp_core.dataset.model import Dataset
from sasp_core.dataset.proposals import Proposal, propose_groups
from sasp_core.dataset.reader import read_dataset
from sasp_core.features.extract import Features, extract
from sasp_core.links.domains import find_domains
from sasp_core.links.evidence import Evidence
from sasp_core.links.graph import LinkGraph, link
from sasp_core.links.sequences import is_evident
from sasp_core.links.verdicts import Judged, Verdicts, read_verdicts
from sasp_core.progress import Progress, silent
from sasp_core.search.similarity import Similarity, search
from sasp_core.settings import Settings
from sasp_core.storage import cache

Source = str | Path | Dataset


@dataclass(frozen=True, eq=False)
class Analysis:
    features: Features
    similarity: Similarity
    groups: Groups
    judged: Judged
    graph: LinkGraph

    @classmethod
    def of(
        cls, features: Features, similarity: Similarity, groups: Groups, verdicts: Verdicts, progress: Progress = silent
    ) -> "Analysis":
        judged = Judged(features, verdicts)
        graph = link(Evidence(features, similarity, groups, judged, progress))
        return cls(features, similarity, groups, judged, graph)

    @property
    def dataset(self) -> Dataset:
        return self.features.dataset

    @cached_property
    def domain_of_image(self) -> NDArray[np.int32]:
        """-1 for an image that does not decode."""
        embeddings, textures = self.features.embeddings, self.features.textures
        key = cache.digest("v1", self.similarity.key, textures is None)
        found = cache.remembered(
            "domains", key, lambda: {"domain": find_domains(embeddings, textures, self.dataset.is_decodable)}
        )
        return found["domain"]

    @cached_property
    def frames(self) -> Frames:
        return read_frames(self.dataset)

    @cached_property
    def is_sequence(self) -> bool:
        return is_evident(self.frames, self.features.embeddings)

    @cached_property
    def proposals(self) -> list[Proposal]:
        return propose_groups(self.dataset)


def as_dataset(source: Source, settings: Settings, progress: Progress = silent) -> Dataset:
    if isinstance(source, Dataset):
        return source
    return read_dataset(source, **asdict(settings.read_options), progress=progress)


def analyse(
    source: Source, settings: Settings, progress: Progress = silent, verdicts: Verdicts | None = None
) -> Analysis:
    """By default, under the verdicts that the settings name."""
    dataset = as_dataset(source, settings, progress)
    # Groups and verdicts are read first so that a mistake in them shows before the slow work.
    groups = read_groups(dataset, settings.group_source)
    verdicts = read_verdicts(settings.verdicts) if verdicts is None else verdicts
    features = extract(dataset, settings.feature_options, progress)
    exact = None if settings.search == "auto" else settings.search == "exact"
    similarity = search(features.embeddings, exact=exact, device=settings.device, keep=True, progress=progress)
    return Analysis.of(features, similarity, groups, verdicts, progress)
