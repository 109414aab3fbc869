"""Every option, declared once. The command's flags, the dashboard's address and split.json are views of these."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator
from pydantic.fields import FieldInfo

from sasp_core.errors import SaspError
from sasp_core.paths import user_path
from sasp_core.schema import Option, Schema, Switch, Texts, any_case, decimal_comma, option_of
from sasp_core.thresholds import CUTOFFS, IMAGE_SIZE

DEFAULT_EMBEDDER = "facebook/dinov2-small"
DEFAULT_FOLDS = 5
MAX_FOLDS = 100
FRAME_RATE = 2.0
SLICES = 16

QUICK: Mapping[str, Any] = {"model": "yolov8n.yaml", "epochs": 24, "imgsz": 160, "optimizer": "AdamW", "mosaic": False}
"""From scratch, so it needs no download, and small enough for a CPU."""
IMAGE_SIZES = {"detect": 640, "classify": 224}

Method = Literal["sasp", "paper", "random"]
Strictness = Literal["links", "scenes", "domains"]
Containers = Literal["auto", "all", "none"]
CutKind = Literal["frames", "graph"]
SearchKind = Literal["auto", "exact", "approximate"]
Optimizer = Literal["SGD", "AdamW"]
Reweight = Literal["auto", "groups", "domains", "folds"]
Difficulty = Literal["measured", "proxy"]


def _as_text(value: object) -> object:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _absolute(path: str) -> str | None:
    """So that a stored split works from any folder."""
    return str(user_path(path)) if path else None


def _table(path: str) -> str | None:
    if not path.lower().endswith((".csv", ".tsv")):
        raise ValueError
    return _absolute(path)


def _name_or_folder(embedder: str) -> str:
    folder = user_path(embedder)
    return str(folder) if folder.is_dir() else embedder


def _as_share(value: object) -> object:
    if isinstance(value, str) and value.endswith("%"):
        return float(value[:-1].replace(",", ".")) / 100
    return decimal_comma(value)


def _as_parts(value: object) -> object:
    return re.findall(r"[^\s,;:/%]+", value) if isinstance(value, str) else value


def _auto_or_number(value: object) -> object:
    return "auto" if isinstance(value, str) and value.lower() == "auto" else decimal_comma(value)


def _as_levels(value: object) -> object:
    return value.lower() if isinstance(value, str) and value.isalpha() else _as_parts(value)


def _rising(levels: Any) -> object:
    if not isinstance(levels, str) and (len(levels) != 2 or levels[0] >= levels[1]):
        raise ValueError
    return levels


def _as_conditions(value: object) -> object:
    if not isinstance(value, Mapping):
        return value
    listed = {
        name: list(one) if isinstance(one, Iterable) and not isinstance(one, str) else [one]
        for name, one in value.items()
    }
    if not all(listed.values()):
        raise ValueError
    return [f"{name}={one}" for name, some in listed.items() for one in some]


def _conditions(texts: tuple[str, ...]) -> tuple[str, ...]:
    if not all(re.fullmatch(r"[^=\n]*[^=\s]\s*=.*\S.*", text) for text in texts):
        raise ValueError
    return texts


def _as_pins(value: Any) -> object:
    """A mapping is kept as JSON, so that a split holds it whole."""
    return json.dumps({str(image): str(fold) for image, fold in value.items()}) if isinstance(value, Mapping) else value


def _file_or_pins(text: str) -> str | None:
    return text if text.startswith("{") else _absolute(text)


_PATH = "str | Path"
_Text = Annotated[str, BeforeValidator(_as_text)]
_File = Annotated[_Text, AfterValidator(_absolute)]
_Device = Annotated[
    str,
    Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$"),
    Option("Machine", "Where to compute: auto, cpu, cuda, cuda:N or mps.", expects="auto, cpu, cuda, cuda:N or mps"),
]


@dataclass(frozen=True)
class ReadOptions:
    """What the user names when a layout is not recognised unaided. Paths may be relative to the dataset."""

    format: str | None = None
    images: str | None = None
    labels: str | None = None
    class_column: str | None = None
    masks: bool = True
    class_level: int | None = None
    containers: Containers = "auto"
    frame_rate: float = FRAME_RATE
    image_column: str | None = None


@dataclass(frozen=True)
class GroupSource:
    """A table, a column (of that table, or else of the dataset's own), or a pattern for file names."""

    table: str | None = None
    column: str | None = None
    pattern: str | None = None

    def __bool__(self) -> bool:
        return bool(self.table or self.column or self.pattern)

    @property
    def settings(self) -> dict[str, str | None]:
        return {"groups": self.table, "group_column": self.column, "group_pattern": self.pattern}


@dataclass(frozen=True)
class FeatureOptions:
    embedder: str = DEFAULT_EMBEDDER
    image_size: int = IMAGE_SIZE
    embeddings: str | None = None  # a file of the user's own vectors, in place of the embedder
    overlap: bool = True
    device: str = field(default="auto", compare=False)
    ray: str | None = field(default=None, compare=False)
    levels: tuple[float, ...] | Literal["auto", "own"] = "auto"


class _Switches(Schema):
    """How users spell the strictness."""

    links_only: Annotated[
        Switch, Option("Clusters", "A looser split: keep linked images together, but not whole scenes.")
    ] = False
    whole_domains: Annotated[
        Switch, Option("Clusters", "A stricter split: keep each domain in one fold, to measure the move to new sites.")
    ] = False

    @property
    def strictness(self) -> Strictness:
        if self.links_only and self.whole_domains:
            raise SaspError(
                "Choose either links only, which is looser than the default, or whole domains, which is stricter."
            )
        return "links" if self.links_only else "domains" if self.whole_domains else "scenes"


def switches_for(strictness: Strictness) -> dict[str, bool | None]:
    """None for a switch that is left out."""
    return {"links_only": strictness == "links" or None, "whole_domains": strictness == "domains" or None}


class Settings(Schema):
    """Everything that decides a split. Each field is the `sasp split` option of the same name, and accepts text."""

    format: Annotated[
        str | None,
        Option(
            "Reading",
            "The labels' format, such as yolo, coco, voc, labelme, folders or unlabelled. Default: recognise it.",
        ),
    ] = None
    images: Annotated[
        _Text | None,
        Option(
            "Reading",
            "Read only the images in this subfolder. For a list of paths, the folder that they start in.",
            python=_PATH,
        ),
    ] = None
    labels: Annotated[
        _Text | None, Option("Reading", "Read only the labels in this file or subfolder.", python=_PATH)
    ] = None
    image_column: Annotated[
        str | None,
        Option("Reading", "The column of paths, where the dataset is a list of them. Default: recognise it."),
    ] = None
    class_column: Annotated[
        str | None,
        Option(
            "Reading",
            "The table's column of classes or of a continuous target, or its columns of 0 and 1 with commas between.",
        ),
    ] = None
    class_level: Annotated[
        int | None,
        Field(ge=1, le=20),
        Option("Reading", "Which level of folders holds the classes: 2 for PATIENT/CLASS/. Default: recognise it."),
    ] = None
    masks: Annotated[Switch, Option("Reading", "Tell masks and previews from pictures.")] = True
    containers: Annotated[
        Containers,
        any_case(Containers),
        Option(
            "Reading", "Read videos, DICOM, volumes and archives: all, none, or auto: unless images outnumber them."
        ),
    ] = "auto"
    frame_rate: Annotated[
        float,
        Field(ge=0.001, le=1000),
        BeforeValidator(decimal_comma),
        Option("Reading", "Frames to take from each second of a video.", title="The frame rate"),
    ] = FRAME_RATE
    embedder: Annotated[
        _Text, AfterValidator(_name_or_folder), Option("Model", "A DINOv2 model's name or folder.", python=_PATH)
    ] = DEFAULT_EMBEDDER
    image_size: Annotated[
        int,
        Field(ge=28, le=1036, multiple_of=14),
        Option(
            "Model",
            "The side, in pixels, at which DINOv2 sees an image: a multiple of 14.",
            expects="a multiple of 14 from 28 to 1036, such as 112 or 224",
            title="The image size",
        ),
    ] = IMAGE_SIZE
    levels: Annotated[
        tuple[float, ...] | Literal["auto", "own"],
        BeforeValidator(_as_levels),
        AfterValidator(_rising),
        Option(
            "Model",
            "For images deeper than 8 bits: the scale that they share, as LOW,HIGH; auto; or own, to share none.",
            expects="auto, own, or a low and a high value such as 0,4095",
            python="Sequence[float] | str",
        ),
    ] = "auto"
    embeddings: Annotated[
        _File | None,
        Option("Model", "Your own vectors (.npy, .npz or Parquet), in place of DINOv2.", python=f"{_PATH} | ArrayLike"),
    ] = None
    overlap: Annotated[Switch, Option("Evidence", "Link images that share pixels.")] = True
    hints: Annotated[
        Switch,
        Option("Evidence", "Link frames, copies, tiles, individuals and places that names, columns and EXIF show."),
    ] = True
    search: Annotated[
        SearchKind,
        any_case(SearchKind),
        Option(
            "Evidence", "How to find similar images: exact, which auto means too; or approximate, for a million images."
        ),
    ] = "auto"
    groups: Annotated[
        _File | None,
        Option(
            "Evidence", "A CSV of image and group, such as a patient. A group in two folds is a leak.", python=_PATH
        ),
    ] = None
    group_column: Annotated[
        str | None, Option("Evidence", "The column that holds groups, in that CSV or in the dataset's own labels.")
    ] = None
    group_pattern: Annotated[
        str | None, Option("Evidence", "A regular expression that captures the group in a file name.")
    ] = None
    verdicts: Annotated[
        _File | None,
        Option(
            "Evidence", "Take same/different verdicts from this split or file, and from nowhere else.", python=_PATH
        ),
    ] = None
    folds: Annotated[
        int | None, Field(ge=2, le=MAX_FOLDS), Option("Folds", f"The number of folds. Default: {DEFAULT_FOLDS}.")
    ] = None
    ratios: Annotated[
        tuple[Annotated[float, Field(ge=0)], ...] | None,
        Field(min_length=2, max_length=3),
        BeforeValidator(_as_parts),
        Option(
            "Folds",
            "Train, val and test shares instead of folds, such as 70,20,10.",
            expects="the shares of train, val and perhaps test, such as 70,20,10",
            python="Sequence[float] | str",
        ),
    ] = None
    test: Annotated[
        float | None,
        Field(ge=0, lt=1),
        BeforeValidator(_as_share),
        Option("Clusters", "Also hold out this share as a test set, such as 0.2.", expects="a fraction below 1"),
    ] = None
    resplit: Annotated[Switch, Option("Clusters", "Ignore the existing split, even its test set.")] = False
    test_where: Annotated[
        Texts,
        BeforeValidator(_as_conditions),
        AfterValidator(_conditions),
        Option(
            "Rules",
            "COLUMN=VALUE. These images, now and later, are the test set. Repeatable.",
            expects="COLUMN=VALUE, such as site=Leeds",
            python="str | Sequence[str] | Mapping[str, object]",
        ),
    ] = ()
    pin: Annotated[
        Annotated[_Text, AfterValidator(_file_or_pins)] | None,
        BeforeValidator(_as_pins),
        Option(
            "Rules",
            "A CSV of image and fold. What is linked to a pinned image follows it, or is dropped if that fold is test.",
            expects="a CSV of image and fold, or a mapping from one to the other",
            python=f"{_PATH} | Mapping[str, str]",
        ),
    ] = None
    balance: Annotated[
        Texts,
        Option(
            "Rules",
            "A column to balance beside the classes; a numeric one by its quantiles. Repeatable.",
            python="str | Sequence[str]",
        ),
    ] = ()
    dedupe: Annotated[Switch, Option("Rules", "Of each set of exact or near-exact copies, keep one.")] = False
    tau: Annotated[
        Annotated[float, Field(gt=0, le=1)] | Literal["auto"],
        BeforeValidator(_auto_or_number),
        Option(
            "Clusters",
            "Keep images whose similarity is above this in one fold. 1 makes no use of similarity.",
            expects="'auto' or a number above 0 and at most 1",
            title="τ",
        ),
    ] = "auto"
    strictness: Annotated[Strictness, Option("", "What stays in one fold. Users set it by two switches.")] = "scenes"
    method: Annotated[
        Method,
        any_case(Method),
        Option(
            "Folds",
            "sasp; or a baseline that may leak: paper (Algorithm 1 as written), or random, which ignores groups.",
        ),
    ] = "sasp"
    cut: Annotated[
        CutKind | None,
        any_case(CutKind),
        Option(
            "Clusters",
            "How to cut clusters too large for a fold: by 'frames' or along their 'graph'. "
            "Giving it lets the cut divide groups. Default: the cheaper, with groups kept whole.",
        ),
    ] = None
    allow_uneven: Annotated[Switch, Option("Clusters", "Keep large clusters whole, and accept uneven folds.")] = False
    seed: Annotated[int, Field(ge=0, le=2**31 - 1), Option("Clusters", "Another seed gives other folds.")] = 0
    device: _Device = "auto"
    ray: Annotated[
        str | None, Option("Model", "Extract features on this Ray cluster, or on one started here with 'local'.")
    ] = None

    @model_validator(mode="after")
    def _ratios_stand_alone(self) -> Self:
        if self.ratios is None:
            return self
        if self.folds is not None or self.test:
            raise ValueError("Ratios already say everything. Leave out the number of folds and the test share.")
        if not (self.ratios[0] and any(self.ratios[1:])):
            raise ValueError("Ratios are train, val and perhaps test, such as 70,20,10. Train and val must be above 0.")
        if not any(abs(sum(self.ratios) / whole - 1) < 0.011 for whole in (1, 10, 100)):
            raise ValueError(f"The ratios add up to {sum(self.ratios):g}, not 100.")
        return self

    @model_validator(mode="before")
    @classmethod
    def _switches_as_strictness(cls, values: dict[str, Any]) -> dict[str, Any]:
        if not (switches := {name: values[name] for name in _Switches.model_fields if name in values}):
            return values
        others = {name: value for name, value in values.items() if name not in switches}
        return others | {"strictness": _Switches(**switches).strictness}

    @classmethod
    def keywords(cls) -> list[str]:
        return [*cls.model_fields, *_Switches.model_fields]

    def as_text(self) -> dict[str, str]:
        text = super().as_text()
        text.pop("strictness", None)
        return text | _Switches.among(switches_for(self.strictness)).as_text()

    @property
    def fold_count(self) -> int:
        """With a test share."""
        return sum(map(bool, self.ratios)) if self.ratios else (self.folds or DEFAULT_FOLDS) + bool(self.test)

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions(**{one.name: getattr(self, one.name) for one in fields(ReadOptions)})

    @property
    def feature_options(self) -> FeatureOptions:
        return FeatureOptions(
            self.embedder, self.image_size, self.embeddings, self.overlap, self.device, self.ray, self.levels
        )

    @property
    def group_source(self) -> GroupSource:
        return GroupSource(self.groups, self.group_column, self.group_pattern)

    def to_json(self) -> dict[str, Any]:
        """Without those that change where the work is done, and not its result."""
        return self.model_dump(mode="json", exclude={"device", "ray"})


class TrainOptions(Schema):
    """The paper's recipe, with a scaled step. `eta=0` is plain training (ERM) on the very same path."""

    model: Annotated[
        _Text, Option("Training", "An Ultralytics name, a checkpoint, or NAME.yaml for no pretraining.", python=_PATH)
    ] = "yolov8n.pt"
    epochs: Annotated[int, Field(ge=1, le=10_000), Option("Training", "Train for at most this many epochs.")] = 200
    patience: Annotated[
        int,
        Field(ge=0, le=10_000),
        Option("Training", "Enter the last phase after this many epochs without gain; 0 never."),
    ] = 25
    imgsz: Annotated[
        int | None,
        Field(ge=32, le=4096),
        Option(
            "Training",
            "The size at which YOLO sees an image, in pixels. Default: 640 for a detector, 224 for a classifier.",
        ),
    ] = None
    batch: Annotated[int, Field(ge=2, le=4096), Option("Training", "Images in a batch.")] = 16
    optimizer: Annotated[Optimizer, any_case(Optimizer), Option("Training", "The optimizer: SGD or AdamW.")] = "SGD"
    mosaic: Annotated[Switch, Option("Training", "Augment with mosaics of four images.")] = True
    eta: Annotated[
        Annotated[float, Field(ge=0, le=100)] | Literal["auto"],
        BeforeValidator(_auto_or_number),
        Option(
            "CDRO",
            "auto scales each step to the groups' spread and noise. A number is the paper's η; 0 turns CDRO off.",
            expects="'auto' or a number from 0 to 100",
        ),
    ] = "auto"
    phases: Annotated[
        int, Field(ge=1, le=1000), Option("CDRO", "Curriculum phases before the stabilisation phase.")
    ] = 8
    floor: Annotated[
        float | None,
        Field(ge=0, le=1),
        Option("CDRO", "No group falls below this multiple of its natural share. Default: 0.5, or 0.25 with an η."),
    ] = None
    cap: Annotated[
        float | None,
        Field(ge=1, le=10**9),
        Option("CDRO", "No group rises above this multiple of its natural share. Default: 20, or 4 with an η."),
    ] = None
    equal: Annotated[
        Switch,
        Option("CDRO", "Sample every group equally often: in place of CDRO, or in a comparison as a fourth arm."),
    ] = False
    reweight: Annotated[
        Reweight | Annotated[_Text, AfterValidator(_table)],
        any_case(Reweight),
        Option(
            "CDRO",
            "What to sample by: groups, domains, folds, a CSV of image and group, or auto: groups if there are any.",
            expects="auto, groups, domains, folds, or the path of a CSV of image and group",
            python=_PATH,
        ),
    ] = "auto"
    difficulty: Annotated[
        Difficulty,
        any_case(Difficulty),
        Option("CDRO", "How hard a group is: measured (1 - its score) or proxy (embedding distance)."),
    ] = "measured"
    seed: Annotated[int, Field(ge=0, le=2**31 - 2), Option("Training", "Another seed gives another model.")] = 0
    device: _Device = "auto"
    workers: Annotated[
        int | None, Field(ge=0, le=128), Option("Training", "Loader processes. Default: none on a CPU, 8 on a GPU.")
    ] = None

    @classmethod
    def among(cls, values: Mapping[str, Any]) -> Self:
        """With `quick` among the values, those that are not given come from that preset."""
        given = super().among(values)
        is_quick = _Preset.among(values).quick
        return cls(**{**QUICK, **given.given}) if is_quick else given

    @property
    def side(self) -> int:
        return self.imgsz or IMAGE_SIZES["detect"]

    @property
    def method(self) -> str:
        return "Equal groups" if self.equal else "CDRO" if self.eta else "ERM"

    @property
    def bounds(self) -> tuple[float, float]:
        """The floor and the cap."""
        floor, cap = (0.5, 20.0) if self.eta == "auto" else (0.25, 4.0)
        return floor if self.floor is None else self.floor, self.cap or cap


class _Preset(Schema):
    quick: Annotated[Switch, Option("Training", "A small model from scratch, for minutes on a CPU.")] = False


class AuditOptions(Schema):
    cutoff: Annotated[
        float | None,
        Field(gt=0, le=1),
        Option(
            "Audit",
            f"The similarity above which an image is a lookalike. "
            f"Default: {CUTOFFS[112]}, or {CUTOFFS[224]} at size 224.",
            expects="a similarity above 0 and at most 1",
            title="The cut-off",
        ),
    ] = None
    proven_only: Annotated[Switch, Option("Audit", "Do not fail for likely leaks, only for proven ones.")] = False


SCHEMAS = (Settings, _Switches, _Preset, TrainOptions, AuditOptions)

_READING = ("Reading", "Model", "Machine")
PANELS = {
    "inspect": ("Reading",),
    "embed": _READING,
    "analyse": ("Evidence", *_READING),
    "audit": ("Audit", "Evidence", *_READING),
    "split": ("Folds", "Rules", "Clusters", "Evidence", *_READING),
    "ladder": ("Folds", "Rules", "Clusters", "Evidence", *_READING),
    "duplicates": ("Reading",),
    "repair": ("Evidence", *_READING),
    "extend": ("Machine",),
    "train": ("Training", "CDRO", "Machine"),
    "score": ("Evidence", *_READING),
    "compare": ("Training", "CDRO", "Rules", "Clusters", "Evidence", *_READING),
}
"""The options of each command, and of the function with its name."""


def options_of(command: str) -> dict[str, FieldInfo]:
    return {
        name: field
        for panel in PANELS[command]
        for schema in SCHEMAS
        for name, field in schema.model_fields.items()
        if option_of(field).panel == panel
    }
