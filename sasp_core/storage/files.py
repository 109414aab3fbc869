"""Single files of SASP's own: written whole or not at all, and checked when they are read."""

import functools
import json
import sys
import time
import uuid
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter, ValidationError

from sasp_core.errors import SaspError

T = TypeVar("T")

FORMAT_VERSION = 1
SPLIT_VERSION = 3
"""That of split.json. Every other file has the first."""

_MAX_BYTES = 1024**3
_PAUSES = (0.05, 0.2, 1, 2, 4, 8) if sys.platform == "win32" else (0.05, 0.2, 1)  # seconds
_adapter: Any = functools.cache(TypeAdapter)


class DamagedError(SaspError):
    """A file that SASP stored is no longer as it was written."""

    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(f"{path} is damaged: {cause}. Restore it from a backup, or make it again.")


def patiently(step: Callable[..., T], *arguments: object) -> T:
    """Windows refuses to move or delete what is open elsewhere, as in a virus scanner, and to read what is moving."""
    for pause in _PAUSES:
        try:
            return step(*arguments)
        except PermissionError:
            time.sleep(pause)
    return step(*arguments)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Where to write what will replace `path` in one step, so that a reader or a kill never meets half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield partial
        patiently(partial.replace, path)
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: Path, content: str | bytes | memoryview) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


def write_json(path: Path, document: object) -> None:
    write_whole(path, json.dumps(document, indent=1, ensure_ascii=False) + "\n")


def read_stored(path: Path, shape: type[T], *, newest: int | None = None) -> T:
    """A JSON file as the type that it was written from. With `newest`, a later format version is refused."""
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise ValueError("it is larger than 1 GB")
        document = json.loads(patiently(path.read_bytes))
    except OSError as error:
        raise SaspError(f"{path} cannot be read: {error.strerror}. Check the path and its permissions.") from error
    except (ValueError, RecursionError) as error:
        raise DamagedError(path, error) from error
    if newest:
        _check_version(document, path, newest)
    try:
        return _adapter(shape).validate_python(document)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        cause = f"it has no {place!r}" if fault["type"] == "missing" else f"{place or 'its content'}: {fault['msg']}"
        raise DamagedError(path, cause.rstrip(".")) from error


def _check_version(document: object, path: Path, newest: int) -> None:
    version = document.get("format_version") if isinstance(document, dict) else None
    if not isinstance(version, int):
        raise SaspError(f"{path} has no format_version: it is damaged, or not SASP's. Restore it, or name another.")
    if version > newest:
        raise SaspError(f"{path} has format version {version}; this SASP reads up to {newest}. Upgrade SASP.")


def read_arrays(path: Path) -> dict[str, NDArray[Any]]:
    """The arrays of an .npz file. NumPy alone stops short of the checksums if damage has shrunk an array's shape."""
    try:
        with zipfile.ZipFile(path) as archive:
            if member := archive.testzip():
                raise ValueError(f"{member} fails its checksum")
        with np.load(path) as saved:
            return dict(saved)
    except (FileNotFoundError, PermissionError, MemoryError):
        raise
    except Exception as error:  # zipfile, zlib and NumPy each have their own types
        raise DamagedError(path, error) from error
