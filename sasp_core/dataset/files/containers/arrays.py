"""NumPy's .npz files with stacks of images, as MedMNIST's `train_images` and `train_labels` are."""

import io
import json
import math
import re
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray
from PIL import Image

from sasp_core.dataset.files.containers.contents import COLUMNS, Contents, Source
from sasp_core.dataset.files.containers.repacked import Put, Repacked
from sasp_core.dataset.files.containers.zips import Zip
from sasp_core.settings import ReadOptions

_SMALLEST_SIDE, _MOST_CHANNELS, _MOST_CLASSES = 8, 4, 1000
_MOST_SLICES = 1024
_PART = re.compile(r"train(ing)?|val(id(ation)?)?|test(ing)?", re.IGNORECASE)
_LABELS = re.compile(r"labels?|targets?|class(es)?|y|arr_1", re.IGNORECASE)


class _Header(NamedTuple):
    shape: tuple[int, ...]
    is_by_columns: bool
    dtype: np.dtype[Any]


class Arrays:
    """Each stack is a folder of numbered pictures. Of a stack of volumes, each gives its middle slice."""

    def __init__(self, source: Source) -> None:
        self.source, self.repacked = source, Repacked(source, self._repack, compress=True)

    def contents(self, options: ReadOptions) -> Contents:
        return self.repacked.contents()

    def open(self, member: str) -> IO[bytes]:
        return self.repacked.open(member)

    def _repack(self, put: Put, _: str) -> Contents:
        archive, contents, lines = Zip(self.source), Contents(), []
        headers = {name[:-4]: _header(archive.open(name)) for name in archive.entry_of if name.endswith(".npy")}
        for stack in (name for name, header in headers.items() if _is_stack(header)):
            columns = {
                name: npy.read_array(archive.open(f"{name}.npy"), allow_pickle=False)
                for name, header in headers.items()
                if _is_column(header, headers[stack].shape[0]) and _part(name) == _part(stack)
            }
            for row, values in enumerate(_rows(archive.open(f"{stack}.npy"))):
                contents.pictures.append(member := f"{stack}/{row}")
                with put(member) as file:
                    file.write(_as_image(values))
                record = {_title(name): _cell(column[row]) for name, column in columns.items()}
                lines.append(json.dumps(record | {"image": member}, default=str) + "\n")
            if not (columns or _part(stack)) and len(shape := headers[stack].shape) == 3 and shape[0] <= _MOST_SLICES:
                contents.may_be_volume = True
        if lines:
            contents.files.append(COLUMNS)
            with put(COLUMNS) as file:
                file.write("".join(lines).encode())
        return contents


def _header(file: IO[bytes]) -> _Header:
    return _Header(*(npy.read_array_header_1_0 if npy.read_magic(file)[0] == 1 else npy.read_array_header_2_0)(file))


def _is_stack(header: _Header) -> bool:
    sides = [side for side in header.shape[1:] if side > _MOST_CHANNELS]
    has_shape = len(sides) in (2, 3) and len(header.shape) <= len(sides) + 2 and min(sides) >= _SMALLEST_SIDE
    return has_shape and header.dtype.kind in "uifb"


def _is_column(header: _Header, count: int) -> bool:
    """One value for each image, or a flag for each class. Pickled objects are never loaded."""
    shape, dtype = header.shape, header.dtype
    return shape[:1] == (count,) and len(shape) <= 2 and math.prod(shape[1:]) <= _MOST_CLASSES and not dtype.hasobject


def _part(name: str) -> str:
    return match[0][:3].lower() if (match := _PART.search(name)) else ""


def _title(name: str) -> str:
    title = _PART.sub("", name).strip("_- ")
    return "label" if _LABELS.fullmatch(title) else title


def _cell(value: NDArray[Any]) -> object:
    """Several flags become the numbers of those that are set."""
    if value.size > 1:
        return np.flatnonzero(value).tolist() if np.isin(value, (0, 1)).all() else None
    return value.item().decode(errors="replace") if value.dtype.kind == "S" else value.item()


def _rows(file: IO[bytes]) -> Iterator[NDArray[Any]]:
    """One at a time, as a stack may be larger than memory."""
    shape, is_by_columns, dtype = _header(file)
    if is_by_columns:
        yield from np.frombuffer(file.read(), dtype).reshape(shape, order="F")
        return
    for _ in range(shape[0]):
        yield np.frombuffer(file.read(math.prod(shape[1:]) * dtype.itemsize), dtype).reshape(shape[1:])


def _as_image(values: NDArray[Any]) -> bytes:
    """In a format without compression, so that equal pixels give equal bytes with every library."""
    if values.shape[0] <= _MOST_CHANNELS:
        values = np.moveaxis(values, 0, -1)
    values = values if values.shape[-1] <= _MOST_CHANNELS else values[..., None]
    values = values[len(values) // 2] if values.ndim == 4 else values
    values, file = values[..., :3] if values.shape[-1] >= 3 else values[..., 0], io.BytesIO()
    if values.dtype == np.uint8:
        Image.fromarray(np.ascontiguousarray(values)).save(file, "PPM")
    else:
        import tifffile

        tifffile.imwrite(file, values.astype(np.float32), metadata=None)
    return file.getvalue()
