"""The files under a dataset's folder."""

import hashlib
import os
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from sasp_core.dataset.model import Problem
from sasp_core.errors import DatasetError

IMAGE_SUFFIXES = frozenset(
    ["jpg", "jpeg", "jpe", "jfif", "png", "tif", "tiff", "webp", "bmp", "gif", "ppm", "pgm", "jp2", "avif"]
)
MAX_DEPTH = 40
MAX_FILES = 10_000_000
_OTHER_PICTURES = frozenset(["heic", "heif", "dcm", "dng", "cr2", "nef", "arw"])


@dataclass
class Listing:
    """Paths are relative to `root`, with forward slashes and no leading "./", and sorted."""

    root: Path
    images: list[str] = field(default_factory=list)
    others: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by lower-case suffix
    problems: list[Problem] = field(default_factory=list)
    stamp: str = ""

    def with_suffix(self, *suffixes: str) -> list[str]:
        return sorted(file for suffix in suffixes for file in self.others.get(suffix, ()))


def list_files(root: Path) -> Listing:
    """Follows links, but never in a circle. Hidden folders and system litter are passed over."""
    listing, stamp, count = Listing(root), hashlib.sha256(), 0
    pending: list[tuple[str, tuple[Path, ...]]] = [("", (root.resolve(),))]
    while pending:
        folder, ancestors = pending.pop()
        if len(ancestors) > MAX_DEPTH:
            raise DatasetError(f"{root / folder} is more than {MAX_DEPTH} folders deep, the limit.")
        try:
            with os.scandir(root / folder) as scan:
                entries = sorted(scan, key=lambda entry: entry.name)
        except OSError as error:
            listing.problems.append(Problem(f"./{folder}", f"the folder cannot be read: {error.strerror}"))
            continue
        if (count := count + len(entries)) > MAX_FILES:
            raise DatasetError(f"{root} holds more than {MAX_FILES:,} files, the limit.")
        for entry in entries:
            file = folder + entry.name
            if entry.name.startswith("._") or entry.name in ("__MACOSX", "@eaDir", "Thumbs.db", ".DS_Store"):
                continue
            try:
                file.encode()
                if entry.is_dir():
                    if entry.name[0] != "." and (real := Path(entry.path).resolve()) not in ancestors:
                        pending.append((file + "/", (*ancestors, real)))
                    continue
                stat = entry.stat()
            except UnicodeError:
                listing.problems.append(Problem(f"./{ascii(file)[1:-1]}", "the name is not valid Unicode; rename it"))
                continue
            except OSError as error:
                listing.problems.append(Problem(f"./{file}", f"the file cannot be read: {error.strerror}"))
                continue
            if entry.is_file():
                stamp.update(f"{file}|{stat.st_size}|{stat.st_mtime_ns}|{stat.st_ctime_ns}\n".encode())
                _file_under_suffix(listing, file)
    listing.images.sort()
    listing.stamp = stamp.hexdigest()
    return listing


def _file_under_suffix(listing: Listing, file: str) -> None:
    suffix = file.rpartition(".")[2].lower()
    if suffix in IMAGE_SUFFIXES:
        listing.images.append(file)
    elif suffix in _OTHER_PICTURES:
        listing.problems.append(Problem(f"./{file}", f".{suffix} images are not read; convert it to JPEG or PNG"))
    else:
        listing.others[suffix].append(file)


def folder_of(file: str) -> str:
    return file.rpartition("/")[0]


def name_of(file: str) -> str:
    return file.rpartition("/")[2]


def stem_of(file: str) -> str:
    name = name_of(file)
    return name.rpartition(".")[0] or name
