"""Columns that hold a continuous target, and the ranges by which folds balance one."""

import math
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.files.text import number
from sasp_core.dataset.tables.table import key

_FEWEST_VALUES, _FEWEST_WHOLE = 10, 20
_NEARLY_ALL = 0.9
_MOST_RANGES, _PER_RANGE = 10, 10
_MEASURE = re.compile(
    r".*(score|count|yield|price|weight|mass|rating|angle|temperature|density|volume|length|distance|percent(age)?)s?"
    r"|(bone|patient|subject)?age(years|months)?|value|amount|mos"
)
_TARGET = re.compile(r"(target|label|y|output|response)s?")


def is_continuous(header: str, cells: Sequence[str], format: str | None) -> bool:
    """Many numbers. Whole ones may be classes' ids, unless they hardly repeat or the column is called a measure."""
    name, written = key(header), sum(cell not in ("", "NA") for cell in cells)
    cells = [cell for cell in cells if math.isfinite(number(cell))]
    values = set(map(number, cells))
    if format or len(cells) < _NEARLY_ALL * written:
        return format == "targets" and len(values) > 1 and 2 * len(cells) > written
    if len(values) < _FEWEST_VALUES or name.endswith(("id", "index", "idx")):
        return False
    hardly_repeat = len(values) > _NEARLY_ALL * len(cells)
    if any("," in cell for cell in cells):  # "3,5" may be two classes
        return bool(_MEASURE.fullmatch(name)) or (2 * len(values) > len(cells) and not name.endswith("s"))
    if any(value % 1 for value in values):
        return True
    return len(values) >= _FEWEST_WHOLE and (hardly_repeat or bool(_MEASURE.fullmatch(name)))


def is_called_a_target(header: str) -> bool:
    return bool(_TARGET.fullmatch(key(header)))


def ranges_of(values: NDArray[np.float64]) -> tuple[NDArray[np.int32], list[str]]:
    """Each value's range among the quantiles, and the ranges' names. Equal values share one."""
    count = np.clip(len(values) // _PER_RANGE, 2, _MOST_RANGES)
    edges = np.quantile(values, np.arange(1, count) / count, method="inverted_cdf")
    ranges = np.unique(np.searchsorted(edges, values), return_inverse=True)[1].astype(np.int32)
    ends = [(values[ranges == at].min(), values[ranges == at].max()) for at in range(ranges.max() + 1)]
    digits = next((at for at in range(6, 17) if len({f"{low:.{at}g}" for low, _ in ends}) == len(ends)), 17)
    return ranges, [
        f"{low:.{digits}g} to {high:.{digits}g}" if low < high else f"{low:.{digits}g}" for low, high in ends
    ]
