"""NIfTI volumes: evenly spaced slices of the first time point, and the subject or case that their names give."""

import gzip
import logging
import math
import re
from typing import IO, Any

import nibabel
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sasp_core.dataset.files.containers.contents import Contents, Source
from sasp_core.dataset.files.containers.repacked import Put, Repacked
from sasp_core.dataset.kinds import without_suffix
from sasp_core.settings import SLICES, ReadOptions

MAX_VOXELS = 4 * 10**9

_MASK = re.compile(r"(?<![a-z])(labels?|masks?|[ad]?seg(m|mentations?)?|gt|annotations?)(tr|ts)?(?![a-z])")
_MOST_LABELS, _MOST_STRETCH = 256, 16
_SUBJECT = re.compile(r"sub-[^\W_]+")
_NNUNET = {"imagestr": "train", "imagests": "test", "imagesval": "val"}

logging.getLogger("nibabel.global").setLevel(logging.CRITICAL)  # it logs each header that it mends


class Volume:
    """A slice's number is its place along the third axis, from 0."""

    def __init__(self, source: Source) -> None:
        self.source, self.repacked = source, Repacked(source, self._sample)
        *_, self.folder, name = re.split(r"[/\\]|(?<=\.\w{3})#", source.path)
        self.stem = without_suffix(name)

    def contents(self, options: ReadOptions) -> Contents:
        contents = self.repacked.contents()
        if subject := _SUBJECT.match(self.stem):
            contents.columns = {"subject": subject[0]}
        elif split := _NNUNET.get(self.folder.lower()):  # a case has a file for each channel
            contents.columns = {"case": re.sub(r"_\d{4}$", "", self.stem), "split": split}
        return contents

    def open(self, member: str) -> IO[bytes]:
        return self.repacked.open(member)

    def _sample(self, put: Put, _: str) -> Contents:
        """Blank slices are passed over, as they would link every volume that has one. A mask keeps its values."""
        with self.source.open() as file:
            volume = _opened(file)
            depth = (*volume.shape, 1)[2]
            numbers = np.unique(((np.arange(SLICES) + 0.5) * depth / SLICES).astype(int)).tolist()
            slices = np.stack([_slice(volume, number) for number in numbers])
        is_named_so = _MASK.search(self.stem.lower()) or _MASK.fullmatch(self.folder.lower())
        is_mask = bool(is_named_so and slices.ndim == 3 and _are_labels(slices))
        shown = slices.astype(np.uint8 if slices.max() < 256 else np.uint16) if is_mask else _in_8_bits(slices)
        contents = Contents(is_mask=is_mask)
        for number, values in zip(numbers, shown, strict=True):
            if is_mask or np.ptp(values):
                picture = _upright(values, volume, Image.Resampling.NEAREST if is_mask else Image.Resampling.BICUBIC)
                contents.size = picture.size
                contents.pictures.append(str(number))
                with put(str(number)) as target:
                    picture.save(target, "PNG", compress_level=1)
        if not contents.pictures:
            raise ValueError("all its slices are blank")
        return contents


def _opened(file: IO[bytes]) -> nibabel.Nifti1Image:
    is_compressed = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    stream: Any = gzip.GzipFile(fileobj=file) if is_compressed else file
    start = stream.read(nibabel.Nifti2Header.sizeof_hdr)
    for kind in (nibabel.Nifti1Image, nibabel.Nifti2Image):
        if kind.header_class.may_contain_header(start):
            volume = kind.from_stream(stream)
            if math.prod(volume.shape[:3]) > MAX_VOXELS:
                raise ValueError(f"it has more than {MAX_VOXELS // 10**9} billion voxels, the limit")
            return volume
    raise ValueError("it is not NIfTI, or is damaged")


def _slice(volume: nibabel.Nifti1Image, number: int) -> NDArray[np.float32]:
    values = np.asarray(volume.dataobj[(slice(None), slice(None), number, *[0] * 4)[: volume.ndim]])
    if values.dtype.names:  # colour
        values = np.stack([values[name] for name in values.dtype.names[:3]], axis=-1)
    return np.nan_to_num((abs(values) if values.dtype.kind == "c" else values).astype(np.float32), posinf=0, neginf=0)


def _are_labels(slices: NDArray[np.float32]) -> bool:
    values = np.unique(slices)
    return bool(len(values) <= _MOST_LABELS and (values % 1 == 0).all() and 0 <= values[0] <= values[-1] < 2**16)


def _in_8_bits(slices: NDArray[np.float32]) -> NDArray[np.uint8]:
    """On one scale for the volume, which neither the space around the body nor a few hot voxels set."""
    inside = slices[slices > slices.min()]
    low, high = np.percentile(inside, [0.5, 99.5]) if len(inside) else (0, 0)
    low, high = (low, high) if high > low else (slices.min(), max(slices.max(), slices.min() + 1))
    return np.clip((slices - low) * (255 / (high - low)), 0, 255).astype(np.uint8)


def _upright(values: NDArray[Any], volume: nibabel.Nifti1Image, resampling: Image.Resampling) -> Image.Image:
    """With the head or the front at the top, and square pixels."""
    axes = np.nan_to_num(nibabel.io_orientation(np.nan_to_num(volume.affine))[:2], nan=1)
    steps = np.array(volume.header.get_zooms()[:2])
    values = np.flip(values, tuple(np.flatnonzero(axes[:, 1] < 0)))
    if axes[0, 0] <= axes[1, 0]:
        values, steps = values.swapaxes(0, 1), steps[::-1]
    picture = Image.fromarray(np.ascontiguousarray(values[::-1]))
    if not (steps.min() > 0 and steps.max() <= _MOST_STRETCH * steps.min()):
        return picture
    return picture.resize(np.round(picture.size * steps[::-1] / steps.min()).astype(int).tolist(), resampling)
