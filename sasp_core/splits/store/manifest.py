"""A finished split, and its two files: folds.csv and split.json."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.model import Dataset
from sasp_core.notices import Notice
from sasp_core.rows import Rows
from sasp_core.settings import Settings
from sasp_core.splits.model import Partition
from sasp_core.splits.store.record import SplitRecord
from sasp_core.storage.cache import digest
from sasp_core.storage.files import SPLIT_VERSION
from sasp_core.storage.ledger import ResultKind
from sasp_core.storage.results import writing
from sasp_core.storage.tables import as_csv
from sasp_core.words import few, shell_command

if TYPE_CHECKING:
    import pandas as pd

SPLIT = ResultKind("split", "split.json", "folds.csv", signs=("format_version", "label_checksums"))
COLUMNS = ("image", "fold", "cluster", "sha256")


@dataclass(frozen=True, eq=False, repr=False)
class Split:
    dataset: Dataset
    sha256: NDArray[np.bytes_]
    partition: Partition
    cluster_of_image: NDArray[np.int32]  # -1 for an image that the split does not list
    settings: Settings
    record: SplitRecord
    notices: tuple[Notice, ...] = ()  # of a split just made; a stored one has their words in its record

    def __repr__(self) -> str:
        sizes = few((f"{name} {size:,}" for name, size in self.partition.size_of_fold.items()), 6)
        return f"<Split at τ = {self.tau:g}: {sizes}; imbalance {self.imbalance:.1%}>"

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

    def indices(self) -> list[tuple[Rows, Rows]]:
        """A (train, validation) pair for each round, as rows of `dataset.images`. No pair holds a test image."""
        return [(one.train, one.val) for one in self.partition.rounds()]

    def to_frame(self) -> "pd.DataFrame":
        """`image`, `fold` and `cluster`, with a row for each of `dataset.images`, in order."""
        import pandas as pd

        folds = self.partition.name_of_image
        return pd.DataFrame({"image": list(self.dataset.images), "fold": folds, "cluster": self.cluster_of_image})

    @property
    def listed_rows(self) -> Rows:
        """The images of folds.csv: all but those that did not decode, which the record names."""
        row_of_image = self.dataset.row_of_image if self.record.undecodable else {}
        undecodable = [row_of_image[one.file] for one in self.record.undecodable if one.file in row_of_image]
        return np.delete(np.arange(len(self.dataset)), undecodable)

    @cached_property
    def digest(self) -> str:
        """Equal for splits that put the same images, with the same labels, in the same folds."""
        names = self.partition.fold_names
        return digest(
            self.dataset.images,
            self.sha256,
            self.dataset.label_checksums,
            names,
            self.partition.fold_of_image.astype(np.int32),
        )

    def rows_of_cluster(self, cluster: int) -> Rows:
        return np.flatnonzero(self.cluster_of_image == cluster)

    def command(self, out: str = "split") -> str:
        return shell_command(["sasp", "split", self.dataset.root, "--out", out, *self.settings.flags()])

    def files(self) -> dict[str, bytes]:
        """The same data and settings give the same bytes."""
        rows = self.listed_rows
        images = [self.dataset.images[row] for row in rows]
        columns = (self.partition.name_of_image, self.cluster_of_image, self.sha256.astype(str))
        table = as_csv(COLUMNS, zip(images, *(column[rows].tolist() for column in columns), strict=True))
        text = json.dumps(self.document, indent=2, ensure_ascii=False) + "\n"
        return {"folds.csv": table.encode(), "split.json": text.encode()}

    @property
    def document(self) -> dict[str, Any]:
        """The content of split.json."""
        return {
            "format_version": SPLIT_VERSION,
            **self.record.model_dump(mode="json"),
            "folds": self.partition.size_of_fold,
            "dataset": str(self.dataset.root),
            "settings": self.settings.to_json(),
            "label_checksums": self.dataset.label_checksums[self.listed_rows].astype(">u4").tobytes().hex(),
        }

    def write(self, out: str | Path, *, overwrite: bool = False) -> Path:
        with writing(out, SPLIT, dataset=self.dataset.root, overwrite=overwrite) as output:
            output.add(self.files())
        return output.folder
