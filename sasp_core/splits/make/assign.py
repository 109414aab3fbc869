"""Clusters to folds, balancing every column. Deterministic, and bounded by steps rather than time.

Columns are scaled to sum to 1. The cost is Σ weight[fold] × ‖load[fold] − target[fold]‖², so
`excess`, the load less the target, is all the state there is.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sasp_core.splits.balance import totals_by
from sasp_core.storage.compiled import njit

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

_LARGE = 64  # clusters placed by search before the rest
_REPAIRED = 256  # clusters that may swap in the last repair
_PASSES = 12
_SEARCH_STEPS = 4_000_000
_MAX_KICKS = 200
_GAIN = 1e-13
_PRICES = (2.0, 1.4, 1.0, 1.0)  # points of imbalance that moving 1% of the images must buy, pass by pass


@njit(cache=True, nogil=True)
def _fill(
    starts: Ints,
    columns: Ints,
    values: Floats,
    order: Ints,
    weights: Floats,
    excess: Floats,
    fold_of: Ints,
    members: Ints,
) -> int:
    """Put each cluster, placed or not, where it costs least. Returns how many changed fold."""
    changed = 0
    for cluster in order:
        span, old = range(starts[cluster], starts[cluster + 1]), fold_of[cluster]
        if old >= 0:
            if members[old] == 1:
                continue
            members[old] -= 1
            for at in span:
                excess[old, columns[at]] -= values[at]
        best, least = 0, np.inf
        for fold in range(len(weights)):
            cost = 0.0
            for at in span:
                cost += values[at] * (2 * excess[fold, columns[at]] + values[at])
            cost = cost * weights[fold] - (_GAIN if fold == old else 0)
            if cost < least:
                best, least = fold, cost
        for at in span:
            excess[best, columns[at]] += values[at]
        fold_of[cluster] = best
        members[best] += 1
        changed += best != old
    return changed


@njit(cache=True, nogil=True)
def _move(gram: Floats, dots: Floats, weights: Floats, fold_of: Ints, members: Ints, one: int, to: int) -> float:
    """Move one cluster and return the change in cost. `dots[fold, i]` is cluster i · that fold's excess."""
    old = fold_of[one]
    change = weights[old] * (gram[one, one] - 2 * dots[old, one]) + weights[to] * (gram[one, one] + 2 * dots[to, one])
    for other in range(len(fold_of)):
        dots[old, other] -= gram[one, other]
        dots[to, other] += gram[one, other]
    members[old] -= 1
    members[to] += 1
    fold_of[one] = to
    return change


@njit(cache=True, nogil=True)
def _descend(gram: Floats, dots: Floats, weights: Floats, fold_of: Ints, members: Ints) -> float:
    """Take every move and swap that helps, until none does. Returns the change in cost."""
    total = 0.0
    for _ in range(_PASSES):
        before = total
        for i in range(len(fold_of)):
            for b in range(len(weights)):
                a = fold_of[i]
                cost = weights[a] * (gram[i, i] - 2 * dots[a, i]) + weights[b] * (gram[i, i] + 2 * dots[b, i])
                if a != b and members[a] > 1 and cost < -_GAIN:
                    total += _move(gram, dots, weights, fold_of, members, i, b)
            for j in range(i):
                a, b = fold_of[i], fold_of[j]
                pull = weights[a] * (dots[a, j] - dots[a, i]) + weights[b] * (dots[b, i] - dots[b, j])
                cost = 2 * pull + (weights[a] + weights[b]) * (gram[i, i] + gram[j, j] - 2 * gram[i, j])
                if a != b and cost < -_GAIN:
                    total += _move(gram, dots, weights, fold_of, members, i, b)
                    total += _move(gram, dots, weights, fold_of, members, j, a)
        if total == before:
            break
    return total


@njit(cache=True, nogil=True)
def _search(gram: Floats, dots: Floats, weights: Floats, fold_of: Ints, members: Ints, kicks: Ints) -> Ints:
    """Descend; then swap a few clusters at random and descend again, keeping whatever ends better."""
    _descend(gram, dots, weights, fold_of, members)
    for kick in kicks:
        new_dots, new_folds, new_members, change = dots.copy(), fold_of.copy(), members.copy(), 0.0
        for pair in kick:
            a, b = new_folds[pair[0]], new_folds[pair[1]]
            if a != b:
                change += _move(gram, new_dots, weights, new_folds, new_members, pair[0], b)
                change += _move(gram, new_dots, weights, new_folds, new_members, pair[1], a)
        if change + _descend(gram, new_dots, weights, new_folds, new_members) < -_GAIN:
            dots, fold_of, members = new_dots, new_folds, new_members
    return fold_of


def _scaled(clusters: sparse.csr_array, totals: Floats) -> tuple[sparse.csr_array, Floats]:
    scale = 1 / totals
    scale[0] *= max(1, (len(totals) - 1) / 10) ** 0.5  # a thousand classes must not outvote the folds' sizes
    clusters = clusters.sorted_indices()  # so that rounding does not depend on the order of the images
    clusters.data *= scale[clusters.indices]
    return clusters, scale


def _arrays(matrix: sparse.csr_array) -> tuple[Ints, Ints, Floats]:
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data


@njit(cache=True, nogil=True)
def _nudge(
    starts: Ints,
    columns: Ints,
    values: Floats,
    prices: Floats,
    weights: Floats,
    excess: Floats,
    fold_of: Ints,
    members: Ints,
) -> int:
    """Move each cluster whose move lowers the root of the cost by more than its price. Returns how many moved."""
    cost, moved = (weights * (excess**2).sum(axis=1)).sum(), 0
    for cluster in range(len(fold_of)):
        span, old = range(starts[cluster], starts[cluster + 1]), fold_of[cluster]
        if members[old] == 1 or prices[cluster] ** 2 > cost:
            continue
        leaving = 0.0
        for at in span:
            leaving += weights[old] * values[at] * (values[at] - 2 * excess[old, columns[at]])
        best, least = old, (cost**0.5 - prices[cluster]) ** 2
        for fold in range(len(weights)):
            after = cost + leaving
            for at in span:
                after += weights[fold] * values[at] * (values[at] + 2 * excess[fold, columns[at]])
            if fold != old and after < least:
                best, least = fold, after
        if best != old:
            for at in span:
                excess[old, columns[at]] -= values[at]
                excess[best, columns[at]] += values[at]
            members[old] -= 1
            members[best] += 1
            fold_of[cluster], cost, moved = best, max(least, 0.0), moved + 1
    return moved


def rebalance(
    clusters: sparse.csr_array,
    shares: Floats,
    fold_of_cluster: NDArray[np.int32],
    is_fixed: NDArray[np.bool_] | bool = False,
) -> NDArray[np.int32]:
    """The same folds, but for the moves that buy the most balance for the fewest images. No fold is left empty."""
    fold_of, sizes = fold_of_cluster.astype(np.int64), clusters[:, [0]].toarray().ravel()
    for fold in np.setdiff1d(np.arange(len(shares)), fold_of):
        is_spare = (np.bincount(fold_of)[fold_of] > 1) & np.logical_not(is_fixed)
        if is_spare.any():
            fold_of[np.where(is_spare, np.abs(sizes - shares[fold] * sizes.sum()), np.inf).argmin()] = fold
    totals = clusters.sum(axis=0)
    scaled, scale = _scaled(clusters, totals)
    excess = (totals_by(fold_of, clusters, len(shares)).toarray() - shares[:, None] * totals) * scale
    weights = 1 / (shares**2 * excess.size)  # which makes the root of the cost the imbalance
    members = np.bincount(fold_of, minlength=len(shares))
    for price in _PRICES:
        _nudge(
            *_arrays(scaled), np.where(is_fixed, np.inf, price * sizes / sizes.sum()), weights, excess, fold_of, members
        )
    return fold_of.astype(np.int32)


def assign(clusters: sparse.csr_array, shares: Floats, seed: int, placed: Floats | None = None) -> NDArray[np.int32]:
    """Each cluster's fold. No fold is left empty if there are enough clusters.

    `clusters` has a row of column totals per cluster, the image count first. `placed` is what the
    folds already hold.
    """
    count, random = clusters.shape[0], np.random.default_rng(seed)
    loads = np.zeros((len(shares), clusters.shape[1])) if placed is None else placed
    totals = clusters.sum(axis=0) + loads.sum(axis=0)
    scaled, scale = _scaled(clusters, totals)
    matrix = _arrays(scaled)
    excess = (loads - shares[:, None] * totals) * scale
    fold_of, members = np.full(count, -1), (loads[:, 0] > 0).astype(np.int64)
    # Jitter makes seeds differ without letting a small cluster go before a large one.
    order = np.argsort(-np.add.reduceat(scaled.data**2, scaled.indptr[:-1]) * random.uniform(1, 1.5, count))

    def search(some: Ints, weights: Floats, steps: int) -> None:
        rows = scaled[some].toarray()
        tries = min(_MAX_KICKS, steps // (2 * len(some) ** 2))
        kicks = (len(some) * random.random((tries, 3, 2)) ** 2).astype(np.int64)  # the larger, the likelier
        # Plain sums rather than BLAS, whose rounding varies with the machine.
        gram, dots = scaled[some] @ rows.T, np.ascontiguousarray((scaled[some] @ excess.T).T)
        old, new = fold_of[some], _search(gram, dots, weights, fold_of[some], members.copy(), kicks)
        for folds, sign in ((old, -1), (new, 1)):
            np.add.at(excess, folds, sign * rows)
            np.add.at(members, folds, sign)
        fold_of[some] = new

    # While folds are filling, weights of 1/share keep them in proportion. The repair minimises imbalance itself.
    filling, final = 1 / shares, 1 / shares**2
    _fill(*matrix, order[:_LARGE], filling, excess, fold_of, members)
    search(order[:_LARGE], filling, _SEARCH_STEPS // 10)
    _fill(*matrix, order[_LARGE:], filling, excess, fold_of, members)
    for fold in np.flatnonzero(members == 0):
        if len(spare := order[members[fold_of[order]] > 1]):
            cluster, row = spare[-1], scaled[spare[-1:]].toarray()[0]
            for changed, sign in ((fold_of[cluster], -1), (fold, 1)):
                excess[changed] += sign * row
                members[changed] += sign
            fold_of[cluster] = fold
    search(order[:_REPAIRED], final, _SEARCH_STEPS if count <= 4 * _REPAIRED else 0)
    for _ in range(3):
        if not _fill(*matrix, order, final, excess, fold_of, members):
            break
    return fold_of.astype(np.int32)
