"""The SHA-256 of files, remembered for as long as a file's size and times stay the same."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from sasp_core.dataset.files import members
from sasp_core.features.spreading import spreading
from sasp_core.progress import Progress, silent
from sasp_core.storage import cache

_KIND = "sha256"
_CHUNK = 2000
_THREADS = 16  # whatever the cores, since they mostly wait for a disk or the network


def hash_files(paths: Sequence[Path | str], progress: Progress = silent, ray: str | None = None) -> list[str]:
    """One hex digest per path; "" for a file that cannot be read.

    A frame or a slice has one made from its file's and its number, so that no decoder's version can change it.
    """
    parts = list(map(members.drawn_from, paths))
    files = list(dict.fromkeys(file for file, _ in parts))
    digest_of = dict(zip(files, _of_files(files, progress, ray), strict=True))
    return [_of_part(digest_of[file], number) for file, number in parts]


def _of_part(digest: str, number: str) -> str:
    return hashlib.sha256(f"{digest}#{number}".encode()).hexdigest() if digest and number else digest


def _of_files(paths: Sequence[str], progress: Progress, ray: str | None) -> list[str]:
    digests: list[str] = []
    with spreading(ray, _THREADS) as spread:
        for start in range(0, len(paths), _CHUNK):
            chunk = paths[start : start + _CHUNK]
            stamps = [members.stamp(path) for path in chunk]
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
    """The picture's bytes, unless its file is no longer the one that was hashed."""
    data = members.read_picture(path)
    return data if hashlib.sha256(data).hexdigest() == sha256 or hash_files([path]) == [sha256] else None


def _hash(path: str) -> str:
    try:
        with members.open_file(path) as file:
            return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    except OSError:
        return ""
