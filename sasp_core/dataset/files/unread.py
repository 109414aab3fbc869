"""Files that hold pictures in a form that is not read, and what to do with each."""

from collections import defaultdict

from sasp_core.dataset.files.listing import Listing, stem_of
from sasp_core.dataset.kinds import Kind, suffix_of
from sasp_core.dataset.model import Problem

_PHOTOS = "heic heif dng cr2 cr3 nef arw"
_SUFFIXES = {
    "Of archives, only zip and tar files are read. Unpack these, and open the folder": "gz bz2 xz zst 7z rar",
    "Of volumes, only .nii and .nii.gz files are read. Convert these, as with SimpleITK": "nrrd mha mhd hdr mgz mgh",
    "Whole slides are not read. Cut them into tiles named SLIDE_X_Y.png": "svs ndpi mrxs",
    "HEIC and raw photos are not read. Convert them to JPEG or PNG": _PHOTOS,
}
_ADVICE = {suffix: advice for advice, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}


def advice_for(name: str) -> str | None:
    return _ADVICE.get(suffix_of(name))


def unread_pictures(listing: Listing) -> list[Problem]:
    """One problem for each kind."""
    files_of_advice = defaultdict(list)
    for file in listing.with_suffix(*_ADVICE):
        files_of_advice[_ADVICE[suffix_of(file)]].append(file)
    return [
        Problem(f"./{some[0]}", f"this and {len(some) - 1:,} more. {advice}" if some[1:] else advice)
        for advice, some in files_of_advice.items()
    ]


def unread_files(listing: Listing) -> list[str]:
    """Damaged containers, and files of one picture that no namesake in a readable format stands for."""
    files = listing.with_suffix(*Kind.DICOM.value.split(), *_PHOTOS.split())
    stems = set(map(stem_of, listing.images)) if files else set()
    return sorted({*listing.damaged, *(file for file in files if stem_of(file) not in stems)})
