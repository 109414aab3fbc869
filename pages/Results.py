"""What trained models know: their confidence, their weak spots, and what they owe to leaks."""

import numpy as np
import streamlit as st

from sasp_core.dashboard.state import address, jobs
from sasp_core.dashboard.state.current import Current
from sasp_core.dashboard.state.navigation import lead_to
from sasp_core.dashboard.state.workspace import Workspace, file_stamp
from sasp_core.dashboard.views import run_views
from sasp_core.dashboard.views.failures import show_failures
from sasp_core.dashboard.views.page import open_page
from sasp_core.dashboard.widgets import ui
from sasp_core.reports import run_report
from sasp_core.reports.charts import training
from sasp_core.scores.measures.intervals import describe_effect
from sasp_core.storage.tables import records_as_csv
from sasp_core.training.results import (
    fold_rows,
    in_percent,
    open_results,
    predictions_of,
    score_name,
    scored_on_other_images,
    summary_row,
)
from sasp_core.training.runs import Run
from sasp_core.training.scoring import score_model
from sasp_core.words import few

EVERY_FOLD = "All held out"
PARTS = {"val": "Validation images", "test": "Test images"}


def show_runs(current: Current) -> None:
    workspace = current.workspace
    runs = {name: run for name, run in run_views.runs_of(workspace.dataset.root).items() if run.result}
    of_current = [name for name, run in runs.items() if run_views.is_of(run, current.split)]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        first = [name for name in (st.query_params.get("run", ""), *of_current, *runs) if name in runs][:1]
        names = address.several("Runs to overlay; the first is examined below", "overlay", list(runs), first)
        address.text("Also look for runs in", "runs", placeholder="A run's folder", width=280)
        results = [runs[name].result or {} for name in names]
        has_test = bool(names) and all(result.keys() & {"test_accuracy", "test_map50"} for result in results)
        part = address.choice("Images", "part", list(PARTS)[: 1 + has_test], format_func=PARTS.get)
    if not names:
        ui.note("Choose a run." if runs else "No run on this dataset has finished yet.")
        lead_to("Train", "Train a model")
        return
    chosen = {name: found for name in names if (found := predictions_of(runs[name], part))}
    ui.table(in_percent(rows := [summary_row(runs[name], part) for name in names]))
    ui.terms("ERM", "CDRO")
    other_images = (
        "These runs were scored on different images, so a gap between them may be the images' and not the models'."
    )
    other_split = f"Not trained on the current split: {few(name for name in names if name not in of_current)}."
    ui.notes([other_images] * scored_on_other_images(chosen), [other_split] * (not set(names) <= set(of_current)))
    if all(row["Calibration error"] is None for row in rows):
        ui.note("No detection is confident enough to chart. Train for more epochs, or on larger images.", "warning")
    ui.charts(run_report.confidence_charts(chosen), "confidence")
    ui.text(run_report.CONFIDENCE_NOTE + " The suggested threshold has the best F1 on validation.", quiet=True)
    examine(workspace, runs[names[0]], part)


def examine(workspace: Workspace, run: Run, part: str) -> None:
    ui.heading("Does validation track the test set?", "Test scores are only recorded; they steer nothing.")
    left, right = st.columns(2)
    with right:
        ui.table(in_percent(fold_rows(run)))
        fold = (
            address.select("Curves and weights of", "shown_fold", run.folds, width=200)
            if len(run.folds) > 1
            else run.folds[0]
        )
        downloads = st.container(horizontal=True)
        with downloads:
            ui.download("Weights", f"{fold}.pt", (run.fold_folder(fold) / "weights.pt").read_bytes)
    if history := run.history(fold):
        with left:
            ui.chart(training.scores_by_epoch(history), "epochs")

    root, key = workspace.dataset.root, (file_stamp(run.folder / "result.json"), workspace.analysis_key)
    jobs.result(workspace.evidence_job)
    results = jobs.result(jobs.start("results", key, lambda progress: open_results(run, root, progress)))
    ui.notes([results.note] * bool(results.note))
    predictions = predictions_of(run, part)
    assert predictions
    slices, effect = jobs.result(
        jobs.start("slices", (key, part), lambda _: (results.slices(predictions), results.leak_effect(predictions)))
    )
    with downloads:
        ui.download("report.html", "report.html", lambda: run_report.report_files(results, part)["report.html"])
        ui.download("scores.csv", "scores.csv", lambda: records_as_csv(fold_rows(run)))
        ui.download("slices.csv", "slices.csv", lambda: records_as_csv(run_report.slice_rows(slices)))

    scored = jobs.result(jobs.start("scored", (key, part), lambda _: results.scored(predictions)))
    show_failures(scored, (key, part))
    ui.heading("Every class, domain and group", "Gaps between these may be chance.")
    ui.terms("domain", "scene")
    if slices:
        left, right = st.columns([2, 3])
        with left:
            kind = address.choice("Slice by", "slice", list(slices), format_func=str.capitalize)
            ui.chart(run_report.slice_chart(slices[kind], predictions), "slices")
        with right:
            options = {
                f"{one.name}: {one.score:.1%} on {len(one.predictions.true_row):,} labels": one for one in slices[kind]
            }
            opened = options[address.select("Open", "opened", list(options), label_visibility="collapsed")]
            ui.gallery(
                run_report.worst_images(results, opened.predictions, 6),
                3,
            )
            ui.text(
                "The images with the most mistakes. " + run_report.LEGEND * (not predictions.is_classifier), quiet=True
            )
    ui.heading("What does it owe to leaks?")
    ui.note(describe_effect(effect, score_name(predictions)))


def show_own_model(current: Current) -> None:
    ui.text(
        "Make the split that your model trained on the current one, in the header. The model is scored apart on "
        "leaked and on clean images, with no retraining.",
        quiet=True,
    )
    job = current.audit_job
    audit = jobs.result(job)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        hint = "predictions.csv, best.pt, COCO results, or a folder of YOLO text"
        model = address.private_text("Checkpoint or saved predictions", "model", placeholder=hint)
        held_out = [name for name in audit.partition.fold_names if name != "train"]
        fold = address.select("Fold to score", "scored_fold", [*held_out, EVERY_FOLD], width=160)
        first = address.select("Classes count from", "first_class", ["As the file shows", "0", "1"], width=180)
        first_class = int(first) if first.isdecimal() else None
    if model:
        key = (job.key, model, file_stamp(model), fold, first_class)
        scored = jobs.result(
            jobs.start(
                "score",
                key,
                lambda progress: score_model(
                    audit.existing,
                    model,
                    fold=None if fold == EVERY_FOLD else fold,
                    first_class=first_class,
                    progress=progress,
                ),
            )
        )
        lines = jobs.result(jobs.start("scored", key, lambda _: scored.lines[:2]))
        ui.note(" ".join([*lines, *scored.notes]))
        if (predictions := scored.outcomes.predictions) and np.isfinite(predictions.confidence).all():
            ui.charts(run_report.confidence_charts({"Your model": predictions}), "own")
            ui.text(run_report.CONFIDENCE_NOTE, quiet=True)
        show_failures(scored, key)


with open_page("Results", "What does the model really know?") as opened:
    ours, theirs = address.tabs("whose", ["Runs", "Your own model"])
    with ours if ours.open else theirs:
        (show_runs if ours.open else show_own_model)(opened)
