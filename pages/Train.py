"""Launch runs on the folds that are on screen, and watch them."""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path

import streamlit as st

from sasp_core.dashboard.state import address, jobs
from sasp_core.dashboard.state.navigation import lead_to, what_next
from sasp_core.dashboard.views import exporting, run_details, run_list, run_status, run_views
from sasp_core.dashboard.views.page import open_page
from sasp_core.dashboard.views.run_form import Forms
from sasp_core.dashboard.views.run_views import Stored
from sasp_core.dashboard.widgets import ui
from sasp_core.features.devices import devices
from sasp_core.progress import Progress
from sasp_core.training.comparison import Comparison
from sasp_core.training.installed import why_no_training
from sasp_core.training.runs import Run
from sasp_core.training.tasks import why_untrainable


def overview(
    stored: Mapping[str, Stored], noun: str, form: Callable[[Collection[str]], None], root: Path
) -> Stored | None:
    """How the chosen one stands, the form for another, and the list of all. Returns the chosen one."""
    titles = [one.title for one in stored.values()]
    if not stored:
        ui.lead(f"No {noun} yet. The settings below are ready to train with.")
        run_list.after_deleting()
        form(titles)
        what_next("Press the button above to train. Results will then show where the model fails.")
        return None
    key = st.query_params[noun] if st.query_params.get(noun) in stored else next(iter(stored))
    run_status.show(stored[key], list(stored.values()), root)
    with st.expander(f"Start another {noun}", icon=":material/add:", key=f"another-{noun}-{len(stored)}"):
        form(titles)
    run_list.show(stored, key, noun)
    with st.container():
        run_list.after_deleting()
    return stored[key]


def next_step(stored: Run | Comparison, runs: list[Run]) -> None:
    """`runs` are those that Results is to show."""
    if run_status.state_of(stored) == "done":
        ids = [run_views.id_of(run) for run in runs]
        words = "See how sure the model is, and on which images it fails."
        what_next(words, "Results", "Next: where does it fail?", run=ids[0], overlay="\n".join(ids))
    elif run_status.is_active(stored):
        what_next("Wait for it to finish; you can close this tab. Results will then show where the model fails.")
    else:
        what_next("Carry it on with the buttons at the top, or start another.")


def find_gpu(progress: Progress) -> bool:
    progress("Looking for a GPU", 0, 1)
    return devices()[0] != "cpu"


with open_page("Train", "What does a model learn on this split?") as current:
    workspace = current.workspace
    if reason := why_untrainable(workspace.dataset):
        ui.note(reason)
        lead_to("Export", "Export the folds")
        st.stop()
    if reason := why_no_training():
        ui.note(reason, "warning")
        if not run_views.runs_of(workspace.dataset.root):
            lead_to("Export", "Export the folds")
            st.stop()
    exporting.require_fresh(current)
    split, root = current.split, workspace.dataset.root
    analysis = workspace.analysis if current.is_tuned else current.made.existing.analysis
    exporting.about_draft(current)
    leaks = exporting.show_verdict(current)
    has_gpu = jobs.result(jobs.start("gpu", None, find_gpu))
    forms = Forms(split, current.title, analysis, current.recipe, has_gpu, leaks)

    single, comparing = address.tabs("kind", ["One run", "Compare random, SASP and CDRO"])
    with single if single.open else comparing:
        if single.open:
            runs = {key: run for key, run in run_views.runs_of(root).items() if not run.arm}
            if run := overview(runs, "run", forms.one_run, root):
                run_details.of_run(run, split)
                next_step(run, [run])
        elif comparison := overview(run_views.comparisons_of(root), "comparison", forms.comparison, root):
            run_details.of_comparison(comparison)
            next_step(comparison, comparison.runs[: len(comparison.arms)])
