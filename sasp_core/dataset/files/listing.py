"""The files under a dataset's folder."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from sasp_core.dataset.files.text import decoded, folded
from sasp_core.dataset.model import Problem

T = TypeVar("T")

IMAGE_SUFFIXES = frozenset(
    ["jpg", "jpeg", "jpe", "jfif", "png", "tif", "tiff", "webp", "bmp", "gif", "ppm", "pgm", "jp2", "avif"]
)
_START_BYTES = 2**16
_SAMPLE = 20
_WORDS = 2000


@dataclass(eq=False)
class Listing:
    """Paths are relative to `root`, with forward slashes and no leading "./", and sorted."""

    root: Path
    images: list[str] = field(default_factory=list)
    others: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by lower-case suffix
    problems: list[Problem] = field(default_factory=list)
    stamp: str = ""
    _starts: dict[str, str] = field(default_factory=dict, init=False)
    _batches: dict[tuple[str, ...], list[list[str]]] = field(default_factory=dict, init=False)

    def with_suffix(self, *suffixes: str) -> list[str]:
        return sorted(file for suffix in suffixes for file in self.others.get(suffix, ()))

    @cached_property
    def stems(self) -> frozenset[str]:
        return frozenset(map(_folded_stem, self.images))

    def is_sidecar(self, file: str) -> bool:
        """Is it named after an image, as `a.txt` and `a.jpg.txt` are?"""
        stem = _folded_stem(file)
        return stem in self.stems or (stem.rpartition(".")[2] in IMAGE_SUFFIXES and stem_of(stem) in self.stems)

    def start(self, file: str) -> str:
        """The first lines, in lower case, by which formats are recognised. Empty if the file cannot be read."""
        if file not in self._starts:
            try:
                with (self.root / file).open("rb") as stream:
                    self._starts[file] = decoded(stream.read(_START_BYTES)).lower()
            except OSError:
                self._starts[file] = ""
        return self._starts[file]

    def names_images(self, file: str) -> bool:
        """Does its start hold an image's name? A short number without a suffix could be anything."""
        for word in re.findall(r"[^\s\"',;:|/\\<>=\[\]{}]+", self.start(file))[:_WORDS]:
            if word.rpartition(".")[2] in IMAGE_SUFFIXES or (
                word in self.stems and (len(word) > 4 or not word.isdecimal())
            ):
                return True
        return False

    def batches(self, *suffixes: str) -> list[list[str]]:
        """Files that are judged together: a folder's sidecars, as one may be empty or damaged, and any other alone."""
        if suffixes not in self._batches:
            found = defaultdict(list)
            for file in self.with_suffix(*suffixes):
                found[folder_of(file) + "/" if self.is_sidecar(file) else file].append(file)
            self._batches[suffixes] = list(found.values())
        return self._batches[suffixes]

    def starting(self, pattern: re.Pattern[str], *suffixes: str) -> list[str]:
        """The files of those batches in whose starts the pattern is found."""
        fitting = (
            batch
            for batch in self.batches(*suffixes)
            if any(pattern.search(self.start(file)) for file in sample(batch, _SAMPLE))
        )
        return sorted(file for batch in fitting for file in batch)


def _folded_stem(file: str) -> str:
    stem = stem_of(file)
    return stem.lower() if stem.isascii() and " " not in stem else folded(stem)


def sample(items: Sequence[T], count: int) -> list[T]:
    """At most so many, evenly spread."""
    return list(items[:: -(-len(items) // count) or 1])


def is_under(file: str, path: str | None) -> bool:
    return path in (None, ".", file) or file.startswith(f"{path}/")


def folder_of(file: str) -> str:
    return file.rpartition("/")[0]


def name_of(file: str) -> str:
    return file.rpartition("/")[2]


def stem_of(file: str) -> str:
    name = name_of(file)
    return name.rpartition(".")[0] or name
