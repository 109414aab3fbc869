"""Launch runs on the folds that are on screen, and watch them."""

import streamlit as st

from sasp_core.dashboard.state import address, jobs, remedies
from sasp_core.dashboard.state.navigation import errors_shown, lead_to
from sasp_core.dashboard.views import exporting, run_views
from sasp_core.dashboard.views.page import open_page
from sasp_core.dashboard.widgets import ui
from sasp_core.dashboard.widgets.components import load_plotly
from sasp_core.features.devices import devices, fallbacks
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


with open_page("Train", "What does a model learn on these folds?") as current:
    workspace = current.workspace
    if reason := why_untrainable(workspace.dataset):
        ui.note(reason)
        lead_to("Export", "Export the folds")
        st.stop()
    exporting.require_fresh(current)
    split, root = current.split, workspace.dataset.root
    analysis = workspace.analysis if current.is_tuned else current.made.existing.analysis
    ui.terms("CDRO")
    leaks = exporting.warn_of_leaks(current)
    has_gpu = jobs.result(jobs.start("gpu", None, find_gpu))
    options = run_views.options_form(has_gpu, workspace.dataset.task).but(seed=workspace.settings.seed)
    remedies.show(notices_about(options))
    rounds = split.partition.rounds()

    def estimate(folds: int) -> str:
        if has_gpu:
            return "On the GPU, with mixed precision."
        seconds = folds * cpu_seconds(options, len(rounds[0].train), len(rounds[0].val) + len(rounds[0].test))
        why = fallbacks[0] if fallbacks else "No GPU was found."
        return f"{why} On this CPU, expect {ui.duration(0.7 * seconds)} to {ui.duration(1.6 * seconds)}."

    single, comparing = address.tabs("kind", ["One run", "Compare random, SASP and CDRO"])
    if single.open:
        with single:
            with st.container(horizontal=True, vertical_alignment="center"):
                labels = {f"Validate on {one.name}": [one.name] for one in rounds}
                labels |= {"Every fold in turn": []} if len(rounds) > 1 else {}
                folds = labels[address.select("Fold", "fold", list(labels), width=220, label_visibility="collapsed")]
                is_started = st.button(
                    "Train despite the leaks" if leaks else "Start training",
                    type="primary",
                    icon=":material/play_arrow:",
                )
                ui.text(estimate(len(folds or rounds)), quiet=True)
            if is_started:
                with errors_shown():
                    out, name = run_views.new_folder(options.method), current.title
                    run_views.start(create_run(split, out, options, folds, analysis=analysis, split_name=name))
            if not (runs := run_views.runs_of(root)):
                ui.note("No run yet. A run carries on if you close this tab, or even the server.")
                st.stop()
            with st.container(horizontal=True, vertical_alignment="bottom"):
                run = runs[address.select("Run", "run", list(runs))]
                was_active = run.status.is_active
                if run.result:
                    lead_to("Results", "Next: what does it know?")
            run_views.about(run, split)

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
                "The paper's table 1 on your data: arms with one budget, one set of starting weights "
                "and one untouched test set. It makes its own splits, with the settings on Tune.",
                quiet=True,
            )
            with st.container(horizontal=True, vertical_alignment="bottom"):
                seeds = address.number("Seeds", "seeds", 3, 1, 20, width=130)
                test_groups = address.several(
                    "Test set",
                    "test_groups",
                    analysis.groups.names,
                    placeholder="The dataset's own if it is sound, or else a leak-free share",
                )
                equal = address.toggle("Also draw every group equally", "equal")
                is_started = st.button("Start the comparison", type="primary", icon=":material/play_arrow:")
            ui.text(estimate((3 + equal) * seeds), quiet=True)
            settings, options = workspace.settings, options.but(eta=options.eta or "auto", equal=equal)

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
