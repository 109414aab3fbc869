"""NIfTI volumes: evenly spaced slices of the first time point, and the subject or case that their names give."""

import gzip
import io
import logging
import math
import re
from contextlib import suppress
from typing import IO, Any

import nibabel
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sasp_core.dataset.files.containers.contents import Contents, Source
from sasp_core.dataset.files.containers.repacked import Put, Repacked
from sasp_core.dataset.kinds import without_suffix
from sasp_core.dataset.model import CASE, SUBJECT
from sasp_core.settings import SLICES, ReadOptions

MAX_VOXELS = 4 * 10**9

_MASK = re.compile(r"(?<![a-z])(labels?|ma?sks?|[ad]?seg(m|mentations?)?|gt|truth|annotations?)(tr|ts)?(?![a-z])")
_FEW_LABELS, _MOST_LABELS, _MOST_STRETCH = 64, 256, 16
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
            contents.columns = {SUBJECT: subject[0]}
        elif split := _NNUNET.get(self.folder.lower()):  # a case has a file for each channel
            contents.columns = {CASE: re.sub(r"_\d{4}$", "", self.stem), "split": split}
        return contents

    def open(self, member: str) -> IO[bytes]:
        """A slice that only its mask asked for is not in the cache."""
        with suppress(KeyError):
            return self.repacked.open(member)
        with self.source.open() as file:
            volume = _opened(file)
            usual = _slices(volume, _spaced(volume))
            return io.BytesIO(_as_png(_in_8_bits(_slices(volume, [int(member)]), usual)[0], volume, is_mask=False))

    def _sample(self, put: Put, _: str) -> Contents:
        """Blank slices would link every volume that has one. A mask keeps its values."""
        with self.source.open() as file:
            volume = _opened(file)
            slices = _slices(volume, numbers := _spaced(volume))
            contents = Contents(signs_of_mask=self._signs_of_mask(slices))
            extra = _with_other_values(volume, np.unique(slices)) if contents.signs_of_mask else []
            slices = np.concatenate([slices, _slices(volume, extra)]) if extra else slices
        is_mask, contents.extra = contents.signs_of_mask > 0, list(map(str, extra))
        shown = slices.astype(np.uint8 if slices.max() < 256 else np.uint16) if is_mask else _in_8_bits(slices, slices)
        for member, values in zip(map(str, [*numbers, *extra]), shown, strict=True):
            if member not in contents.extra:
                (contents.pictures if np.ptp(values) else contents.blank).append(member)
            with put(member) as target:
                target.write(picture := _as_png(values, volume, is_mask=is_mask))
        contents.size = Image.open(io.BytesIO(picture)).size
        return contents

    def _signs_of_mask(self, slices: NDArray[np.float32]) -> int:
        values, folder = np.unique(slices), self.folder.lower()
        if (
            slices.ndim > 3
            or len(values) > _MOST_LABELS
            or (values % 1).any()
            or not 0 <= values[0] <= values[-1] < 2**16
        ):
            return 0
        are_few = len(values) <= _FEW_LABELS
        return (
            2
            if _MASK.search(self.stem.lower()) or (_MASK.search if are_few else _MASK.fullmatch)(folder)
            else int(are_few)
        )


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


def _spaced(volume: nibabel.Nifti1Image) -> list[int]:
    return sorted({int((at + 0.5) * (*volume.shape, 1)[2] / SLICES) for at in range(SLICES)})


def _slice(volume: nibabel.Nifti1Image, number: int) -> NDArray[Any]:
    return np.asarray(volume.dataobj[(slice(None), slice(None), number, *[0] * 4)[: volume.ndim]])


def _slices(volume: nibabel.Nifti1Image, numbers: list[int]) -> NDArray[np.float32]:
    values = np.stack([_slice(volume, number) for number in numbers])
    if values.dtype.names:  # colour
        values = np.stack([values[name] for name in values.dtype.names[:3]], axis=-1)
    return np.nan_to_num((abs(values) if values.dtype.kind == "c" else values).astype(np.float32), posinf=0, neginf=0)


def _with_other_values(volume: nibabel.Nifti1Image, known: NDArray[np.float32]) -> list[int]:
    """For each value that is not known, as a small lesion's, the slice that holds most of it."""
    most: dict[float, tuple[int, int]] = {}
    for number in range((*volume.shape, 1)[2]):
        values = _slice(volume, number)
        for value, count in zip(*np.unique(values[values > 0], return_counts=True), strict=True):
            most[value] = max(most.get(value, (0, 0)), (count, number))
    return sorted({number for value, (_, number) in most.items() if value not in known})[:SLICES]


def _in_8_bits(slices: NDArray[np.float32], usual: NDArray[np.float32]) -> NDArray[np.uint8]:
    """On the one scale of the usual slices, which neither the space around the body nor a few hot voxels set."""
    inside = usual[usual > usual.min()]
    low, high = np.percentile(inside, [0.5, 99.5]) if len(inside) else (0, 0)
    low, high = (low, high) if high > low else (usual.min(), max(usual.max(), usual.min() + 1))
    return np.clip((slices - low) * (255 / (high - low)), 0, 255).astype(np.uint8)


def _as_png(values: NDArray[Any], volume: nibabel.Nifti1Image, *, is_mask: bool) -> bytes:
    picture = _upright(values, volume, Image.Resampling.NEAREST if is_mask else Image.Resampling.BICUBIC)
    picture.save(file := io.BytesIO(), "PNG", compress_level=1)
    return file.getvalue()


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
