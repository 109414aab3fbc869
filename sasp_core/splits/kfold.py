"""SASP as a scikit-learn splitter."""

import numbers
import warnings
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_consistent_length, check_random_state

from sasp_core.errors import SplitError
from sasp_core.features.imported import unit_rows
from sasp_core.links.proven import Evidence, star
from sasp_core.search.components import components
from sasp_core.search.similarity import search
from sasp_core.settings import Settings
from sasp_core.splits.layout import layout_of
from sasp_core.splits.planner import LOWEST_AUTO_TAU, Planner, forest_of_means, no_forest
from sasp_core.words import few


class SaspKFold(BaseCrossValidator):
    """Class-balanced folds that never part a group, nor two rows with a cosine above τ.

    `split(X, y, groups)` takes embeddings; labels, a matrix of counts per class, or None; and
    optional groups. `tau="auto"` chooses τ as `sasp split` does, and `tau=1` links no rows by
    similarity. Once split, `tau_` is the τ used and `clusters_` each row's cluster.

    Raises `SplitError`, a `ValueError`, when there are fewer clusters than folds. Warns, with
    numbers, when a fold is under half its size or cannot score some class.
    """

    __metadata_request__split = {"groups": True}  # noqa: RUF012  (scikit-learn's own convention)

    def __init__(self, n_splits: int = 5, tau: float | Literal["auto"] = "auto", random_state: Any = 0) -> None:
        self.n_splits = n_splits
        self.tau = tau
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def _iter_test_masks(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[NDArray[np.bool_]]:
        check_consistent_length(X, y, groups)
        settings = Settings(folds=self.n_splits, tau=self.tau)
        count, layout = np.shape(X)[0], layout_of(settings)
        group = (
            np.arange(count) if groups is None else np.unique(np.asarray(groups).astype(str), return_inverse=True)[1]
        )
        links = star(group, Evidence.group)
        units = components(count, links.a, links.b)
        if units.max() + 1 < self.n_splits:
            kind = "rows" if groups is None else "groups"
            raise SplitError(f"{units.max() + 1} {kind} cannot fill {self.n_splits} folds. Use fewer folds.")
        images = means = no_forest()
        if self.tau != 1:
            embeddings = unit_rows(X.toarray() if sparse.issparse(X) else X)
            floor = LOWEST_AUTO_TAU if self.tau == "auto" else self.tau
            images = search(embeddings, exact=True).forest(floor)
            means = means if groups is None else forest_of_means(embeddings, group, floor)
        seed = self.random_state
        seed = int(seed) if isinstance(seed, numbers.Integral) else check_random_state(seed).randint(2**31 - 1)
        counts, classes = _counts(y, count)
        planner = Planner(counts, units, images, means, layout, seed)
        self.tau_ = planner.choice.tau if self.tau == "auto" else float(self.tau)
        plan = planner.at(self.tau_)
        self.clusters_ = plan.cluster_of_image
        if plan.fill.min() < 0.5:
            sizes = plan.loads[:, 0].astype(int).tolist()
            warnings.warn(f"Folds are uneven, {sizes}: a cluster has {plan.cluster_sizes.max()} rows.", stacklevel=3)
        missing = zip(classes[np.flatnonzero(counts.sum(axis=0))], plan.loads[:, 1:].T == 0, strict=True)
        if gaps := [f"{name} in folds {(np.flatnonzero(gap) + 1).tolist()}" for name, gap in missing if gap.any()]:
            warnings.warn(f"Some folds cannot score some classes: {few(gaps)}.", stacklevel=3)
        return (plan.fold_of_image == fold for fold in range(self.n_splits))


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
