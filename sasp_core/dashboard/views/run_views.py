"""Finding a dataset's runs and comparisons, for the Train and Results pages."""

from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import streamlit as st

from sasp_core.dashboard.state.navigation import errors_shown
from sasp_core.errors import SaspError
from sasp_core.paths import user_path
from sasp_core.splits.store.manifest import Split
from sasp_core.training.comparison import Comparison
from sasp_core.training.names import runs_folder
from sasp_core.training.runs import Run

Stored = TypeVar("Stored", Run, Comparison)


def runs_of(root: Path) -> dict[str, Run]:
    """Newest first, by `id_of`. The arms of comparisons are among them."""
    return _of_dataset(map(Run, _stored("run.json", 2)), root)


def comparisons_of(root: Path) -> dict[str, Comparison]:
    return _of_dataset(map(Comparison, _stored("compare.json", 1)), root)


def id_of(stored: Run | Comparison) -> str:
    """Its name in the address, which no renaming changes."""
    is_ours = stored.folder.is_relative_to(runs_folder())
    return stored.folder.relative_to(runs_folder()).as_posix() if is_ours else str(stored.folder)


def _stored(marker: str, depth: int) -> list[Path]:
    """The dashboard's own, and any in the folder that the URL names."""
    places = [runs_folder()]
    if extra := st.query_params.get("runs"):
        with errors_shown():
            places.append(user_path(extra))
    found = {path for place in places for level in range(depth + 1) for path in place.glob("*/" * level + marker)}
    finished = [path for path in found if not any(part.endswith(".partial") for part in path.parts)]
    return [path.parent for path in sorted(finished, reverse=True)]


def _of_dataset(candidates: Iterable[Stored], root: Path) -> dict[str, Stored]:
    """One whose dataset has gone is offered for a folder of the same name; the images are checked before use."""
    dated = []
    for stored in candidates:
        with suppress(SaspError, OSError):
            was = Path(stored.spec.dataset)
            if was == root or (was.name == root.name and not was.exists()):
                dated.append((stored.runs[0].made, stored))
    return {id_of(stored): stored for _, stored in sorted(dated, key=lambda pair: -pair[0])}


def is_of(run: Run, split: Split) -> bool:
    """Was it trained on these very folds?"""
    with suppress(OSError):
        return (run.folder / "split" / "folds.csv").read_bytes() == _folds_csv(split)
    return False


@lru_cache(1)
def _folds_csv(split: Split) -> bytes:
    return split.files()["folds.csv"]
