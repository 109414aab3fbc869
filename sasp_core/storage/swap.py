"""Exchanging one result for another, file by file, so that the folder's other files stay where they are.

The work folder tells how far an exchange got, even after a kill. While `old` is in it, the exchange is
unfinished and is undone; `arriving` says that new files may already have been moved in.
"""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from sasp_core.errors import SaspError
from sasp_core.storage.files import patiently, read_stored, write_json
from sasp_core.storage.ledger import FOLDER, Fingerprints, Record, ResultKind, Stock, walk

NEW, _OLD, _ARRIVING, _REPLACED = "new", "old", "arriving", "replaced"


def exchange(out: Path, work: Path, kind: ResultKind, stock: Stock, new: Record) -> None:
    """The marker leaves first and arrives last, so a folder in mid-exchange never passes for a result."""
    (work / _OLD).mkdir()
    for name in stock.folders:
        (work / _OLD / name).mkdir()
    for name in reversed(_marker_last(stock.files, kind)):
        patiently((out / name).rename, work / _OLD / name)
    _remove_empty(out, [name for name in stock.folders if new.get(name) != FOLDER])
    write_json(work / _ARRIVING, new)
    for name in _marker_last(new, kind):
        if new[name] == FOLDER:
            (out / name).mkdir(exist_ok=True)
        else:
            patiently((work / NEW / name).rename, out / name)
    patiently((work / _OLD).rename, work / _REPLACED)


def is_unfinished(work: Path) -> bool:
    return (work / _OLD).is_dir()


def settle(out: Path, work: Path, kind: ResultKind, spare: str) -> None:
    """Undo an unfinished exchange, and empty the work folder of all but `spare`. Safe to interrupt and repeat."""
    if is_unfinished(work):
        _send_back_new(out, work, kind)
        _bring_back_old(out, work, kind)
    for path in work.iterdir():
        if path.is_dir() and not path.is_symlink():
            patiently(shutil.rmtree, path)
        elif path.name != spare:
            patiently(path.unlink)


def _send_back_new(out: Path, work: Path, kind: ResultKind) -> None:
    if not (work / _ARRIVING).exists():
        return
    new, prints = read_stored(work / _ARRIVING, dict[str, str]), Fingerprints()
    present = {name: entry for name, entry in walk(out, new.__contains__) if name in new}
    for name in reversed(_marker_last(present, kind)):
        has_arrived = new[name] != FOLDER and not os.path.lexists(work / NEW / name)
        if has_arrived and prints.of(present[name]) == new[name]:
            patiently((out / name).unlink)
    with suppress(OSError):  # an empty folder must not keep the old result from coming back
        _remove_empty(out, [name for name in present if new[name] == FOLDER])
    patiently((work / _ARRIVING).unlink)


def _bring_back_old(out: Path, work: Path, kind: ResultKind) -> None:
    entries = dict(walk(work / _OLD))
    for name in _marker_last(entries, kind):
        if entries[name].is_dir(follow_symlinks=False):
            (out / name).mkdir(exist_ok=True)
        elif os.path.lexists(out / name):
            raise SaspError(f"An interrupted write cannot be undone: {out / name} has changed since. Move it away.")
        else:
            patiently((work / _OLD / name).rename, out / name)


def _marker_last(names: Iterable[str], kind: ResultKind) -> list[str]:
    """Also puts each folder before its contents."""
    return sorted(names, key=lambda name: (name == kind.marker, name))


def _remove_empty(out: Path, folders: Iterable[str]) -> None:
    for name in sorted(folders, reverse=True):
        if not any((out / name).iterdir()):  # or else it holds somebody else's files
            patiently((out / name).rmdir)
