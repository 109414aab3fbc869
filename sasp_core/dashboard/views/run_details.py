"""What a run or a comparison has found so far: its charts, and its table."""

import streamlit as st

from sasp_core.dashboard.state.navigation import errors_shown
from sasp_core.dashboard.views.run_status import STATES, is_active, score_of, state_of
from sasp_core.dashboard.views.run_views import is_of
from sasp_core.dashboard.widgets import ui
from sasp_core.dashboard.widgets.components import live_chart, load_plotly
from sasp_core.reports.charts import training
from sasp_core.reports.comparison_report import comparison_files
from sasp_core.splits.store.manifest import Split
from sasp_core.storage.folders import portable
from sasp_core.training.comparison import Comparison
from sasp_core.training.runs import Run

_METHODS = {
    "CDRO": "hard groups sampled more often",
    "ERM": "all images sampled equally",
    "Equal groups": "all groups sampled equally",
}
_OF_CURVES = (
    "Loss is the model's error on the training images, and should fall after the first few epochs. The bands are "
    "phases: stretches of training, of which the last lets the model settle. The scores are on images that it does not "
    "train on, and should rise."
)
_OF_BOXES = " mAP50 says how well it finds the objects, and mAP50-95 also asks for tight boxes."
_OF_GROUPS = (
    "Each line is a group: one of the dataset's own, or a domain. After each phase CDRO finds how hard the groups are "
    "for the model, and plans to sample the hard ones more often. The plan stays level while they do not really differ."
)


def of_run(run: Run, split: Split) -> None:
    facts, options = run.about, run.options
    ui.heading("How does it train?", run.title)
    ui.stats(
        [
            ("Model", facts["Model"], f"{options.side} px, at most {options.epochs} epochs"),
            ("Method", facts["Method"], _METHODS[options.method]),
            ("Split", facts["Split"], "the current split" if is_of(run, split) else "not the current split"),
            ("Validated on", facts["Validated on"], f"held out from training; seed {options.seed}"),
        ]
    )
    load_plotly()
    st.fragment(_curves, run_every=3 if is_active(run) else None)(run)


@errors_shown()
def _curves(run: Run) -> None:
    histories = {fold: history for fold in run.folds if (history := run.history(fold))}
    if not histories:
        ui.text("Charts appear after the first epoch.", quiet=True)
        return
    folds = list(histories)
    history = histories[st.selectbox("Validating on", folds, len(folds) - 1, width=200) if len(folds) > 1 else folds[0]]
    ui.text(_OF_CURVES + _OF_BOXES * (run.spec.task == "detect"), quiet=True)
    figures = {"Loss": training.loss(history), "Scores on held-out images": training.scores_by_epoch(history)}
    ui.charts(figures, "curves", live_chart)
    if run.options.method == "CDRO":
        ui.text(_OF_GROUPS, quiet=True)
        ui.terms("domain", "scene")
        figures = {
            "How hard is each group?": training.by_group(history, "difficulty"),
            "How often is it to be sampled?": training.by_group(history, "probability"),
            "And how often was it?": training.drawn(history),
        }
        ui.charts(figures, "groups", live_chart)
    ui.notes([], run.remarks)


def of_comparison(comparison: Comparison) -> None:
    ui.heading("How do the arms score?", comparison.title)
    ui.terms("CDRO")
    st.fragment(_table, run_every=5 if is_active(comparison) else None)(comparison)


@errors_shown()
def _table(comparison: Comparison) -> None:
    if state_of(comparison) != "done":
        ui.bullets(
            f"{run.arm}: {STATES[run.status.state].lower()}" + f", {score_of(run)}" * bool(run.result)
            for run in comparison.runs
        )
    if rows := comparison.table_by_measure():
        if state_of(comparison) != "done":
            ui.text(f"So far: {comparison.conclusion}")
        ui.table(rows)
        ui.terms(comparison.runs[0].spec.task)
        ui.text(comparison.caption, quiet=True)
        with st.container(horizontal=True):
            for name in ("table.csv", "report.html"):
                file = portable(f"{comparison.title}-{name}")
                ui.download(name, file, lambda name=name: comparison_files(comparison)[name])
    ui.notes([], comparison.remarks)
