"""SASP as a scikit-learn splitter."""

import numbers
import warnings
import zlib
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_consistent_length, check_random_state

from sasp_core.errors import SplitError
from sasp_core.features.imported import unit_rows
from sasp_core.links.graph import link_vectors
from sasp_core.settings import Settings
from sasp_core.splits.make.clustering import planner_for
from sasp_core.splits.make.layout import layout_of
from sasp_core.splits.make.plan import Plan
from sasp_core.splits.make.pool import Pool
from sasp_core.thresholds import FLOOR
from sasp_core.words import few


class SaspKFold(BaseCrossValidator):
    """A scikit-learn splitter whose class-balanced folds part no group, nor two rows with a similarity above τ.

    `split(X, y, groups)` takes embeddings; labels, a matrix of counts per class, or None; and optional groups. It
    raises `SaspError` when there are fewer clusters than folds. It warns, with numbers, when a fold is under half its
    size or cannot score some class. Afterwards `tau_` is the τ used, and `clusters_` and `scenes_` give each row's.

    Args:
        n_splits: The number of folds.
        tau: The similarity above which rows stay together. "auto" chooses it as `sasp split` does, and 1 makes no use
            of similarity.
        random_state: A seed, or a NumPy `RandomState`. Another gives other folds.
        links_only: A looser split: do not keep scenes of near neighbours together.

    Examples:
        >>> import sasp_core as sasp
        >>> folds = sasp.SaspKFold(n_splits=3).split(sasp.embed("survey"))
        >>> [len(train) + len(val) for train, val in folds]
        [240, 240, 240]
    """

    __metadata_request__split = {"groups": True}  # noqa: RUF012  (scikit-learn's own convention)

    def __init__(
        self,
        n_splits: int = 5,
        tau: float | Literal["auto"] = "auto",
        random_state: Any = 0,
        *,
        links_only: bool = False,
    ) -> None:
        self.n_splits = n_splits
        self.tau = tau
        self.random_state = random_state
        self.links_only = links_only

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def _iter_test_masks(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[NDArray[np.bool_]]:
        check_consistent_length(X, y, groups)
        settings, count = (
            Settings.among({"folds": self.n_splits, "tau": self.tau, "links_only": self.links_only}),
            np.shape(X)[0],
        )
        counts, classes = _counts(y, count)
        group = (
            np.full(count, -1) if groups is None else np.unique(np.asarray(groups).astype(str), return_inverse=True)[1]
        )
        graph = link_vectors(group, lambda: unit_rows(X.toarray() if sparse.issparse(X) else X))
        if (units := graph.cluster_of_image.max() + 1) < self.n_splits:
            kind = "rows" if groups is None else "groups"
            raise SplitError(f"{units} {kind} cannot fill {self.n_splits} folds. Use fewer folds.")
        floor, rank = 1.0, np.arange(count)
        if settings.tau != 1:
            # The groups' own threshold is chosen from the automatic τ, whatever τ is given.
            floor = FLOOR if settings.tau == "auto" else min(FLOOR, settings.tau)
            rank = np.array([zlib.crc32(row) for row in graph.similar.embeddings])
        pool = Pool(counts, rank, group, graph, layout_of(settings))
        planner = planner_for(pool, settings.but(seed=self._seed()), floor)
        self.tau_ = planner.choice.tau if settings.tau == "auto" else settings.tau
        plan = planner.at(self.tau_, is_automatic=settings.tau == "auto")
        self.clusters_ = plan.cluster_of_image
        self.scenes_ = plan.cluster_of_image if plan.scene_of_image is None else plan.scene_of_image
        _warn(plan, classes[planner.balanced[1]])
        return (plan.fold_of_image == fold for fold in range(self.n_splits))

    def _seed(self) -> int:
        if isinstance(self.random_state, numbers.Integral):
            return int(self.random_state) % 2**31
        return check_random_state(self.random_state).randint(2**31 - 1)


def _warn(plan: Plan, classes: NDArray[Any]) -> None:
    if plan.fill.min() < 0.5:
        sizes = plan.loads[:, 0].astype(int).tolist()
        warnings.warn(f"Folds are uneven, {sizes}: a cluster has {plan.cluster_sizes.max()} rows.", stacklevel=4)
    lacks = zip(classes, plan.loads[:, 1:].T == 0, strict=True)
    gaps = [f"{name} in folds {(np.flatnonzero(folds) + 1).tolist()}" for name, folds in lacks if folds.any()]
    if gaps:
        warnings.warn(f"Some folds cannot score some classes: {few(gaps)}.", stacklevel=4)


def _counts(y: ArrayLike | None, count: int) -> tuple[sparse.csr_array, NDArray[Any]]:
    """Counts per row and class, and the classes. A continuous target has none."""
    values: Any = y if sparse.issparse(y) else np.asarray([] if y is None else y)
    if values.ndim == 2 and (values.shape[1] > 1 or sparse.issparse(values)):
        counts = sparse.csr_array(values, dtype=np.float64)
        if not (counts.data >= 0).all():
            raise SplitError("A matrix y holds counts per class, which cannot be negative or missing.")
        return counts, np.arange(counts.shape[1])
    if y is None or (values.dtype.kind == "f" and (values % 1 != 0).any()):
        return sparse.csr_array((count, 0)), np.empty(0)
    classes, labels = np.unique(values.ravel(), return_inverse=True)
    return sparse.csr_array((np.ones(count), (np.arange(count), labels))), classes
