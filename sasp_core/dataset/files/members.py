"""Opening a file of a dataset, which may be a member of another. All that reads images or labels comes through here."""

import os
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import IO

from sasp_core.dataset.files.containers.contents import Container, Contents, Source, reading
from sasp_core.dataset.files.kept import Kept
from sasp_core.dataset.kinds import BORDER, IMAGE_SUFFIXES, LIKE_FOLDERS, Kind, kind_of, suffix_of
from sasp_core.settings import ReadOptions

_READERS = {
    Kind.ZIP: ("zips", "Zip"),
    Kind.TAR: ("tars", "Tar"),
    Kind.PARQUET: ("parquet", "Parquet"),
    Kind.ARRAYS: ("arrays", "Arrays"),
    Kind.VIDEO: ("videos", "Video"),
    Kind.VOLUME: ("volumes", "Volume"),
    Kind.DICOM: ("dicom", "Dicom"),
}
"""Each is imported when it is needed, as their libraries take a while."""

_KEPT_OPEN = 48


def open_file(path: Path | str) -> IO[bytes]:
    """A numbered picture comes as an image file."""
    outer, member = located(path)
    return _open_member(outer, member) if member else open(outer, "rb")  # noqa: PTH123


def open_picture(path: Path | str) -> IO[bytes]:
    """So does a DICOM file."""
    return _open_member(os.fspath(path), "") if _is_one_dicom(path) else open_file(path)


def read_picture(path: Path | str) -> bytes:
    with open_picture(path) as file:
        return file.read()


def is_plain(path: Path | str) -> bool:
    """Is it an image file on disk, to which a link can point?"""
    return not located(path)[1] and not _is_one_dicom(path)


def drawn_from(path: Path | str) -> tuple[str, str]:
    """The file whose bytes decide this picture, and its number there. A stored image is its own file, and has none."""
    outer, member = located(path)
    return (outer, member) if member and kind_of(outer) not in LIKE_FOLDERS else (os.fspath(path), "")


def container_of(path: str) -> str:
    """Empty for a file on disk."""
    outer, member = located(path)
    return outer if member else ""


def outermost(path: str) -> str:
    """The file on disk."""
    while (found := located(path))[1]:
        path = found[0]
    return path


def contents_of(path: str, options: ReadOptions) -> Contents:
    with reading(path):
        if os.path.isfile(path) and not os.path.getsize(path):  # noqa: PTH113, PTH202
            raise ValueError("it is empty")
        return _container(path).contents(options)


def stamp(path: Path | str) -> str:
    """Changes with the file on disk. Empty if there is none."""
    text = os.fspath(path)
    try:
        stat = os.stat(text)  # noqa: PTH116  (making a Path costs more than the call)
    except OSError:
        outer, member = located(text)
        return f"{found}|{member!a}" if member and (found := stamp(outer)) else ""
    return f"{text!a}|{stat.st_size}|{stat.st_mtime_ns}|{stat.st_ctime_ns}"


def located(path: Path | str) -> tuple[str, str]:
    """The innermost container and the member's name in it; or the path and ""."""
    text = os.fspath(path)
    borders = [match.end() for match in BORDER.finditer(text)]
    if not borders or os.path.isfile(text):  # noqa: PTH113
        return text, ""
    first = next((end for end in borders if os.path.isfile(text[:end])), None)  # noqa: PTH113
    if first is None:
        return text, ""
    # An archive within an archive is not opened, so a name like one is a folder's.
    end = next(end for end in borders[::-1] if end == first or kind_of(text[:end]) not in (Kind.ZIP, Kind.TAR))
    outer = text[:end] if end == first else f"{text[:first]}#{text[first + 1 : end]}"
    return outer, text[end + 1 :].replace(os.sep, "/")


def has_mark_of_dicom(path: Path | str) -> bool:
    try:
        with open_file(path) as file:
            return file.read(132)[128:] == b"DICM"
    except OSError:
        return False


def _is_one_dicom(path: Path | str) -> bool:
    text = os.fspath(path).replace(os.sep, "/")
    if suffix_of(text) in IMAGE_SUFFIXES:
        return False
    return kind_of(text) is Kind.DICOM or (not drawn_from(path)[1] and has_mark_of_dicom(path))


def _open_member(outer: str, member: str) -> IO[bytes]:
    with reading(outer):
        try:
            return _container(outer).open(member)
        except KeyError:
            raise FileNotFoundError(2, f"it holds no {member}") from None


def _container(path: str) -> Container:
    outer, member = located(path)
    path = f"{outer}#{member}" if member else outer  # one spelling
    return _opened(Source(path, stamp(path), partial(open_file, path)))


def _new_container(source: Source) -> Container:
    module, name = _READERS[kind_of(source.path.replace(os.sep, "/")) or Kind.DICOM]
    return getattr(import_module(f"sasp_core.dataset.files.containers.{module}"), name)(source)


_opened = Kept(_new_container, _KEPT_OPEN)
