"""Users' verdicts on pairs. They are kept by the images' contents, so they survive moves and renames."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock

from sasp_core.dataset.text import read_json
from sasp_core.errors import SaspError
from sasp_core.storage.files import check_version, write_whole
from sasp_core.storage.paths import home_folder

FORMAT_VERSION = 1

Verdict = Literal["same", "different"]
Verdicts = Mapping[tuple[str, str], Verdict]
"""Keyed by two SHA-256 digests, the smaller first."""


def pair_of(a: str, b: str) -> tuple[str, str]:
    return min(a, b), max(a, b)


def store_path() -> Path:
    return home_folder() / "verdicts.json"


def read_verdicts(path: Path | None = None) -> Verdicts:
    """Those in a verdicts.json, a split.json or a split's folder; by default, this user's own."""
    if path is None and not store_path().exists():
        return {}
    path = store_path() if path is None else path / "split.json" if path.is_dir() else path
    document = check_version(read_json(path), path, FORMAT_VERSION)
    try:
        verdicts = {pair_of(str(one["a"]), str(one["b"])): one["verdict"] for one in document["verdicts"]}
    except (KeyError, TypeError) as error:
        raise SaspError(f"{path} has no list of verdicts with 'a', 'b' and 'verdict'.") from error
    if any(verdict not in ("same", "different") for verdict in verdicts.values()):
        raise SaspError(f"{path} has a verdict that is neither 'same' nor 'different'.")
    return verdicts


def to_json(verdicts: Verdicts) -> list[dict[str, Any]]:
    return [{"a": a, "b": b, "verdict": verdict} for (a, b), verdict in sorted(verdicts.items())]


def set_verdict(a: str, b: str, verdict: Verdict | None) -> None:
    """Save a verdict on the images with these digests, or with None withdraw it."""
    path = store_path()
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):
        verdicts = {pair: old for pair, old in read_verdicts().items() if pair != pair_of(a, b)}
        if verdict:
            verdicts[pair_of(a, b)] = verdict
        write_whole(path, json.dumps({"format_version": FORMAT_VERSION, "verdicts": to_json(verdicts)}, indent=1))
