"""Which of the containers in a dataset's folder are its data, and which only its download or its source."""

import re
from collections.abc import Sequence

from sasp_core.dataset.files.listing import Listing, is_under, sample
from sasp_core.dataset.files.members import has_mark_of_dicom
from sasp_core.dataset.kinds import LIKE_FOLDERS, Kind, kind_of
from sasp_core.dataset.model import Problem
from sasp_core.fixes import Fix
from sasp_core.settings import ReadOptions

ARCHIVES, TABLES, MEDIA = TIERS = (
    (Kind.ZIP, Kind.TAR),
    (Kind.PARQUET, Kind.ARRAYS),
    (Kind.VIDEO, Kind.VOLUME, Kind.DICOM),
)
"""Each may hold those after it."""

_TITLES = {Kind.VIDEO: "videos", Kind.VOLUME: "volumes", Kind.DICOM: "DICOM files"}
_FEWEST_TO_WIN = 10
_FOR_SHOW = re.compile(r"(docs?|figures|assets|thumbnails|previews)/", re.IGNORECASE)
_MASK = re.compile(r"(^|/)(masks?|labels?|gt|ground\w*|segmentations?)/|_mask\.", re.IGNORECASE)
_DERIVED = ("derivatives/", "sourcedata/")  # of BIDS


def wanted(listing: Listing, tier: Sequence[Kind], options: ReadOptions) -> list[str]:
    """By default none, where images or more direct containers outnumber them."""
    if not (files := files_of(listing, tier, options)) or options.containers == "all":
        return files
    images = (image for image in listing.images if is_under(image, options.images))
    rivals = sum(not (_FOR_SHOW.match(image) or _MASK.search(image)) for image in images)
    rivals += 0 if tier is MEDIA else len(files_of(listing, MEDIA, options))
    if options.containers == "none" or rivals >= max(_FEWEST_TO_WIN, len(files)):
        pass_over(listing, [] if tier is TABLES else files, "beside other images")  # tables are more often labels
        return []
    raw = [file for file in files if not _is_derived(file)] or files
    pass_over(listing, sorted(set(files) - set(raw)), "beside the raw data")
    return raw


def _is_derived(file: str) -> bool:
    return file.startswith(_DERIVED) or (kind_of(file) is Kind.VIDEO and bool(_MASK.search(file)))


def files_of(listing: Listing, kinds: Sequence[Kind], options: ReadOptions) -> list[str]:
    """DICOM files often have no suffix, or a number for one. An archive may hold labels, wherever it lies."""
    files = listing.with_suffix(*(suffix for kind in kinds for suffix in kind.value.split()))
    if Kind.DICOM in kinds:
        unnamed = listing.with_suffix(*(suffix for suffix in listing.others if not suffix.isalpha() or suffix == "img"))
        unnamed = [file for file in unnamed if not kind_of(file)]
        if any(has_mark_of_dicom(f"{listing.root}/{file}") for file in sample(unnamed, 200)):
            files += [file for file in unnamed if has_mark_of_dicom(f"{listing.root}/{file}")]
    return sorted(file for file in files if kind_of(file) in LIKE_FOLDERS or is_under(file, options.images))


def pass_over(listing: Listing, files: list[str], why: str, fixes: tuple[Fix, ...] = (Fix.READ_CONTAINERS,)) -> None:
    by_title: dict[str, list[str]] = {}
    for file in files:
        by_title.setdefault(_TITLES.get(kind_of(file) or Kind.DICOM, "archives"), []).append(file)
    for title, some in by_title.items():
        more = f"this and {len(some) - 1:,} more: " if some[1:] else ""
        listing.problems.append(Problem(f"./{some[0]}", f"{more}{title} are not read {why}", fixes))


def leave_out_illustrations(listing: Listing) -> None:
    shown = [image for image in listing.images if _FOR_SHOW.match(image)]
    if 0 < len(shown) < len(listing.images):
        listing.images = [image for image in listing.images if not _FOR_SHOW.match(image)]
        reason = f"{len(shown):,} pictures in such folders are taken for illustrations, and are left out"
        listing.problems.append(Problem(f"./{shown[0]}", reason))
