"""From what a user hands in to a Dataset, and to its Analysis."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Union

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sasp_core.dataset.files.members import read_picture
from sasp_core.dataset.model import Dataset, Vectors
from sasp_core.dataset.reader import read_dataset
from sasp_core.dataset.structure.groups import read_groups
from sasp_core.errors import SaspError, check_memory
from sasp_core.features.decode import decode
from sasp_core.features.extract import extract
from sasp_core.features.imported import unit_rows
from sasp_core.links.analysis import Analysis
from sasp_core.links.verdicts import Judged, Verdicts, read_verdicts
from sasp_core.progress import Progress, silent
from sasp_core.search.vectors.similarity import search
from sasp_core.settings import ReadOptions, Settings

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class WithVectors:
    source: "Source"
    vectors: ArrayLike  # one for each row of a list, or else for each image


Source: TypeAlias = Union[str, Path, "pd.DataFrame", Dataset, Analysis, WithVectors]

_READING = {one.name for one in fields(ReadOptions)}


def prepared(source: Source, options: Mapping[str, Any]) -> tuple[Source, Settings]:
    """From a function's arguments. An array of vectors goes with the dataset, and an analysis brings its settings."""
    given = {name: value for name, value in options.items() if value is not None}
    if known := known_of(source):
        _check_read_alike(known, Settings.among({name: given[name] for name in _READING & given.keys()}))
    if not isinstance(given.get("embeddings", ""), str | os.PathLike):
        source, given["embeddings"] = WithVectors(source, given["embeddings"]), None
    return source, Settings.among({**known.settings.given, **given} if known else given)


def _check_read_alike(known: Analysis, asked: Settings) -> None:
    if other := [name for name, value in asked.given.items() if value != getattr(known.dataset.options, name)]:
        raise SaspError(f"This analysis has read its dataset already. Give {other[0]}= to analyse(), and not here.")


def known_of(source: Source) -> Analysis | None:
    return source if isinstance(source, Analysis) else None


def as_dataset(source: Source, settings: Settings, progress: Progress = silent) -> Dataset:
    if isinstance(source, WithVectors):
        return _with_vectors(as_dataset(source.source, settings, progress), source.vectors)
    if isinstance(source, Dataset | Analysis):
        return source if isinstance(source, Dataset) else source.dataset
    return read_dataset(source, **asdict(settings.read_options), progress=progress)


def _with_vectors(dataset: Dataset, given: ArrayLike) -> Dataset:
    names, what = (dataset.listed.files, "rows") if dataset.listed else (dataset.images, "images")
    try:
        vectors = np.asarray(given)
        vectors = np.stack(vectors.tolist()) if vectors.dtype == object and vectors.ndim == 1 else vectors
    except (ValueError, TypeError, RuntimeError) as error:  # the last from a tensor on a GPU
        raise SaspError(f"The embeddings are not vectors of one length: {error}. Give a matrix of numbers.") from error
    if vectors.ndim != 2 or len(vectors) != len(names):
        raise SaspError(
            f"The embeddings have the shape {vectors.shape}, and the dataset has {len(names):,} {what}. "
            "Give one vector for each, in the same order."
        )
    if dataset.listed:
        dataset.listed.check_order(given, "embeddings")
    entries, rows = dataset.entries_and_rows
    entries = entries[np.unique(rows, return_index=True)[1]]  # of a path that is listed twice, the first
    return replace(dataset, vectors=Vectors(dataset.images, unit_rows(_filled(vectors, entries, dataset), entries)))


def _filled(vectors: NDArray[Any], entry_of_image: NDArray[np.intp], dataset: Dataset) -> NDArray[Any]:
    """`embed` gives NaN for an image that does not decode. It needs no vector, so any will do."""
    if vectors.dtype.kind != "f" or not vectors.size:
        return vectors
    rows = np.flatnonzero(np.isnan(vectors[entry_of_image, 0]))
    if not len(rows) or any(_decodes(dataset.paths[row]) for row in rows):
        return vectors
    vectors = vectors.copy()
    vectors[entry_of_image[rows]] = np.random.default_rng(0).standard_normal((len(rows), vectors.shape[1]))
    return vectors


def _decodes(path: str) -> bool:
    try:
        decode(read_picture(path)).load()
    except Exception as error:  # Pillow's plugins raise many types on damaged files
        check_memory(error, path)
        return False
    return True


def analyse(
    source: Source,
    settings: Settings,
    progress: Progress = silent,
    verdicts: Verdicts | None = None,
    known: Analysis | None = None,
) -> Analysis:
    """By default, under the verdicts that the settings name. What an earlier analysis has found is not sought again."""
    dataset, known = as_dataset(source, settings, progress), known_of(source) or known
    # Groups and verdicts are read first so that a mistake in them shows before the slow work.
    groups = read_groups(dataset, settings.group_source)
    verdicts = read_verdicts(settings.verdicts) if verdicts is None else verdicts
    if known and known.dataset is dataset and _finds_alike(known.settings, settings):
        features, similarity = known.features, known.similarity
        if known.judged.verdicts == Judged(features, verdicts).verdicts and _links_alike(known, settings):
            return known
    else:
        features, exact = extract(dataset, settings.feature_options, progress), settings.search != "approximate"
        similarity = search(features.embeddings, exact=exact, device=settings.device, keep=True, progress=progress)
    found = Analysis.of(
        features, similarity, groups, verdicts, progress, uses_hints=settings.hints, folds=settings.fold_count
    )
    return replace(found, settings=settings)


def _finds_alike(one: Settings, other: Settings) -> bool:
    return (one.feature_options, one.search) == (other.feature_options, other.search)


def _links_alike(known: Analysis, settings: Settings) -> bool:
    before = known.settings
    cut, cut_now = (known.holders.to_cut(known.dataset.is_test, one.fold_count) for one in (before, settings))
    return (before.group_source, before.hints) == (settings.group_source, settings.hints) and np.array_equal(
        cut, cut_now
    )
