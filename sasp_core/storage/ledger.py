"""Which files in a result's folder are SASP's: the record of what it wrote, held against what is there now."""

import hashlib
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sasp_core.errors import SaspError
from sasp_core.storage.files import patiently, read_stored, write_json

FOLDER = "folder"

Record = Mapping[str, str]
"""Each entry's fingerprint, by its path from the result's folder, with forward slashes."""


class ResultKind:
    """A kind of result. The first of its `files` marks a folder as holding one, and is the last to arrive."""

    def __init__(self, name: str, *files: str, signs: Sequence[str] = (), is_replaceable: bool = True) -> None:
        self.record_name, self.marker, self.files = f".sasp-{name}", files[0], files
        self.signs = signs  # text that SASP's own marker always holds
        self.is_replaceable = is_replaceable  # if not, it needs an empty folder, and no record is kept

    def is_in(self, folder: Path) -> bool:
        """Does the folder hold such a result? Without a record, somebody else's file may have the marker's name."""
        if (folder / self.record_name).is_file():
            return True
        content = (folder / self.marker).read_bytes() if (folder / self.marker).is_file() else b""
        return bool(content) and all(sign.encode() in content for sign in self.signs)

    def reconstruct(self, folder: Path) -> Record:
        """The record that a result without one would have had."""
        return Fingerprints().of_files(folder, self.files)

    def unrecorded(self, folder: Path) -> set[str]:
        """Files that SASP goes on changing after the result has appeared."""
        return set()

    def would_spoil(self, stranger: str, is_folder: bool, new: Record) -> bool:
        """Would somebody else's file, left in place, be taken for part of the new result?"""
        return False


class Fingerprints:
    """What an entry is: a folder, a link to some place, or some bytes. A file is read once, under all its names."""

    def __init__(self) -> None:
        self._known: dict[tuple[object, ...], str] = {}

    def of(self, path: Path | os.DirEntry[str]) -> str:
        if path.is_symlink():
            return f"link:{os.readlink(path)!a}"  # noqa: PTH115
        if not path.is_file():
            return FOLDER if path.is_dir() else "other"
        stat = os.stat(path)  # noqa: PTH116  (on Windows, a DirEntry's own has no inode)
        key = (stat.st_dev, stat.st_ino or os.fspath(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        if key not in self._known:
            with patiently(lambda: Path(path).open("rb")) as file:
                self._known[key] = hashlib.file_digest(file, "sha256").hexdigest()
        return self._known[key]

    def of_files(self, folder: Path, names: Iterable[str]) -> dict[str, str]:
        return {name: self.of(folder / name) for name in names if (folder / name).is_file()}

    def of_tree(self, folder: Path) -> dict[str, str]:
        return {name: self.of(entry) for name, entry in walk(folder)}


def walk(folder: Path, enter: Callable[[str], bool] = lambda _: True) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """The entries under a folder, each folder before its contents. Links are never followed."""
    pending = [""]
    while pending:
        above = pending.pop()
        with os.scandir(folder / above) as scan:
            entries = sorted(scan, key=lambda entry: entry.name)
        for entry in entries:
            name = above + entry.name
            yield name, entry
            if entry.is_dir(follow_symlinks=False) and enter(name):
                pending.append(f"{name}/")


def read_record(folder: Path, kind: ResultKind) -> Record:
    """One that is missing or damaged is reconstructed."""
    try:
        return read_stored(folder / kind.record_name, dict[str, str])
    except SaspError:
        return kind.reconstruct(folder)


def record_files(folder: Path, kind: ResultKind, names: Iterable[str]) -> None:
    """Add files that SASP has just written into an existing result."""
    write_json(folder / kind.record_name, {**read_record(folder, kind), **Fingerprints().of_files(folder, names)})


@dataclass(frozen=True)
class Stock:
    """What a folder holds. Only its `files` may be deleted, and its `folders` once they are empty."""

    files: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    strangers: dict[str, bool] = field(default_factory=dict)  # with whether each is a folder


def take_stock(
    folder: Path, kind: ResultKind, record: Record, prints: Fingerprints, also_enter: Collection[str] = ()
) -> Stock:
    """The record is only ever compared with what is in the folder, so a forged one cannot point outside it."""
    unrecorded = kind.unrecorded(folder) | {kind.record_name}
    folders = {name for name, fingerprint in record.items() if fingerprint == FOLDER}
    for name in {name.rpartition("/")[0] for name in (*record, *unrecorded)}:
        while name:
            folders.add(name)
            name = name.rpartition("/")[0]
    stock = Stock()
    for name, entry in walk(folder, lambda name: name in folders or name in also_enter):
        is_folder = entry.is_dir(follow_symlinks=False)
        if is_folder and name in folders:
            stock.folders.append(name)
        elif not is_folder and (name in unrecorded or (name in record and prints.of(entry) == record[name])):
            stock.files.append(name)
        elif name in record:
            stock.changed.append(name)
        else:
            stock.strangers[name] = is_folder
    return stock
