"""What every reader of a container is given, and what it gives."""

import errno
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO, Protocol

from sasp_core.errors import SaspError, cause_of, check_memory
from sasp_core.settings import ReadOptions

COLUMNS = "columns.jsonl"
"""A member that a reader makes up, with a line for each picture, so that labels are read as any table's are."""


@dataclass(frozen=True)
class Source:
    path: str
    stamp: str  # changes whenever the file does
    open: Callable[[], IO[bytes]] = field(compare=False)


@dataclass
class Contents:
    files: list[str] = field(default_factory=list)  # whose suffixes say what they are
    pictures: list[str] = field(default_factory=list)  # whatever their names; "" is the container itself
    size: tuple[int, int] | None = None  # of pictures that are drawn from it, and have no bytes of their own
    signs_of_mask: int = 0  # 1 if it holds a few whole numbers, 2 if it is also named as a mask
    may_be_volume: bool = False  # a stack of grey pictures without labels
    blank: list[str] = field(default_factory=list)  # slices that only a mask has use for
    extra: list[str] = field(default_factory=list)  # slices of a mask with a class that the usual ones lack
    aliases: list[str] = field(default_factory=list)  # by which a table may name it. They are never stored.
    columns: dict[str, str] = field(default_factory=dict)  # of all its pictures
    faults: list[tuple[str, str]] = field(default_factory=list)  # a member or "", and what is wrong with it


class Container(Protocol):
    """Threads share one."""

    def __init__(self, source: Source) -> None: ...

    def contents(self, options: ReadOptions) -> Contents: ...

    def open(self, member: str) -> IO[bytes]:
        """A picture comes as an image file's bytes."""


@contextmanager
def reading(path: str) -> Iterator[None]:
    """Each library has its own types for a damaged file. Callers meet the one that a damaged disk would give."""
    try:
        yield
    except SaspError:
        raise
    except Exception as error:
        check_memory(error, path)
        raise OSError(errno.EIO, cause_of(error)[:200] or "it is damaged", path) from error


def size_of(file: IO[bytes]) -> int:
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    return size
