"""Listing what the containers in a dataset hold, in their place. Nothing is unpacked beside them."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from sasp_core.dataset.files.containers.contents import COLUMNS, Contents
from sasp_core.dataset.files.listing import Listing, is_litter, is_under, sample
from sasp_core.dataset.files.members import contents_of, has_mark_of_dicom
from sasp_core.dataset.files.walking import check_count
from sasp_core.dataset.kinds import LIKE_FOLDERS, Kind, kind_of
from sasp_core.dataset.model import Problem
from sasp_core.fixes import Fix
from sasp_core.progress import Progress
from sasp_core.settings import ReadOptions

# Each may hold those after it.
_ARCHIVES, _TABLES, _MEDIA = (Kind.ZIP, Kind.TAR), (Kind.PARQUET, Kind.ARRAYS), (Kind.VIDEO, Kind.VOLUME, Kind.DICOM)
_TITLES = {
    Kind.ZIP: "archives",
    Kind.TAR: "archives",
    Kind.VIDEO: "videos",
    Kind.VOLUME: "volumes",
    Kind.DICOM: "DICOM files",
}
_FEWEST_TO_WIN = 10
_AT_ONCE = 8
_DERIVED = ("derivatives/", "sourcedata/")  # of BIDS


def unpack(listing: Listing, options: ReadOptions, progress: Progress) -> None:
    if is_one := listing.root.is_file():
        _add(listing, "", _contents(listing, "", options))
    for tier in (_ARCHIVES, _TABLES, _MEDIA):
        files = [] if is_one and tier is _ARCHIVES else _chosen(listing, tier, options)
        for file, contents in zip(files, _all_contents(listing, files, options, progress), strict=True):
            _add(listing, file, contents)
        for suffix, some in listing.others.items() if files else ():
            listing.others[suffix] = [file for file in some if file not in listing.containers]
    inner = [file for file in _files_of(listing, _ARCHIVES, options) if listing.named(file) != file]
    _pass_over(listing, inner, "inside another archive. Unpack the outer one")
    listing.images.sort(key=listing.named if listing.containers else None)


def _chosen(listing: Listing, tier: Sequence[Kind], options: ReadOptions) -> list[str]:
    """By default none, where images or more direct containers outnumber them.

    They are then a download beside its unpacked copy, or the videos that the frames came from.
    """
    if not (files := _files_of(listing, tier, options)) or options.containers == "all":
        return files
    rivals = sum(is_under(image, options.images) for image in listing.images)
    rivals += 0 if tier is _MEDIA else len(_files_of(listing, _MEDIA, options))
    if options.containers == "none" or rivals >= max(_FEWEST_TO_WIN, len(files)):
        _pass_over(listing, [] if tier is _TABLES else files, "beside other images", Fix.READ_CONTAINERS)
        return []
    raw = [file for file in files if not file.startswith(_DERIVED)] or files
    _pass_over(listing, sorted(set(files) - set(raw)), "beside the raw data", Fix.READ_CONTAINERS)
    return raw


def _files_of(listing: Listing, kinds: Sequence[Kind], options: ReadOptions) -> list[str]:
    """DICOM files often have no suffix, or a number for one. An archive may hold labels, wherever it lies."""
    files = listing.with_suffix(*(suffix for kind in kinds for suffix in kind.value.split()))
    if Kind.DICOM in kinds:
        unnamed = listing.with_suffix(*(suffix for suffix in listing.others if not suffix.isalpha()))
        unnamed = [file for file in unnamed if not kind_of(file)]
        if any(has_mark_of_dicom(f"{listing.root}/{file}") for file in sample(unnamed, 200)):
            files += [file for file in unnamed if has_mark_of_dicom(f"{listing.root}/{file}")]
    return sorted(file for file in files if kind_of(file) in LIKE_FOLDERS or is_under(file, options.images))


def _pass_over(listing: Listing, files: list[str], why: str, *fixes: Fix) -> None:
    by_title: dict[str, list[str]] = {}
    for file in files:
        by_title.setdefault(_TITLES.get(kind_of(file) or Kind.DICOM, "tables and arrays"), []).append(file)
    for title, some in by_title.items():
        more = f"this and {len(some) - 1:,} more: " if some[1:] else ""
        listing.problems.append(Problem(f"./{some[0]}", f"{more}{title} are not read {why}", fixes))


def _all_contents(listing: Listing, files: list[str], options: ReadOptions, progress: Progress) -> Iterator[Contents]:
    pool = ThreadPoolExecutor(min(_AT_ONCE, os.cpu_count() or 1))
    try:
        found = pool.map(lambda file: _contents(listing, file, options), files)
        for done in range(len(files)):
            progress("Looking inside files", done, len(files))
            yield next(found)
    finally:
        pool.shutdown(cancel_futures=True)


def _contents(listing: Listing, file: str, options: ReadOptions) -> Contents:
    try:
        return contents_of(str(listing.root / file), options)
    except OSError as error:
        listing.damaged.append(file)
        return Contents(faults=[("", f"the file cannot be read: {error.strerror}")])


def _add(listing: Listing, file: str, contents: Contents) -> None:
    """A table or an array without pictures stays a file like any other."""
    mark = "" if not file else "/" if kind_of(file) in LIKE_FOLDERS else "#"

    def inside(member: str) -> str:
        return file + mark + member if member else file

    listing.problems += [Problem(f"./{inside(member)}", reason) for member, reason in contents.faults]
    if not (contents.files or contents.pictures or any(member for member, _ in contents.faults)):
        return
    listing.containers[file] = contents
    for member in contents.files:
        if not is_litter(member):
            listing.add(inside(member))
    listing.images += map(inside, contents.pictures)
    listing.made_up.update([inside(COLUMNS)] if COLUMNS in contents.files else [])
    check_count(listing.root, len(listing.images))
