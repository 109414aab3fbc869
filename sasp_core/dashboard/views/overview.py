"""The Dataset page once a dataset is open."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import streamlit as st

from sasp_core.codes import Code
from sasp_core.dashboard.state import jobs
from sasp_core.dashboard.state.address import bound, tabs
from sasp_core.dashboard.state.navigation import lead_to, what_next
from sasp_core.dashboard.state.projections import start_map
from sasp_core.dashboard.state.workspace import Workspace
from sasp_core.dashboard.views import opening
from sasp_core.dashboard.views.duplicates import duplicates
from sasp_core.dashboard.widgets import ui
from sasp_core.dashboard.widgets.fixes import ON_PAGES
from sasp_core.dashboard.widgets.pairs import show_first
from sasp_core.dataset.files.listing import name_of
from sasp_core.dataset.formats.registry import TITLES
from sasp_core.dataset.model import Dataset
from sasp_core.errors import ClassColumnError
from sasp_core.features.devices import fallbacks
from sasp_core.reports.charts import pictures
from sasp_core.settings import ReadOptions
from sasp_core.words import few, short_names

_SAMPLES = 12
_PROBLEMS_SHOWN = 3
_CLASSES_IN_LEGEND = 20
_LABEL_NAMES = {"detect": "Boxes", "segment": "Masks", "regress": "Targets"}


def is_read(workspace: Workspace) -> bool:
    """If not, shows the progress, or what would help."""
    workspace.dataset_job.thread.join(0.3)
    if isinstance(error := workspace.dataset_job.error, ClassColumnError):
        ui.note(f"Several columns of {error.file} could be the class. Folds are balanced by the one that you choose.")
        opening.choose_class_column(error.columns)
        opening.reading_options(workspace, expanded=False)
        return False
    if not jobs.finished(workspace.dataset_job):
        if workspace.dataset_job.error and _holds_anything(workspace.path):
            opening.reading_options(workspace, expanded=True)
        elif workspace.dataset_job.error:
            what_next("Correct the path above, or press Browse to look for the folder that holds your images.")
        return False
    return True


def _holds_anything(path: Path) -> bool:
    return path.is_file() or (path.is_dir() and any(path.iterdir()))


def overview(workspace: Workspace) -> None:
    job = workspace.evidence_job
    job.thread.join(0.3)
    is_ready = not job.is_running and not job.error
    dataset = job.result.dataset if is_ready else workspace.dataset
    if workspace.is_demo:
        ui.note("This is synthetic data: a generated aerial survey, split at random so that it leaks.")
    _counts(dataset, workspace.holders.described(dataset.options.frame_rate))
    _problems(dataset)
    start_map(workspace)
    with st.container():
        if is_ready := jobs.finished(job):  # it may have ended while the page was drawn
            with st.container(horizontal=True, vertical_alignment="center"):
                count = dataset.is_decodable.sum()
                state = (
                    "They come with a split."
                    if dataset.has_own_split
                    else "They come with no split, so SASP makes one."
                )
                if dataset.problems:
                    ui.note(f"SASP has compared the {count:,} images that could be read. {state}")
                else:
                    ui.note(f"SASP has compared all {count:,} images with each other. {state}", "good")
                if dataset.has_own_split:
                    lead_to("Audit", "Next: does its split leak?")
                else:
                    lead_to("Tune", "Next: make a split")
        elif job.is_running and job.milestone:
            lead_to("Tune", "Meanwhile: explore a split")
        if job.is_running and job.early:
            show_first(dataset, job.early)
    if len(dataset.class_columns) > 1:
        opening.choose_class_column([name for name in dataset.class_columns if name], dataset.class_columns[0])
    if fallbacks:
        ui.notes(fallbacks)
    samples, copies = tabs("dataset_tab", ["Samples", "Duplicates"])
    if samples.open:
        with samples:
            _samples(dataset)
    if copies.open:
        with copies:
            duplicates(workspace)

    ui.heading(
        "Groups",
        "Images that must stay on one side, as of one patient or video. Groups apply at once, to audits and folds.",
    )
    bound(
        st.toggle,
        "Use what names, columns and EXIF tags show: frames, copies, tiles, individuals, places",
        "hints",
        workspace.settings.hints,
    )
    if files := workspace.holders.groups(workspace.frames_to_cut).names:
        ui.notes([], [f"Each video or volume stays in one fold: {few(map(name_of, files), 3)}."])
    if workspace.frames_to_cut.any():
        ui.notes([], ["Whole videos are too few to fill the folds, so the long ones may be cut in time, with a gap."])
    if is_ready and workspace.settings.hints:
        ui.notes([], [notice.statement for notice in workspace.analysis.notices if notice.code is Code.HINTS_FOUND])
    opening.choose_groups(workspace)
    if workspace.settings.group_source:
        groups = workspace.groups
        in_use = f"{len(groups.names):,} groups are in use, the largest of {groups.sizes.max():,} images."
        ui.notes([notice.statement for notice in groups.notices], [in_use])

    is_continuous = dataset.task == "regress"
    ui.heading("Ranges of the target" if is_continuous else "Classes")
    with st.container(width=480):
        if classes := dataset.summary()["classes"]:
            unit = "Boxes" if dataset.task == "detect" else "Images"
            ui.table([{"Range" if is_continuous else "Class": name, unit: count} for name, count in classes.items()])
        else:
            ui.text("There are no labels, so folds will balance their image counts.", quiet=True)
    opening.reading_options(workspace, expanded=replace(dataset.options, class_column=None) != ReadOptions())
    opening.feature_options(workspace, expanded=bool(job.error))
    if dataset.has_own_split:
        what_next("See whether this split's validation and test images have copies in training.", "Audit", "Audit it")
    else:
        what_next("Divide these images so that no near-copy lies on both sides.", "Tune", "Make a split")


def _counts(dataset: Dataset, taken: list[str]) -> None:
    splits, count = {name: len(rows) for name, rows in dataset.splits.items()}, len(dataset.class_names)
    ui.stats(
        [
            ("Images", f"{len(dataset):,}", "; ".join(taken) or _kind(dataset)),
            (
                _LABEL_NAMES.get(dataset.task, "Labels"),
                f"{len(dataset.masks) if dataset.task == 'segment' else dataset.counts.sum():,}",
                f"balanced by {count} ranges"
                if dataset.task == "regress"
                else f"in {count:,} class{'es' * (count != 1)}",
            ),
            (
                "Existing split",
                " / ".join(f"{count:,}" for count in splits.values()) or "None",
                " / ".join(splits) or "SASP will make one",
            ),
            ("Problems", f"{len(dataset.problems):,}", "see below" if dataset.problems else "every file was read"),
        ]
    )


def _problems(dataset: Dataset) -> None:
    """They lead the page."""
    if not (problems := dataset.problems):
        return
    lines = [f"{one.file.removeprefix('./')}: {one.worded(ON_PAGES)}" for one in problems[:_PROBLEMS_SHOWN]]
    lines.append("The work goes on without the parts that are wrong. Correct a file, and this page reads it again.")
    ui.note("\n".join(lines), "warning", headline=f"{len(problems):,} problem{'s' * (len(problems) > 1)}")
    if len(problems) > _PROBLEMS_SHOWN:
        with st.expander(f"All {len(problems):,} problems"):
            ui.table([{"File": one.file, "Reason": one.worded(ON_PAGES)} for one in problems])


def _kind(dataset: Dataset) -> str:
    if dataset.task == "segment":
        return "with masks"
    is_several = dataset.task == "classify" and not dataset.has_one_class_each
    title = "several classes to an image" if is_several else f"read as: {TITLES[dataset.format]}"
    return f"{title}; {len(dataset.masks):,} with masks" if dataset.masks else title


def _samples(dataset: Dataset) -> None:
    rows = np.unique(np.linspace(0, len(dataset) - 1, _SAMPLES).round().astype(int))
    captions = short_names([dataset.images[row] for row in rows], 26)
    if dataset.task in ("classify", "regress"):
        classes = [", ".join(dataset.labels.of_image(row).texts(dataset.class_names)) for row in rows]
        captions = [f"{names}: {file}" if names else file for names, file in zip(classes, captions, strict=True)]
    ui.gallery(zip((pictures.with_labels(dataset, row) for row in rows), captions, strict=True), 6)
    if dataset.task in ("detect", "segment") and len(dataset.class_names) <= _CLASSES_IN_LEGEND:
        ui.legend({name: pictures.class_colour(at) for at, name in enumerate(dataset.class_names)})
