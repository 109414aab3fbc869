"""Which of many sets of images have more errors than chance gives to the worst of them?

Errors go together within a cluster, so chance moves whole clusters. An error counts by how far it exceeds the mean of
its stratum.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sasp_core.rows import Subset

Floats = NDArray[np.float64]

_PERMUTATIONS, _AT_ONCE = 400, 50
_PRIOR = 5  # images at the overall variance, which each stratum starts with
_ROUNDING = 1e-9
_WITHIN = 1 / 3  # of the level, which the test inside clusters adds to it


@dataclass(frozen=True, eq=False)
class Errors:
    """A value for each scored image, or for each class in each."""

    error: Floats
    stratum: NDArray[np.integer]  # an error is compared with the others of its stratum
    cluster: NDArray[np.integer]
    labels: NDArray[np.integer]  # how many it is about

    def residuals(self, among: Subset | None = None) -> Floats:
        """Less the mean of each stratum `among` these."""
        among = np.ones(len(self.error), bool) if among is None else among
        means = np.bincount(self.stratum, self.error * among) / np.maximum(np.bincount(self.stratum, among), 1)
        return _unless_rounding(self.error - means[self.stratum])


def excesses(
    members: sparse.csr_array, errors: Errors, among: Subset, level: float, cuts_across: Subset | None = None
) -> Floats:
    """Each set's excess of errors `among` these images, as a multiple of the bar.

    With errors at random, any set exceeds 1 in a share `level` of all cases. Sets that may `cut across` clusters, as
    a column's values can, are also compared with the rest of each cluster.
    """
    residual, rows = errors.residuals(among), np.flatnonzero(among)
    if not members.shape[0] or not residual[rows].any():
        return np.zeros(members.shape[0])
    cluster, block = _in_blocks(errors.cluster[rows], errors.stratum[rows])
    holds = sparse.csr_array((np.ones(len(rows)), (rows, cluster)), shape=(len(among), len(block)))
    scaled = replace(errors, error=residual / _noise(residual, errors.labels, among)).residuals(among)
    found = _between(members, holds, scaled, _variance(scaled, errors.stratum, among), block, level)
    if cuts_across is not None and cuts_across.any():
        at = np.flatnonzero(cuts_across)
        found[at] = np.maximum(found[at], _within(members[at], holds, residual, errors.labels, _WITHIN * level))
    return found


def _unless_rounding(values: Floats) -> Floats:
    return np.where(np.abs(values) > _ROUNDING, values, 0)


def _in_blocks(cluster: NDArray[np.integer], stratum: NDArray[np.integer]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The clusters, numbered anew in the order of their blocks; and each one's block, by its commonest stratum."""
    cluster, count = np.unique(cluster, return_inverse=True)[1], stratum.max() + 1
    pairs, sizes = np.unique(cluster * count + stratum, return_counts=True)
    pairs = pairs[np.argsort(-sizes, kind="stable")]
    commonest = pairs[np.unique(pairs // count, return_index=True)[1]] % count
    order = np.argsort(commonest, kind="stable")
    return np.argsort(order)[cluster], np.unique(commonest[order], return_inverse=True)[1]


def _variance(residual: Floats, key: NDArray[np.integer], among: Subset) -> Floats:
    """Of each error, by the others with its key."""
    sums, sizes = np.bincount(key, residual**2 * among), np.bincount(key, among)
    return ((sums + _PRIOR * np.mean(residual[among] ** 2)) / (sizes + _PRIOR))[key]


def _noise(residual: Floats, labels: NDArray[np.integer], among: Subset) -> Floats:
    """With two boxes, chance alone can miss them all, and with fifty it cannot.

    It is never less than independent misses would give, although rare ones may have spared all the images with two.
    """
    counts, seen = np.maximum(labels, 1), _variance(residual, np.ceil(2 * np.log2(labels + 1)).astype(int), among)
    return np.sqrt(np.maximum(seen, np.mean((residual**2 * counts)[among]) / counts))


def _between(
    members: sparse.csr_array,
    holds: sparse.csr_array,
    residual: Floats,
    variance: Floats,
    block: NDArray[np.intp],
    level: float,
) -> Floats:
    """Do a set's clusters fail more than others? Clusters change places with the others of their block."""
    sizes, sums, apart = holds.sum(axis=0), residual @ holds, variance @ holds
    together = (sums**2 - residual**2 @ holds).sum() / max(apart @ (sizes - 1), 1e-300)
    deviation = np.sqrt(apart * (1 + (sizes - 1) * np.clip(together, 0, 1)))
    weights = (members @ holds.multiply(deviation / sizes).tocsr()).astype(np.float32)
    counts, values = np.bincount(block), sums / deviation
    values = _unless_rounding(values - (np.bincount(block, values) / counts)[block]).astype(np.float32)
    of_block = np.bincount(block, values**2) / np.maximum(counts - 1, 1)
    totals = weights @ sparse.csr_array((np.ones(len(block), np.float32), (np.arange(len(block)), block)))
    squares = weights.power(2) @ of_block[block].astype(np.float32)
    spread = squares - totals.power(2) @ (of_block / counts)
    scale = np.where(spread > 1e-3 * squares, 1 / np.sqrt(np.maximum(spread, 1e-30)), 0)
    random, ends, shuffled, highest = np.random.default_rng(0), counts.cumsum(), np.tile(values, (_AT_ONCE, 1)), []
    parts = [shuffled[:, ends[at] - counts[at] : ends[at]] for at in np.flatnonzero(of_block)]
    for _ in range(_PERMUTATIONS // _AT_ONCE):
        for part in parts:
            random.permuted(part, axis=1, out=part)
        highest.append(((weights @ shuffled.T) * scale[:, None]).max(axis=0))
    return weights @ values * scale / _bar(highest, level)


def _within(
    members: sparse.csr_array, holds: sparse.csr_array, residual: Floats, labels: NDArray[np.integer], level: float
) -> Floats:
    """Does a set fail more than the rest of its own clusters? Each cluster's contrast takes a sign at random."""
    holds = holds[:, holds.sum(axis=0) > 1]
    sizes = holds.sum(axis=0)
    own = _unless_rounding(residual - holds @ (residual @ holds / sizes)) * holds.sum(axis=1)
    contrasts, shares = members @ holds.multiply(own[:, None]).tocsr(), members @ holds.multiply(1 / sizes).tocsr()
    seen, counts = contrasts.power(2).sum(axis=1), np.maximum(labels, 1)
    # Rare errors that the rest has escaped by luck give contrasts of one sign, but smaller than chance's own.
    noise = holds.multiply((own**2 @ counts / max((sizes - 1).sum(), 1) / counts)[:, None]).tocsr()
    inside = members @ noise
    usual = (inside - 2 * shares.multiply(inside)).sum(axis=1) + shares.power(2) @ noise.sum(axis=0)
    scale = np.where(seen > _ROUNDING, 1 / np.sqrt(np.maximum(seen, _ROUNDING)), 0)
    random, highest = np.random.default_rng(0), []
    for _ in range(_PERMUTATIONS // _AT_ONCE):
        signs = random.choice([-1.0, 1.0], (len(sizes), _AT_ONCE))
        highest.append(((contrasts @ signs) * scale[:, None]).max(axis=0))
    return contrasts.sum(axis=1) / np.sqrt(np.maximum(seen, usual) + _ROUNDING) / _bar(highest, level)


def _bar(highest: list[Floats], level: float) -> float:
    """What a share `level` of the permutations reach. A tie with it is not enough."""
    return max(0, float(np.quantile(highest, 1 - level, method="higher"))) + 1e-3
