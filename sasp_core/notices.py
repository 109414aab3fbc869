"""What users must be told. Code branches on a notice's code and remedies; its words are for people alone."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from string import Formatter
from typing import Any

from sasp_core.codes import Code, Level
from sasp_core.errors import SplitError
from sasp_core.fixes import IN_TERMINAL, Fix, advice
from sasp_core.words import few

_ONE_AND_MANY = {"s": ("", "s"), "are": ("is", "are"), "have": ("has", "have"), "match": ("matches", "match")}


@dataclass(frozen=True)
class Remedy:
    fix: Fix
    settings: Mapping[str, object] = field(default_factory=dict)  # the changes that apply it, if any can


@dataclass(frozen=True)
class Notice:
    code: Code
    data: Mapping[str, Any] = field(default_factory=dict)
    remedies: tuple[Remedy, ...] = ()

    @property
    def is_warning(self) -> bool:
        return self.code.level not in (Level.NOTE, Level.GAP)

    @property
    def statement(self) -> str:
        """The facts alone. A page offers the remedies in its own way."""
        return _Formatter().vformat(self.code.value, (), self.data)

    def worded(self, words: Mapping[Fix, str]) -> str:
        """The facts, then those of the remedies for which an interface has words."""
        fixes = (remedy.fix for remedy in self.remedies if remedy.fix in words)
        return self.statement + _Formatter().vformat(advice(fixes, words), (), self.data)

    def __str__(self) -> str:
        """For a terminal and for files: the facts, then the remedies as options."""
        return self.worded(IN_TERMINAL)


class RefusedError(SplitError):
    """The folds cannot be made, and the notice says what would let them be."""

    def __init__(self, notice: Notice) -> None:
        super().__init__(notice.statement)
        self.notice, self.args = notice, (notice,)

    def worded(self, words: Mapping[Fix, str]) -> str:
        return self.notice.worded(words)


def texts(notices: Iterable[Notice]) -> list[str]:
    return [str(notice) for notice in notices]


class _Formatter(Formatter):
    """Adds `count` and `fewN` for lists, `s` and some verbs for numbers, and `counts` and `gaps` for mappings."""

    def format_field(self, value: Any, spec: str) -> str:
        if spec == "count":
            return f"{len(value):,}"
        if spec.startswith("few"):
            return few(value, int(spec.removeprefix("few")))
        if spec in _ONE_AND_MANY:
            return _ONE_AND_MANY[spec][value != 1]
        if spec == "counts":
            return ", ".join(f"{name} ({count:,})" for name, count in value.items())
        if spec == "gaps":
            gaps = [f"{name} is missing from {', '.join(folds)}" for name, folds in list(value.items())[:8]]
            more = [f"and {len(value) - len(gaps):,} more classes"] if len(value) > len(gaps) else []
            return "; ".join(gaps + more)
        return format(value, spec)
