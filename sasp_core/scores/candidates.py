"""The sets of images on which a model might fail. They are chosen without a look at its errors."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sasp_core.dataset.model import Dataset
from sasp_core.dataset.structure.columns import MOST_VALUES, as_numbers, categories, read_columns
from sasp_core.dataset.structure.groups import Groups
from sasp_core.links.analysis import Analysis
from sasp_core.rows import Rows, Subset
from sasp_core.scores.answers import is_an_answer
from sasp_core.scores.quantities import Quantities, class_titles, quantities_of, tails, targets_of
from sasp_core.splits.demands import one_hot

FEWEST = 10
"""Images in a slice."""

_SMALLEST_SHARE, _LARGEST_SHARE = 0.002, 0.7
_LARGEST_NAMED = 0.95

_Family = tuple[str, list[str], sparse.csr_array]
"""A kind, names and members. Sets with names have a column for each image of the dataset, others for each scored."""


class Origin(NamedTuple):
    kind: str  # column, range, class, scene, domain or neighbourhood
    name: str = ""  # where the set has one
    everywhere: Rows | None = None  # of a set with a name: its images, scored or not
    class_id: int | None = None  # where only the boxes of one class count


@dataclass(frozen=True, eq=False)
class Candidates:
    origins: list[Origin]
    members: sparse.csr_array  # a row for each, a column for each scored image


@dataclass(frozen=True, eq=False)
class Facts:
    """What is known of each image, besides its class and its look."""

    columns: Mapping[str, Groups]  # those with few values, and numbers by their quantiles
    quantities: Quantities  # columns of numbers among them
    answers: list[str]  # the columns that are left out, as they look like a model's output


def facts_of(analysis: Analysis) -> Facts:
    dataset = analysis.dataset
    read = read_columns(dataset, analysis.groups, analysis.settings.group_source)
    columns, quantities = {}, dict(quantities_of(dataset))
    read = {name: column for name, column in read.items() if name not in dataset.class_columns[:1]}
    answers = [name for name in read if is_an_answer(name, dataset)]
    for name, column in read.items():
        if name in answers:
            continue
        if len((coarse := categories(column)).names) <= MOST_VALUES:
            columns[name] = coarse
        if (values := as_numbers(column)) is not None:
            quantities[name] = values
    return Facts(columns, quantities, answers)


def candidates(analysis: Analysis, rows: Rows, facts: Facts, scene_of_image: NDArray[np.int32] | None) -> Candidates:
    """All but the classes."""
    return _large_enough(_families(analysis, rows, facts, scene_of_image), rows)


def classes_of_images(dataset: Dataset, rows: Rows) -> Candidates:
    families = [("class", class_titles(dataset), (dataset.counts > 0).T.tocsr())] if dataset.class_names else []
    families.append(_one("class", "no label", dataset.usable & (dataset.counts.sum(axis=1) == 0)))
    if dataset.task == "regress":
        families.append(("range", *tails("target", targets_of(dataset), rows)))
    return _large_enough(families, rows)


def classes_of_boxes(dataset: Dataset, class_of_entry: NDArray[np.integer]) -> Candidates:
    """Their columns are not images, but the entries: a class in an image."""
    titles, holders = class_titles(dataset), dataset.counts.T.tocsr()
    members = sets_by(class_of_entry)
    sizes = members.sum(axis=1)
    kept = np.flatnonzero((sizes >= FEWEST) & (sizes < len(class_of_entry))).tolist()
    return Candidates([Origin("class", titles[at], holders[[at]].nonzero()[1], at) for at in kept], members[kept])


def sets_by(labels: NDArray[np.integer]) -> sparse.csr_array:
    """A row for each label up to the highest."""
    return one_hot(Groups(("",) * (int(labels.max()) + 1), labels.astype(np.int32))).T.tocsr()


def _one(kind: str, name: str, members: Subset) -> _Family:
    return kind, [name], sparse.csr_array(members[None])


def _large_enough(families: Iterable[_Family], rows: Rows) -> Candidates:
    origins, parts = [], [sparse.csr_array((0, len(rows)))]
    for kind, names, members in families:
        members, whole = (members[:, rows], members) if names else (members, None)
        sizes, most = members.sum(axis=1), _LARGEST_SHARE if kind in ("neighbourhood", "range") else _LARGEST_NAMED
        kept = np.flatnonzero((sizes >= FEWEST) & (sizes <= most * len(rows)))
        origins += [Origin(kind) if whole is None else Origin(kind, names[at], whole[[at]].indices) for at in kept]
        parts.append(members[kept])
    return Candidates(origins, sparse.vstack(parts, format="csr", dtype=np.float32))


def _families(
    analysis: Analysis, rows: Rows, facts: Facts, scene_of_image: NDArray[np.int32] | None
) -> Iterator[_Family]:
    spectrum = analysis.spectrum()
    for name, column in facts.columns.items():
        yield "column", [f"{name} = {value}" for value in column.names], one_hot(column).T.tocsr()
        yield _one("column", f"{name} is blank", column.group_of_image < 0)
    for name, values in facts.quantities.items():
        if np.isfinite(values[rows]).any():
            yield "range", *tails(name, values, rows)
    yield "domain", [], sets_by(analysis.domain_of_image[rows])
    if scene_of_image is not None:
        yield "scene", [], sets_by(scene_of_image[rows])
    atoms, features = sets_by(spectrum.sampled_of_image[rows]), analysis.features
    sizes = atoms.sum(axis=1)
    atoms, sizes, smooth = atoms[sizes > 0], sizes[sizes > 0], spectrum.vectors[: len(sizes)][sizes > 0]
    tokens = (one[rows].astype(np.float32) for one in (features.embeddings, features.textures) if one is not None)
    for points in (
        smooth,
        smooth[:, :8],
        *(means - means.mean(axis=0) for means in (atoms @ one / sizes[:, None] for one in tokens)),
    ):
        yield "neighbourhood", [], _branches(points, sizes, max(FEWEST, _SMALLEST_SHARE * len(rows))) @ atoms


def _branches(points: NDArray[np.floating], sizes: NDArray[np.floating], fewest: float) -> sparse.csr_array:
    """The branches of Ward's tree over the points that hold enough images, so that every scale is tried."""
    from scipy.cluster.hierarchy import leaves_list, ward
    from scipy.spatial.distance import squareform
    from sklearn.metrics import euclidean_distances

    if len(points) < 2:
        return sparse.csr_array((0, len(points)))
    unit = points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-9)
    tree = ward(squareform(euclidean_distances(unit), checks=False))
    order, start = leaves_list(tree), np.empty(2 * len(points) - 1, np.intp)
    start[order] = np.arange(len(points))
    for node, (a, b) in enumerate(tree[:, :2].astype(int).tolist(), len(points)):
        start[node] = min(start[a], start[b])
    end, before = start + np.append(np.ones(len(points)), tree[:, 3]).astype(int), np.append(0, sizes[order].cumsum())
    kept = np.flatnonzero(before[end] - before[start] >= fewest)
    leaves = np.concatenate([order[:0], *(order[start[node] : end[node]] for node in kept)])
    starts = np.append(0, np.cumsum((end - start)[kept]))
    return sparse.csr_array((np.ones(len(leaves)), leaves, starts), shape=(len(kept), len(points)))
