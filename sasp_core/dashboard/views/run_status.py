"""How a run or a comparison stands, and the buttons that stop it and carry it on."""

from collections.abc import Sequence
from pathlib import Path

import streamlit as st

from sasp_core.dashboard.state.navigation import errors_shown
from sasp_core.dashboard.widgets import ui
from sasp_core.training.comparison import LEARNT, Comparison
from sasp_core.training.planning import from_scratch, relocated
from sasp_core.training.runs import Run, State, lacks_weights, launch

STATES: dict[State, str] = {
    "stopping": "Stopping",
    "running": "Training",
    "queued": "Queued",
    "failed": "Failed",
    "stopped": "Stopped",
    "new": "Not started",
    "done": "Finished",
}
"""Several runs have the first of these that any of them has."""

_SENTENCES: dict[State, str] = {
    "stopping": "is stopping.",
    "running": "is training.",
    "queued": "is waiting for its turn.",
    "failed": "has failed.",
    "stopped": "is stopped. It can resume from its last whole epoch.",
    "new": "has not started.",
    "done": "has finished.",
}


def state_of(stored: Run | Comparison) -> State:
    states = {run.status.state for run in stored.runs}
    return next(state for state in STATES if state in states)


def is_active(stored: Run | Comparison) -> bool:
    return any(run.status.is_active for run in stored.runs)


def score_of(run: Run) -> str:
    """On the validation images, once it has finished."""
    return "{:.1%} {}".format(*_score(run)) if run.result else ""


def _score(run: Run) -> tuple[float, str]:
    key, name = ("val_accuracy", "accuracy") if run.spec.task == "classify" else ("val_map50", "mAP50")
    return (run.result or {}).get(key) or 0, name


def show(chosen: Run | Comparison, others: Sequence[Run | Comparison], root: Path) -> None:
    """The chosen one's answer, or its progress. The whole page is drawn again when any state changes."""
    watched = [(one, state_of(one)) for one in others if is_active(one)]

    @st.fragment(run_every=1 if watched else None)
    def watch() -> None:
        with errors_shown():
            _headline(chosen, root)
        if any(state_of(one) != state for one, state in watched):
            st.rerun()

    watch()


def _headline(stored: Run | Comparison, root: Path) -> None:
    state = state_of(stored)
    if state != "done":
        ui.lead(f"“{stored.title}” {_SENTENCES[state]}")
        _controls(stored, state, root)
    elif isinstance(stored, Comparison):
        ui.lead(f"“{stored.title}”: {stored.conclusion}")
    else:
        ui.lead(f"“{stored.title}” scores {score_of(stored)} on the held-out images of: {stored.split_title}.")
        ui.terms(stored.spec.task, *["CDRO"] * (stored.options.method == "CDRO"))
        if _score(stored)[0] < LEARNT:
            ui.note(
                "It has learnt next to nothing. Start another run with more epochs, or on larger images.", "warning"
            )


def _controls(stored: Run | Comparison, state: State, root: Path) -> None:
    runs, progresses = stored.runs, [run.progress() for run in stored.runs]
    done, total = (sum(one[at] or 0 for one in progresses) for at in (0, 1))
    left = next((one[2] / (one[1] - one[0]) * (total - done) for one in progresses if one[2]), None)
    words = f"{STATES[state]}: {done} of {total} epochs (passes over the training images)"
    if left and state == "running":
        words += f", at most {ui.duration(left)} left"
    has_no_weights = lacks_weights(runs)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.progress(done / total, words)
        if state in ("stopping", "running", "queued"):
            st.button("Stop", icon=":material/stop:", disabled=state == "stopping", on_click=_stop, args=(runs,))
            return
        is_from_scratch = has_no_weights and st.button("Train from scratch instead", type="primary")
        is_resumed = st.button("Try again" if state == "failed" else "Resume", icon=":material/play_arrow:")
    for cause in dict.fromkeys(run.status.cause for run in runs):
        if cause:
            ui.note(cause, "error")
    if is_from_scratch or is_resumed:
        with errors_shown():
            if is_from_scratch:
                from_scratch(stored)
            launch([relocated(Run(run.folder), root) for run in runs])
            st.rerun()


def _stop(runs: Sequence[Run]) -> None:
    for run in reversed(runs):  # or else the next arm would begin
        run.stop()
