"""The part of the Tune page that follows the slider."""

from functools import lru_cache

import numpy as np
import streamlit as st
from numpy.typing import NDArray

from sasp_core.audits.tuning import QUICK_PAIRS, Tuner, View
from sasp_core.dashboard import components, jobs, remedies, ui
from sasp_core.dashboard.address import change, choice
from sasp_core.dashboard.pairs import show_pairs
from sasp_core.dashboard.projections import PROJECTIONS, positions
from sasp_core.dashboard.workspace import Workspace
from sasp_core.links.analysis import Analysis
from sasp_core.notices import RefusedError
from sasp_core.reports.charts import pictures, splits
from sasp_core.reports.charts.theme import fold_colours
from sasp_core.search.maps import MAX_POINTS
from sasp_core.settings import CUTOFF
from sasp_core.splits.manifest import Split
from sasp_core.words import short_names

_CHART, _MAP, _MAP_ABOVE_WARNINGS = 208, 374, 232  # heights at which a 900 px window shows them all
_CHOICES = 500  # and those on the page, so that any image can be chosen
_METHOD_NAMES = {"sasp": "SASP", "paper": "Paper", "random": "Random"}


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
    move, auto = components.last_move(), tuner.splitter.choice
    if move and move.is_released and st.session_state.get("settled") != move.id:
        st.session_state["settled"] = move.id
        change(tau=move.tau)
        st.rerun()  # the links to other pages and the evidence below must learn the new τ
    is_dragging = bool(move and not move.is_released)
    if is_dragging:
        jobs.give_way()
    chosen = move.tau if move and is_dragging else workspace.tau
    tau = auto.tau if chosen is None else chosen
    with st.container(key="board"):
        slider = st.container()
        try:
            view = tuner.view(chosen)
        except RefusedError as error:
            st.session_state["bounded"] = False
            ui.note(remedies.worded(error.notice), "error", headline="This τ cannot give these folds")
            components.live_chart(splits.over_tau(tuner.curves, tuner.curve_taus, tau), "curve", "Every τ at once")
        else:
            _charts(workspace, tuner, view if is_dragging else _exact(workspace, tuner, view), xy, remark)
        with slider:
            components.tau_slider(tau, lowest=min(tuner.taus), auto=auto.tau)


def _exact(workspace: Workspace, tuner: Tuner, view: View) -> View:
    """The exact histogram once it is ready. A search that takes long waits to be asked for."""
    key = workspace.split_key
    if view.pairs_to_be_exact and (view.pairs_to_be_exact <= QUICK_PAIRS or st.session_state.get("exact") == key):
        job = jobs.start("exact", key, lambda progress: tuner.exact(view, progress))
        if (earlier := st.session_state.get("exact-job")) and earlier is not job and earlier.is_running:
            earlier.cancel()
            earlier.forget()
        st.session_state["exact-job"] = job
        job.thread.join(0.1)
        if not job.is_running and not job.error:
            return job.result
    return view


def _charts(workspace: Workspace, tuner: Tuner, view: View, xy: NDArray[np.float32], remark: str) -> None:
    split, plan, closest, splitter = view.split, view.plan, view.closest, tuner.splitter
    st.session_state["bounded"] = bool(view.pairs_to_be_exact)
    ui.stats(_headlines(tuner, view))
    left, right = st.columns([4, 3])
    with left:
        _map(tuner, view, xy, remark)
        remedies.show(split.notices, has_buttons=True)
        remedies.offer(split.notices, workspace.settings)
    with right:
        balance = splits.class_balance(plan.loads, plan.shares, tuner.columns, splitter.pool.layout.names, _CHART)
        components.live_chart(balance, "balance", "Does each fold get its share?")
        series = {_METHOD_NAMES[split.settings.method]: closest} | tuner.baselines
        components.live_chart(
            splits.leakage(series, CUTOFF, tau=split.tau, start=_axis_start(tuner), height=_CHART),
            "leakage",
            "How close to training data?",
        )
    ui.terms("imbalance", "lookalike")
    left, right = st.columns([4, 3])
    with left:
        components.live_chart(
            splits.over_tau(tuner.curves, tuner.curve_taus, split.tau),
            "curve",
            "Every τ at once",
            "Lookalikes may be an upper bound.",
        )
    with right:
        components.live_chart(
            splits.cluster_sizes(plan.cluster_sizes, plan.shares.max() * plan.cluster_sizes.sum()),
            "sizes",
            "How large are the clusters?",
        )


@lru_cache(1)
def _axis_start(tuner: Tuner) -> float:
    """The same at every τ, so that the bars move and not the axis."""
    return splits.axis_start([tuner.at_auto, *tuner.baselines.values()], CUTOFF)


def _headlines(tuner: Tuner, view: View) -> list[ui.Stat]:
    record, closest, sizes = view.split.record, view.closest, view.plan.loads[:, 0]
    folds = view.split.partition.size_of_fold
    culprit, dropped = record.imbalance_floor_cluster, sum(record.dropped.values())
    of_images, in_folds, at_best = (
        f"of {sizes.sum():,.0f} images",
        f"in {len(folds)} folds",
        f"at best {record.imbalance_floor:.1%}",
    )
    if record.scenes:
        of_images = f"in {record.scenes:,} {'domains' if view.split.settings.whole_domains else 'scenes'}"
    if dropped:
        of_images += f", {dropped:,} images dropped"
    if test := folds.pop("test", 0):
        in_folds = f"in {len(folds)} folds, and {test:,} to test"
    if culprit is not None:
        at_best += f", due to cluster {culprit}"
    lookalikes = f"{closest.lookalikes():,}" if closest.is_count_exact() else f"≤ {closest.lookalikes():,}"
    baseline = f"{tuner.baselines['Random'].lookalikes():,} in a random split"
    if tuner.cutoff_says_nothing:
        baseline = "the cut-off says nothing here"
    score = tuner.score(view)
    return [
        ("Clusters", f"{record.clusters:,}", of_images),
        ("Largest cluster", f"{record.largest_cluster:,}", f"{record.largest_cluster / sizes.sum():.1%} of them"),
        (
            "Fold sizes",
            " to ".join(f"{size:,}" for size in sorted({min(folds.values()), max(folds.values())})),
            in_folds,
        ),
        ("Imbalance", f"{record.imbalance:.1%}", at_best),
        (f"Lookalikes, above {CUTOFF}", lookalikes, baseline),
        ("Stand-in's score", f"{score:.0%}", f"{tuner.random_score:.0%} in a random split")
        if tuner.stand_in.has_labels
        else ("Distance to training", f"{1 - score:.3f}", f"{1 - tuner.random_score:.3f} in a random split"),
    ]


def _map(tuner: Tuner, view: View, xy: NDArray[np.float32], remark: str) -> None:
    split = view.split
    rows, names, method = tuner.map_rows, split.partition.fold_names, _METHOD_NAMES[split.settings.method]
    with st.container(border=True, key="card-map", gap="xsmall"):
        with st.container(horizontal=True, horizontal_alignment="distribute"):
            by = choice(
                "Colour by",
                "colour",
                ["fold", "scene", "cluster", "domain", "group", "class"],
                format_func=str.capitalize,
            )
            choice("Projection", "map", PROJECTIONS)
        if by == "fold":
            ours = components.panel(
                f"{method} folds", split.partition.fold_of_image[rows], names, fold_colours(names), "dropped"
            )
        else:
            titles = {
                "scene": "Scenes",
                "cluster": "Clusters",
                "domain": "Domains",
                "group": "Groups",
                "class": "Each image's rarest class",
            }
            ours = components.panel(
                titles[by], *tuner.colouring(view, by), rest="alone" if by in ("scene", "cluster") else f"no {by}"
            )
        random = components.panel(
            "Random folds", tuner.splitter.random.fold_of_image[rows], names, fold_colours(names), "dropped"
        )
        picked = components.island_map(xy, [ours, random], _MAP_ABOVE_WARNINGS if tuner.has_warnings else _MAP)
        ui.text(remark, quiet=True)
    if picked:
        _show_picked(tuner, view, rows[picked])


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


def _names(split: Split, rows: list[int]) -> list[str]:
    return short_names([split.dataset.images[row] for row in rows], 26)


def show_images(split: Split, rows: NDArray[np.intp], key: str, columns: int) -> list[int]:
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
