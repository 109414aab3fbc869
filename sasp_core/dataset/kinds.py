"""The kinds of file by their names, and the names of what lies inside one: `a.zip#b/c.jpg`, `clip.mp4#120`."""

import re
from enum import Enum

IMAGE_SUFFIXES = frozenset(
    ["jpg", "jpeg", "jpe", "jfif", "png", "tif", "tiff", "webp", "bmp", "gif", "ppm", "pgm", "jp2", "avif"]
)


class Kind(Enum):
    """Of container, by its suffixes."""

    ZIP = "zip"
    TAR = "tar tar.gz tgz tar.bz2 tbz2 tar.xz txz"
    PARQUET = "parquet"
    ARRAYS = "npz"
    VIDEO = "mp4 m4v mov avi mkv webm mpg mpeg wmv mts m2ts flv 3gp ogv"
    VOLUME = "nii nii.gz"
    DICOM = "dcm dicom dic ima"


LIKE_FOLDERS = (Kind.ZIP, Kind.TAR, Kind.PARQUET, Kind.ARRAYS)
"""They hold files under names. The others hold numbered pictures."""

_KIND_OF = {suffix: kind for kind in Kind for suffix in kind.value.split()}
_FOLDER = "|".join(re.escape(suffix) for suffix, kind in _KIND_OF.items() if kind in LIKE_FOLDERS)
_IN_FOLDER = re.compile(rf"(\.(?:{_FOLDER}))#", re.IGNORECASE)

BORDER = re.compile(rf"(?i:\.(?:{_FOLDER}))(?=[#/\\])|(?=#\d+$)")
"""It ends where a container's name may. Readers of labels spell an archive's files as those of a folder."""


def suffix_of(file: str) -> str:
    """In lower case. That of a compressed container has two parts."""
    *_, before, last = ["", *file.rpartition("/")[2].lower().split(".")]
    return f"{before}.{last}" if f"{before}.{last}" in _KIND_OF else last if "." in file.rpartition("/")[2] else ""


def kind_of(file: str) -> Kind | None:
    return _KIND_OF.get(suffix_of(file))


def without_suffix(name: str) -> str:
    """Only that of an image or a container: a DICOM file's name may be a number with dots in it."""
    suffix = suffix_of(name)
    return name[: -len(suffix) - 1] if suffix in IMAGE_SUFFIXES or suffix in _KIND_OF else name


def as_unpacked(name: str) -> str:
    """With a folder in place of each archive."""
    return _IN_FOLDER.sub(r"\1/", name) if "#" in name else name


def holder_of(name: str) -> tuple[str, int]:
    """The video, volume or DICOM file that holds this picture, and its number there. Else the name, and -1."""
    holder, mark, number = name.rpartition("#")
    is_numbered = mark and number.isdecimal() and len(number) < 19 and kind_of(holder) not in LIKE_FOLDERS
    return (holder, int(number)) if is_numbered else (name, -1)
