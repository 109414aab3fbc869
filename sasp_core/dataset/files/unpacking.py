"""Listing what the containers in a dataset hold, in their place. Nothing is unpacked beside them."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from sasp_core.dataset.files.cases import name_cases
from sasp_core.dataset.files.containers.contents import COLUMNS, Contents
from sasp_core.dataset.files.listing import Listing, is_litter, name_of
from sasp_core.dataset.files.members import contents_of, has_mark_of_dicom
from sasp_core.dataset.files.walking import check_count
from sasp_core.dataset.files.wanted import ARCHIVES, MEDIA, TIERS, files_of, leave_out_illustrations, pass_over, wanted
from sasp_core.dataset.kinds import IMAGE_SUFFIXES, LIKE_FOLDERS, holder_of, kind_of, suffix_of
from sasp_core.dataset.model import Problem
from sasp_core.errors import DatasetError
from sasp_core.machine import usable_cores
from sasp_core.progress import Progress
from sasp_core.settings import ReadOptions

_AT_ONCE = 8


def unpack(listing: Listing, options: ReadOptions, progress: Progress) -> None:
    if is_one := listing.root.is_file():
        _add(listing, "", contents := _contents(listing, "", options))
        if listing.damaged:
            raise DatasetError(f"{listing.root}: {contents.faults[0][1]}.")
    loose = set(map(name_of, listing.images)) if options.containers == "auto" and not is_one else set()
    for tier in TIERS:
        files = [] if is_one and tier is ARCHIVES else wanted(listing, tier, options)
        for file, contents in zip(files, _all_contents(listing, files, options, progress), strict=True):
            names = {name_of(one) for one in contents.files if suffix_of(one) in IMAGE_SUFFIXES}
            if names and names <= loose:
                pass_over(listing, [file], "beside their unpacked images")
            else:
                _add(listing, file, contents)
        for suffix, some in listing.others.items() if files else ():
            listing.others[suffix] = [file for file in some if file not in listing.containers]
    inner = [file for file in files_of(listing, ARCHIVES, options) if listing.named(file) != file]
    pass_over(listing, inner, "inside another archive. Unpack the outer one", fixes=())
    name_cases(listing)
    if listing.containers.keys() - {""}:
        leave_out_illustrations(listing)
    listing.images.sort(key=listing.named if listing.containers else None)


def unpack_listed(listing: Listing, files: list[str], options: ReadOptions, progress: Progress) -> None:
    """A video, a scan or a frame that is listed stands for its pictures, and any other file for itself."""
    named = {file for file in files if suffix_of(file) not in IMAGE_SUFFIXES}
    holders = [file for file in sorted({holder_of(file)[0] for file in named}) if _is_media(listing, file)]
    for file, contents in zip(holders, _all_contents(listing, holders, options, progress), strict=True):
        _add(listing, file, contents)
    whole = [image for image in listing.images if holder_of(image)[0] in named]
    listing.images = sorted({*whole, *set(files).difference(holders)})


def _is_media(listing: Listing, file: str) -> bool:
    return kind_of(file) in MEDIA or has_mark_of_dicom(f"{listing.root}/{file}")


def _all_contents(listing: Listing, files: list[str], options: ReadOptions, progress: Progress) -> Iterator[Contents]:
    pool = ThreadPoolExecutor(min(_AT_ONCE, usable_cores()))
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
    if contents.blank and not (contents.pictures or contents.signs_of_mask > 1):
        listing.problems.append(Problem(f"./{file}", "all the slices that were sampled are blank"))
    if not (contents.files or contents.pictures or contents.blank or any(member for member, _ in contents.faults)):
        return
    listing.containers[file] = contents
    for member in contents.files:
        if not is_litter(member):
            listing.add(inside(member))
    listing.images += map(inside, contents.pictures)
    listing.made_up.update([inside(COLUMNS)] if COLUMNS in contents.files else [])
    check_count(listing.root, len(listing.images))
