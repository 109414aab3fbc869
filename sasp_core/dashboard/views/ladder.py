"""The ladder and the field check, which the Audit and Tune pages share."""

import numpy as np
import streamlit as st

from sasp_core.audits.ladder import Ladder, with_field
from sasp_core.dashboard.state import address, jobs
from sasp_core.dashboard.state.navigation import go_to
from sasp_core.dashboard.state.projections import positions
from sasp_core.dashboard.state.workspace import Workspace, folder_stamp
from sasp_core.dashboard.widgets import components, ui
from sasp_core.paths import user_path
from sasp_core.reports import ladder_chart
from sasp_core.reports.charts import pictures
from sasp_core.reports.charts.theme import MUTED, PALETTE
from sasp_core.search.vectors.maps import map_rows
from sasp_core.settings import Settings, switches_for
from sasp_core.words import short_names

_FIELD_POINTS = 10_000


def rung_of(settings: Settings) -> str:
    """The rung that these settings stand on, if τ is the automatic one."""
    if settings.tau != "auto" or settings.method == "paper":
        return ""
    return "random" if settings.method == "random" else settings.strictness


def show_ladder(workspace: Workspace, job: jobs.Job[Ladder | str], current: str | None = None) -> None:
    """It never holds up the page, and marks the audited rung unless told another. A click puts a rung on Tune."""
    with ui.card(
        "ladder", "How much of the score is illusion?", "Each bar is a kind of split. Click one to try it as a draft."
    ):
        if not jobs.arrived(job, "Scoring a quick test model under each kind of split…"):
            return
        if isinstance(ladder := job.result, str):
            ui.text(ladder, quiet=True)
            return
        ui.lead(ladder.conclusion)
        markup = ladder_chart.ladder_html(
            ladder, current=ladder.start.name if current is None else current, is_live=True
        )
        clicked = components.rungs(markup, "rungs")
        ui.text(" ".join([ladder_chart.caption(ladder), *ladder.notes]), quiet=True)
        ui.terms("scene", "domain")
        _field_check(workspace, job, ladder)
    if clicked is not None:
        rung = ladder.rungs[clicked]
        address.choose(lambda before: before.edit(**switches_for("scenes") | dict(rung.settings or {}), tau=None))
        go_to("Tune")


def _field_check(workspace: Workspace, job: jobs.Job[Ladder | str], ladder: Ladder) -> None:
    typed = address.text(
        "How strict should the split be? Compare with images from where the model will run",
        "field",
        placeholder="A folder of such images, which need no labels, then Enter",
    )
    if not typed:
        return
    folder = user_path(typed)
    key = (job.key, folder, folder_stamp(folder))
    checking = jobs.start("field", key, lambda progress: with_field(ladder, folder, workspace.settings, progress))
    if not jobs.finished(checking) or not (field := checking.result.field):
        return
    ui.lead(field.conclusion)
    features = ladder.analysis.features
    theirs = map_rows(np.ones(len(field.rows), bool), _FIELD_POINTS // 2)
    ours = map_rows(features.dataset.is_decodable, _FIELD_POINTS - len(theirs))
    left, right = st.columns([4, 3])
    with left:
        components.rungs(ladder_chart.field_html(checking.result), "field-rungs")
        ui.text("Distance to the nearest training image: the bar is the median, and the line spans 80%.", quiet=True)
    with right:
        xy, remark = positions(
            lambda: np.vstack([features.embeddings[ours], field.embeddings[theirs]]),
            (workspace.evidence_job.key, *key[1:]),
        )
        sides = np.repeat([0, 1], [len(ours), len(theirs)])
        panel = components.panel("The field on the map", sides, ["Dataset", "Field"], [f"{MUTED}90", PALETTE[1]])
        components.island_map(xy, [panel], 220, "field-map")
        ui.text(remark + " A sample of the images." * (len(xy) == _FIELD_POINTS), quiet=True)
    rows = field.rows[field.farthest[:6]]
    names = short_names([field.dataset.images[row] for row in rows], 24)
    captions = [
        f"{distance:.2f}: {name}" for distance, name in zip(field.distances[field.farthest], names, strict=False)
    ]
    ui.text("The field images that lie farthest, with their distances.", quiet=True)
    ui.gallery(zip((pictures.picture(field.dataset, row) for row in rows), captions, strict=True), 6)
    ui.notes([f"{one.file}: {one.reason}" for one in field.dataset.problems[:3]])
