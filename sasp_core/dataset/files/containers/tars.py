"""Tar files, plain or compressed. A plain one is read where it lies."""

import io
import posixpath
import re
import shutil
import tarfile
import warnings
from collections.abc import Callable
from functools import cached_property
from typing import IO

from sasp_core.dataset.files.containers import shards
from sasp_core.dataset.files.containers.contents import COLUMNS, Contents, Source, size_of
from sasp_core.dataset.files.containers.repacked import Put, Repacked
from sasp_core.dataset.files.containers.zips import check_size, checked_name, listed
from sasp_core.settings import ReadOptions

_COMPRESSED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ")
_NO_TEXT = re.compile("[\ud800-\udfff]")

warnings.filterwarnings("ignore", "Duplicate name", module="zipfile")  # it is a listed problem


class Tar:
    def __init__(self, source: Source) -> None:
        self.source, self.repacked = source, None
        self.entry_of: dict[str, tarfile.TarInfo] = {}
        with source.open() as file:
            is_compressed = file.read(6).startswith(_COMPRESSED)
        if is_compressed:
            self.repacked = Repacked(source, self._repack)
        else:
            self.listed = self._walk(self._index)

    def contents(self, options: ReadOptions) -> Contents:
        return self._shard[0]

    def open(self, member: str) -> IO[bytes]:
        return io.BytesIO(self._shard[1]) if member == COLUMNS and self._shard[1] else self._open(member)

    @cached_property
    def _shard(self) -> tuple[Contents, bytes]:
        return shards.with_columns(self.repacked.contents() if self.repacked else self.listed, self._open)

    def _open(self, member: str) -> IO[bytes]:
        if self.repacked:
            return self.repacked.open(member)
        with self.source.open() as file:
            file.seek(self.entry_of[member].offset_data)
            return io.BytesIO(file.read(self.entry_of[member].size))

    def _index(self, name: str, entry: tarfile.TarInfo, _: tarfile.TarFile) -> None:
        self.entry_of[name] = self.entry_of[posixpath.normpath(entry.linkname)] if entry.islnk() else entry

    def _repack(self, put: Put, _: str) -> Contents:
        def keep(name: str, entry: tarfile.TarInfo, archive: tarfile.TarFile) -> None:
            with put(name) as target:
                shutil.copyfileobj(archive.extractfile(entry) or io.BytesIO(), target)

        return self._walk(keep)

    def _walk(self, keep: Callable[[str, tarfile.TarInfo, tarfile.TarFile], None]) -> Contents:
        """An archive that is cut short gives what comes before the cut."""
        names, known, faults, unpacked = [], set(), [], 0
        with self.source.open() as file:
            size = size_of(file)
            with tarfile.open(fileobj=file) as archive:
                try:
                    for entry in iter(archive.next, None):
                        name = checked_name(entry.name, self.source)
                        check_size(unpacked := unpacked + entry.size + tarfile.BLOCKSIZE, size, self.source)
                        is_repeat = entry.islnk() and posixpath.normpath(entry.linkname) in known  # as tar stores one
                        if (is_repeat or (entry.isreg() and not entry.issparse())) and not _NO_TEXT.search(name):
                            keep(name, entry, archive)
                            archive.fileobj.seek(archive.offset - 1)
                            if not archive.fileobj.read(1):
                                raise EOFError
                            names.append(name)
                            known.add(name)
                        elif not entry.isdir():
                            reason = "not read: it is a link, a special file, or has a name that is not valid Unicode"
                            faults.append((ascii(name)[1:-1], reason))
                    archive.fileobj.seek(archive.offset)
                    if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                        raise EOFError  # tarfile takes a damaged header for the end
                except (tarfile.TarError, EOFError):
                    faults.append(("", f"it is damaged or cut short, and only its first {len(names):,} files are read"))
        contents = listed(names)
        contents.faults += faults
        return contents
