"""A stand-in for the user's model that needs no training: it gives each image the labels of its nearest in training.

DINOv2 itself generalises better than the model that it stands in for, and would hide the illusion. So the stand-in
sees each image through only a few random directions, which keep near copies near and blur the rest.
"""

import math
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sasp_core.audits.rungs import SEEDS
from sasp_core.dataset.labels import Regions
from sasp_core.dataset.model import Dataset
from sasp_core.links.analysis import Analysis
from sasp_core.rows import Rows
from sasp_core.search.vectors.neighbours import nearest
from sasp_core.splits.balance import totals_by
from sasp_core.splits.model import Partition, held_out_folds, training_folds

MOST_QUERIES = 2000
"""Only held-out images are sampled. Thinning the training data would remove the very copies that inflate a score."""

_DIRECTIONS_PER_BIT = 1.2  # more images need more directions to be told apart
_SIZES = 3
_RESAMPLES = 40
_SHUFFLES = 4
_HARDLY = 0.1
_LISTED = 48
_METRICS = {
    "classify": "F1",
    "detect": "F1 of box counts",
    "segment": "F1 of mask areas",
    "regress": "F1 of the target's ranges",
}
DISTANCES = "cosine to training data"


def _targets(dataset: Dataset) -> tuple[sparse.csr_array, int]:
    """Per image, what a prediction should match; and the columns of each class. Boxes count by class and size."""
    labels, shape = dataset.labels, (len(dataset), len(dataset.class_names))
    if dataset.task != "detect":
        amounts = labels.share if isinstance(labels, Regions) else np.ones(len(labels))
        return sparse.csr_array((amounts.astype(float), (labels.image_row, labels.class_id)), shape), 1
    areas = np.prod(dataset.boxes.xyxy[:, 2:] - dataset.boxes.xyxy[:, :2], axis=1).round(5)
    columns = labels.class_id * _SIZES + np.searchsorted(np.quantile(areas, np.arange(1, _SIZES) / _SIZES), areas)
    return sparse.csr_array((np.ones(len(labels)), (labels.image_row, columns)), (shape[0], shape[1] * _SIZES)), _SIZES


class StandIn:
    """Each seed has its own directions. Where labels tell no image from another, the score is a cosine instead."""

    def __init__(self, analysis: Analysis, seed: int = 0) -> None:
        self.analysis, self.seed, dataset = analysis, seed, analysis.dataset
        self.targets, self._width = _targets(dataset)
        known = self.targets[np.flatnonzero(dataset.usable)]
        self.has_labels = bool(known.nnz) and bool((known[1:] != known[:-1]).nnz)
        self.metric = _METRICS[dataset.task] if self.has_labels else DISTANCES
        by_content = np.argsort(analysis.features.rank_of_image)
        self._shuffled = np.random.default_rng(seed).permutation(by_content[dataset.usable[by_content]])

    @cached_property
    def views(self) -> list[NDArray[np.float32]]:
        embeddings = self.analysis.features.embeddings
        if not self.has_labels:
            return [embeddings]
        count, mean = round(_DIRECTIONS_PER_BIT * math.log2(max(len(embeddings), 256))), embeddings.mean(axis=0)
        views = []
        for seed in range(self.seed, self.seed + SEEDS):
            directions = np.random.default_rng(seed).standard_normal((embeddings.shape[1], count), np.float32)
            view = embeddings @ directions - mean @ directions
            views.append(view / np.linalg.norm(view, axis=1, keepdims=True).clip(1e-12))
        return views

    def queries(self, partition: Partition) -> Rows:
        """The images that are scored: those that validate, or the test set if none does; a sample if there are many."""
        names = partition.fold_names
        validates = held_out_folds(names) & (np.array(names) != "test")
        is_scored = partition.images_in(validates if validates.any() else held_out_folds(names))
        return np.sort(self._shuffled[is_scored[self._shuffled]][:MOST_QUERIES])

    def _nearest(self, view: NDArray[np.float32], partition: Partition) -> tuple[Rows, Rows, NDArray[np.float32]]:
        queries = self.queries(partition)
        is_training = partition.images_in(training_folds(partition.fold_names)) & self.analysis.dataset.usable
        found = nearest(view, 1, labels=partition.fold_of_image, blocks=[np.flatnonzero(is_training)], queries=queries)
        queries = queries[found.index[queries, 0] >= 0]
        return queries, found.index[queries, 0].astype(np.intp), found.cosine[queries, 0]

    def distances(self, partition: Partition) -> tuple[Rows, Rows, NDArray[np.float32]]:
        """Held-out images, the nearest in training to each in all of DINOv2's directions, and 1 less their cosine."""
        queries, partners, cosines = self._nearest(self.analysis.features.embeddings, partition)
        return queries, partners, 1 - cosines

    def score(self, partitions: list[Partition], *, shuffled: bool = False) -> tuple[float, float]:
        """The mean over seeds, and its spread: the standard deviation over seeds and over resampled images.

        With the labels `shuffled` among the images, that is the score of chance.
        """
        scores, resampled, rng = [], [], np.random.default_rng(self.seed)
        for at in range(SEEDS if self.has_labels else len(partitions)):
            view, partition = self.views[at % len(self.views)], partitions[at % len(partitions)]
            queries, partners, cosines = self._nearest(view, partition)
            weights = np.vstack([np.ones(len(queries)), rng.exponential(size=(_RESAMPLES, len(queries)))])
            for _ in range(_SHUFFLES if shuffled else 1):
                owner = np.arange(len(partition.fold_of_image))
                if shuffled:
                    owner[self._shuffled] = rng.permutation(self._shuffled)
                whole, *others = self.agreement(owner[queries], owner[partners], cosines, weights)
                scores.append(whole)
                resampled += [whole] if shuffled else others
        return float(np.mean(scores)), float(np.std(resampled))

    def holds_out_classes(self, partition: Partition) -> bool:
        """Do many of the scored labels have a class that training has hardly seen? A low score then says nothing."""
        names, counts = partition.fold_names, self.analysis.dataset.counts
        loads, trains = totals_by(partition.fold_of_image, counts, len(names)).toarray(), training_folds(names)
        is_unseen = loads[trains].sum(axis=0) - loads * trains[:, None] < _HARDLY * loads.sum(axis=0)
        is_scored = np.isin(np.arange(len(names)), partition.fold_of_image[self.queries(partition)])
        return bool((loads * is_unseen)[is_scored].sum() > _HARDLY * loads[is_scored].sum())

    def agreement(
        self, queries: Rows, partners: Rows, cosines: NDArray[np.float32], weights: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """For each row of weights: twice what prediction and truth share, over their sum, averaged by class."""
        if not len(queries):
            return np.zeros(len(weights))
        if not self.has_labels:
            return weights @ cosines / weights.sum(axis=1)
        truth, said = self.targets[queries], self.targets[partners]
        shared, true, predicted = (
            (weights @ one).reshape(len(weights), -1, self._width).sum(axis=2)
            for one in (truth.minimum(said), truth, said)
        )
        return (2 * shared / (true + predicted).clip(1e-12)).sum(axis=1) / (true > 0).sum(axis=1).clip(1)


class QuickStandIn:
    """Scores any split of the same images at once, from lists of neighbours.

    An image whose whole list lies in its own fold takes the best of its partners under the split `near`.
    """

    def __init__(self, stand_in: StandIn, near: Partition) -> None:
        self.stand_in, self.queries, lists = stand_in, stand_in.queries(near), []
        if "train" in near.fold_names:  # any of them may come to validate
            self.queries = stand_in.queries(Partition(("a", "b"), near.fold_of_image.clip(max=0)))
        search = partial(nearest, queries=self.queries, blocks=[np.flatnonzero(near.fold_of_image >= 0)])
        for view in stand_in.views:
            found = search(view, _LISTED), search(view, len(near.fold_names), labels=near.fold_of_image)
            index = np.hstack([one.index[self.queries] for one in found])
            cosine = np.hstack([one.cosine[self.queries] for one in found])
            order = np.argsort(-cosine, axis=1, kind="stable")
            lists.append((np.take_along_axis(index, order, 1), np.take_along_axis(cosine, order, 1)))
        self._index, self._cosine = (np.array(some) for some in zip(*lists, strict=True))

    def score(self, partition: Partition) -> float:
        names, fold = partition.fold_names, partition.fold_of_image
        is_scored = np.isin(self.queries, self.stand_in.queries(partition))
        source = np.append(np.where(partition.images_in(training_folds(names)), fold, -1), -1)
        sources = source.astype(np.int16)[self._index]
        trains = (sources >= 0) & (sources != fold[self.queries, None])
        first = trains.argmax(axis=2)
        seed, at = np.nonzero(is_scored & trains.any(axis=2))
        chosen = (seed, at, first[seed, at])
        weights = (seed == np.unique(seed)[:, None]) * 1.0  # a row for each seed
        scores = self.stand_in.agreement(self.queries[at], self._index[chosen], self._cosine[chosen], weights)
        return float(scores.mean()) if len(scores) else 0.0
