"""A finished split, and its two files: folds.csv and split.json."""

import base64
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sasp_core.codes import Code, Level
from sasp_core.dataset.model import Dataset
from sasp_core.links.analysis import Analysis
from sasp_core.notices import Notice
from sasp_core.rows import Rows
from sasp_core.settings import Settings
from sasp_core.splits.demands import Demands
from sasp_core.splits.model import Partition
from sasp_core.splits.rules import RELEASED, Rules
from sasp_core.splits.status import Status, at_level
from sasp_core.splits.store.carried import carried_files
from sasp_core.splits.store.locating import relative_paths
from sasp_core.splits.store.parts import rows_of_part
from sasp_core.splits.store.record import Caveat, DraftRecord, SplitRecord
from sasp_core.storage.cache import digest
from sasp_core.storage.files import SPLIT_VERSION
from sasp_core.storage.ledger import ResultKind
from sasp_core.storage.results import writing
from sasp_core.storage.tables import as_csv
from sasp_core.words import few, shell_command

if TYPE_CHECKING:
    import pandas as pd

    from sasp_core.features.torch_dataset import TorchDataset

SPLIT = ResultKind("split", "split.json", "folds.csv", signs=("format_version", "label_checksums"))
COLUMNS = ("image", "fold", "cluster", "sha256")


ROW = np.dtype(
    {
        "names": ["fold", "scope", "scene", "role", "fingerprint", "unit", "domain"],
        "formats": ["i1", "i1", ">i4", "i1", ">u8", ">i4", ">i2"],
    }
)
"""What split.json packs for each row of folds.csv. At 21 bytes, it needs no padding in base64."""


@dataclass(frozen=True, eq=False, repr=False)
class Draft:
    """Folds that have not been verified, as the slider shows them. They cannot be saved."""

    dataset: Dataset
    partition: Partition
    cluster_of_image: NDArray[np.int32]  # -1 for an image that the split does not list
    scope_of_image: NDArray[np.int32]  # as in `Rules`
    scene_of_image: NDArray[np.int32]
    role_of_image: NDArray[np.int32]
    settings: Settings
    record: DraftRecord

    @property
    def tau(self) -> float:
        return self.record.tau

    @property
    def imbalance(self) -> float:
        return self.record.imbalance

    def rows_of_cluster(self, cluster: int) -> Rows:
        return np.flatnonzero(self.cluster_of_image == cluster)

    def rules_under(self, analysis: Analysis) -> Rules:
        """The baselines promise nothing about τ, and it means nothing under another model's embeddings."""
        is_promised = self.settings.method == "sasp" and analysis.features.model_key == self.record.model_key
        tau = self.tau if is_promised else 1.0
        demands = Demands(analysis, self.settings, self.record.pins, self.partition)
        is_released = demands.is_test & (self.role_of_image == RELEASED) & ~demands.is_named
        return Rules(
            demands.is_test & ~is_released, is_released, tau, self.scope_of_image, self.scene_of_image, demands
        )


@dataclass(frozen=True, eq=False, repr=False)
class Split(Draft):
    """Folds that have been verified, from `split`, `read_split`, `repair` or `extend`.

    Attributes:
        folds: Each image's fold, by the image's name. An image that was left out has the fold "dropped".
        status: What the verifier found: "leaks", "likely", "incomplete" or "none_found".
        warnings: What to know before using these folds, in sentences.
        tau: The similarity above which images were kept in one fold.
        imbalance: How far the folds' sizes and classes are from their targets. 0 is even.
        dataset: The dataset that was split.
        record: The fields of split.json.
    """

    record: SplitRecord
    sha256: NDArray[np.bytes_]
    fingerprints: NDArray[np.uint64]
    unit_of_image: NDArray[np.int32]  # what was assigned whole: its scene, or else its domain or its cluster
    domain_of_image: NDArray[np.int32]  # -1 in a split before version 3
    verified_as: str  # a digest of all that its findings rest on

    def __repr__(self) -> str:
        sizes = few((f"{name} {size:,}" for name, size in self.partition.size_of_fold.items()), 6)
        return f"<Split at τ = {self.tau:g}: {sizes}; imbalance {self.imbalance:.1%}>"

    def _repr_html_(self) -> str:
        return import_module("sasp_core.reports.notebook").split_html(self)

    @property
    def status(self) -> Status:
        return self.record.status

    @property
    def notices(self) -> list[Notice]:
        return [*self.record.findings, *self.record.notices]

    @property
    def unasked_leaks(self) -> list[Notice]:
        """A baseline's method and given folds leak on request, and so do the groups that `cut` divides."""
        if self.settings.method != "sasp" or Caveat.GIVEN in self.record.exceptions:
            return []
        cut = self.record.cut if self.settings.cut else None

        def is_asked(groups: list[str]) -> bool:
            return bool(cut and (cut.divides_groups if cut.groups is None else set(groups) <= set(cut.groups)))

        leaks = at_level(self.record.findings, Level.LEAK)
        return [one for one in leaks if not (one.code is Code.GROUPS_DIVIDED and is_asked(one.data["groups"]))]

    @property
    def warnings(self) -> list[str]:
        return self.record.warnings

    @property
    def folds(self) -> dict[str, str]:
        """Image → fold."""
        return dict(zip(self.dataset.images, self.partition.name_of_image.tolist(), strict=True))

    def indices(self) -> list[tuple[Rows, Rows]]:
        """A (train, validation) pair for each round, as positions in `to_frame()`. No pair holds a test image."""

        def positions(rows: Rows) -> Rows:
            return np.flatnonzero(np.isin(self.dataset.row_of_entry, rows))

        return [(positions(one.train), positions(one.val)) for one in self.partition.rounds()]

    def to_frame(self) -> "pd.DataFrame":
        """`image`, `fold`, `cluster`, `scene` and `domain`: on a DataFrame's index, or for each of `dataset.images`."""
        return self.dataset.as_frame(
            {
                "fold": (self.partition.name_of_image, "dropped"),
                "cluster": (self.cluster_of_image, -1),
                "scene": (self.unit_of_image, -1),
                "domain": (self.domain_of_image, -1),
            }
        )

    def torch_dataset(
        self,
        part: str,
        round: str | int | None = None,
        *,
        transform: Callable[[Any], Any] | None = None,
        transforms: Callable[[Any, Any], tuple[Any, Any]] | None = None,
    ) -> "TorchDataset":
        """Load a fold, or one side of a round, as a PyTorch dataset.

        Args:
            part: A fold's name; or "train" or "val", with a `round`.
            round: The fold that the round validates on, such as "fold1", or its place in `indices()`.
            transform: As in torchvision, a function of the picture.
            transforms: A function of the picture together with its boxes or its mask.

        Returns:
            The (image, target) pairs.

        Examples:
            >>> import sasp_core as sasp
            >>> image, target = sasp.split("survey").torch_dataset("train", round="fold1")[0]
            >>> image.mode, sorted(target)
            ('RGB', ['boxes', 'labels'])
        """
        from sasp_core.features.torch_dataset import TorchDataset

        return TorchDataset(self.dataset, rows_of_part(self.partition, part, round), transform, transforms)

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

    def command(self, out: str = "split") -> str:
        return shell_command(["sasp", "split", self.dataset.root, "--out", out, *self.settings.flags()])

    def files(self, folder: Path | None = None) -> dict[str, bytes]:
        """The same data and settings give the same bytes. With their `folder`, paths relative to it are added."""
        rows = self.listed_rows
        images = [self.dataset.images[row] for row in rows]
        columns = (self.partition.name_of_image, self.cluster_of_image, self.sha256.astype(str))
        table = as_csv(COLUMNS, zip(images, *(column[rows].tolist() for column in columns), strict=True))
        document = self.document | {
            "relative": relative_paths(self.dataset.root, self.settings, folder) if folder else {},
            "verified_as": self.verified_as,
            "label_checksums": [f"{one:08x}" for one in self.dataset.label_checksums[rows].tolist()],
            "rows": [
                base64.b64encode(one).decode() for one in self.packed.view(f"V{ROW.itemsize}", np.ndarray).tolist()
            ],
        }
        text = json.dumps(document, indent=2, ensure_ascii=False) + "\n"
        return {"folds.csv": table.encode(), "split.json": text.encode(), **carried_files(self.dataset)}

    @property
    def packed(self) -> NDArray[np.void]:
        columns = (
            self.partition.fold_of_image,
            self.scope_of_image,
            self.scene_of_image,
            self.role_of_image,
            self.fingerprints,
            self.unit_of_image,
            self.domain_of_image,
        )
        return np.rec.fromarrays(columns, dtype=ROW)[self.listed_rows]

    @property
    def document(self) -> dict[str, Any]:
        """The part of split.json that is meant to be read."""
        return {
            "format_version": SPLIT_VERSION,
            "status": self.status,
            **self.record.model_dump(mode="json"),
            "folds": self.partition.size_of_fold,
            "dataset": str(self.dataset.root),
            "settings": self.settings.to_json(),
        }

    def write(self, out: str | Path, *, overwrite: bool = False) -> Path:
        """Save the split as folds.csv and split.json.

        Args:
            out: The folder to write.
            overwrite: Replace an earlier result in `out`.

        Returns:
            That folder.
        """
        with writing(out, SPLIT, dataset=self.dataset.places, overwrite=overwrite) as output:
            output.add(self.files(output.folder))
        return output.folder
