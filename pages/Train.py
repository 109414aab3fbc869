"""Launch runs on the folds that are on screen, and watch them."""

import streamlit as st

from sasp_core.dashboard import jobs, remedies, run_views, ui
from sasp_core.dashboard.components import load_plotly
from sasp_core.dashboard.page import bound, change, errors_shown, lead_to, open_page
from sasp_core.dashboard.split_settings import splitter_or_ways_out
from sasp_core.features.devices import devices
from sasp_core.progress import Progress
from sasp_core.training.arms import create_comparison
from sasp_core.training.curriculum import notices_about
from sasp_core.training.models import cpu_seconds
from sasp_core.training.planning import create_run
from sasp_core.training.runs import launch
from sasp_core.training.tasks import why_untrainable


def find_gpu(progress: Progress) -> bool:
    progress("Looking for a GPU", 0, 1)
    return devices()[0] != "cpu"


with open_page(
    "Train",
    "What does a model learn on these folds?",
    "CDRO draws the groups that the model finds hard more often, then settles on all images alike.",
) as workspace:
    if reason := why_untrainable(workspace.dataset):
        ui.note(reason)
        lead_to("Export", "Export the folds")
        st.stop()
    splitter_or_ways_out(workspace)
    split, analysis, root = workspace.split, workspace.analysis, workspace.dataset.root
    has_gpu = jobs.result(jobs.start("gpu", None, find_gpu))
    options = run_views.options_form(has_gpu).but(seed=workspace.settings.seed)
    remedies.show(notices_about(options))
    rounds = split.partition.rounds()

    def estimate(folds: int) -> str:
        if has_gpu:
            return "On the GPU, with mixed precision."
        seconds = folds * cpu_seconds(options, len(rounds[0].train), len(rounds[0].val) + len(rounds[0].test))
        return f"No GPU was found. On this CPU, expect {ui.duration(0.7 * seconds)} to {ui.duration(1.6 * seconds)}."

    single, comparing = st.tabs(
        ["One run", "Compare random, SASP and CDRO"], key="kind", on_change="rerun", bind="query-params"
    )
    if single.open:
        with single:
            with st.container(horizontal=True, vertical_alignment="center"):
                labels: dict[str, list[str]] = {f"Validate on {one.name}": [one.name] for one in rounds} | (
                    {"Every fold in turn": []} if len(rounds) > 1 else {}
                )
                folds = labels[st.selectbox("Fold", list(labels), width=220, label_visibility="collapsed")]
                is_started = st.button("Start training", type="primary", icon=":material/play_arrow:")
                ui.text(estimate(len(folds or rounds)), quiet=True)
            if is_started:
                with errors_shown():
                    new = create_run(split, run_views.new_folder(options.method), options, folds, analysis=analysis)
                    launch([new])
                    change(run=new.name)
                    st.rerun()
            if not (runs := run_views.runs_of(root)):
                ui.note("No run yet. A run carries on if you close this tab, or even the server.")
                st.stop()
            current = st.query_params["run"] if st.query_params.get("run") in runs else next(iter(runs))
            run, was_active = runs[current], runs[current].status.is_active
            with st.container(horizontal=True, vertical_alignment="bottom"):
                bound(st.selectbox, "Run", "run", list(runs), list(runs).index(current))
                if run.result:
                    lead_to("Results", "Next: what does it know?")

            @st.fragment(run_every=3 if was_active else None)
            def watch_run() -> None:
                if run.status.is_active != was_active:
                    st.rerun()
                run_views.controls([run], root, "run")
                run_views.curves(run)

            load_plotly()
            watch_run()
    if comparing.open:
        with comparing:
            ui.text(
                "The paper's table 1 on your data: three arms with one budget, one set of starting weights "
                "and one untouched test set.",
                quiet=True,
            )
            with st.container(horizontal=True, vertical_alignment="bottom"):
                seeds = st.number_input("Seeds", 1, 20, 3, width=130)
                test_groups = st.multiselect(
                    "Test set", analysis.groups.names, placeholder="The dataset's own, or else a leak-free share"
                )
                is_started = st.button("Start the comparison", type="primary", icon=":material/play_arrow:")
            ui.text(estimate(3 * seeds), quiet=True)
            settings = workspace.settings

            def prepare(progress: Progress) -> None:
                out = run_views.new_folder("compare")
                launch(
                    create_comparison(
                        analysis, settings, options, out, seeds=seeds, test_groups=test_groups, progress=progress
                    ).runs
                )

            if is_started and (earlier := jobs.find("compare", root)) and not earlier.is_running:
                earlier.forget()
            if job := jobs.start("compare", root, prepare) if is_started else jobs.find("compare", root):
                jobs.finished(job)
            comparisons = run_views.comparisons_of(root)

            @st.fragment(run_every=5 if any(run.status.is_active for one in comparisons for run in one.runs) else None)
            def watch_comparisons() -> None:
                for one in comparisons:
                    ui.heading(one.folder.name)
                    run_views.controls(one.runs, root, str(one.folder))
                    run_views.comparison_table(one)

            watch_comparisons()
