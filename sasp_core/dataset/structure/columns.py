"""Columns by name, as rules use them: to pick images by a value, and to balance folds."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.files.text import folded, number, without_thousands
from sasp_core.dataset.model import Dataset
from sasp_core.dataset.structure.groups import Groups, from_values, metadata_column, read_groups
from sasp_core.dataset.tables.measures import ranges_of
from sasp_core.dataset.tables.names import ImageIndex
from sasp_core.dataset.tables.table import key, read_table
from sasp_core.errors import DatasetError
from sasp_core.paths import user_path
from sasp_core.rows import Subset
from sasp_core.settings import GroupSource
from sasp_core.words import few

GROUP = "group"
"""Stands for the groups in use, wherever they come from."""

MOST_VALUES = 100
_FEW_NUMBERS = 10  # so few are categories


def column_names(dataset: Dataset, groups: Groups, source: GroupSource) -> list[str]:
    """The dataset's own, and those of the table of groups."""
    names = [*dataset.metadata, *[GROUP] * bool(groups.names)]
    if source.table:
        table = read_table(user_path(source.table), ImageIndex(dataset.images))
        names += [name for at, name in enumerate(table.headers) if name and at != table.image_column]
    return list(dict.fromkeys(names))


def read_column(name: str, dataset: Dataset, groups: Groups, source: GroupSource) -> Groups:
    own = metadata_column(dataset, name)
    if key(name) == GROUP and groups.names and (source or own is None):
        return groups
    if own is not None:
        return from_values(own)
    if key(name) not in map(key, names := column_names(dataset, groups, source)):
        raise DatasetError(
            f"The dataset has no column {name!r}. It has: {few(names, 20) or 'none'}. A table of groups may bring more."
        )
    return read_groups(dataset, GroupSource(source.table, name))


def read_columns(dataset: Dataset, groups: Groups, source: GroupSource) -> dict[str, Groups]:
    """All but those that are empty, or have several values for one image."""
    columns = {}
    for name in column_names(dataset, groups, source):
        with suppress(DatasetError):
            columns[name] = read_column(name, dataset, groups, source)
    return columns


def with_value(column: Groups, value: str) -> Subset:
    """In any letter case. "3" is also "3.0" and "03", and a date is also its midnight."""
    is_same = [folded(value) in (folded(name), name.removesuffix(" 00:00:00")) for name in column.names]
    return np.isin(
        column.group_of_image, np.flatnonzero(np.logical_or(is_same, _numbers(column.names) == number(value)))
    )


def categories(column: Groups) -> Groups:
    """Numbers go by their quantiles."""
    if (values := as_numbers(column)) is None:
        return column
    is_number, range_of_image = np.isfinite(values), np.full(len(values), -1, np.int32)
    range_of_image[is_number], names = ranges_of(values[is_number])
    return Groups(tuple(names), range_of_image)


def as_numbers(column: Groups) -> NDArray[np.float64] | None:
    """Each image's value or NaN, if the column holds many numbers that are in no doubt, and little else."""
    with suppress(DatasetError):
        if (numbers := many_numbers(column, "The column")) is not None:
            return np.append(numbers, np.nan)[column.group_of_image]
    return None


def many_numbers(column: Groups, title: str) -> NDArray[np.float64] | None:
    """One for each of the column's values. It is an error if their commas can be read in two ways."""
    if np.isfinite(_numbers(column.names)).sum() <= max(_FEW_NUMBERS, 0.8 * len(column.names)):
        return None
    return _numbers(without_thousands(column.names, title))


def _numbers(texts: Sequence[str]) -> NDArray[np.float64]:
    return np.array([value if math.isfinite(value := number(text)) else math.nan for text in texts], float)
