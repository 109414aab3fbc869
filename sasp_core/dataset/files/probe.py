"""What an image file's header says, without decoding its pixels."""

import logging
import os
import warnings
from pathlib import Path
from typing import IO, NamedTuple

from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError
from PIL.TiffImagePlugin import TiffImageFile

from sasp_core.dataset.files import bands
from sasp_core.dataset.files.containers.contents import size_of
from sasp_core.dataset.files.footprints import NOWHERE, TAGS, Footprint, footprint_of
from sasp_core.dataset.files.members import open_picture
from sasp_core.dataset.files.places import UNKNOWN, Shot, shot_of
from sasp_core.errors import cause_of, check_memory

MAX_PIXELS = 175_000_000
"""Just under the size at which Pillow itself refuses."""

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
for _library in ("PIL.TiffImagePlugin", "tifffile"):  # they log what is then reported as the file's problem
    logging.getLogger(_library).setLevel(logging.CRITICAL)

_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "PPM", "JPEG2000", "AVIF")
_TOO_LARGE = f"the image has more than {MAX_PIXELS // 10**6} megapixels; cut it into tiles"


class Header(NamedTuple):
    width: int  # of the upright image
    height: int
    orientation: int  # EXIF; 1 is upright
    ordinary: bool  # upright, 8 bits, grey or RGB: what every trainer reads alike
    has_trailer: bool  # bytes follow the end of the picture
    shot: Shot
    footprint: Footprint
    turns_oddly: bool = False  # by XMP or as a TIFF, which libraries do not agree on


def is_deep(image: ImageFile.ImageFile) -> bool:
    """More than 8 bits a channel? Only meaningful before the pixels are loaded."""
    if image.format == "JPEG":
        return False
    return image.mode[0] in "IF" or any(";16" in str(tile.args) for tile in image.tile[:1] if image.format != "BMP")


def opened(file: IO[bytes]) -> ImageFile.ImageFile | None:
    """None for a TIFF that only `bands` reads whole."""
    try:
        image = Image.open(file, formats=_FORMATS)
    except UnidentifiedImageError:
        file.seek(0)
        if file.read(4) in bands.SIGNATURES:
            return None
        raise
    return image if bands.is_whole_in_pillow(image) else None


def probe(path: Path | str) -> Header | str:
    """The file's header, or the reason that it is not a usable image."""
    try:
        with open_picture(path) as file:
            if not size_of(file):
                return "the file is empty"
            if (image := opened(file)) is None:
                height, width, count = bands.shape_of(file)
                if width * height * max(count, 4) > 4 * MAX_PIXELS:
                    return _TOO_LARGE
                footprint = footprint_of(bands.tags_of(file, TAGS), width, height)
                return Header(width, height, 1, False, False, UNKNOWN, footprint)
            width, height = image.size
            if width * height > MAX_PIXELS:
                return _TOO_LARGE
            ordinary = image.mode in ("RGB", "L") and not is_deep(image)
            # Asking a PNG without an early EXIF chunk would decode it. A TIFF's size is upright already.
            has_exif = "exif" in image.info
            by_exif = image.getexif().get(ExifTags.Base.Orientation, 1) if has_exif or _has_xmp_turn(image) else 1
            orientation = 1 if image.format == "TIFF" else by_exif
            turns_oddly = _turns_oddly(image, by_exif)
            shot = shot_of(image.getexif()) if has_exif or image.format == "TIFF" else UNKNOWN
            footprint = footprint_of(image.tag_v2, width, height) if isinstance(image, TiffImageFile) else NOWHERE
            file.seek(-8, os.SEEK_END)
            has_trailer = image.format in ("JPEG", "MPO", "PNG") and not file.read().endswith(
                (b"\xff\xd9", b"IEND\xaeB`\x82")
            )
            if has_trailer:  # or else it is truncated, which only decoding tells
                image.draft("L", (1, 1))
                image.load()
    except Image.DecompressionBombError:
        return _TOO_LARGE
    except UnidentifiedImageError:
        return "not an image, or a damaged one"
    except Exception as error:  # Pillow's plugins raise many types on damaged files
        check_memory(error, path)
        return f"the image cannot be read: {cause_of(error)}"
    orientation = orientation if orientation in range(1, 9) else 1
    if orientation >= 5:
        width, height = height, width
    ordinary = ordinary and orientation == 1 and not turns_oddly
    return Header(width, height, int(orientation), ordinary, has_trailer, shot, footprint, turns_oddly)


def drawn_header(width: int, height: int) -> Header | str:
    """Of a frame or a slice, which is not decoded to learn it."""
    return _TOO_LARGE if width * height > MAX_PIXELS else Header(width, height, 1, True, False, UNKNOWN, NOWHERE)


def _has_xmp_turn(image: Image.Image) -> bool:
    return "tiff:Orientation" in str(image.info.get("xmp") or image.info.get("XML:com.adobe.xmp", ""))


def _turns_oddly(image: Image.Image, orientation: int) -> bool:
    """Pillow takes XMP's orientation where EXIF has none."""
    if image.format == "TIFF":
        return image.getexif().get(ExifTags.Base.Orientation, 1) in range(2, 9)
    if orientation == 1 or not _has_xmp_turn(image):
        return False
    (exif := Image.Exif()).load(image.info.get("exif", b""))
    return ExifTags.Base.Orientation not in exif
