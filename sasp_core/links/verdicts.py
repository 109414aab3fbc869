"""Users' verdicts on pairs. They are kept by the images' contents, so they survive moves and renames."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from filelock import FileLock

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


def read_verdicts(path: Path | None = None) -> Verdicts:
    """Those in a verdicts.json, a split.json or a split's folder; by default, this user's own."""
    if path is None and not store_path().exists():
        return {}
    path = store_path() if path is None else path / "split.json" if path.is_dir() else path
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
