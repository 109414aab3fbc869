"""A finished split, and its two files: folds.csv and split.json."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from sasp_core.dataset.model import Dataset
from sasp_core.dataset.names import ImageIndex
from sasp_core.dataset.reader import read_dataset
from sasp_core.dataset.tables import read_table
from sasp_core.errors import SaspError
from sasp_core.features.hashing import hash_files
from sasp_core.paths import user_path
from sasp_core.settings import Settings
from sasp_core.splits.partition import DROPPED, Partition
from sasp_core.splits.record import SplitRecord
from sasp_core.storage.files import FORMAT_VERSION, read_stored
from sasp_core.storage.ledger import ResultKind
from sasp_core.storage.results import recover, writing
from sasp_core.storage.tables import as_csv, escaped
from sasp_core.words import few, shell_command

SPLIT = ResultKind("split", "split.json", "folds.csv")


class _Stored(SplitRecord):
    """All of split.json."""

    folds: dict[str, int] = Field(min_length=2)
    dataset: str
    settings: dict[str, Any]
    label_checksums: str = Field(pattern="^([0-9a-f]{8})*$")


@dataclass(frozen=True, eq=False)
class Split:
    dataset: Dataset
    sha256: NDArray[np.bytes_]
    partition: Partition
    cluster_of_image: NDArray[np.int32]
    settings: Settings
    record: SplitRecord

    @property
    def tau(self) -> float:
        return self.record.tau

    @property
    def imbalance(self) -> float:
        return self.record.imbalance

    @property
    def warnings(self) -> list[str]:
        return self.record.warnings

    @property
    def folds(self) -> dict[str, str]:
        """Image → fold."""
        return dict(zip(self.dataset.images, self.partition.name_of_image.tolist(), strict=True))

    def rows_of_cluster(self, cluster: int) -> NDArray[np.intp]:
        return np.flatnonzero(self.cluster_of_image == cluster)

    def command(self, out: str = "split") -> str:
        return shell_command(["sasp", "split", self.dataset.root, "--out", out, *self.settings.flags()])

    def files(self) -> dict[str, bytes]:
        """The same data and settings give the same bytes."""
        columns = (self.partition.name_of_image, self.cluster_of_image, self.sha256.astype(str))
        rows = zip(self.dataset.images, *(column.tolist() for column in columns), strict=True)
        table = as_csv(["image", "fold", "cluster", "sha256"], rows)
        document = {
            "format_version": FORMAT_VERSION,
            **self.record.model_dump(mode="json"),
            "folds": dict(zip(self.partition.fold_names, self.partition.sizes.tolist(), strict=True)),
            "dataset": str(self.dataset.root),
            "settings": self.settings.to_json(),
            "label_checksums": self.dataset.label_checksums.astype(">u4").tobytes().hex(),
        }
        text = json.dumps(document, indent=2, ensure_ascii=False) + "\n"
        return {"folds.csv": table.encode(), "split.json": text.encode()}

    def write(self, out: str | Path, *, overwrite: bool = False) -> Path:
        with writing(out, SPLIT, dataset=self.dataset.root, overwrite=overwrite) as output:
            output.add(self.files())
        return output.folder


@dataclass(frozen=True, eq=False)
class Changes:
    """How a dataset differs from when its split was made. Images that the split dropped are not watched."""

    missing: list[str]
    changed: list[str]
    relabelled: list[str]
    added: list[str]
    fold_of_gone: dict[str, int]  # by the digests of the missing images, which may only have been renamed

    def describe(self) -> str:
        kinds = {
            "missing": self.missing,
            "changed": self.changed,
            "with other labels": self.relabelled,
            "new": self.added,
        }
        return "; ".join(f"{len(names):,} {kind}: {few(names, 10)}" for kind, names in kinds.items() if names)


def split_folder(path: str | Path) -> Path:
    path = user_path(path)
    return path.parent if path.is_file() and path.name in ("split.json", "folds.csv") else path


def open_split(path: str | Path, dataset: str | Path | Dataset | None = None) -> tuple[Split, Changes]:
    """A stored split laid over the dataset as it is now. New images have the fold `dropped`."""
    folder = split_folder(path)
    recover(folder, SPLIT)
    if missing := [name for name in ("split.json", "folds.csv") if not (folder / name).is_file()]:
        raise SaspError(f"{folder} is not a split: it has no {' and no '.join(missing)}. Make one with sasp split.")
    stored = read_stored(folder / "split.json", _Stored, versioned=True)
    record = SplitRecord(**dict(stored))
    settings, names, root = Settings.among(stored.settings), tuple(stored.folds), stored.dataset
    checksums = np.frombuffer(bytes.fromhex(stored.label_checksums), ">u4")
    if dataset is None and not Path(root).is_dir():
        raise SaspError(f"The dataset is no longer at {root}. Say where it is now with --dataset.")
    if not isinstance(dataset, Dataset):
        dataset = read_dataset(dataset or root, format=settings.format, images=settings.images, labels=settings.labels)
    entries = _entries(folder / "folds.csv", dataset, names)
    if len(entries) != len(checksums):
        raise SaspError(
            f"{folder / 'folds.csv'} has {len(entries):,} images, but split.json was made for {len(checksums):,}."
        )

    digests, now = hash_files([f"{dataset.root}{image[1:]}" for image in dataset.images]), dataset.label_checksums
    fold_of_image, cluster_of_image = np.full((2, len(dataset)), DROPPED, np.int32)
    changes, seen = Changes([], [], [], [], {}), np.zeros(len(dataset), bool)
    for (image, row, fold, cluster, digest), checksum in zip(entries, checksums, strict=True):
        if row is not None:
            seen[row], fold_of_image[row], cluster_of_image[row] = True, fold, cluster
        if fold == DROPPED:
            continue
        if row is None:
            changes.missing.append(image)
            changes.fold_of_gone[digest] = fold
        elif digest != digests[row]:
            changes.changed.append(image)
        elif checksum != now[row]:
            changes.relabelled.append(image)
    undecodable = {problem.file for problem in record.undecodable}
    changes.added.extend(image for row in np.flatnonzero(~seen) if (image := dataset.images[row]) not in undecodable)
    return Split(
        dataset, np.array(digests, "S64"), Partition(names, fold_of_image), cluster_of_image, settings, record
    ), changes


def _entries(path: Path, dataset: Dataset, names: tuple[str, ...]) -> list[tuple[str, int | None, int, int, str]]:
    """Name, row, fold, cluster and digest, in the order they were written even if a spreadsheet has sorted them."""
    index = ImageIndex(dataset.images)
    table = read_table(path, index)
    columns = [at for name in ("fold", "cluster", "sha256") if (at := table.column(name)) is not None]
    if len(columns) < 3:
        raise SaspError(
            f"{path} needs the columns image, fold, cluster and sha256. It has: {', '.join(table.headers)}."
        )
    number_of_fold = {name.casefold(): at for at, name in enumerate(names)} | {"dropped": DROPPED}
    number_of_fold |= {escaped(name): at for name, at in number_of_fold.items()}
    entries = []
    for (line, image, fold), cells in zip(table.pairs(columns[0]), table.rows, strict=True):
        if fold.casefold() not in number_of_fold or not cells[columns[1]].lstrip("-").isdecimal():
            raise SaspError(f"{path}, line {line}: expected one of {', '.join(number_of_fold)}, and a cluster number.")
        row = dataset.row_of_image.get(image)
        if (
            row is None
            and (row := index.find(image)) is not None
            and dataset.images[row].casefold()[2:] != _bare(image)
        ):
            row = None  # a namesake in another folder is not the same image
        name = image if row is None else dataset.images[row]
        entries.append((name, row, number_of_fold[fold.casefold()], int(cells[columns[1]]), cells[columns[2]].lower()))
    return sorted(entries, key=lambda entry: entry[0])


def _bare(image: str) -> str:
    return image.replace("\\", "/").removeprefix("./").casefold()


def read_split(path: str | Path, dataset: str | Path | Dataset | None = None) -> Split:
    """A stored split, refused if its dataset has changed since. `dataset` says where a moved one is now."""
    split, changes = open_split(path, dataset)
    if description := changes.describe():
        raise SaspError(
            f"{split.dataset.root} has changed since this split was made. Images: {description}. "
            "Bring the split up to date with sasp extend, or make a new one."
        )
    return split
