"""Domains: broad families of images, such as a site or a camera, found by a normalised cut and without metadata."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sasp_core.features.extract import Features
from sasp_core.search.vectors.neighbours import nearest

MAX_DOMAINS = 20
_SAMPLE = 3000
_NEIGHBOURS = 8
_FAINT = 0.005  # of each image's links, spread over all that resemble it, so that no burst of copies is an island
_MIN_SHARE = 0.01


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The smoothest functions on the neighbour graph of a sample of the images."""

    values: NDArray[np.float64]  # rising from 0. The k-th is small if k parts are nearly separate.
    vectors: NDArray[np.float32]  # a row per sampled image
    sampled_of_image: NDArray[np.int32]  # the closest sampled image; -1 for one that does not decode

    def natural_parts(self) -> int:
        """The number of parts after which one more would cost the most."""
        most = min(MAX_DOMAINS, len(self.values) - 1)
        if most <= 2:
            return min(2, len(self.values))
        gaps = np.diff(self.values) / (self.values[1:] + 0.01)
        return 2 + int(gaps[1:most].argmax())

    def domains(self, parts: int) -> NDArray[np.int32]:
        """Each image's domain, numbered from the largest. A speck joins the part closest to it."""
        from sklearn.cluster import KMeans

        points = _unit(self.vectors[:, :parts])
        parts = min(parts, len(np.unique(points.round(4), axis=0)))
        model = KMeans(parts, n_init=8, random_state=0).fit(points)
        distances = model.transform(points)
        sizes = np.bincount(model.labels_, minlength=parts)
        distances[:, sizes < min(_MIN_SHARE * len(points), sizes.max())] = np.inf
        part = distances.argmin(axis=1)
        number = np.argsort(np.argsort(-np.bincount(part, minlength=parts), kind="stable"))
        return np.append(number[part], -1).astype(np.int32)[self.sampled_of_image]


def spectrum_of(features: Features, parts: int) -> Spectrum:
    """Good for up to this many parts. It goes by patch tokens, which tell a site better than a subject."""
    from scipy.linalg import eigh

    source = features.embeddings if features.textures is None else features.textures
    rows = np.flatnonzero(features.dataset.is_decodable)
    sample = rows[np.argsort(features.rank_of_image[rows])[:_SAMPLE]]  # digests are as good as random
    centre, count = source[sample].astype(np.float32).mean(axis=0), len(sample)
    points = anchors = _unit(source[sample] - centre)
    if features.textures is not None:
        layers = features.traits(sample)[0]
        points = _unit(np.hstack([anchors, _unit((layers - layers.mean(axis=0)) / (layers.std(axis=0) + 1e-6))]))
    resemblance = np.maximum(points @ points.T, 0) ** 2 + 1e-3
    links = _FAINT * _NEIGHBOURS * resemblance / resemblance.sum(axis=1, keepdims=True)
    neighbours = nearest(points, _NEIGHBOURS).index
    here, slot = np.nonzero(neighbours >= 0)
    links[here, neighbours[here, slot]] += 1
    links = links + links.T
    scale = links.sum(axis=1) ** -0.5
    values, vectors = eigh(links * scale * scale[:, None], subset_by_index=[max(0, count - parts - 1), count - 1])

    sampled_of_image = np.full(len(source), -1, np.int32)
    others = np.setdiff1d(rows, sample)
    for strip in np.array_split(others, len(others) // 2000 + 1):
        sampled_of_image[strip] = ((source[strip] - centre) @ anchors.T).argmax(axis=1)
    sampled_of_image[sample] = np.arange(count)
    return Spectrum(1 - values[::-1].astype(float), np.ascontiguousarray(vectors[:, ::-1]), sampled_of_image)


def _unit(vectors: NDArray[np.floating]) -> NDArray[np.float32]:
    return (vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)).astype(np.float32)
