"""Which files in the folder of a run, or of a comparison of runs, are SASP's."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sasp_core.errors import SaspError
from sasp_core.storage.files import read_stored
from sasp_core.storage.folders import folder_name
from sasp_core.storage.ledger import Fingerprints, Record, ResultKind, read_record, take_stock, walk

DELIVERED = ("weights.pt", "val.npz", "test.npz")
SCRATCH = ("data", "work")  # in a fold's folder, until that fold is finished
NAME = ".sasp-name"

_OF_RUN = ("run.json", "result.json", "status.json", "log.txt", "stop", NAME)
_OF_FOLD = ("history.json", "result.json")
_ARM = re.compile(r"seed\d+-\w+-(erm|cdro|equal)")


@dataclass(frozen=True)
class _Folds:
    folds: list[str]


def fold_folder(run: Path, fold: str) -> Path:
    """Always inside the run, whatever the fold is called."""
    as_named = run / fold  # where version 1 put it
    with suppress(OSError, ValueError):
        if ".." not in as_named.parts and run in as_named.parents and (as_named / "groups.json").is_file():
            return as_named
    return run / folder_name(fold, ("split", *_OF_RUN))


def _fold_names(run: Path) -> list[str]:
    """Its folds' folders, from the run's own."""
    with suppress(SaspError):
        folds = read_stored(run / "run.json", _Folds).folds
        return [fold_folder(run, fold).relative_to(run).as_posix() for fold in folds]
    return []


class _RunKind(ResultKind):
    def reconstruct(self, folder: Path) -> Record:
        of_folds = [f"{fold}/{name}" for fold in _fold_names(folder) for name in ("groups.json", *DELIVERED)]
        return Fingerprints().of_files(folder, ["split/split.json", "split/folds.csv", *of_folds])

    def unrecorded(self, folder: Path) -> set[str]:
        names = set(_OF_RUN)
        for fold in _fold_names(folder):
            names |= {f"{fold}/{name}" for name in _OF_FOLD}
            if (folder / fold / "result.json").exists():
                continue
            names |= {f"{fold}/{name}" for name in DELIVERED}
            for scratch in (f"{fold}/{name}/" for name in SCRATCH if (folder / fold / name).is_dir()):
                names.add(scratch)
                names |= {
                    scratch + name + "/" * entry.is_dir(follow_symlinks=False) for name, entry in walk(folder / scratch)
                }
        return names

    def would_spoil(self, stranger: str, is_folder: bool, new: Record) -> bool:
        """Training would later write over it."""
        above, _, name = stranger.rpartition("/")
        if f"{above}/groups.json" in new:
            return name in (*_OF_FOLD, *DELIVERED, *SCRATCH)
        return name in _OF_RUN and f"{above}/run.json".lstrip("/") in new


class _ComparisonKind(ResultKind):
    def unrecorded(self, folder: Path) -> set[str]:
        """Each run keeps a record of its own."""
        names = {NAME}
        for arm, entry in walk(folder, lambda _: False):
            if _ARM.fullmatch(arm) and entry.is_dir(follow_symlinks=False) and (folder / arm / RUN.marker).exists():
                stock = take_stock(folder / arm, RUN, read_record(folder / arm, RUN), Fingerprints())
                names |= {f"{arm}/{name}" for name in stock.files} | {f"{arm}/{name}/" for name in stock.folders}
        return names

    def would_spoil(self, stranger: str, is_folder: bool, new: Record) -> bool:
        return stranger in self.files or RUN.would_spoil(stranger, is_folder, new)


RUN = _RunKind("run", "run.json", signs=("format_version", "imgsz"))
COMPARISON = _ComparisonKind(
    "comparison", "compare.json", "table.csv", "report.html", signs=("format_version", "test_slices")
)
