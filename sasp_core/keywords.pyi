# Written by `python -m sasp_core.keywords`, from sasp_core.settings.
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal, ParamSpec, TypedDict, TypeVar

from numpy.typing import ArrayLike
from pydantic.fields import FieldInfo

_P = ParamSpec("_P")
_T = TypeVar("_T")

def type_of(field: FieldInfo) -> str: ...
def with_help_of(command: str) -> Callable[[Callable[_P, _T]], Callable[_P, _T]]: ...
def with_options(function: Callable[_P, _T]) -> Callable[_P, _T]: ...
def stub() -> str: ...

class _Reading(TypedDict, total=False):
    format: str | None
    images: str | Path | None
    labels: str | Path | None
    image_column: str | None
    class_column: str | None
    class_level: int | None
    masks: bool | None
    containers: Literal["auto", "all", "none"] | None
    frame_rate: float | None

class _Model(TypedDict, total=False):
    embedder: str | Path | None
    image_size: int | None
    levels: Sequence[float] | str | None
    embeddings: str | Path | ArrayLike | None
    ray: str | None

class _Machine(TypedDict, total=False):
    device: str | None

class _Evidence(TypedDict, total=False):
    overlap: bool | None
    hints: bool | None
    search: Literal["auto", "exact", "approximate"] | None
    groups: str | Path | None
    group_column: str | None
    group_pattern: str | None
    verdicts: str | Path | None

class _Audit(TypedDict, total=False):
    cutoff: float | None
    proven_only: bool | None

class _Folds(TypedDict, total=False):
    folds: int | None
    ratios: Sequence[float] | str | None
    method: Literal["sasp", "paper", "random"] | None

class _Rules(TypedDict, total=False):
    test_where: str | Sequence[str] | Mapping[str, object] | None
    pin: str | Path | Mapping[str, str] | None
    balance: str | Sequence[str] | None
    dedupe: bool | None

class _Clusters(TypedDict, total=False):
    test: float | None
    resplit: bool | None
    tau: float | Literal["auto"] | None
    cut: Literal["frames", "graph"] | None
    allow_uneven: bool | None
    seed: int | None
    links_only: bool | None
    whole_domains: bool | None

class _Training(TypedDict, total=False):
    quick: bool | None
    model: str | Path | None
    epochs: int | None
    patience: int | None
    imgsz: int | None
    batch: int | None
    optimizer: Literal["SGD", "AdamW"] | None
    mosaic: bool | None
    seed: int | None
    workers: int | None

class _CDRO(TypedDict, total=False):
    eta: float | Literal["auto"] | None
    phases: int | None
    floor: float | None
    cap: float | None
    equal: bool | None
    reweight: str | Path | None
    difficulty: Literal["measured", "proxy"] | None

class EmbedKeywords(_Reading, _Model, _Machine): ...
class AnalyseKeywords(_Evidence, _Reading, _Model, _Machine): ...
class AuditKeywords(_Audit, _Evidence, _Reading, _Model, _Machine): ...
class SplitKeywords(_Folds, _Rules, _Clusters, _Evidence, _Reading, _Model, _Machine): ...
class LadderKeywords(_Folds, _Rules, _Clusters, _Evidence, _Reading, _Model, _Machine): ...
class DuplicatesKeywords(_Reading): ...
class RepairKeywords(_Evidence, _Reading, _Model, _Machine): ...
class ExtendKeywords(_Machine): ...
class TrainKeywords(_Training, _CDRO, _Machine): ...
class ScoreKeywords(_Evidence, _Reading, _Model, _Machine): ...
class CompareKeywords(_Training, _CDRO, _Rules, _Clusters, _Evidence, _Reading, _Model, _Machine): ...
