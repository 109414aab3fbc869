"""The training process: `python -m sasp_core.training.runner RUN...`. It waits its turn, then trains each fold."""

import os
import statistics
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NoReturn

import psutil

from sasp_core.dataset.files.text import read_json
from sasp_core.errors import SaspError, explain
from sasp_core.storage.files import FORMAT_VERSION, write_json
from sasp_core.storage.folders import home_folder
from sasp_core.training.liveness import BEAT_SECONDS, identity, is_alive, is_here, this_machine
from sasp_core.training.runs import Run, Status, spawn
from sasp_core.words import without_escapes

_changing = threading.Lock()  # the runs' states, and the list of those that are pending
_tickets: list[Path] = []  # this process holds one at most


@contextmanager
def _turn() -> Iterator[None]:
    """First come, first served: each process leaves a ticket, and waits for older ones' holders on its machine."""
    ticket = home_folder() / "queue" / f"{time.time_ns():020d}-{os.getpid()}.json"
    write_json(ticket, [*identity(os.getpid()), this_machine()])
    _tickets.append(ticket)
    try:
        for older in sorted(one for one in ticket.parent.glob("*.json") if one < ticket):
            with suppress(SaspError):  # the ticket has gone
                while _holds_up(older):
                    time.sleep(0.5)
        yield
    finally:
        _tickets.remove(ticket)
        ticket.unlink(missing_ok=True)


def _holds_up(ticket: Path) -> bool:
    """A dead holder's ticket is removed."""
    holder = read_json(ticket)
    machine = holder[2] if holder[2:] else ""
    if is_alive(holder[:2], machine, ticket):
        return is_here(machine)
    ticket.unlink(missing_ok=True)
    return False


def execute(run: Run) -> None:
    from sasp_core.splits.store.opening import unchanged_split
    from sasp_core.training.backends.ultralytics.isolation import isolate

    isolate()
    from sasp_core.training.backends.ultralytics.fold import train_fold

    results = {}
    for fold in run.folds:
        if not (path := run.fold_folder(fold) / "result.json").exists():
            write_json(path, train_fold(run, unchanged_split(run.folder / "split", run.spec.dataset), fold))
        results[fold] = read_json(path)
    write_json(run.folder / "result.json", {"format_version": FORMAT_VERSION, **_over_folds(results), "folds": results})


def _over_folds(results: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Each score's mean, and under "spread" its standard deviation."""
    names = [name for name in next(iter(results.values())) if name.startswith(("val_", "test_"))]
    values = {name: [one[name] for one in results.values() if one[name] is not None] for name in names}
    means = {name: statistics.mean(some) if some else None for name, some in values.items()}
    spread = {name: statistics.stdev(some) for name, some in values.items() if len(some) > 1}
    return {"val_map50": None, **means, "spread": spread}


def _heed_stops(pending: list[Run]) -> None:
    while True:
        with _changing, suppress(OSError):
            for run in [run for run in pending[1:] if run.should_stop]:
                pending.remove(run)
                run.set_state("stopped")
            if pending and pending[0].should_stop:
                _leave(pending[1:], stopped=pending[0])
        time.sleep(0.1)


def _beat(pending: list[Run]) -> None:
    while True:
        with _changing:
            lost = []
            for run in pending:
                with suppress(OSError, SaspError):  # a file server may be away for a moment
                    lost += [] if run.beat() else [run]
            if lost:
                _leave([run for run in pending if run not in lost])
        for ticket in list(_tickets):
            with suppress(OSError):
                os.utime(ticket)
        time.sleep(BEAT_SECONDS)


def _leave(others: list[Run], stopped: Run | None = None) -> NoReturn:
    """A run survives a kill at any point, so a stop ends this process at once. The other runs get a new one."""
    try:
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
        spawn(others)
        if stopped:  # another machine cannot see this process end
            stopped.set_state("stopped")
    finally:
        os._exit(0)


def _train(run: Run) -> Status:
    with (run.folder / "log.txt").open("ab") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())
    try:
        with _turn():
            with _changing:
                run.set_state("running")
            execute(run)
    except Exception as error:  # whatever it was, the run must show it
        print(without_escapes(traceback.format_exc()), file=sys.stderr)
        is_expected = isinstance(error, SaspError | OSError)
        return Status("failed", explain(error) if is_expected else f"{type(error).__name__}: {error}")
    return Status("done")


def main(folders: list[str]) -> None:
    sys.stdin.read()
    pending = [Run(Path(folder)) for folder in folders]
    for duty in (_heed_stops, _beat):
        threading.Thread(target=duty, args=(pending,), daemon=True).start()
    while pending:
        status = _train(pending[0])
        with _changing:
            run = pending.pop(0)
            while pending and status.state == "failed":  # they share its model and its dataset
                pending.pop().set_state("stopped")
            run.set_state(status.state, status.cause)


if __name__ == "__main__":
    main(sys.argv[1:])
