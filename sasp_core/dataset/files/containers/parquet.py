"""Parquet tables with images' bytes in a column, as Hugging Face stores them."""

import io
import json
import re
from functools import cached_property
from typing import IO, Any

import numpy as np
import pyarrow
import pyarrow.parquet
from PIL import Image

from sasp_core.dataset.files.containers.contents import COLUMNS, Contents, Source
from sasp_core.dataset.files.kept import Kept
from sasp_core.dataset.kinds import BORDER
from sasp_core.settings import ReadOptions

_KEPT = 2**29
"""Bytes of row groups that stay in memory. A row can be read only with its group, and a usual shard fits whole."""

_DEPTH = 3
_NAMES = re.compile(r"((image|img|file)[_ ]?)+(name|path|id)?|path", re.IGNORECASE)
_MASKS = re.compile(r"mask|label|annot|segm|^(seg|gt)", re.IGNORECASE)


class Parquet:
    """With one column of images, a member is named as its file was, or else by its row. With more, each is a folder."""

    def __init__(self, source: Source) -> None:
        self.source = source
        with source.open() as file:
            table = pyarrow.parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
            self.schema, groups = table.schema_arrow, range(table.num_row_groups)
            self.starts = np.cumsum([0, *(table.metadata.row_group(at).num_rows for at in groups)])
            found = [one.name for one in self.schema if _holds_images(table, one)]
            first, *others = sorted(found, key=lambda name: (bool(_MASKS.search(name)), name != "image")) or [""]
            masks = [name for name in others if _MASKS.search(name)]
            self.unused = [name for name in others if name not in masks]
            self.names = _names(table, first) if found else []
        self.folder = f"{first}/" if masks else ""
        folders = {self.folder: first} | {f"{name}/": name for name in masks}
        self.place_of = {
            folder + name: (column, row) for folder, column in folders.items() for row, name in enumerate(self.names)
        }

    def contents(self, options: ReadOptions) -> Contents:
        faults = [("", f"the images in its column {name!r} are not read") for name in self.unused]
        return Contents(files=[COLUMNS] * bool(self.names), pictures=list(self.place_of), faults=faults)

    def open(self, member: str) -> IO[bytes]:
        if member == COLUMNS:
            return io.BytesIO(self._table)
        column, row = self.place_of[member]
        group = int(np.searchsorted(self.starts, row, "right")) - 1
        return io.BytesIO(_bytes_in(_row_group(self.source, column, group)[row - self.starts[group]].as_py()))

    @cached_property
    def _table(self) -> bytes:
        columns = [one.name for one in self.schema if "binary" not in str(one.type)]
        with self.source.open() as file:
            rows = pyarrow.parquet.read_table(file, columns=columns).to_pylist() if columns else [{}] * len(self.names)
        features = json.loads((self.schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features")
        records = (
            _with_class_names(row, features) | {"image": self.folder + name, "file_name": None}
            for row, name in zip(rows, self.names, strict=True)
        )
        return "".join(json.dumps(record, default=str) + "\n" for record in records).encode()


def _read_group(source: Source, column: str, group: int) -> pyarrow.ChunkedArray:
    with source.open() as file:
        return pyarrow.parquet.ParquetFile(file).read_row_group(group, [column], use_threads=False)[column]


_row_group = Kept(_read_group, _KEPT, lambda values: min(values.nbytes, _KEPT))


def _bytes_in(value: Any) -> bytes:
    return (value.get("bytes") if isinstance(value, dict) else value) or b""


def _holds_images(table: pyarrow.parquet.ParquetFile, column: pyarrow.Field) -> bool:
    """Sound is stored in the same way, so the first values are tried."""
    kind = column.type
    if pyarrow.types.is_struct(kind) and kind.get_field_index("bytes") >= 0:
        kind = kind.field("bytes").type
    if not (pyarrow.types.is_binary(kind) or pyarrow.types.is_large_binary(kind)):
        return False
    batch = next(table.iter_batches(16, columns=[column.name]), None)
    return any(_is_image(_bytes_in(value)) for value in (batch[0].to_pylist() if batch else ()))


def _is_image(data: bytes) -> bool:
    Image.init()
    return any(accept and accept(data[:16]) for _, accept in Image.OPEN.values()) if len(data) > 16 else False


def _names(table: pyarrow.parquet.ParquetFile, column: str) -> list[str]:
    """The paths beside the bytes, or in a column of their own, as they may hold ids. Else the rows' numbers."""
    schema, count = table.schema_arrow, table.metadata.num_rows
    has_path = pyarrow.types.is_struct(kind := schema.field(column).type) and kind.get_field_index("path") >= 0
    others = [one.name for one in schema if str(one.type).endswith("string") and _NAMES.fullmatch(one.name)]
    for source in [f"{column}.path"] * has_path + others:
        names = list(map(_relative, table.read([source]).flatten()[0].to_pylist()))
        if len(set(names)) == count and all(name and not BORDER.search(name) for name in names):
            return names
    return list(map(str, range(count)))


def _relative(path: object) -> str:
    """Of another machine's absolute path, only the end says something."""
    parts = re.split(r"[/\\]", str(path or ""))
    parts = parts if parts[0] and ":" not in parts[0] else parts[1:][-_DEPTH:]
    return "/".join(part for part in parts if part.strip("."))


def _with_class_names(value: Any, feature: Any) -> Any:
    """Hugging Face stores a class as a number, with the names in the schema. -1 is no class."""
    if isinstance(feature, list) and feature:
        return _with_class_names(value, feature[0])
    if not isinstance(feature, dict):
        return value
    if "_type" in feature and "feature" in feature:
        return _with_class_names(value, feature["feature"])
    if isinstance(value, list):
        return [_with_class_names(one, feature) for one in value]
    if isinstance(value, dict):
        return {key: _with_class_names(one, feature.get(key)) for key, one in value.items()}
    if isinstance(value, int) and (names := feature.get("names")):
        return None if value < 0 else names[value] if value < len(names) else value
    return value
