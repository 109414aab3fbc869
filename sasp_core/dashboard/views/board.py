"""The part of the Tune page that follows the slider."""

import numpy as np
import streamlit as st
from numpy.typing import NDArray

from sasp_core.audits.tuning import QUICK_PAIRS, Tuner, View
from sasp_core.dashboard.state import jobs, remedies
from sasp_core.dashboard.state.address import change, choice
from sasp_core.dashboard.state.projections import PROJECTIONS, positions
from sasp_core.dashboard.state.workspace import Workspace
from sasp_core.dashboard.views import board_contents
from sasp_core.dashboard.views.board_contents import COLOURINGS
from sasp_core.dashboard.widgets import components, ui
from sasp_core.dashboard.widgets.pairs import show_pairs
from sasp_core.links.analysis import Analysis
from sasp_core.notices import RefusedError
from sasp_core.reports.charts import pictures
from sasp_core.search.vectors.maps import MAX_POINTS
from sasp_core.splits.store.manifest import Draft
from sasp_core.words import short_names

_MAP, _MAP_ABOVE_WARNINGS = 374, 232  # heights at which a 900 px window shows all
_CHOICES = 500  # and those on the page, so that any image can be chosen


def map_of(workspace: Workspace, tuner: Tuner) -> tuple[NDArray[np.float32], str]:
    """The map's coordinates, and a remark on them."""
    st.session_state["drawn with"] = st.query_params.to_dict()
    embeddings, rows = tuner.analysis.features.embeddings, tuner.map_rows
    xy, remark = positions(embeddings[rows], workspace.evidence_job.key)
    sampled = f"A sample of {len(rows):,} of {len(embeddings):,} images." * (len(rows) == MAX_POINTS < len(embeddings))
    return xy, " ".join(filter(None, (sampled, remark, "Click or lasso to see images.")))


@st.fragment
def board(workspace: Workspace, tuner: Tuner, xy: NDArray[np.float32], remark: str) -> None:
    if st.session_state["drawn with"] != st.query_params.to_dict():
        st.rerun()  # a map setting changed, and the whole page must learn of it
    st.session_state["laid out for"] = components.last_move()
    dragged = _dragged_tau()
    chosen = workspace.tau if dragged is None else dragged
    tau = tuner.splitter.choice.tau if chosen is None else chosen
    with st.container(key="board"):
        slider = st.container()
        try:
            view = tuner.view(chosen)
        except RefusedError as error:
            is_refused, st.session_state["bounded"] = True, False
            contents = board_contents.of_refusal(tuner, tau, error.notice)
            components.markup_part("refusal", contents["refusal"])
            components.chart_part("curve", contents["curve"])
        else:
            view = _exact(workspace, tuner, view) if dragged is None else view
            is_refused, st.session_state["bounded"] = False, bool(view.pairs_to_be_exact)
            _lay_out(workspace, tuner, view, xy, remark)
        with slider:
            _slider(tuner, tau, is_refused)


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
def _slider(tuner: Tuner, tau: float, is_refused: bool) -> None:
    """A step of a drag runs this alone."""
    contents = {}
    if (dragged := _dragged_tau()) is not None and components.last_move() != st.session_state["laid out for"]:
        tau = dragged
        try:
            contents = board_contents.of_view(tuner, tuner.view(tau), _colouring())
        except RefusedError as error:
            contents = board_contents.of_refusal(tuner, tau, error.notice)
        if ("refusal" in contents) != is_refused:
            st.rerun()  # other parts are needed
    components.tau_slider(tau, contents, lowest=min(tuner.taus), auto=tuner.splitter.choice.tau)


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


def _lay_out(workspace: Workspace, tuner: Tuner, view: View, xy: NDArray[np.float32], remark: str) -> None:
    contents = board_contents.of_view(tuner, view, _colouring())
    components.markup_part("headlines", contents["headlines"])
    left, right = st.columns([4, 3])
    with left:
        with st.container(border=True, key="card-map", gap="xsmall"):
            with st.container(horizontal=True, horizontal_alignment="distribute"):
                choice("Colour by", "colour", COLOURINGS, format_func=str.capitalize)
                choice("Projection", "map", PROJECTIONS)
            picked = components.island_map(xy, contents["map"], _MAP_ABOVE_WARNINGS if tuner.has_warnings else _MAP)
            ui.text(remark, quiet=True)
        components.markup_part("notices", contents["notices"])
        remedies.offer(view.split.record.notices, workspace.settings)
    with right:
        for key in ("balance", "leakage"):
            components.chart_part(key, contents[key])
    ui.terms("imbalance", "lookalike")
    for column, key in zip(st.columns([4, 3]), ("curve", "sizes"), strict=True):
        with column:
            components.chart_part(key, contents[key])
    if picked:
        _show_picked(tuner, view, tuner.map_rows[picked])


def _colouring() -> str:
    return chosen if (chosen := st.query_params.get("colour")) in COLOURINGS else COLOURINGS[0]


def _dismissed() -> None:
    st.session_state["has-dialog"] = False


@st.dialog("Images on the map", width="large", on_dismiss=_dismissed)
def _show_picked(tuner: Tuner, view: View, rows: NDArray[np.intp]) -> None:
    if st.session_state.get("is-judged"):
        st.rerun()  # the folds behind the dialog have changed
    split, st.session_state["has-dialog"] = view.split, True
    if len(rows) == 1:
        cluster = split.cluster_of_image[rows[0]]
        rows = np.append(rows, np.setdiff1d(np.flatnonzero(split.cluster_of_image == cluster), rows))
        ui.text(f"{split.dataset.images[rows[0]]}, then the rest of cluster {cluster}.")
    shown = show_images(split, rows, "picked", 6)
    if len(rows) < 2:
        return
    ui.heading("Why are two of them together?")
    options = list(dict.fromkeys([*shown, *rows[:_CHOICES].tolist()]))
    names = dict(zip(options, _names(split, options), strict=True))
    with st.container(horizontal=True):
        a, b = (
            st.selectbox(label, options, at, format_func=names.__getitem__)
            for at, label in enumerate(("This", "And this"))
        )
    if a != b:
        reason, links = tuner.why(view, a, b)
        ui.text(reason)
        show_pairs(tuner.analysis, ui.paged(links, 2, "why"), "why")


def _names(split: Draft, rows: list[int]) -> list[str]:
    return short_names([split.dataset.images[row] for row in rows], 26)


def show_images(split: Draft, rows: NDArray[np.intp], key: str, columns: int) -> list[int]:
    """Returns those on the page."""
    folds, shown = split.partition.name_of_image, list(ui.paged(rows.tolist(), 12, key))
    captions = (
        f"{name}: {folds[row]}, cluster {split.cluster_of_image[row]}"
        for row, name in zip(shown, _names(split, shown), strict=True)
    )
    ui.gallery(zip((pictures.with_labels(split.dataset, row) for row in shown), captions, strict=True), columns)
    return shown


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
