"""Keeping results away from the files that they are made from."""

import functools
import os
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from sasp_core.errors import SaspError

Places = Path | Iterable[Path] | None

_MAX_HOPS = 40


def check_apart(out: Path, dataset: Places, inputs: Iterable[Path] = ()) -> None:
    """Refuse an `out` where writing could change the dataset or another input, directly or through links."""
    for path in inputs:
        if _is_within(path, out):
            raise SaspError(f"{out} holds {path}, which this command reads. Choose another folder.")
    for place in [dataset] if isinstance(dataset, Path) else dataset or ():
        _check_outside(out, place)


def _is_within(path: Path, folder: Path) -> bool:
    """By identity too, as a file system may ignore case and the form of accents, or be mounted twice."""
    if path.is_relative_to(folder):
        return True
    identity = _identity(folder)
    return identity is not None and path.is_absolute() and identity in map(_identity, (path, *path.parents))


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        stat = path.stat()
    except OSError:
        return None
    return (stat.st_dev, stat.st_ino) if stat.st_ino else None  # some network drives number no file


def _overlap(one: Path, other: Path) -> bool:
    return _is_within(one, other) or _is_within(other, one)


def _loosely(place: str) -> str:
    """The same for every spelling that a file system may take for this one."""
    return unicodedata.normalize("NFD", place).casefold().rstrip(os.sep) + os.sep


def _check_outside(out: Path, dataset: Path) -> None:
    if _overlap(out, dataset):
        raise SaspError(f"{out} overlaps the dataset {dataset}, which SASP never writes to. Choose another folder.")
    folder = _loosely(str(out))
    for link, place in _places_linked(dataset):
        other = _loosely(place)  # a dataset may be a million links, so only those with a like name are looked up
        if (other.startswith(folder) or folder.startswith(other)) and _overlap(out, Path(place)):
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
