"""The slices on which a model fails, each with all its failures."""

import streamlit as st

from sasp_core.dashboard.state import address, jobs
from sasp_core.dashboard.widgets import ui
from sasp_core.reports.score_report import LEGEND, failure, failures_among, score_files
from sasp_core.scores.scored import Scored
from sasp_core.storage.tables import as_csv

_PER_PAGE = 6


def show_failures(scored: Scored, key: object) -> None:
    ui.heading("Where does it fail?", "A slice is a set of images that share a column's value, a class or a look.")
    slices = jobs.result(jobs.start("failures", key, lambda _: scored.slices))
    ui.note(scored.about_slices, "warning" if slices else "info")
    if not slices:
        return
    dataset, outcomes = scored.analysis.dataset, scored.outcomes
    options = {f"{one.name} · {scored.about(one)}": one for one in slices}
    opened = options[address.select("Slice, the worst first", "failing", list(options))]
    if opened.traits:
        ui.text(f"Beside the other images, these are: {', '.join(opened.traits)}.")
    rows = failures_among(outcomes, opened.rows).tolist()
    shown = [failure(dataset, outcomes, row, 640) for row in ui.paged(rows, _PER_PAGE, f"failures-{opened.rows[0]}")]
    ui.gallery(shown, 3, is_large=True)
    ui.text(f"Its {len(rows):,} failures, the worst first. {LEGEND * (outcomes.metric == 'mAP50')}", quiet=True)
    with st.container(horizontal=True):
        ui.download(
            "These failures", "failures.csv", lambda: as_csv(["image"], ([dataset.images[row]] for row in rows))
        )
        ui.download("Slices as groups", "groups.csv", lambda: scored.groups_csv)
        ui.download("Report on the slices", "slices.html", lambda: score_files(scored)["report.html"])
