"""Walking a dataset's folder to list its files."""

import hashlib
import os
from collections import deque
from pathlib import Path

from sasp_core.dataset.files.listing import Listing, is_litter
from sasp_core.dataset.files.members import stamp as stamp_of
from sasp_core.dataset.files.split_names import split_in_path
from sasp_core.dataset.kinds import IMAGE_SUFFIXES, LIKE_FOLDERS, kind_of
from sasp_core.dataset.model import Problem
from sasp_core.errors import DatasetError

MAX_DEPTH = 40
MAX_FILES = 10_000_000


def list_files(root: Path, class_level: int = 0) -> Listing:
    """Hidden folders and system litter are passed over.

    It follows links, but lists a folder of images only once for each split, and for each class if their level is named.
    """
    listing, stamp, count, top = Listing(root), hashlib.sha256(), 0, root.resolve()
    pending: deque[tuple[str, tuple[Path, ...]]] = deque([("", (top,))])
    listed: dict[tuple[object, ...], str] = {}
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
        first = listed.setdefault((ancestors[-1], split_in_path(folder), *folder.split("/")[:class_level]), folder)
        if first != folder and any(entry.name.rpartition(".")[2].lower() in IMAGE_SUFFIXES for entry in entries):
            listing.problems.append(Problem(f"./{folder}", f"not read again: it is the same folder as ./{first}"))
            continue
        check_count(root, count := count + len(entries))
        for entry in entries:
            file = folder + entry.name
            if is_litter(entry.name):
                continue
            try:
                file.encode()
                if entry.is_dir():
                    real = Path(entry.path).resolve()
                    is_endless = real in ancestors or real in top.parents or (first != folder and entry.is_symlink())
                    if entry.name[0] != "." and not is_endless:
                        # Links wait their turn, so that a folder goes by its own name.
                        (pending.appendleft if entry.is_symlink() else pending.append)((file + "/", (*ancestors, real)))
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
                listing.add(file)
    listing.images.sort()
    listing.stamp = stamp.hexdigest()
    return listing


def check_count(root: Path, count: int) -> None:
    if count > MAX_FILES:
        raise DatasetError(f"{root} holds more than {MAX_FILES:,} files, the limit.")


def list_one(file: Path) -> Listing:
    """A dataset that is one container. An archive is its folder."""
    listing = Listing(file if kind_of(file.name) in LIKE_FOLDERS else file.parent, stamp=stamp_of(file))
    if listing.root != file:
        listing.add(file.name)
    return listing
