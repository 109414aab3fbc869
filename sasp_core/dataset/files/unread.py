"""Files that hold pictures in a form that is not read, and what to do with each."""

from collections import defaultdict
from pathlib import Path

from sasp_core.dataset.files.listing import Listing, sample, stem_of
from sasp_core.dataset.model import Problem

_DICOM = (
    "DICOM files are not read. Convert them to PNG, as with dcmj2pnm or pydicom, and keep the patient's id in a table"
)
_DICOMS, _PHOTOS = "dcm dicom ima", "heic heif dng cr2 cr3 nef arw"
_SUFFIXES = {
    "Archives are not read. Unpack them, and open the folder": "zip tar gz tgz bz2 xz 7z rar",
    "Videos are not read. Extract their frames first, as with: ffmpeg -i VIDEO -vf fps=2 frames/NAME_%06d.jpg": (
        "mp4 mov avi mkv webm m4v mpg mpeg wmv mts"
    ),
    _DICOM: _DICOMS,
    "Volumes are not read. Save their slices as PNG, and keep the patient's id in a table": "nii nrrd mha mhd",
    "Whole slides are not read. Cut them into tiles named SLIDE_X_Y.png": "svs ndpi mrxs",
    "HEIC and raw photos are not read. Convert them to JPEG or PNG": _PHOTOS,
}
_ADVICE = {suffix: advice for advice, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}


def advice_for(path: Path) -> str | None:
    """By the suffix, or by the mark of DICOM, whose files often have none."""
    if advice := _ADVICE.get(path.name.lower().replace(".nii.gz", ".nii").rpartition(".")[2]):
        return advice
    try:
        with path.open("rb") as file:
            return _DICOM if file.read(132)[128:] == b"DICM" else None
    except OSError:
        return None


def unread_pictures(listing: Listing) -> list[Problem]:
    """One problem for each kind."""
    files = listing.with_suffix(*_ADVICE)
    if not listing.images:
        others = (sample(some, 1 if suffix else 20) for suffix, some in listing.others.items() if suffix not in _ADVICE)
        files += [file for some in others for file in some][:100]
    files_of_advice = defaultdict(list)
    for file in files:
        if advice := advice_for(listing.root / file):
            files_of_advice[advice].append(file)
    return [
        Problem(f"./{some[0]}", f"this and {len(some) - 1:,} more. {advice}" if some[1:] else advice)
        for advice, some in files_of_advice.items()
    ]


def unread_stills(listing: Listing) -> list[str]:
    """The files that are one picture each, and that no namesake in a readable format stands for."""
    files = listing.with_suffix(*_DICOMS.split(), *_PHOTOS.split())
    stems = set(map(stem_of, listing.images)) if files else set()
    return [file for file in files if stem_of(file) not in stems]
