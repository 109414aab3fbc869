"""The SHA-256 of files, remembered for as long as a file's size and times stay the same."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from sasp_core.features.spreading import spreading
from sasp_core.progress import Progress, silent
from sasp_core.storage import cache

_KIND = "sha256"
_CHUNK = 2000
_THREADS = 16  # whatever the cores, since they mostly wait for a disk or the network


def hash_files(paths: Sequence[Path | str], progress: Progress = silent, ray: str | None = None) -> list[str]:
    """One hex digest per path; "" for a file that cannot be read."""
    digests: list[str] = []
    with spreading(ray, _THREADS) as spread:
        for start in range(0, len(paths), _CHUNK):
            chunk = paths[start : start + _CHUNK]
            stamps = [_stamp(path) for path in chunk]
            known = {stamp: value.hex() for stamp, value in cache.fetch(_KIND, stamps)}
            if new := {stamp: path for stamp, path in zip(stamps, chunk, strict=True) if stamp not in known}:
                progress("Reading images", start, len(paths))
                known |= zip(new, spread(_hash, [(path,) for path in new.values()]), strict=True)
                if ray:  # a node that cannot see a file must not make it count as unreadable
                    known |= {stamp: _hash(path) for stamp, path in new.items() if not known[stamp]}
                cache.store((_KIND, stamp, bytes.fromhex(known[stamp])) for stamp in new if stamp and known[stamp])
            digests += (known[stamp] for stamp in stamps)
    return digests


def read_unchanged(path: Path, sha256: str) -> bytes | None:
    """The file's bytes, unless they are no longer those that were hashed."""
    data = path.read_bytes()
    return data if hashlib.sha256(data).hexdigest() == sha256 else None


def _stamp(path: Path | str) -> str:
    try:
        stat = os.stat(path)  # noqa: PTH116  (making a Path costs more than the call)
    except OSError:
        return ""
    return f"{os.fspath(path)!a}|{stat.st_size}|{stat.st_mtime_ns}|{stat.st_ctime_ns}"


def _hash(path: Path | str) -> str:
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""
