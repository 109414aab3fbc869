"""A split's two files, checked and brought up to today's version, before they are laid over a dataset."""

import base64
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, field_validator, model_validator

from sasp_core.dataset.tables.names import ImageIndex
from sasp_core.dataset.tables.table import read_table
from sasp_core.settings import Settings
from sasp_core.splits.model import DROPPED
from sasp_core.splits.rules import EXEMPT, PROMISED, WITHIN_CUT
from sasp_core.splits.store.manifest import COLUMNS, ROW
from sasp_core.splits.store.migrations import migrated
from sasp_core.splits.store.record import Caveat, SplitRecord
from sasp_core.storage.files import DamagedError
from sasp_core.storage.tables import escaped
from sasp_core.words import few

# A default in place of one of these would quietly change what is read, or what counts as a leak.
_NEEDED_SETTINGS = ("format", "images", "labels", "embedder", "embeddings", "groups", "group_column", "group_pattern")


def _settings(stored: Any) -> Settings:
    if not isinstance(stored, dict):
        raise ValueError("they are not a mapping")
    if missing := [name for name in _NEEDED_SETTINGS if name not in stored]:
        raise ValueError(f"they lack {few(missing)}")
    return Settings.among(stored)


class Entry(NamedTuple):
    """A row of folds.csv."""

    image: str
    fold: int
    cluster: int
    sha256: str


class Document(SplitRecord):
    """All of split.json."""

    format_version: int
    folds: dict[str, int] = Field(min_length=2)
    dataset: str
    settings: Annotated[Settings, BeforeValidator(_settings)]
    relative: dict[str, str]
    verified_as: str
    label_checksums: str = Field(pattern="^([0-9a-f]{8})*$")
    rows: bytes

    _migrated = model_validator(mode="before")(staticmethod(migrated))

    @field_validator("label_checksums", "rows", mode="before")
    @classmethod
    def _joined(cls, lines: object) -> object:
        """Each image has a line, so that a diff shows only those that changed."""
        return "".join(map(str, lines)) if isinstance(lines, list) else lines

    @field_validator("rows")
    @classmethod
    def _unpacked(cls, rows: bytes) -> bytes:
        return base64.b64decode(rows, validate=True)

    @model_validator(mode="after")
    def _rows_fit(self) -> "Document":
        if self.format_version > 2 and len(self.rows) != ROW.itemsize * len(self.label_checksums) // 8:
            raise ValueError("its rows and its label_checksums differ in number")
        return self

    def packed(self, entries: Sequence[Entry]) -> NDArray[np.void]:
        """Earlier versions do not say which images a cut divided, so τ applies between none of them."""
        if self.format_version > 2:
            return np.frombuffer(self.rows, ROW)
        rows = np.zeros(len(entries), ROW)
        rows["fold"], rows["unit"] = [one.fold for one in entries], [one.cluster for one in entries]
        rows["scene"] = rows["domain"] = -1
        is_kept = np.array([*self.folds, ""])[rows["fold"]] == "test"
        is_kept &= Caveat.KEPT_TEST in self.exceptions
        rows["scope"] = np.where(is_kept, EXEMPT, WITHIN_CUT if self.cut else PROMISED)
        return rows

    def edits(self, entries: Sequence[Entry]) -> list[str]:
        """How folds.csv differs from what was written. Earlier versions know only the folds' sizes."""
        names, folds = dict(enumerate(self.folds)), np.array([one.fold for one in entries], int)
        were = self.packed(entries)["fold"]
        moves = [
            f"{entries[at].image} from {names.get(were[at], 'dropped')} to {names.get(folds[at], 'dropped')}"
            for at in np.flatnonzero(were != folds).tolist()
        ]
        sizes = zip(self.folds.items(), np.bincount(folds[folds >= 0], minlength=len(names)), strict=True)
        return moves or [f"{name} has {now:,} images, not {was:,}" for (name, was), now in sizes if now != was]


def read_entries(path: Path, images: Sequence[str], fold_names: tuple[str, ...]) -> list[Entry]:
    """In the order in which they were written, even if a spreadsheet has sorted them."""
    index, known = ImageIndex(images), set(images)
    table = read_table(path, index)
    fold_at, cluster_at, sha256_at = map(table.column, COLUMNS[1:])
    if fold_at is None or cluster_at is None or sha256_at is None:
        raise DamagedError(path, f"it needs the columns {', '.join(COLUMNS)}, and has {', '.join(table.headers)}")
    number_of_fold = {name.casefold(): at for at, name in enumerate(fold_names)} | {"dropped": DROPPED}
    number_of_fold |= {escaped(name): at for name, at in number_of_fold.items()}
    entries = []
    for (line, image, fold), cells in zip(table.pairs(fold_at), table.rows, strict=True):
        if fold.casefold() not in number_of_fold or not re.fullmatch(r"-?\d{1,9}", cells[cluster_at]):
            raise DamagedError(path, f"line {line} needs one of {', '.join(number_of_fold)}, and a cluster number")
        name = image if image in known else _as_listed(image, images, index)
        entries.append(Entry(name, number_of_fold[fold.casefold()], int(cells[cluster_at]), cells[sha256_at].lower()))
    return sorted(entries, key=lambda entry: entry.image)


def _as_listed(image: str, images: Sequence[str], index: ImageIndex) -> str:
    """The dataset's spelling of the same path. A namesake in another folder is not the same image."""
    row = index.find(image)
    bare = image.replace("\\", "/").removeprefix("./").casefold()
    return images[row] if row is not None and images[row].casefold()[2:] == bare else image
