"""Users' verdicts on pairs. They are kept by the images' contents, so they survive moves and renames."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from sasp_core.errors import SaspError
from sasp_core.features.extract import Features
from sasp_core.rows import Rows
from sasp_core.search.vectors.neighbours import pair_codes
from sasp_core.storage.cache import digest
from sasp_core.storage.files import FORMAT_VERSION, SPLIT_VERSION, read_stored, write_json
from sasp_core.storage.folders import home_folder

Verdict = Literal["same", "different"]
Verdicts = Mapping[tuple[str, str], Verdict]
"""Keyed by two SHA-256 digests, the smaller first."""


@dataclass(frozen=True)
class StoredVerdict:
    a: str
    b: str
    verdict: Verdict


@dataclass(frozen=True)
class _Stored:
    """A verdicts.json, or the verdicts of a split.json."""

    verdicts: list[StoredVerdict]
    withdrawn: list[tuple[str, str]] = field(default_factory=list)
    lists_all_withdrawn: bool = False  # a file begun by release 0.1 does not, as that deleted without trace


def pair_of(a: str, b: str) -> tuple[str, str]:
    return min(a, b), max(a, b)


def store_path() -> Path:
    return home_folder() / "verdicts.json"


def _read(source: str | Path | None) -> _Stored:
    path = store_path() if source is None else Path(source)
    if source is None and not path.exists():
        return _Stored([], lists_all_withdrawn=True)
    return read_stored(path / "split.json" if path.is_dir() else path, _Stored, newest=SPLIT_VERSION)


def read_verdicts(source: str | Path | None = None) -> Verdicts:
    """Those in a verdicts.json, a split.json or a split's folder; by default, this user's own."""
    return from_stored(_read(source).verdicts)


def still_standing(carried: Verdicts, source: str | None) -> Verdicts:
    """Of the verdicts that a split took from `source`, those not withdrawn since, there or by this user.

    If the source may have lost a withdrawal, a "different" that it no longer holds is not trusted to hide a leak.
    """
    own = _read(None)
    try:
        origin = _read(source)
    except SaspError:  # it was on another machine
        origin = _Stored([], lists_all_withdrawn=True)
    withdrawn = {*own.withdrawn, *origin.withdrawn}
    if not origin.lists_all_withdrawn:
        held = from_stored(origin.verdicts)
        withdrawn |= {pair for pair, verdict in carried.items() if verdict == "different" and held.get(pair) != verdict}
    return {pair: verdict for pair, verdict in carried.items() if pair not in withdrawn}


def from_stored(verdicts: Iterable[StoredVerdict]) -> Verdicts:
    return {pair_of(one.a, one.b): one.verdict for one in verdicts}


def to_stored(verdicts: Verdicts) -> list[StoredVerdict]:
    return [StoredVerdict(a, b, verdict) for (a, b), verdict in sorted(verdicts.items())]


def set_verdict(a: str, b: str, verdict: Verdict | None) -> None:
    """Save a verdict on the images with these digests, or with None withdraw it, also from splits that carry it."""
    path = store_path()
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):
        stored, pair = _read(None), pair_of(a, b)
        verdicts = {other: one for other, one in from_stored(stored.verdicts).items() if other != pair}
        withdrawn = set(stored.withdrawn) - {pair}
        if verdict:
            verdicts[pair] = verdict
        else:
            withdrawn.add(pair)
        stored = replace(stored, verdicts=to_stored(verdicts), withdrawn=sorted(withdrawn))
        write_json(path, {"format_version": FORMAT_VERSION, **asdict(stored)})


def snapshot(verdicts: Verdicts) -> Path:
    """A file that will always hold just these verdicts, for a command to name."""
    stored = {"format_version": FORMAT_VERSION, **asdict(_Stored(to_stored(verdicts), lists_all_withdrawn=True))}
    path = home_folder() / "verdicts" / f"{digest(stored)[:12]}.json"
    if not path.exists():
        write_json(path, stored)
    return path


class Judged:
    """Verdicts laid over a dataset. They are about contents, so they hold for every copy of an image."""

    def __init__(self, features: Features, verdicts: Verdicts) -> None:
        digests = np.array(sorted({digest.encode() for pair in verdicts for digest in pair}), "S64")
        rows = np.flatnonzero(np.isin(features.sha256, digests) & features.dataset.is_decodable)
        self._copies: dict[str, list[int]] = {}
        for row in rows.tolist():
            self._copies.setdefault(features.sha256[row].decode(), []).append(row)
        self.verdicts: Verdicts = {
            (a, b): verdict for (a, b), verdict in verdicts.items() if a != b and {a, b} <= self._copies.keys()
        }
        """Those that are about two different images of this dataset."""

    def _of(self, verdict: Verdict) -> list[tuple[list[int], list[int]]]:
        return [(self._copies[a], self._copies[b]) for (a, b), one in self.verdicts.items() if one == verdict]

    def pairs(self, verdict: Verdict) -> tuple[Rows, Rows]:
        """The first copy of each image."""
        a, b = np.array([(one[0], other[0]) for one, other in self._of(verdict)], np.intp).reshape(-1, 2).T
        return a, b

    @cached_property
    def denied(self) -> NDArray[np.int64]:
        """Sorted `pair_codes` of the images judged different, with every copy of them."""
        codes = [pair_codes(np.array(one)[:, None], np.array(other)).ravel() for one, other in self._of("different")]
        return np.sort(np.concatenate([np.empty(0, np.int64), *codes]))
