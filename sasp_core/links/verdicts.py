"""Users' verdicts on pairs. They are kept by the images' contents, so they survive moves and renames."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from sasp_core.features.extract import Features
from sasp_core.search.neighbours import Rows, pair_codes
from sasp_core.storage.files import FORMAT_VERSION, read_stored, write_json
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
    verdicts: list[StoredVerdict]


def pair_of(a: str, b: str) -> tuple[str, str]:
    return min(a, b), max(a, b)


def store_path() -> Path:
    return home_folder() / "verdicts.json"


def read_verdicts(source: str | Path | None = None) -> Verdicts:
    """Those in a verdicts.json, a split.json or a split's folder; by default, this user's own."""
    path = store_path() if source is None else Path(source)
    if source is None and not path.exists():
        return {}
    if path.is_dir():
        path /= "split.json"
    return from_stored(read_stored(path, _Stored, versioned=True).verdicts)


def from_stored(verdicts: Iterable[StoredVerdict]) -> Verdicts:
    return {pair_of(one.a, one.b): one.verdict for one in verdicts}


def to_stored(verdicts: Verdicts) -> list[StoredVerdict]:
    return [StoredVerdict(a, b, verdict) for (a, b), verdict in sorted(verdicts.items())]


def set_verdict(a: str, b: str, verdict: Verdict | None) -> None:
    """Save a verdict on the images with these digests, or with None withdraw it."""
    path = store_path()
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):
        verdicts = {pair: old for pair, old in read_verdicts().items() if pair != pair_of(a, b)}
        if verdict:
            verdicts[pair_of(a, b)] = verdict
        write_json(path, {"format_version": FORMAT_VERSION, **asdict(_Stored(to_stored(verdicts)))})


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
