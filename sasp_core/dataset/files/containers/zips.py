"""Zip files, and the checks that every archive must pass."""

import io
import posixpath
import re
import zipfile
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import IO

from sasp_core.dataset.files.containers.contents import Contents, Source, size_of
from sasp_core.errors import DatasetError
from sasp_core.settings import ReadOptions

MAX_RATIO, ALWAYS_ALLOWED = 100, 10**9
"""An archive may unpack to this many times its own size, or else to this many bytes."""

_READ_WHOLE = 2**26
_IS_UTF8, _IS_ENCRYPTED = 0x800, 0x1


def checked_name(name: str, source: Source) -> str:
    path = posixpath.normpath(name.replace("\\", "/"))
    if re.match(r"/|[A-Za-z]:/|\.\.(/|$)", path):
        raise DatasetError(f"{source.path} names a path outside itself, {name[:100]!a}, so none of it is read.")
    return path


def check_size(unpacked: int, packed: int, source: Source) -> None:
    if unpacked > max(ALWAYS_ALLOWED, MAX_RATIO * packed):
        raise DatasetError(
            f"{source.path} unpacks to more than {ALWAYS_ALLOWED // 10**9} GB and {MAX_RATIO} times its own size, "
            "the limit. If you trust it, unpack it and open the folder."
        )


def listed(names: Iterable[str]) -> Contents:
    uses = Counter(names)
    repeats = [(name, "the archive holds it twice, and the last is read") for name, count in uses.items() if count > 1]
    return Contents(files=list(uses), faults=repeats)


class Zip:
    def __init__(self, source: Source) -> None:
        size = size_of(file := source.open())
        self.archive = zipfile.ZipFile(file)
        entries = [(checked_name(_name(one), source), one) for one in self.archive.infolist()]
        check_size(sum(one.file_size for _, one in entries), size, source)
        self.entries = [(name, one) for name, one in entries if not one.filename.endswith(("/", "\\"))]
        self.entry_of = dict(self.entries)

    def contents(self, options: ReadOptions) -> Contents:
        if any(one.flag_bits & _IS_ENCRYPTED for _, one in self.entries):
            raise ValueError("it needs a password. Unpack it, and open the folder")
        return listed(name for name, _ in self.entries)

    def open(self, member: str) -> IO[bytes]:
        """Read whole, a member is checked against its checksum, and quick to seek in."""
        entry = self.entry_of[member]
        return io.BytesIO(self.archive.read(entry)) if entry.file_size < _READ_WHOLE else self.archive.open(entry)


def _name(entry: zipfile.ZipInfo) -> str:
    """macOS and Linux write UTF-8 without saying so."""
    with suppress(UnicodeError):
        if not entry.flag_bits & _IS_UTF8:
            return entry.filename.encode("cp437").decode()
    return entry.filename
