"""What split.json says about a split."""

from enum import StrEnum
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    SerializerFunctionWrapHandler,
    computed_field,
    model_serializer,
)

from sasp_core.codes import Code, Level
from sasp_core.dataset.model import Problem
from sasp_core.fixes import Fix
from sasp_core.links.verdicts import StoredVerdict
from sasp_core.notices import Notice, Remedy, texts
from sasp_core.settings import CutKind
from sasp_core.splits.status import Status, at_level, status_of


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
    OWN_TEST = "of the dataset's own test set"
    STILL_LINKED = "still linked to another fold"
    COPY = "that are spare copies"
    PINNED = "pinned to dropped"
    UNSOUGHT = "that may be tiles of larger ones"


def _notice(stored: Any) -> Notice:
    if isinstance(stored, Notice):
        return stored
    try:
        remedies = tuple(Remedy(Fix(fix), dict(settings)) for fix, settings in stored["remedies"].items())
        notice = Notice(Code[stored["code"].upper()], dict(stored["data"]), remedies)
        str(notice)
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError("it is no notice") from error
    return notice


def as_json(notice: Notice) -> dict[str, Any]:
    remedies = {remedy.fix.value: remedy.settings for remedy in notice.remedies}
    return {"code": notice.code.name.lower(), "data": notice.data, "remedies": remedies}


_Notice = Annotated[Notice, PlainValidator(_notice), PlainSerializer(as_json)]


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
    groups: list[str] | None = None  # which; splits before version 3 do not say


class DraftRecord(BaseModel):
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
    exceptions: list[Caveat]
    cut: CutRecord | None
    dropped: dict[Drop, int]
    search: SearchRecord
    model_key: str
    verdicts: list[StoredVerdict]
    pins: dict[str, str] = {}  # image → fold, so that the file is not needed again
    undecodable: list[Problem]
    notices: list[_Notice]  # how the folds were made


class SplitRecord(DraftRecord):
    """With the verifier's findings. The status and the words follow from codes and data, and are never read back."""

    findings: list[_Notice]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def status(self) -> Status:
        return status_of(self.findings)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def warnings(self) -> list[str]:
        return texts(one for one in (*self.findings, *self.notices) if one.is_warning)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def notes(self) -> list[str]:
        return texts(at_level((*self.notices, *self.findings), Level.NOTE))

    @computed_field  # type: ignore[prop-decorator]
    @property
    def not_checked(self) -> list[str]:
        return texts(at_level(self.findings, Level.GAP))
