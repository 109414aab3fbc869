"""TIFFs of several bands, which Pillow refuses or reads in part."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, TiffImagePlugin

if TYPE_CHECKING:
    from tifffile import TiffPage, TiffPageSeries

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_MOST_PAGES_AS_BANDS = 16
_NO_DATA = -9999  # and anything lower, such as the lowest float
_RGB, _CMYK, _YCBCR, _LAB = 2, 5, 6, 8


def is_whole_in_pillow(image: Image.Image) -> bool:
    """Grey, palette, 8-bit colour and CMYK are. Further bands, deep colour and arrays saved as pages are not."""
    if not isinstance(image, TiffImagePlugin.TiffImageFile):
        return True
    tags = image.tag_v2
    samples, kind = tags.get(TiffImagePlugin.SAMPLESPERPIXEL, 1), tags.get(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION)
    if samples == 1:
        description = str(tags.get(TiffImagePlugin.IMAGEDESCRIPTION, ""))
        if (
            tags.get(TiffImagePlugin.PLANAR_CONFIGURATION) == 2
            and max(tags.get(TiffImagePlugin.BITSPERSAMPLE, (8,))) > 8
        ):
            return False  # GDAL writes these, and Pillow opens them but cannot load them
        return not (description.startswith('{"shape"') and description.partition("]")[0].count(",") > 1)
    is_colour = (kind in (_RGB, _YCBCR, _LAB) and samples == 3) or kind == _CMYK or image.mode in ("RGBA", "LA")
    return is_colour and len(image.getbands()) == samples and max(tags.get(TiffImagePlugin.BITSPERSAMPLE, (8,))) <= 8


@contextmanager
def _picture(file: IO[bytes]) -> Iterator[tuple["TiffPage | TiffPageSeries", int | None, "TiffPage"]]:
    """The part of the file that holds the picture, the axis of its bands once squeezed, and the first page."""
    import tifffile  # which takes a fifth of a second

    file.seek(0)
    with tifffile.TiffFile(file) as tiff:
        page = tiff.pages.first
        shape = _squeezed(tiff.series[0].shape) if tiff.is_shaped and page.samplesperpixel == 1 else []
        if len(shape) == 3 and min(shape) <= _MOST_PAGES_AS_BANDS:
            yield tiff.series[0], 2 if shape[2] == min(shape) else shape.index(min(shape)), page
        else:
            yield page, page.axes.index("S") if "S" in page.axes else None, page


def _squeezed(shape: tuple[int, ...]) -> list[int]:
    return [side for side in shape if side > 1] if len(shape) > 3 else list(shape)


def shape_of(file: IO[bytes]) -> tuple[int, int, int]:
    """Height, width and bands."""
    with _picture(file) as (picture, axis, _):
        sides = _squeezed(picture.shape)
        bands = 1 if axis is None else sides.pop(axis)
        height, width = sides
        return height, width, bands


def tags_of(file: IO[bytes], codes: Iterable[int]) -> dict[int, Any]:
    with _picture(file) as (_, _, page):
        return {code: page.tags[code].value for code in codes if code in page.tags}


def is_stack(file: IO[bytes]) -> bool:
    """Has it pages that are neither the picture's bands nor its overviews?"""
    with _picture(file) as (picture, _, page):
        return picture is page and any(not getattr(one, "is_reduced", False) for one in page.parent.pages[1:2])


def read_bands(file: IO[bytes]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """All bands, as the last axis, and the pixels at which the first three hold data."""
    with _picture(file) as (picture, axis, page):
        values = picture.asarray().reshape(_squeezed(picture.shape))
        values = values[..., None] if axis is None else np.moveaxis(values, axis, -1)
        shown = values[..., :3]
        has_data = (np.isfinite(shown) & (shown.astype(np.float32) > _NO_DATA)).all(axis=2)
        if "GDAL_NODATA" in page.tags:
            has_data &= (shown != page.nodata).any(axis=2)
        return values, has_data
