"""Everything that decides a split, in one flat record that a command line, a URL and split.json all carry."""

import math
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

from sasp_core.dataset.groups import GroupSource
from sasp_core.dataset.model import ReadOptions
from sasp_core.dataset.text import number
from sasp_core.errors import SaspError
from sasp_core.features.devices import check_device
from sasp_core.features.extract import FeatureOptions
from sasp_core.features.weights import DEFAULT_EMBEDDER
from sasp_core.splits.cut import CutKind
from sasp_core.splits.layout import Layout, make_layout
from sasp_core.splits.planner import Method
from sasp_core.storage.paths import user_path

_CHOICES = {
    "method": ("sasp", "paper", "random"),
    "cut": (None, "frames", "graph"),
    "search": ("auto", "exact", "approximate"),
}
_SWITCHES = ("overlap", "resplit", "whole_domains", "allow_uneven")
_MACHINE = ("device", "ray")  # they change where the work is done, not its result


@dataclass(frozen=True)
class Settings:
    """Each field is the `sasp split` option of the same name. Text is accepted for any of them."""

    format: str | None = None
    images: str | None = None
    labels: str | None = None
    embedder: str = DEFAULT_EMBEDDER
    embeddings: str | None = None
    overlap: bool = True
    search: Literal["auto", "exact", "approximate"] = "auto"
    groups: str | None = None
    group_column: str | None = None
    group_pattern: str | None = None
    verdicts: str | None = None
    folds: int | None = None
    ratios: tuple[float, ...] | None = None
    test: float | None = None
    resplit: bool = False
    tau: float | Literal["auto"] = "auto"
    whole_domains: bool = False
    method: Method = "sasp"
    cut: CutKind | None = None
    allow_uneven: bool = False
    seed: int = 0
    device: str = "auto"
    ray: str | None = None

    def __post_init__(self) -> None:
        for field in fields(self):
            if (value := getattr(self, field.name)) is not None:
                object.__setattr__(self, field.name, _parse(field.name, value))
        check_device(self.device)
        _ = self.layout

    @property
    def layout(self) -> Layout:
        return make_layout(self.folds, self.ratios, self.test)

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions(self.format, self.images, self.labels)

    @property
    def feature_options(self) -> FeatureOptions:
        return FeatureOptions(self.embedder, self.embeddings, self.overlap, self.device, self.ray)

    @property
    def group_source(self) -> GroupSource:
        return GroupSource(self.groups, self.group_column, self.group_pattern)

    def to_json(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self) if field.name not in _MACHINE}

    def as_text(self) -> dict[str, str]:
        """The fields that differ from their defaults, as text that `Settings(**text)` reads back."""
        changed = {one.name: value for one in fields(self) if (value := getattr(self, one.name)) != one.default}
        return {
            name: ",".join(f"{v:g}" for v in value) if name == "ratios" else str(value)
            for name, value in changed.items()
        }

    def flags(self) -> list[str]:
        words = []
        for name, text in self.as_text().items():
            flag = name.replace("_", "-")
            if name in _SWITCHES:
                words.append(f"--{flag}" if getattr(self, name) else f"--no-{flag}")
            else:
                words += [f"--{flag}={text}"] if text.startswith("-") else [f"--{flag}", text]
        return words

    @classmethod
    def among(cls, values: Mapping[str, Any]) -> "Settings":
        """From a mapping that may hold other things too."""
        return cls(**{field.name: values[field.name] for field in fields(cls) if field.name in values})


def shell_command(words: Sequence[object]) -> str:
    """Quoted for this system's shell, so that a name is never more than a name."""
    texts = [str(word) for word in words]
    if os.name != "nt":
        return shlex.join(texts)
    return " ".join(
        text if re.fullmatch(r"[\w.:\\/=-]+", text) else '"{}"'.format(text.replace('"', '""')) for text in texts
    )


def group_option(source: GroupSource) -> str:
    """What to type to use these groups."""
    return shell_command(Settings(group_column=source.column, group_pattern=source.pattern).flags())


def _parse(name: str, value: Any) -> Any:
    if name in _SWITCHES:
        return value.lower() in ("true", "1") if isinstance(value, str) else bool(value)
    if name in _CHOICES:
        if str(value).lower() not in _CHOICES[name]:
            raise SaspError(f"Unknown {name} {value!r}. Choose from: {', '.join(filter(None, _CHOICES[name]))}.")
        return str(value).lower()
    if name == "tau":
        if str(value).lower() != "auto" and not 0 < number(value) <= 1:
            raise SaspError(f"τ must be 'auto' or a number above 0 and at most 1, not {value!r}.")
        return "auto" if str(value).lower() == "auto" else number(value)
    if name == "ratios":
        parts: Sequence[Any] = re.findall(r"[^\s,;:/%]+", value) if isinstance(value, str) else value
        return tuple(_number(name, part) for part in parts)
    if name == "test":
        return _number(name, value[:-1]) / 100 if str(value).endswith("%") else _number(name, value)
    if name in ("folds", "seed"):
        if not (_number(name, value).is_integer() and 0 <= number(value) < 2**31):
            raise SaspError(f"The {name} must be a whole number from 0 up, not {value!r}.")
        return int(number(value))
    if name in ("groups", "embeddings", "verdicts") or (name == "embedder" and user_path(value).is_dir()):
        return str(user_path(value))  # so that the record works from any folder
    return os.fspath(value)


def _number(name: str, value: object) -> float:
    if not math.isfinite(number(value)):
        raise SaspError(f"{value!r} is not a number, as the {name} must be.")
    return number(value)
