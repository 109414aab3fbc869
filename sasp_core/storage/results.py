"""The one writer of results.

A result appears whole or not at all, one command at a time writes a folder, and nothing is deleted
but files that SASP recorded writing and that are unchanged.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from sasp_core.errors import SaspError, explain
from sasp_core.fixes import Fix
from sasp_core.paths import user_path
from sasp_core.schema import switch
from sasp_core.storage import swap
from sasp_core.storage.files import patiently, write_whole
from sasp_core.storage.folders import portable
from sasp_core.storage.guard import Places, check_apart
from sasp_core.storage.ledger import FOLDER, Fingerprints, Record, ResultKind, read_record, record_files, take_stock
from sasp_core.words import few

WORK = ".sasp.partial"
_LOCK = "lock"


class BusyError(SaspError):
    """Another command is writing to the folder."""


@dataclass
class Output:
    """A result in the making. Fill `draft`; its contents appear in `folder` once all is done."""

    folder: Path
    draft: Path
    kept: list[str] = field(default_factory=list)  # afterwards, what was in the folder and is not SASP's

    def add(self, files: Mapping[str, str | bytes], inside: str = "") -> None:
        (self.draft / inside).mkdir(exist_ok=True)
        for name, content in files.items():
            (self.draft / inside / name).write_bytes(content.encode() if isinstance(content, str) else content)


@contextmanager
def writing(
    out: str | Path, kind: ResultKind, *, dataset: Places, inputs: Iterable[Path] = (), overwrite: bool = False
) -> Iterator[Output]:
    """Claim `out`, or say why it may not be written; then publish what the block drafts, if it finishes.

    Enter it before slow work, so that a refusal comes at once and a second command finds the folder taken.
    """
    out, overwrite = user_path(out), switch("overwrite", overwrite)
    check_apart(out, dataset, inputs)
    with _claimed(out, kind) as work:
        prints = Fingerprints()
        record = _check_replaceable(out, kind, prints, overwrite)
        output = Output(out, work / swap.NEW)
        output.draft.mkdir()
        yield output
        new = Fingerprints().of_tree(output.draft)
        if kind.is_replaceable:
            output.add({kind.record_name: json.dumps(new, indent=0, sort_keys=True) + "\n"})
            new |= prints.of_files(output.draft, [kind.record_name])
        try:
            if work.parent == out:
                output.kept = _replace(out, work, kind, record, new, prints)
            else:
                patiently(output.draft.rename, out)
        except OSError as error:
            raise SaspError(f"{out} is left as it was. {explain(error)}") from error


def add_to_result(folder: Path, kind: ResultKind, files: Mapping[str, str]) -> None:
    """Write more files into a finished result, over nothing but SASP's own earlier ones."""
    with _claimed(folder, kind):
        record = read_record(folder, kind)
        for name, fingerprint in Fingerprints().of_files(folder, files).items():
            if fingerprint != record.get(name) and (folder / name).read_bytes() != files[name].encode():
                raise _in_the_way(folder, [name], "changed since SASP wrote the result")
        for name, text in files.items():
            write_whole(folder / name, text)
        record_files(folder, kind, files)


def recover(folder: Path, kind: ResultKind) -> None:
    """Bring back a result whose replacement was killed half-way. Call it before reading one."""
    if swap.is_unfinished(folder / WORK):
        with _claimed(folder, kind):
            pass


@contextmanager
def _claimed(out: Path, kind: ResultKind) -> Iterator[Path]:
    """Yields an empty work folder on the file system of `out`: inside it if it exists, and otherwise beside it."""
    if out.exists() and not out.is_dir():
        raise SaspError(f"{out} is a file. Name a folder.")
    inside, beside = out / WORK, out.parent / f".{portable(out.name)}.partial"
    if out.exists() and beside.is_dir():  # its writer is still at work, or was killed as it tidied up
        with _locked(out, beside, kind):
            pass
    work = inside if out.exists() else beside
    made = [folder for folder in work.parents if not folder.exists()]
    try:
        with _locked(out, work, kind):
            if out.exists() != (work == inside):
                raise BusyError(f"Another command has just written {out}. Look at it, or choose another folder.")
            yield work
    finally:
        for folder in made:
            with suppress(OSError):  # it holds the result
                folder.rmdir()


@contextmanager
def _locked(out: Path, work: Path, kind: ResultKind) -> Iterator[None]:
    """The system drops the lock when its holder dies, so whatever is found under it is left over, and is settled."""
    lock = FileLock(work / _LOCK, timeout=0)
    try:
        try:
            work.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout as error:
            raise BusyError(f"Another command is writing to {out}. Wait for it, or choose another folder.") from error
        except OSError as error:
            raise SaspError(
                f"{out} cannot be written: {error.strerror}. Choose a folder that you can write to."
            ) from error
        swap.settle(out, work, kind, _LOCK)
        yield
    finally:
        try:
            _release(out, work, kind, lock)
        except KeyboardInterrupt:  # tidying up is worth one more try; the next command would otherwise do it
            _release(out, work, kind, lock)
            raise
        finally:
            lock.release()


def _release(out: Path, work: Path, kind: ResultKind, lock: FileLock) -> None:
    if lock.is_locked:
        swap.settle(out, work, kind, _LOCK)
        with suppress(OSError):  # Windows deletes it on release
            (work / _LOCK).unlink()
        lock.release()
    with suppress(OSError):  # another command has moved in
        work.rmdir()


def _check_replaceable(out: Path, kind: ResultKind, prints: Fingerprints, overwrite: bool) -> Record:
    """The record of the result that is there now, if it may go."""
    if not out.exists() or all(path.name == WORK for path in out.iterdir()):
        return {}
    if not kind.is_replaceable:
        raise SaspError(f"{out} is not empty. Name a new folder.")
    if not kind.is_in(out):
        raise SaspError(f"{out} holds other files (it has no {kind.marker} of SASP's). Choose a new or empty folder.")
    if not overwrite:
        raise SaspError(f"{out} already holds a result.", Fix.OVERWRITE)
    record = read_record(out, kind)
    if changed := take_stock(out, kind, record, prints).changed:
        raise _in_the_way(out, changed, "changed since SASP wrote the result")
    return record


def _replace(out: Path, work: Path, kind: ResultKind, record: Record, new: Record, prints: Fingerprints) -> list[str]:
    """Returns what stays. Stock is taken again, as making the new result may have taken hours."""
    stock = take_stock(out, kind, record, prints, also_enter=new)
    if stock.changed:
        raise _in_the_way(out, stock.changed, "changed since SASP wrote the result")
    strangers = {
        name: is_folder
        for name, is_folder in stock.strangers.items()
        if name != WORK and not (is_folder and new.get(name) == FOLDER)
    }
    clashing = [name for name, is_folder in strangers.items() if name in new or kind.would_spoil(name, is_folder, new)]
    if clashing:
        raise _in_the_way(out, clashing, "in the new result's way, and not as SASP wrote it")
    swap.exchange(out, work, kind, stock, new)
    return list(strangers)


def _in_the_way(out: Path, names: list[str], why: str) -> SaspError:
    return SaspError(
        f"{out} is left as it was, because this is {why}: {few(names)}. Move it, or choose another folder."
    )
