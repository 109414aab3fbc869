"""The cache: features by image content in SQLite, whole-dataset results and repacked containers as files.

Both survive a kill and simultaneous processes. Whatever fails its checksum counts as absent.
"""

import errno
import hashlib
import io
import os
import re
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import fields
from pathlib import Path
from typing import IO, Any, TypeVar

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from sasp_core.errors import SaspError, cause_of
from sasp_core.storage.files import replacing, write_whole
from sasp_core.storage.folders import cache_folder

Arrays = Mapping[str, NDArray[Any]]
T = TypeVar("T")

_DATABASE = "features-v1.sqlite"
_DATABASE_FILES = (_DATABASE, f"{_DATABASE}-wal", f"{_DATABASE}-shm")
_RESULT = re.compile(r"\.?\w+-[0-9a-f]{32}\.(npz|zip)(\.\w+\.partial)?")
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
_KEYS_PER_QUERY = 900
_POLL_SECONDS = 0.001  # the lock is held for less than that, and by default a second comer would sleep for 0.05


def _transaction(work: Callable[[sqlite3.Connection], T]) -> T:
    """A damaged database is started afresh."""
    path = cache_folder() / _DATABASE
    lock = FileLock(f"{path}.lock")

    def attempt() -> T:
        with ExitStack() as stack:
            # Switching to WAL does not wait for other processes as ordinary statements do.
            with lock.acquire(poll_interval=_POLL_SECONDS):
                database = stack.enter_context(closing(sqlite3.connect(path, timeout=120)))
                database.executescript(
                    "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; CREATE TABLE IF NOT EXISTS"
                    " features (kind TEXT, key TEXT, crc INTEGER, value BLOB, PRIMARY KEY (kind, key))"
                )
            return work(stack.enter_context(database))

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            return attempt()
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF not in _DAMAGE:
                raise
        with lock:
            for name in _DATABASE_FILES:
                path.with_name(name).unlink(missing_ok=True)
        return attempt()
    except (sqlite3.DatabaseError, OSError) as error:
        raise _unusable(error) from error


def _unusable(error: Exception) -> SaspError:
    folder = cache_folder()
    clearing = "Empty it with sasp cache --clear, or set" if folder.is_dir() and os.access(folder, os.W_OK) else "Set"
    return SaspError(
        f"The cache in {folder} cannot be used: {cause_of(error)}. {clearing} SASP_CACHE to a folder that you can "
        "write to, on a disk with room."
    )


@contextmanager
def writing(path: Path) -> Iterator[IO[bytes]]:
    """A large file of the cache, which appears whole or not at all."""
    file = None
    try:
        with replacing(path) as partial, partial.open("wb") as file:
            yield file
    except OSError as error:
        if file and error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise  # from what was being read
        raise _unusable(error) from error


def fetch(kind: str, keys: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    """The (key, value) pairs that are present and undamaged, in no particular order."""
    for key, crc, value in _select("key, crc, value", kind, keys):
        if isinstance(value, bytes) and zlib.crc32(value) == crc:
            yield key, value


def present(kind: str, keys: Sequence[str]) -> set[str]:
    """The keys that have a value. Only the index is read, so a value may yet prove damaged."""
    return {key for (key,) in _select("key", kind, keys)}


def _select(columns: str, kind: str, keys: Sequence[str]) -> Iterator[tuple[Any, ...]]:
    def rows(some: Sequence[str]) -> list[tuple[Any, ...]]:
        query = f"SELECT {columns} FROM features WHERE kind = ? AND key IN ({','.join('?' * len(some))})"
        return _transaction(lambda database: database.execute(query, (kind, *some)).fetchall())

    for start in range(0, len(keys), _KEYS_PER_QUERY):
        yield from rows(keys[start : start + _KEYS_PER_QUERY])


def store(entries: Iterable[tuple[str, str, bytes]]) -> None:
    """Save (kind, key, value) entries."""
    rows = [(kind, key, zlib.crc32(value), value) for kind, key, value in entries]
    _transaction(lambda database: database.executemany("INSERT OR REPLACE INTO features VALUES (?, ?, ?, ?)", rows))


def digest(*parts: object) -> str:
    """A key for `remembered`, from arrays and plain values."""
    running = hashlib.sha256()
    for part in parts:
        running.update(np.ascontiguousarray(part).data if isinstance(part, np.ndarray) else repr(part).encode())
        running.update(b"\0")
    return running.hexdigest()[:32]


def result_path(name: str, key: str) -> Path:
    return cache_folder() / "results" / f"{name}-{key}.npz"


def _checksum(content: bytes | memoryview) -> bytes:
    """It follows the archive, whose own checksums cover neither its index nor, as NumPy reads it, the shapes."""
    return zlib.crc32(content).to_bytes(4)


def recall(name: str, key: str) -> Arrays | None:
    try:
        content = result_path(name, key).read_bytes()
    except OSError:
        return None
    if len(content) <= 4 or _checksum(memoryview(content)[:-4]) != content[-4:]:
        return None
    with np.load(io.BytesIO(content)) as saved:
        return dict(saved)


def remembered(name: str, key: str, compute: Callable[[], Arrays]) -> Arrays:
    """The arrays saved under this name and key, computed first if there are none."""
    if (arrays := recall(name, key)) is None:
        arrays = compute()
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **arrays)
        buffer.write(_checksum(buffer.getbuffer()))
        with suppress(OSError):  # a full disk costs the next run some time, and this one nothing
            write_whole(result_path(name, key), buffer.getbuffer())
    return arrays


def cached(kind: type[T], key: str | None, compute: Callable[[], T]) -> T:
    """A dataclass of arrays, from the cache if there is a key."""
    if key is None:
        return compute()

    def arrays() -> Arrays:
        record: Any = compute()
        return {one.name: getattr(record, one.name) for one in fields(record)}

    return kind(**remembered(kind.__name__.lower(), key, arrays))


def _own_files() -> list[Path]:
    """`SASP_CACHE` may name a folder that holds other things too."""
    folder = cache_folder()
    results = [path for path in (folder / "results").glob("*") if _RESULT.fullmatch(path.name)]
    return [folder / name for name in (*_DATABASE_FILES, f"{_DATABASE}.lock")] + results


def size() -> int:
    """Bytes on disk."""
    return sum(path.stat().st_size for path in _own_files() if path.is_file())


def clear() -> None:
    """Remove what SASP put in the cache folder, and nothing else that is there."""
    for path in _own_files():
        if path.is_dir() and not path.is_symlink():
            path.rmdir()
        else:
            path.unlink(missing_ok=True)
