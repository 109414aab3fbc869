"""The assignments that SASP's own is compared with: the paper's Algorithm 1, and chance."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

_LARGE = 20
_MAX_COLUMNS = 50
_NODES = 200  # a node limit repeats exactly; a time limit would depend on the machine's load


def at_random(count: int, shares: NDArray[np.float64], seed: int) -> NDArray[np.int32]:
    """Folds of the right sizes, none empty, drawn without regard to anything."""
    spare = np.maximum(shares * count - 1, 1e-9)
    edges = np.round(np.cumsum(spare) / spare.sum() * (count - len(shares))).astype(int)
    sizes = 1 + np.diff(edges, prepend=0)
    # Salted, or a dataset that was itself shuffled with this seed would be put back in order.
    return np.random.default_rng([seed, 0x5A5B]).permutation(np.repeat(np.arange(len(shares), dtype=np.int32), sizes))


def as_in_paper(clusters: sparse.csr_array, shares: NDArray[np.float64], seed: int) -> NDArray[np.int32]:
    """The largest clusters by an integer program, then each other into the fold with the most room."""
    sizes = clusters[:, [0]].toarray().ravel()
    order = np.lexsort((np.random.default_rng(seed).random(len(sizes)), -sizes))
    large = order[: min(_LARGE, np.count_nonzero(sizes > 1))]
    fold_of = np.empty(len(sizes), np.int32)
    room = shares * sizes.sum()
    if len(large):
        totals = clusters.sum(axis=0)
        common = np.union1d([0], np.argsort(-totals, kind="stable")[:_MAX_COLUMNS])
        needed = len(shares) - (len(sizes) - len(large))  # folds that small clusters could not fill
        fold_of[large] = _program(clusters[large][:, common].toarray() / totals[common], shares, needed)
        room -= np.bincount(fold_of[large], sizes[large], len(shares))
    empty = sorted(set(range(len(shares))) - set(fold_of[large].tolist()))
    for at, cluster in enumerate(order[len(large) :], len(large)):
        fold = empty[0] if len(empty) >= len(order) - at else int(room.argmax())
        fold_of[cluster] = fold
        room[fold] -= sizes[cluster]
        empty = [other for other in empty if other != fold]
    return fold_of


def _program(fractions: NDArray[np.float64], shares: NDArray[np.float64], needed: int) -> NDArray[np.intp]:
    """Minimise the summed |load − share| of each fold and column. Variables: x[fold, cluster], then the slacks."""
    from scipy.optimize import Bounds, LinearConstraint, milp

    (count, width), folds = fractions.shape, len(shares)
    loads, slack = sparse.kron(sparse.eye(folds), fractions.T), sparse.eye(folds * width)
    target = np.outer(shares, fractions.sum(axis=0)).ravel()

    def on_choices(matrix: sparse.sparray) -> sparse.sparray:
        return sparse.hstack([matrix, sparse.csr_array((matrix.shape[0], folds * width))])

    constraints = [
        LinearConstraint(sparse.hstack([loads, -slack]), ub=target),
        LinearConstraint(sparse.hstack([loads, slack]), lb=target),
        LinearConstraint(on_choices(sparse.kron(np.ones((1, folds)), sparse.eye(count))), 1, 1),
        LinearConstraint(on_choices(sparse.kron(sparse.eye(folds), np.ones((1, count)))), np.arange(folds) < needed),
    ]
    is_choice = np.arange(folds * (count + width)) < folds * count
    result = milp(
        ~is_choice * 1.0,
        constraints=constraints,
        integrality=is_choice,
        bounds=Bounds(0, 1),
        options={"node_limit": _NODES},
    )
    # At the node limit `success` is False, but `x` is the best assignment found.
    return result.x[is_choice].reshape(folds, count).argmax(axis=0)
