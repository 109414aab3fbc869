"""The two halves of the Results page: SASP's own runs, and a user's model."""

from collections import Counter
from contextlib import suppress

import numpy as np
import streamlit as st

from sasp_core.dashboard.state import address, jobs
from sasp_core.dashboard.state.current import Current
from sasp_core.dashboard.state.navigation import what_next
from sasp_core.dashboard.state.workspace import file_stamp
from sasp_core.dashboard.views import failures, run_views
from sasp_core.dashboard.widgets import ui
from sasp_core.dashboard.widgets.uploads import upload_button
from sasp_core.errors import SaspError, explain
from sasp_core.progress import Progress
from sasp_core.reports import run_report
from sasp_core.reports.charts import training
from sasp_core.reports.score_report import score_files
from sasp_core.scores.answers import SUFFIXES
from sasp_core.scores.scored import Scored
from sasp_core.storage.tables import records_as_csv
from sasp_core.training.results import (
    fold_rows,
    in_percent,
    open_results,
    predictions_by_name,
    scored_on_other_images,
    summary_row,
)
from sasp_core.training.runs import Run
from sasp_core.training.scoring import is_checkpoint, score_model
from sasp_core.words import few

_EVERY_FOLD = "All held out"
_PARTS = {"val": "Validation images", "test": "Test images"}
_NEXT = "If a slice matters to you, collect more images like it, or save it as a group and train again."


def show_runs(current: Current) -> None:
    runs, damaged = _finished_runs(current)
    of_current = [name for name, run in runs.items() if run_views.is_of(run, current.split)]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        titles = Counter(run.title for run in runs.values())
        first = [name for name in (st.query_params.get("run", ""), *of_current, *runs) if name in runs][:1]
        names = address.several(
            "Runs to compare. The page is about the first.",
            "overlay",
            list(runs),
            first,
            format_func=lambda name: runs[name].title + f" ({name})" * (titles[runs[name].title] > 1),
        )
        address.text("Also look for runs in", "runs", placeholder="A run's folder", width=240)
        results = [runs[name].result or {} for name in names]
        has_test = bool(names) and all(result.keys() & {"test_accuracy", "test_map50"} for result in results)
        part = address.choice("Images", "part", list(_PARTS), format_func=_PARTS.get) if has_test else "val"
    ui.notes(damaged)
    if not names:
        what_next(
            "Choose a run above." if runs else "No run on this dataset has finished yet.", "Train", "Train a model"
        )
        return
    if others := [runs[name].title for name in names if name not in of_current]:
        ui.notes([], [f"Not trained on the current split: {few(others)}."])
    _examine(current, [runs[name] for name in names], part)


def _finished_runs(current: Current) -> tuple[dict[str, Run], list[str]]:
    """And a note on each that cannot be read."""
    runs, damaged = dict[str, Run](), []
    for name, run in run_views.runs_of(current.workspace.dataset.root).items():
        try:
            runs |= {name: run} if run.result else {}
        except SaspError as error:
            damaged.append(f"{explain(error)} That run is left out. You can delete it on the Train page.")
    return runs, damaged


def _examine(current: Current, runs: list[Run], part: str) -> None:
    workspace, run = current.workspace, runs[0]
    root, key = workspace.dataset.root, (file_stamp(run.folder / "result.json"), workspace.analysis_key)
    jobs.result(workspace.evidence_job)
    results = jobs.result(jobs.start("results", key, lambda progress: open_results(run, root, progress)))
    scored = jobs.result(jobs.start("outcomes", (key, part), lambda _: results.scored(part)))
    failures.show_answer(scored, (key, part), f"{run.title}, on the {_PARTS[part].lower()} of: {run.split_title}")
    with st.container(horizontal=True):
        ui.download("report.html", "report.html", lambda: run_report.report_html(results, scored, part, runs[1:]))
        ui.download("scores.csv", "scores.csv", lambda: records_as_csv(fold_rows(run)))
        ui.download("slices.csv", "slices.csv", lambda: run_report.parts_csv(scored))
    _confidence(runs, part)
    failures.show_slices(workspace, scored, (key, part))
    failures.show_parts(scored, (key, part))
    _folds(run)
    what_next(_NEXT, "Train", "Train another model")


def _confidence(runs: list[Run], part: str) -> None:
    chosen, rows = predictions_by_name(runs, part), [summary_row(run, part) for run in runs]
    ui.heading("How sure is it, when right and when wrong?")
    first = next(iter(chosen.values()))
    threshold = " The suggested threshold best weighs misses against false alarms, on validation images."
    ui.text(run_report.about_confidence(first) + threshold * (not first.is_classifier), quiet=True)
    ui.table(in_percent(rows))
    ui.terms(*["CDRO"] * any(run.options.method == "CDRO" for run in runs))
    if scored_on_other_images(chosen):
        ui.notes(["These runs were scored on different images, so a gap may be the images' and not the models'."])
    if all(row["Calibration error"] is None for row in rows):
        ui.note("No detection is confident enough to chart. Train for more epochs, or on larger images.", "warning")
    else:
        ui.charts(run_report.confidence_charts(chosen), "confidence")


def _folds(run: Run) -> None:
    if (run.result or {}).keys() & {"test_accuracy", "test_map50"}:
        ui.heading("Does validation track the test set?", "Test scores are only recorded; they steer nothing.")
    else:
        ui.heading("How did the score grow in training?")
    left, right = st.columns(2)
    with right:
        ui.table(in_percent(fold_rows(run)))
        fold = run.folds[0]
        if len(run.folds) > 1:
            fold = address.select("Curves and weights of", "shown_fold", run.folds, width=200)
        ui.download("Weights", f"{fold}.pt", (run.fold_folder(fold) / "weights.pt").read_bytes)
    if history := run.history(fold):
        with left:
            ui.chart(training.scores_by_epoch(history), "epochs")


def _runs_no_code(model: str) -> bool:
    """A link must not be able to load a checkpoint."""
    with suppress(SaspError):
        return not is_checkpoint(model)
    return False


def show_own_model(current: Current) -> None:
    job = current.audit_job
    audit = jobs.result(job)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        hint = "predictions.csv, best.pt, COCO results, or a folder of YOLO text"
        model = address.guarded_text("Checkpoint or saved predictions", "predictions", _runs_no_code, placeholder=hint)
        upload_button(
            "A table, or COCO results", [*SUFFIXES, ".json"], model, lambda path: address.change(predictions=path)
        )
        held_out = [name for name in audit.partition.fold_names if name != "train"]
        fold = address.select("Fold to score", "scored_fold", [_EVERY_FOLD, *held_out], width=160)
        first = "As the file shows"
        if current.workspace.dataset.task == "detect":
            first = address.select("Classes count from", "first_class", [first, "0", "1"], width=180)
    if not model:
        ui.note(
            "Type the path of your model's predictions, or upload them. A CSV needs the columns image and prediction, "
            f"or image and loss. They are scored on the current split, “{current.name}”. If your model trained on "
            "another, choose that one in the header."
        )
        return

    def score(progress: Progress) -> Scored:
        named, first_class = None if fold == _EVERY_FOLD else fold, int(first) if first.isdecimal() else None
        return score_model(audit.existing, model, fold=named, first_class=first_class, progress=progress)

    key = (job.key, model, file_stamp(model), fold, first)
    if not jobs.finished(scoring := jobs.start("score", key, score)):
        return
    failures.show_answer(scored := scoring.result, key, f"Your model, on the held-out images of: {current.name}")
    ui.download("report.html", "report.html", lambda: score_files(scored)["report.html"])
    if (predictions := scored.outcomes.predictions) and np.isfinite(predictions.confidence).all():
        ui.heading("How sure is it, when right and when wrong?")
        ui.text(run_report.about_confidence(predictions), quiet=True)
        ui.charts(run_report.confidence_charts({"Your model": predictions}), "own")
    failures.show_slices(current.evidence, scored, key)
    failures.show_parts(scored, key)
    what_next(_NEXT, "Train", "Train a model")
