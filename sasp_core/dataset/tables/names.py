"""Finding the image that somebody else's file means by a name."""

import posixpath
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property, lru_cache
from urllib.parse import unquote

from sasp_core.dataset.files.listing import folder_of, name_of
from sasp_core.dataset.files.split_names import split_in_path
from sasp_core.dataset.files.text import folded
from sasp_core.dataset.kinds import IMAGE_SUFFIXES, as_unpacked, holder_of, suffix_of, without_suffix
from sasp_core.words import few


@lru_cache(maxsize=4096)
def words_in(path: str) -> frozenset[str]:
    return frozenset(re.findall(r"[^\W\d_]+|\d+", folded(path)))


class ImageIndex:
    """Only ever answers with one of the images it was given, so no name leads outside the dataset."""

    def __init__(
        self, images: Sequence[str], previews: Collection[int] = (), aliases: Sequence[tuple[str, int]] = ()
    ) -> None:
        """A preview is meant only by its whole path, or by a name that nothing else has."""
        self.previews, self._aliases = previews, aliases
        self.names = [image.removeprefix("./") for image in images]
        self.images = list(self.names)  # as if unpacked, and a frame or a slice by its file
        self._members: dict[int, dict[int, int]] = defaultdict(dict)  # by the first row of their file, and by number
        self._row_of_path: dict[str, int] = {}
        for row, name in enumerate(self.names):
            if "#" in name:
                self.images[row], number = holder_of(as_unpacked(name))
                if number >= 0:
                    self._members[self._row_of_path.get(self.images[row], row)][number] = row
            self._row_of_path.setdefault(self.images[row], row)

    @cached_property
    def _folded(self) -> list[str]:
        return list(map(folded, self.images))

    @cached_property
    def _rows_of_tail(self) -> dict[str, list[int]]:
        """Keyed by the stem with no folder, with one, and with more while it is shared. In the order of `_folded`."""
        rows: dict[str, list[int]] = {}
        pending, depth = sorted(self._row_of_path.values(), key=self._folded.__getitem__), 0
        while pending:
            level = defaultdict(list)
            for row in pending:
                *folders, name = self._folded[row].split("/")
                if len(folders) >= depth:
                    level["/".join([*folders[len(folders) - depth :], without_suffix(name)])].append(row)
            rows |= level
            pending = [row for some in level.values() if len(some) > 1 or not depth for row in some]
            depth += 1
        return rows

    def _sharing(self, folders: Sequence[str], stem: str) -> list[list[int]]:
        """The rows that share ever more of a name's last folders; or, if none shares one, its stem."""
        tail, found = stem, []
        for folder in reversed(folders):
            if (tail := f"{folder}/{tail}") not in self._rows_of_tail:
                break
            found.append(self._rows_of_tail[tail])
        return found or [self._rows_of_tail.get(stem, [])]

    def _below(self, folder: str, rows: list[int]) -> list[int]:
        start, end = (
            bisect_left(rows, folder + mark, key=self._folded.__getitem__) for mark in "/0"
        )  # "0" follows "/"
        return rows[start:end]

    @cached_property
    def _rows_of_id(self) -> dict[str, list[int]]:
        """Scans and videos, by their aliases, and by each folder above them that is named like `sub-01`."""
        rows = defaultdict(set)
        for alias, row in self._aliases:
            rows[folded(alias)].add(row)
        for row, image in enumerate(self.images if self._has_containers else ()):
            for part in set(folded(image).split("/")[:-1]) if suffix_of(image) not in IMAGE_SUFFIXES else ():
                if len(part) > 2 and any(map(str.isdecimal, part)):
                    rows[part].add(row)
        return {id: sorted(some) for id, some in rows.items()}

    @cached_property
    def _has_containers(self) -> bool:
        return any(suffix_of(image) not in IMAGE_SUFFIXES for image in self._row_of_path)

    @cached_property
    def _folders(self) -> set[str]:
        return {folded(folder) for folder in map(folder_of, self.images)}

    def find(self, name: str, source: str = "") -> int | None:
        """The row of the one image that `name` means in the file `source`, if there is exactly one."""
        rows = self.candidates(name, source)
        return rows[0] if len(rows) == 1 else None

    def find_all(self, name: str, source: str = "") -> list[int]:
        """That row; or else those of the video, the volume or the patient that it means."""
        return self._of_one_file(name, source) or self._rows_of_id.get(folded(name), [])

    def fit(self, name: str) -> int:
        """2 for a file's name, 1 for an id, and else 0."""
        return 2 if self._of_one_file(name, "") else int(folded(name) in self._rows_of_id)

    def _of_one_file(self, name: str, source: str) -> list[int]:
        rows = self.candidates(name, source)
        return rows if len({self.images[row] for row in rows}) == 1 else []

    def is_ambiguous(self, name: str) -> bool:
        return len(self.candidates(name, "")) > 1

    def why_not(self, name: str, source: str = "") -> str:
        if rows := self.find_all(name, source):
            return f"{name!r} is not one picture's name, as {self.names[rows[0]]} is"
        if rows := self.candidates(name, source):
            return f"{name!r} could be any of {few(self.names[row] for row in rows)}; give its folder too"
        return f"no image is called {name!r}"

    def candidates(self, name: str, source: str) -> list[int]:
        if not self._members:
            return self._files(as_unpacked(name), source)
        file, number = holder_of(as_unpacked(name.strip()))
        members = [self._members.get(row, {-1: row}) for row in self._files(file, source)]
        return [row for some in members for at, row in some.items() if number in (at, -1)]

    def _files(self, name: str, source: str) -> list[int]:
        path, near = posixpath.normpath(name.strip().replace("\\", "/")), folder_of(source)
        for exact in (posixpath.normpath(f"{near}/{path}") if near else path, path):
            row = self._row_of_path.get(exact)
            if row is not None and (row not in self.previews or "/" in path):
                return [row]
        parts = folded(path).split("/")
        stem, _, suffix = parts[-1].rpartition(".")
        if suffix not in IMAGE_SUFFIXES:
            stem = without_suffix(parts[-1]) if self._has_containers else parts[-1]
        sharing = self._sharing(parts[:-1], stem)
        if not sharing[0] and unquote(name) != name:
            return self._files(unquote(name), source)
        own = split_in_path(near)

        def is_in_split(row: int) -> bool:
            """A label kept under one split never means another split's image."""
            return not own or split_in_path(folder_of(self.images[row])) in (own, None)

        def is_meant(row: int) -> bool:
            rivals = (other for other in sharing[0] if other not in self.previews and is_in_split(other))
            return is_in_split(row) and (row not in self.previews or next(rivals, None) is None)

        # A name that points into a folder of images means nothing in any other folder.
        beside = re.sub(r"(^|/)(labels|annotations)(/|$)(?!.*labels)", r"\1images\3", folded(near))
        meant = [posixpath.normpath(f"{folded(near)}/{folded(path)}/..").lstrip("/"), folder_of(folded(path))]
        meant = meant if "/" in path else [beside] * (beside != folded(near))
        folder = next((one for one in meant if one in self._folders), None)
        for some in reversed(sharing):  # the longest tail wins, so its namesakes in other folders are never looked at
            if rows := sorted(filter(is_meant, self._below(folder, some) if folder else some)):
                break
        if len(rows) < 2:
            return rows

        def nearness(row: int) -> tuple[int, ...]:
            image = self._folded[row].split("/")
            return (
                bool(source) and split_in_path(folder_of(self.images[row])) == split_in_path(source),
                len(set(image[:-1]) & set(folded(near).split("/"))),
                image[-1] == parts[-1],
                len(words_in(folder_of(self.images[row])) & words_in(near)),  # label_2 is for image_2
                self.images[row].rpartition(".")[0].endswith(name_of(path)),
            )

        fits = [nearness(row) for row in rows]
        best = max(fits)
        return [row for row, value in zip(rows, fits, strict=True) if value == best]
