"""Where a model fails: the slices beyond chance, and every class, domain and group, each with all its failures."""

from collections.abc import Hashable

import numpy as np
import streamlit as st

from sasp_core.dashboard.state import address, jobs
from sasp_core.dashboard.state.atlas import Atlas, atlas_of
from sasp_core.dashboard.state.workspace import Workspace
from sasp_core.dashboard.views import atlas as maps
from sasp_core.dashboard.widgets import components, ui
from sasp_core.progress import Progress
from sasp_core.reports import run_report
from sasp_core.reports.charts import pictures
from sasp_core.reports.charts.theme import ALERT
from sasp_core.reports.score_report import LEGEND, failure, failures_csv
from sasp_core.rows import Rows
from sasp_core.scores.outcomes import Outcomes
from sasp_core.scores.scored import Scored
from sasp_core.scores.slices import Slice
from sasp_core.words import counted

_PER_PAGE, _LARGE = 6, 900
_MOST_PARTS, _PICTURED = 500, 8


def show_answer(scored: Scored, key: Hashable, above: str) -> None:
    def sentences(_: Progress) -> list[str]:
        return [scored.about_guessing, scored.about_interval, scored.about_leaks, *scored.notes]

    words = " ".join(filter(None, jobs.result(jobs.start("scored", key, sentences))))
    ui.note(words, "warning" if scored.about_guessing else "info", headline=scored.headline, above=above)
    ui.terms(*["detect"] * scored.outcomes.has_boxes)


def show_slices(workspace: Workspace, scored: Scored, key: Hashable) -> None:
    ui.heading("Where does it fail?", "A slice is a set of images that share a column's value, a class or a look.")
    slices = jobs.result(jobs.start("failures", key, lambda _: scored.slices))
    ui.note(scored.about_slices, "warning" if slices else "info")
    _map(scored, atlas_of(workspace, scored.analysis).only(scored.outcomes.rows))
    if slices:
        options = {f"{one.name} · {scored.about(one)}": one for one in slices}
        _show_failures(scored, options[address.select("Slice, the worst first", "failing", list(options))], "slice")


@st.fragment
def _map(scored: Scored, atlas: Atlas) -> None:
    outcomes, slices, rows = scored.outcomes, scored.slices, atlas.rows
    errors = np.where(np.isin(rows, outcomes.failures_among(outcomes.rows)), 0, -1)
    names = ("above the median loss", "below it") if outcomes.is_loss else ("with a mistake", "right")
    panels = [components.panel("Each scored image", errors, names[:1], [ALERT], names[1])]
    if slices:
        by_slice = components.panel(
            "Slices", scored.place_of_image[rows], [one.name.partition(": ")[0] for one in slices], rest="in no slice"
        )
        panels.insert(0, by_slice)
    with ui.card("map", "", ""):
        picked = maps.show_map(atlas, panels, 340)
    if len(picked) == 1 and (at := scored.place_of_image[picked[0]]) >= 0:
        maps.in_dialog("Failures of this slice", lambda: _show_failures(scored, slices[at], "picked"))
    elif len(picked):
        maps.in_dialog(
            "Images on the map", lambda: _show_pictures(scored, outcomes, outcomes.worst_first(picked), "map")
        )


def _show_pictures(scored: Scored, outcomes: Outcomes, rows: Rows, key: str) -> None:
    ui.text(f"Click a picture to enlarge it. {LEGEND * outcomes.has_boxes}", quiet=True)
    page = ui.paged(rows.tolist(), _PER_PAGE, key)
    ui.gallery([failure(scored.analysis.dataset, outcomes, row, _LARGE) for row in page], 3, is_large=True)


def show_parts(scored: Scored, key: Hashable) -> None:
    if not scored.kinds:
        return
    ui.heading("How does each class, domain and group score?")
    kind = address.choice("Break down by", "slice", scored.kinds, format_func=str.capitalize)
    ui.text(run_report.ABOUT_PARTS[kind], quiet=True)
    if not (parts := jobs.result(jobs.start("parts", (key, kind), lambda _: scored.parts(kind)))):
        return
    dataset, shown = scored.analysis.dataset, scored.outcomes.shown
    has_a_look = parts[0].class_id is None  # a detector's classes share their images
    left, right = st.columns(2) if has_a_look else (st.container(), None)
    with left:
        ui.chart(run_report.parts_chart(parts, scored.outcomes), "parts")
    if right:
        typical = ((one, scored.analysis.typical_of(one.rows)) for one in parts[:_PICTURED])
        with right:
            ui.gallery(((pictures.picture(dataset, row), f"{one.name}: {shown(one.score)}") for one, row in typical), 4)
    options = {f"{one.name} · {shown(one.score)} on {counted(one.labels, 'label')}": one for one in parts[:_MOST_PARTS]}
    label = f"Open one of the {_MOST_PARTS} worst" if len(parts) > _MOST_PARTS else "Open one"
    part = options[address.select(label, "opened", list(options))]
    opened = jobs.result(jobs.start("part", (key, kind, part.name), lambda _: scored.opened(part, kind)))
    _show_failures(scored, opened, "part")


def _show_failures(scored: Scored, opened: Slice, place: str) -> None:
    dataset, outcomes, rows = scored.analysis.dataset, opened.outcomes, opened.failures
    traits = f" What sets these images apart: {', '.join(opened.traits)}." * bool(opened.traits)
    count = f"Its {counted(len(rows), 'failure')} follow, the worst first." if len(rows) else "It has no failures."
    ui.note(f"{outcomes.metric} is {scored.about(opened)}.{traits} {count}", above=opened.name, is_small=True)
    if len(rows):
        _show_pictures(scored, outcomes, rows, f"{place}-failures-{opened.name}")
    with st.container(horizontal=True, vertical_alignment="center"):
        ui.download("These failures", "failures.csv", lambda: failures_csv(dataset, opened), place=place)
        ui.download("Save as a group for training", "group.csv", lambda: scored.groups_csv([opened]), place=place)
        if place == "slice" and len(scored.slices) > 1:
            ui.download("Save all slices as groups", "groups.csv", scored.groups_csv)
        ui.text("Name that file on Train, under “More settings”, and CDRO can sample the group more often.", quiet=True)
