"""Finding the image that somebody else's file means by a name."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property, lru_cache
from urllib.parse import unquote

from sasp_core.dataset.files.listing import IMAGE_SUFFIXES, folder_of, name_of, stem_of
from sasp_core.dataset.files.split_names import split_in_path
from sasp_core.dataset.files.text import folded
from sasp_core.words import few


@lru_cache(maxsize=4096)
def words_in(path: str) -> frozenset[str]:
    return frozenset(re.findall(r"[^\W\d_]+|\d+", folded(path)))


class ImageIndex:
    """Only ever answers with one of the images it was given, so no name leads outside the dataset."""

    def __init__(self, images: Sequence[str], previews: Collection[int] = ()) -> None:
        """A preview is meant only by its whole path, or by a name that nothing else has."""
        self.previews = previews
        self.images = [image.removeprefix("./") for image in images]
        self._row_of_path = {image: row for row, image in enumerate(self.images)}

    @cached_property
    def _rows_of_tail(self) -> dict[str, list[int]]:
        """Keyed by the stem, and by the stem with the folder above it."""
        rows = defaultdict(list)
        for row, image in enumerate(map(folded, self.images)):
            rows[stem_of(image)].append(row)
            if "/" in image:
                rows[f"{name_of(folder_of(image))}/{stem_of(image)}"].append(row)
        return dict(rows)

    @cached_property
    def _folders(self) -> set[str]:
        return {folded(folder) for folder in map(folder_of, self.images)}

    def find(self, name: str, source: str = "") -> int | None:
        """The row of the one image that `name` means in the file `source`, if there is exactly one."""
        rows = self.candidates(name, source)
        return rows[0] if len(rows) == 1 else None

    def is_ambiguous(self, name: str) -> bool:
        return len(self.candidates(name, "")) > 1

    def why_not(self, name: str, source: str = "") -> str:
        rows = self.candidates(name, source)
        if rows:
            return f"{name!r} could be any of {few(self.images[row] for row in rows)}; give its folder too"
        return f"no image is called {name!r}"

    def candidates(self, name: str, source: str) -> list[int]:
        path, near = posixpath.normpath(name.strip().replace("\\", "/")), folder_of(source)
        for exact in (posixpath.normpath(f"{near}/{path}") if near else path, path):
            row = self._row_of_path.get(exact)
            if row is not None and (row not in self.previews or "/" in path):
                return [row]
        parts = folded(path).split("/")
        stem, _, suffix = parts[-1].rpartition(".")
        stem = stem if suffix in IMAGE_SUFFIXES else parts[-1]
        rows = self._rows_of_tail.get("/".join([*parts[-2:-1], stem])) or self._rows_of_tail.get(stem, [])
        if not rows and unquote(name) != name:
            return self.candidates(unquote(name), source)
        if own := split_in_path(near):  # a label kept under one split never means another split's image
            rows = [row for row in rows if split_in_path(folder_of(self.images[row])) in (own, None)]
        rows = [row for row in rows if row not in self.previews] or rows
        # A name that points into a folder of images means nothing in any other folder.
        beside = re.sub(r"(^|/)(labels|annotations)(/|$)(?!.*labels)", r"\1images\3", folded(near))
        meant = [posixpath.normpath(f"{folded(near)}/{folded(path)}/..").lstrip("/"), folder_of(folded(path))]
        meant = meant if "/" in path else [beside] * (beside != folded(near))
        if folder := next((one for one in meant if one in self._folders), None):
            rows = [row for row in rows if folded(self.images[row]).startswith(f"{folder}/")]
        if len(rows) < 2:
            return rows

        def fit(row: int) -> tuple[int, ...]:
            image = folded(self.images[row]).split("/")
            return (
                len(posixpath.commonprefix([image[-2::-1], parts[-2::-1]])),
                bool(source) and split_in_path(folder_of(self.images[row])) == split_in_path(source),
                len(set(image[:-1]) & set(folded(near).split("/"))),
                image[-1] == parts[-1],
                len(words_in(folder_of(self.images[row])) & words_in(near)),  # label_2 is for image_2
                self.images[row].rpartition(".")[0].endswith(name_of(path)),
            )

        fits = [fit(row) for row in rows]
        best = max(fits)
        return [row for row, value in zip(rows, fits, strict=True) if value == best]
