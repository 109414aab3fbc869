"""Dataclasses whose fields are arrays with a row each."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

from sasp_core.rows import Rows


@dataclass(frozen=True, eq=False)
class Columns:
    def take(self, which: NDArray[np.bool_] | Rows) -> Self:
        return type(self)(*(getattr(self, one.name)[which] for one in fields(self)))

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        parts = list(parts)
        columns = ([getattr(part, one.name) for part in parts] or [np.empty(0, np.int8)] for one in fields(cls))
        return cls(*map(np.concatenate, columns))
