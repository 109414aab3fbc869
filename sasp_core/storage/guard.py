"""Keeping results away from the files that they are made from."""

import functools
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from sasp_core.errors import SaspError

Places = Path | Iterable[Path] | None

_MAX_HOPS = 40


def check_apart(out: Path, dataset: Places, inputs: Iterable[Path] = ()) -> None:
    """Refuse an `out` where writing could change the dataset or another input, directly or through links."""
    for path in inputs:
        if path.is_relative_to(out):
            raise SaspError(f"{out} holds {path}, which this command reads. Choose another folder.")
    for place in [dataset] if isinstance(dataset, Path) else dataset or ():
        _check_outside(out, place)


def _check_outside(out: Path, dataset: Path) -> None:
    if out.is_relative_to(dataset) or dataset.is_relative_to(out):
        raise SaspError(f"{out} overlaps the dataset {dataset}, which SASP never writes to. Choose another folder.")
    folder = os.path.join(os.path.normcase(out), "")  # noqa: PTH118  (a dataset may be a million links)
    for link, place in _places_linked(dataset):
        other = os.path.join(os.path.normcase(place), "")  # noqa: PTH118
        if other.startswith(folder) or folder.startswith(other):
            raise SaspError(
                f"{out} overlaps the dataset, which SASP never writes to: {link} is a link to {place}. "
                "Choose another folder."
            )


def _places_linked(root: Path) -> Iterator[tuple[str, str]]:
    """Each link in the dataset, with every place that it passes through. Like the reader, skips hidden folders."""
    real_folder = functools.cache(os.path.realpath)
    pending, seen = [str(root)], {str(root)}
    while pending:
        for entry in _entries(pending.pop()):
            place = entry.path
            with suppress(OSError):  # a loop, which the reader lists as a problem
                if entry.name.startswith(".") and entry.is_dir():
                    continue
                for _ in range(_MAX_HOPS if entry.is_symlink() else 0):
                    target = os.path.join(os.path.dirname(place), os.readlink(place))  # noqa: PTH115, PTH118, PTH120
                    above, name = os.path.split(target.rstrip(os.sep) or os.sep)
                    place = os.path.normpath(os.path.join(real_folder(above), name))  # noqa: PTH118
                    yield entry.path, place
                    if not os.path.islink(place):  # noqa: PTH114
                        break
                if entry.is_dir() and place not in seen:
                    seen.add(place)
                    pending.append(place)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except OSError:  # the reader lists it as a problem
        return []
