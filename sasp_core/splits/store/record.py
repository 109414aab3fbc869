"""What split.json says about a split."""

from enum import StrEnum
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, SerializerFunctionWrapHandler, model_serializer

from sasp_core.dataset.model import Problem
from sasp_core.links.verdicts import StoredVerdict
from sasp_core.settings import CutKind


class Caveat(StrEnum):
    """An exception to the promise."""

    KEPT_TEST = "kept test set"
    CUT = "cut"
    DIFFERENT_VERDICTS = "different verdicts"
    APPROXIMATE_SEARCH = "approximate search"
    PAPER_METHOD = "paper method"
    RANDOM_METHOD = "random method"
    GIVEN = "given folds"


class Drop(StrEnum):
    """Why images have no fold."""

    UNKNOWN_LABELS = "whose labels are unknown"
    LINKED_TO_TEST = "linked to the kept test set"
    SEAM = "on the seam of a cut"
    UNLISTED = "not in the earlier split"
    BRIDGE = "new, and linked to two folds or a kept test set"


class SearchRecord(BaseModel):
    model_config = ConfigDict(frozen=True)

    exact: bool
    index: str | None = None
    recall: float | None = None  # of sampled pairs above τ, if there are any
    recall_pairs: int = 0

    @model_serializer(mode="wrap")
    def _only_what_applies(self, fields: SerializerFunctionWrapHandler) -> Any:
        return {"exact": True} if self.exact else fields(self)


class CutRecord(BaseModel):
    model_config = ConfigDict(frozen=True)

    kind: CutKind
    divides_groups: bool


class SplitRecord(BaseModel):
    """The fields are stored in this order."""

    model_config = ConfigDict(frozen=True)

    tau: float = Field(gt=0, le=1)
    tau_reason: str
    group_tau: float | None = None  # the threshold between groups' means
    clusters: int
    largest_cluster: int
    scenes: int | None  # or domains: what was assigned, if clusters were not
    imbalance: float
    imbalance_floor: float
    imbalance_floor_cluster: int | None = None  # the cluster most to blame for the floor
    warnings: list[str]
    notes: list[str]
    exceptions: list[Caveat]
    cut: CutRecord | None
    dropped: dict[Drop, int]
    search: SearchRecord
    model_key: str
    verdicts: list[StoredVerdict]
    undecodable: list[Problem]
