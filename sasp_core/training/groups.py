"""The groups that CDRO reweights. They hold a round's training images and nothing else."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from sasp_core.errors import SaspError
from sasp_core.fixes import Fix

_MIN_IMAGES = 4
_MIN_SHARE = 0.02
_SAMPLE = (8, 32)  # half of each group is scored, within these bounds


@dataclass(frozen=True)
class TrainingGroups:
    kind: str
    names: list[str]
    rows: list[int]  # the training images
    group: list[int]  # of each of `rows`
    sample: list[int]  # the fixed training images on which difficulty is measured
    proxy: list[float]
    proxy_error: list[float] = field(default_factory=list)  # the distance that chance gives a group of that size

    @property
    def sizes(self) -> NDArray[np.intp]:
        return np.bincount(self.group)


def one_group(rows: NDArray[np.intp]) -> TrainingGroups:
    return TrainingGroups("none", ["all images"], rows.tolist(), [0] * len(rows), [], [0.0])


def make_groups(
    kind: str,
    rows: NDArray[np.intp],
    name_of_image: NDArray[np.str_],
    domain_of_image: NDArray[np.int32],
    embeddings: NDArray[np.float32],
    seed: int,
) -> TrainingGroups:
    """Groups too small to score are pooled by domain, and what is still too small in one last group."""
    labels = name_of_image[rows].astype(object)
    least = max(_MIN_IMAGES, _MIN_SHARE * len(rows))
    by_domain = np.array([f"small groups of domain {domain + 1}" for domain in domain_of_image[rows]], object)
    for pooled in (by_domain, "other small groups"):
        _, inverse, counts = np.unique(labels, return_inverse=True, return_counts=True)
        labels = np.where((counts[inverse] < least) | (labels == ""), pooled, labels)
    names, group = np.unique(labels, return_inverse=True)
    if len(names) < 2:
        raise SaspError(
            f"CDRO needs at least two groups of {np.ceil(least):.0f} training images, and the {kind} give "
            f"{len(names)}.",
            Fix.REWEIGHT,
        )
    random, members = np.random.default_rng(seed), [rows[group == at] for at in range(len(names))]
    sample = np.concatenate([random.permutation(one)[: np.clip(len(one) // 2, *_SAMPLE)] for one in members])
    sums = np.array([embeddings[one].sum(axis=0) for one in members], float)
    rest = sums.sum(axis=0) - sums
    distance = 1 - (sums * rest).sum(axis=1) / np.maximum(
        np.linalg.norm(sums, axis=1) * np.linalg.norm(rest, axis=1), 1e-12
    )
    sizes, agreement = np.bincount(group), max(np.sum((sums.sum(axis=0) / len(rows)) ** 2), 1e-12)
    by_chance = np.minimum((1 / agreement - 1) * (1 / sizes + 1 / (len(rows) - sizes)) / 2, 1)
    scored = sorted(sample.tolist())
    return TrainingGroups(
        kind, names.tolist(), rows.tolist(), group.tolist(), scored, distance.tolist(), by_chance.tolist()
    )
