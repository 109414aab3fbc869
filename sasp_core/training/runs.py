"""Runs on disk. All that is known about a run is in its folder, so it outlasts whatever launched it."""

import logging
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from sasp_core.errors import SaspError
from sasp_core.progress import Progress, silent
from sasp_core.settings import TrainOptions
from sasp_core.storage.files import FORMAT_VERSION, read_stored, write_json
from sasp_core.storage.results import recover
from sasp_core.training.curriculum import Schedule
from sasp_core.training.installed import require_training
from sasp_core.training.liveness import (
    BEAT_SECONDS,
    SILENCE_SECONDS,
    identity,
    is_alive,
    is_here,
    last_beat,
    this_machine,
)
from sasp_core.training.names import ARMS, METHODS, given_name, run_name
from sasp_core.training.ownership import COMPARISON, RUN, fold_folder
from sasp_core.words import few, without_escapes

State = Literal["new", "queued", "running", "stopping", "stopped", "failed", "done"]

_SILENT = "%s was training on another machine, or before a restart. It counts as dead after %d s of silence."


@dataclass
class History:
    """One fold's training so far. It is saved after each epoch's checkpoint, and is what a resumed run trusts."""

    probability: list[float]
    groups: list[str]
    epochs: list[dict[str, Any]] = field(default_factory=list)
    stopped_at: int | None = None
    delivered: int | None = None  # the epoch, from 1, whose checkpoint is the result
    warnings: list[str] = field(default_factory=list)  # Ultralytics' own
    fallbacks: list[str] = field(default_factory=list)  # why a GPU was passed over, or fewer workers load images
    verdict: str = ""  # whether the groups differ, in words
    differ_from: int | None = None  # the epoch after which they first did
    rounded_after: int | None = None  # the epoch after which it resumed from half-precision weights alone

    def schedule(self, options: TrainOptions) -> Schedule:
        return Schedule(options.epochs, options.phases, self.stopped_at)


@dataclass(frozen=True)
class Status:
    state: State
    cause: str = ""

    @property
    def is_active(self) -> bool:
        return self.state in ("queued", "running", "stopping")


@dataclass(frozen=True)
class _StoredStatus:
    state: State
    cause: str
    process: tuple[float, float]
    machine: str = ""


@dataclass(frozen=True)
class RunSpec:
    """What run.json holds."""

    dataset: str
    task: str
    folds: list[str]
    options: TrainOptions
    split_name: str = ""  # as the dashboard called it

    def write(self, folder: Path) -> None:
        write_json(
            folder / RUN.marker, {"format_version": FORMAT_VERSION, **vars(self), "options": self.options.model_dump()}
        )


@dataclass(frozen=True)
class _Shape:
    """What is needed of split.json."""

    folds: dict[str, int]
    tau: float


class _Result(BaseModel, extra="allow"):
    """Beside these, result.json has each score's mean."""

    spread: dict[str, float]
    folds: dict[str, dict[str, int | float | None]]


@dataclass(frozen=True)
class Run:
    """A training run, from `train`.

    Attributes:
        folder: Where it is stored.
        folds: The folds that it validates on.
        status: Its `state`, such as "running", "stopped", "failed" or "done", and a failure's `cause`.
        result: The content of result.json. None until every fold is finished.
        remarks: What the folds have found so far, such as whether CDRO can help.
    """

    folder: Path

    @cached_property
    def spec(self) -> RunSpec:
        recover(self.folder, RUN)
        if not (path := self.folder / "run.json").is_file():
            raise SaspError(f"{self.folder} is not a run: it has no run.json.")
        return read_stored(path, RunSpec, newest=FORMAT_VERSION)

    @property
    def name(self) -> str:
        return f"{self.folder.parent.name}/{self.folder.name}" if self.arm else self.folder.name

    @property
    def arm(self) -> str:
        """Its part in a comparison, in words; or ""."""
        seed, _, arm = self.folder.name.partition("-")
        is_arm = arm in ARMS and (self.folder.parent / COMPARISON.marker).exists()
        return f"{ARMS[arm]}, seed {seed.removeprefix('seed')}" if is_arm else ""

    @property
    def title(self) -> str:
        """For people to read. It can change, and two runs can have the same."""
        if self.arm:
            return f"{given_name(self.folder.parent) or 'Comparison'}: {self.arm}"
        return given_name(self.folder) or run_name(self.options, self.folds)

    @property
    def runs(self) -> list["Run"]:
        """As a comparison has."""
        return [self]

    @property
    def made(self) -> float:
        return (self.folder / "split" / "folds.csv").stat().st_mtime

    @property
    def options(self) -> TrainOptions:
        return self.spec.options

    @property
    def folds(self) -> list[str]:
        return self.spec.folds

    @cached_property
    def split_title(self) -> str:
        stored = read_stored(self.folder / "split" / "split.json", _Shape)
        sizes = few((f"{name} {size:,}" for name, size in stored.folds.items()), 3)
        shape = sizes if "train" in stored.folds else f"{len(stored.folds)} folds"
        return self.spec.split_name or shape + f" at τ = {stored.tau:g}" * (stored.tau < 1)

    @property
    def about(self) -> dict[str, str]:
        folds = few(self.folds)
        model = Path(self.options.model).name
        return {
            "Model": model,
            "Method": METHODS[self.options.method],
            "Split": self.split_title,
            "Validated on": folds,
        }

    @property
    def result(self) -> dict[str, Any] | None:
        """Exists only once every fold is finished."""
        if not (path := self.folder / "result.json").exists():
            return None
        return read_stored(path, _Result, newest=FORMAT_VERSION).model_dump()

    def fold_folder(self, fold: str) -> Path:
        """The folder with a fold's weights.pt.

        Args:
            fold: One of `folds`.
        """
        return fold_folder(self.folder, fold)

    def history(self, fold: str) -> History | None:
        return read_stored(path, History) if (path := self.fold_folder(fold) / "history.json").exists() else None

    @property
    def remarks(self) -> list[str]:
        """What the folds have found so far: why no GPU is used, whether CDRO can help, and Ultralytics' warnings."""
        histories = {f"{fold}. " * (len(self.folds) > 1): one for fold in self.folds if (one := self.history(fold))}
        verdicts = [fold + one.verdict for fold, one in histories.items() if one.verdict]
        inexact = [
            f"{fold}This run was resumed after epoch {one.rounded_after} from an earlier release's rounded checkpoint, "
            "so it may score a few points apart from a run that was never stopped."
            for fold, one in histories.items()
            if one.rounded_after
        ]
        warned = dict.fromkeys(text for one in histories.values() for text in one.warnings)
        passed_over = dict.fromkeys(text for one in histories.values() for text in one.fallbacks)
        return [*passed_over, *verdicts, *inexact] + [f"Ultralytics warns: {text}" for text in warned]

    def save_history(self, fold: str, history: History) -> None:
        write_json(self.fold_folder(fold) / "history.json", asdict(history))

    @property
    def _status_file(self) -> Path:
        return self.folder / "status.json"

    def _stored_status(self) -> _StoredStatus:
        path = self._status_file
        return read_stored(path, _StoredStatus) if path.exists() else _StoredStatus("new", "", (0, 0))

    def set_state(self, state: State, cause: str = "", pid: int | None = None) -> None:
        write_json(self._status_file, asdict(_StoredStatus(state, cause, identity(pid or os.getpid()), this_machine())))

    def beat(self) -> bool:
        """Show other machines that this process lives. False if one took it for dead, and has taken the run over."""
        if is_ours := is_here(self._stored_status().machine):
            os.utime(self._status_file)
        return is_ours

    def confirmed_status(self) -> Status:
        """Of a run on another machine, this waits for its next sign of life, or until it counts as dead."""
        began, beat = time.monotonic(), last_beat(self._status_file)
        has_told = False
        while (status := self.status).is_active and not is_here(self._stored_status().machine):
            if last_beat(self._status_file) != beat:
                break
            if not has_told and (has_told := time.monotonic() - began > 2 * BEAT_SECONDS):
                logging.getLogger("sasp").warning(_SILENT, self.folder, SILENCE_SECONDS)
            time.sleep(0.2)
        return status

    @property
    def status(self) -> Status:
        saved = self._stored_status()
        status = Status(saved.state, without_escapes(saved.cause))
        has_died = status.is_active and not is_alive(saved.process, saved.machine, self._status_file)
        if (self.folder / "result.json").exists():
            return Status("done")
        if has_died and self._stored_status() != saved:  # it wrote its last word as we looked
            return self.status
        if status.is_active and self.should_stop:
            return Status("stopped" if has_died else "stopping")
        if has_died:
            cause = (
                "The training process ended without a word: it was killed, ran out of memory, or the machine went down."
            )
            return Status("failed", f"{cause} Its log ends:\n{self.log_tail()}")
        return status

    def log_tail(self, lines: int = 6) -> str:
        log = self.folder / "log.txt"
        text = without_escapes(log.read_text("utf-8", "replace")) if log.exists() else ""
        return "\n".join(text.splitlines()[-lines:])

    def progress(self) -> tuple[int, int, float | None]:
        """Epochs done, epochs in all, and seconds left at the recent pace, if no fold stops early."""
        histories = [history for fold in self.folds if (history := self.history(fold))]
        seconds = [epoch["seconds"] for history in histories for epoch in history.epochs]
        total = sum(history.schedule(self.options).end for history in histories)
        total += self.options.epochs * (len(self.folds) - len(histories))
        return len(seconds), total, (total - len(seconds)) * sum(seconds[-5:]) / len(seconds[-5:]) if seconds else None

    def stop(self) -> None:
        """Ask the run to stop at once. It can resume from its last whole epoch."""
        if self.status.is_active:
            (self.folder / "stop").touch()

    @property
    def should_stop(self) -> bool:
        return (self.folder / "stop").exists()


def lacks_weights(runs: Sequence[Run]) -> bool:
    """Did they fail before any epoch, with a model that had to be downloaded?"""
    model, statuses = Path(runs[0].options.model), [run.status for run in runs]
    has_failed = any(one.state == "failed" for one in statuses) and not any(one.is_active for one in statuses)
    has_begun = any(run.history(fold) for run in runs for fold in run.folds)
    return has_failed and model.suffix == ".pt" and not model.is_absolute() and not has_begun


def launch(runs: Sequence[Run]) -> None:
    """Start or resume these runs, in order, in a process that belongs to no terminal, tab or server."""
    if any(run.confirmed_status().is_active for run in runs):  # one process beats for them all, so one wait will do
        runs = [run for run in runs if not run.status.is_active]
    runs = [run for run in runs if run.status.state != "done"]
    if runs:
        require_training()
    for run in runs:
        if run.should_stop:
            run.set_state("stopped")  # or else its ended process would pass for a killed one
            (run.folder / "stop").unlink()
    spawn(runs)


def spawn(runs: Sequence[Run]) -> None:
    """Hand these runs to a new training process."""
    if not runs:
        return
    detached: dict[str, Any] = {"start_new_session": True}
    if sys.platform == "win32":
        detached = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}
    with (runs[0].folder / "log.txt").open("ab") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-m", "sasp_core.training.runner", *(str(run.folder) for run in runs)],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            **detached,
        )
    assert process.stdin
    with process.stdin:  # the runner waits for this to close, so that its own states come after "queued"
        for run in runs:
            run.set_state("queued", pid=process.pid)


def follow(runs: Sequence[Run], progress: Progress = silent, tell: Callable[[str], object] = str) -> None:
    """Wait for launched runs to finish. An interrupt stops them, and a run that ends otherwise raises its cause.

    `tell` gets each of a run's remarks once, as soon as it is made.
    """
    try:
        for run in runs:
            told: set[str] = set()
            while True:
                status = run.status
                for remark in [one for one in run.remarks if one not in told]:
                    tell(f"{run.arm}. {remark}" if runs[1:] else remark)
                    told.add(remark)
                if not status.is_active:
                    break
                stage = "Waiting for an earlier run" if status.state == "queued" else "Training"
                progress(f"{stage}: {run.arm or run.title}", *run.progress()[:2])
                time.sleep(0.5)
            if status.state != "done":
                raise SaspError(status.cause or f"{run.folder} was stopped. Run the same command to resume it.")
    except (KeyboardInterrupt, SaspError):
        for run in runs:
            run.stop()
        raise
