"""All the slow evidence about a dataset, gathered once."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.frames import Frames, read_frames
from sasp_core.dataset.groups import Groups, read_groups
from sasp_core.dataset.model import Dataset
from sasp_core.dataset.proposals import Proposal, propose_groups
from sasp_core.dataset.reader import read_dataset
from sasp_core.features.extract import Features, extract
from sasp_core.links.domains import find_domains
from sasp_core.links.proof import Proof, prove
from sasp_core.links.proven import Evidence, star
from sasp_core.links.sequences import is_evident
from sasp_core.links.verdicts import Verdicts, read_verdicts
from sasp_core.progress import Progress, silent
from sasp_core.search.components import merged
from sasp_core.search.similarity import Similarity, search
from sasp_core.settings import Settings
from sasp_core.storage import cache

Source = str | Path | Dataset


@dataclass(frozen=True, eq=False)
class Analysis:
    features: Features
    similarity: Similarity
    proof: Proof
    groups: Groups

    @property
    def dataset(self) -> Dataset:
        return self.features.dataset

    @cached_property
    def unit_of_image(self) -> NDArray[np.int32]:
        """The clusters that proven links make."""
        links = star(self.groups.group_of_image, Evidence.group)
        return merged(self.proof.scene_of_image, links.a, links.b)

    @cached_property
    def domain_of_image(self) -> NDArray[np.int32]:
        embeddings, textures = self.features.embeddings, self.features.textures
        key = cache.digest("v1", self.similarity.key, textures is None)
        return cache.remembered("domains", key, lambda: {"domain": find_domains(embeddings, textures)})["domain"]

    @cached_property
    def frames(self) -> Frames:
        return read_frames(self.dataset)

    @cached_property
    def is_sequence(self) -> bool:
        return is_evident(self.frames, self.features.embeddings)

    @cached_property
    def proposals(self) -> list[Proposal]:
        return propose_groups(self.dataset)

    def judged(self, groups: Groups, verdicts: Verdicts) -> "Analysis":
        """The same evidence under other groups and verdicts, which costs nothing."""
        return Analysis(self.features, self.similarity, replace(self.proof, all_verdicts=verdicts), groups)


def as_dataset(source: Source, settings: Settings, progress: Progress = silent) -> Dataset:
    if isinstance(source, Dataset):
        return source
    return read_dataset(
        source, format=settings.format, images=settings.images, labels=settings.labels, progress=progress
    )


def verdicts_for(settings: Settings) -> Verdicts:
    return read_verdicts(Path(settings.verdicts) if settings.verdicts else None)


def analyse(source: Source, settings: Settings, progress: Progress = silent) -> Analysis:
    dataset = as_dataset(source, settings, progress)
    # Groups and verdicts are read first so that a mistake in them shows before the slow work.
    groups, verdicts = read_groups(dataset, settings.group_source), verdicts_for(settings)
    features = extract(dataset, settings.feature_options, progress)
    if features.dataset is not dataset:
        groups = read_groups(features.dataset, settings.group_source)
    exact = None if settings.search == "auto" else settings.search == "exact"
    similarity = search(features.embeddings, exact=exact, device=settings.device, keep=True, progress=progress)
    return Analysis(features, similarity, prove(features, verdicts, progress), groups)


def embed(dataset: Source, *, progress: Progress = silent, **options: Any) -> NDArray[np.float32]:
    """One unit-length DINOv2 vector for each of `dataset.images`, in order; NaN where an image will not decode.

    Options: `embedder`, `device`, `ray`.
    """
    settings = Settings(**{**options, "overlap": False})
    dataset = as_dataset(dataset, settings, progress)
    features = extract(dataset, settings.feature_options, progress)
    embeddings = np.full((len(dataset), features.embeddings.shape[1]), np.nan, np.float32)
    embeddings[[dataset.row_of_image[image] for image in features.dataset.images]] = features.embeddings
    return embeddings
