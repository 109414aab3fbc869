"""The files under a dataset's folder."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from sasp_core.dataset.files.containers.contents import Contents
from sasp_core.dataset.files.members import open_file
from sasp_core.dataset.files.text import decoded, folded
from sasp_core.dataset.kinds import BORDER, IMAGE_SUFFIXES, holder_of, kind_of, suffix_of
from sasp_core.dataset.model import Problem

T = TypeVar("T")

_LITTER = re.compile(r"(^|/)(\.[^/]*/|\._|(__MACOSX|@eaDir|Thumbs\.db|\.DS_Store)(/|$))")
_START_BYTES = 2**16
_SAMPLE = 20
_WORDS = 2000


@dataclass(eq=False)
class Listing:
    """Paths are relative to `root`, with forward slashes and no leading "./", and sorted.

    An archive's files are spelt as a folder's would be, and `root` may be an archive.
    """

    root: Path
    images: list[str] = field(default_factory=list)
    others: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by lower-case suffix
    problems: list[Problem] = field(default_factory=list)
    stamp: str = ""
    is_a_list: bool = False  # of paths that the user gave, whose folders mean nothing
    containers: dict[str, Contents] = field(default_factory=dict)  # those that are read; "" is the root
    damaged: list[str] = field(default_factory=list)  # those that cannot be
    made_up: set[str] = field(default_factory=set)  # the tables that stand for their own columns
    _starts: dict[str, str] = field(default_factory=dict, init=False)
    _batches: dict[tuple[str, ...], list[list[str]]] = field(default_factory=dict, init=False)

    def add(self, file: str) -> None:
        suffix = suffix_of(file)
        (self.images if suffix in IMAGE_SUFFIXES else self.others[suffix]).append(file)

    def named(self, file: str) -> str:
        """As users know it: `a.zip#b/c.jpg`."""
        file = folder_of(file) if file in self.made_up else file
        for end in [match.end() for match in BORDER.finditer(file)][::-1]:
            file = f"{file[:end]}#{file[end + 1 :]}" if file[:end] in self.containers else file
        return f"{self.root.name}#{file}".removesuffix("#") if "" in self.containers else file

    def holder(self, image: str) -> Contents | None:
        """Of the video, volume or DICOM file from which it is drawn."""
        return self.containers.get(holder_of(image)[0])

    def columns_of(self, image: str) -> dict[str, str]:
        """Those of its file, or of the npz file whose stack it is in."""
        contents = self.holder(image) or self.containers.get(folder_of(folder_of(image)))
        return contents.columns if contents else {}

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
                with open_file(self.root / file) as stream:
                    self._starts[file] = decoded(stream.read(_START_BYTES)).lower()
            except OSError:
                self._starts[file] = ""
        return self._starts[file]

    def names_images(self, file: str) -> bool:
        """Does its start hold an image's name? A short number without a suffix could be anything."""
        for word in re.findall(r"[^\s\"',;:|/\\<>=\[\]{}]+", self.start(file))[:_WORDS]:
            if (
                word.rpartition(".")[2] in IMAGE_SUFFIXES
                or (self.containers and stem_of(word) in self.stems and kind_of(word))
                or (word in self.stems and (len(word) > 4 or not word.isdecimal()))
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
    return path in (None, ".", file) or file.startswith((f"{path}/", f"{path}#"))


def is_litter(file: str) -> bool:
    """Is it something that a system leaves behind, or in a hidden folder?"""
    return bool(_LITTER.search(file))


def folder_of(file: str) -> str:
    return file.rpartition("/")[0]


def name_of(file: str) -> str:
    return file.rpartition("/")[2]


def stem_of(file: str) -> str:
    """That of a frame or a slice is its file's."""
    name = name_of(holder_of(file)[0] if "#" in file else file)
    return name.rpartition(".")[0].removesuffix(".nii") or name
