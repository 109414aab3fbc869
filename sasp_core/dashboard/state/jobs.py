"""Slow work in threads that belong to the server, so that it outlasts a reload and serves every tab."""

import logging
import threading
import time
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

import streamlit as st

from sasp_core.dashboard.state.navigation import ways_back
from sasp_core.dashboard.widgets import ui
from sasp_core.errors import SaspError, StoppedError
from sasp_core.progress import Progress

T = TypeVar("T")

_KEPT = 4  # finished jobs of each kind
_jobs: dict[str, OrderedDict[Hashable, "Job[Any]"]] = defaultdict(OrderedDict)
_lock = threading.Lock()
_PATIENT = ("ladder", "split")  # kinds that nobody waits for during a drag, and that would slow it
_QUIET = 1.5  # seconds
_last_drag = -_QUIET
_own = threading.local()


def give_way() -> None:
    """Pause the patient jobs until the slider has been still for a moment."""
    global _last_drag
    _last_drag = time.monotonic()


def pass_milestone() -> None:
    """Called inside a job: enough is done for a page to show something."""
    _own.job.milestone = time.monotonic()


def show_early(finding: object) -> None:
    """Called inside a job: something that is worth seeing long before its result."""
    _own.job.early = finding


class Job(Generic[T]):
    def __init__(self, kind: str, key: Hashable, work: Callable[[Progress], T]) -> None:
        self.kind, self.key = kind, key
        self.stage, self.done, self.total = "Starting", 0, 1
        self.error: Exception | None = None
        self.result: T
        self.milestone: float | None = None  # when it was passed
        self.early: Any = None
        self._stage_start, self._is_cancelled = (time.monotonic(), 0), False
        self.thread = threading.Thread(target=self._run, args=(work,), daemon=True)
        self.thread.start()

    def _run(self, work: Callable[[Progress], T]) -> None:
        _own.job = self
        try:
            self.result = work(self._report)
        except StoppedError:
            self.error = SaspError("Stopped. What was finished is cached.")
        except Exception as error:  # the page shows it
            if not isinstance(error, SaspError | OSError):
                logging.exception("A %s job failed", self.kind)
            self.error = error

    def _report(self, stage: str, done: int, total: int) -> None:
        while self.kind in _PATIENT and (left := _last_drag + _QUIET - time.monotonic()) > 0:
            time.sleep(left)
        if self._is_cancelled:
            raise StoppedError
        if stage != self.stage or done < self.done:
            self._stage_start = (time.monotonic(), done)
        self.stage, self.done, self.total = stage, done, total

    def cancel(self) -> None:
        self._is_cancelled = True

    def forget(self) -> None:
        with _lock:
            _jobs[self.kind].pop(self.key, None)

    @property
    def is_running(self) -> bool:
        return self.thread.is_alive()

    @property
    def text(self) -> str:
        since, first = self._stage_start
        if self.total <= 1 or self.done <= first:
            return f"{self.stage}…"
        left = (time.monotonic() - since) / (self.done - first) * (self.total - self.done)
        return f"{self.stage}: {self.done:,} of {self.total:,}, {ui.duration(left)} left"


def start(kind: str, key: Hashable, work: Callable[[Progress], T]) -> Job[T]:
    """The job with this key, started if it is new."""
    with _lock:
        jobs = _jobs[kind]
        if key not in jobs:
            jobs[key] = Job(kind, key, work)
        jobs.move_to_end(key)
        for old in [old for old, job in jobs.items() if not job.is_running][:-_KEPT]:
            del jobs[old]
        return jobs[key]


def supersede(job: Job[Any]) -> None:
    """Stop the job of this kind that the tab wanted before, as for a τ that the slider has left."""
    if (earlier := st.session_state.get(f"{job.kind}-job")) and earlier is not job and earlier.is_running:
        earlier.cancel()
        earlier.forget()
    st.session_state[f"{job.kind}-job"] = job


def find(kind: str, key: Hashable) -> Job[Any] | None:
    return _jobs[kind].get(key)


def ended(job: Job[Any]) -> bool:
    """Whether the job is over. If not, shows its progress, and reruns the page when it is, or passes its milestone."""
    job.thread.join(0.3)
    if is_running := job.is_running:
        _watch(job)
    return not is_running


def finished(job: Job[T]) -> bool:
    """Whether there is a result. If not, shows the progress or the error."""
    if not ended(job):
        return False
    if job.error:
        ui.error(job.error)
        st.button("Try again", key=f"again-{job.kind}", icon=":material/refresh:", on_click=job.forget)
    return job.error is None


def arrived(job: Job[T], waiting: str) -> bool:
    """As `finished`, but with these words in place of the progress, and never disturbing a drag."""
    job.thread.join(0.2)
    if job.is_running:
        ui.text(waiting, quiet=True)
        rerun_after(job)
        return False
    return finished(job)


def result(job: Job[T]) -> T:
    """The job's result, or else the page ends here."""
    if not finished(job):
        if job.error and not job.is_running:
            ways_back()
        st.stop()
    return job.result


@st.fragment(run_every=0.5)
def _watch(job: Job[Any]) -> None:
    if (job.milestone or job.early) and st.session_state.get("milestone") != (seen := (id(job), job.milestone)):
        st.session_state["milestone"] = seen
        st.rerun()
    if not job.is_running:
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.progress(min(1.0, job.done / max(job.total, 1)), job.text)
        st.button("Stop", key=f"stop-{job.kind}", on_click=job.cancel, type="tertiary")


@st.fragment(run_every=1)
def rerun_after(job: Job[Any]) -> None:
    """Not during a drag of the slider, whose release draws the page again anyway, nor under an open dialog."""
    move = (st.session_state.get("tau-slider") or {}).get("move")
    if not job.is_running and (not move or move["isReleased"]) and not st.session_state.get("has-dialog"):
        st.rerun()
