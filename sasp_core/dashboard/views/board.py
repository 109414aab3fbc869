"""The part of the Tune page that follows the slider."""

from functools import partial

import streamlit as st

from sasp_core.audits.reasons import Reasons
from sasp_core.audits.tuning import QUICK_PAIRS, Tuner, View
from sasp_core.dashboard.state import jobs, remedies
from sasp_core.dashboard.state.address import change, choices
from sasp_core.dashboard.state.atlas import Atlas
from sasp_core.dashboard.state.choices import Choices
from sasp_core.dashboard.state.workspace import Workspace
from sasp_core.dashboard.views import atlas as maps
from sasp_core.dashboard.views import board_contents
from sasp_core.dashboard.views.board_contents import COLOURINGS
from sasp_core.dashboard.widgets import components, ui
from sasp_core.links.analysis import Analysis
from sasp_core.notices import RefusedError

_MAP = 210  # the height at which an 800 px window shows it


@st.fragment
def board(workspace: Workspace, tuner: Tuner, atlas: Atlas, drawn_with: Choices) -> None:
    if drawn_with != choices():
        st.rerun()  # a map setting changed, and the whole page must learn of it
    st.session_state["laid out for"] = components.last_move()
    dragged = _dragged_tau()
    chosen = workspace.tau if dragged is None else dragged
    tau, colouring = tuner.splitter.choice.tau if chosen is None else chosen, ""
    with st.container(key="board", gap="xsmall"):
        slider = st.container()
        ui.text(tuner.advice)
        try:
            view = tuner.view(chosen)
        except RefusedError as error:
            st.session_state["bounded"] = False
            components.markup_part("refusal", board_contents.of_refusal(error.notice)["refusal"])
        else:
            view = _exact(workspace, tuner, view) if dragged is None else view
            st.session_state["bounded"] = bool(view.pairs_to_be_exact)
            colouring = _lay_out(workspace, tuner, view, atlas)
        with slider:
            _slider(tuner, tau, atlas, colouring)


def _dragged_tau() -> float | None:
    """Where the slider is being held. When it has just been released, the page starts again with that τ."""
    if not (move := components.last_move()):
        return None
    if not move.is_released:
        jobs.give_way()
        return move.tau
    if st.session_state.get("settled") != move.id:
        st.session_state["settled"] = move.id
        change(tau=move.tau)
        st.rerun()  # the links to other pages and the evidence below must learn the new τ
    return None


@st.fragment
def _slider(tuner: Tuner, tau: float, atlas: Atlas, colouring: str) -> None:
    """A step of a drag runs this alone. Under a refusal there is no map, and so no `colouring`."""
    contents = {}
    if (dragged := _dragged_tau()) is not None and components.last_move() != st.session_state["laid out for"]:
        tau = dragged
        try:
            contents = board_contents.of_view(tuner, tuner.view(tau), atlas, colouring or COLOURINGS[0])
        except RefusedError as error:
            contents = board_contents.of_refusal(error.notice)
        if ("refusal" in contents) == bool(colouring):
            st.rerun()  # other parts are needed
    components.tau_slider(tau, contents, board_contents.scale_of(tuner))


def _exact(workspace: Workspace, tuner: Tuner, view: View) -> View:
    """The exact histogram once it is ready. A search that takes long waits to be asked for."""
    key = workspace.split_key
    if view.pairs_to_be_exact and (view.pairs_to_be_exact <= QUICK_PAIRS or st.session_state.get("exact") == key):
        job = jobs.start("exact", key, lambda progress: tuner.exact(view, progress))
        jobs.supersede(job)
        job.thread.join(0.1)
        if not job.is_running and not job.error:
            return job.result
    return view


def _lay_out(workspace: Workspace, tuner: Tuner, view: View, atlas: Atlas) -> str:
    """Returns what the map is coloured by."""
    headlines, (left, right) = st.container(), st.columns([3, 2], gap="xsmall")
    with left, st.container(border=True, key="card-map", gap="xsmall"):
        colouring = maps.controls(tuner.analysis, COLOURINGS)
        contents = board_contents.of_view(tuner, view, atlas, colouring)
        at_random = maps.fold_panel(atlas, "Random folds", tuner.splitter.random)
        picked = maps.show_map(atlas, [*contents["map"], at_random], _MAP)
    with headlines:
        components.markup_part("headlines", contents["headlines"])
    with right:
        components.chart_part("balance", contents["balance"])
    components.markup_part("notices", contents["notices"])
    remedies.offer(view.split.record.notices, workspace.settings)
    for column, key in zip(st.columns([3, 2], gap="xsmall"), ("leakage", "sizes"), strict=True):
        with column:
            components.chart_part(key, contents[key])
    split = view.split
    chain = partial(tuner.chain, split)
    maps.explain(Reasons(tuner.analysis, split.partition, split, view.plan.scene_of_image, chain), picked)
    return colouring


def pending(workspace: Workspace) -> None:
    """Say that the folds are not final, and draw them again when the proof is complete."""
    with st.container(key="pending"):
        _pending(workspace.evidence_job)
        jobs.rerun_after(workspace.evidence_job)


@st.fragment(run_every=2)
def _pending(job: jobs.Job[Analysis]) -> None:
    words = (
        "Proof pending. These folds do not know yet which images share pixels, so they may change, and Export waits."
    )
    ui.note(f"{words} {job.text}", "warning", is_small=True)


def await_exact(workspace: Workspace) -> None:
    """Redraw when the exact histogram arrives, or offer to compute it."""
    job = jobs.find("exact", workspace.split_key)
    if job and not job.error and st.session_state.get("bounded"):
        jobs.rerun_after(job)
    elif st.session_state.get("bounded"):
        st.button(
            "Make the histogram exact, by comparing all images",
            on_click=st.session_state.update,
            args=({"exact": workspace.split_key},),
        )
