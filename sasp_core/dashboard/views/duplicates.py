"""The Duplicates view of the Dataset page."""

import streamlit as st

from sasp_core.dashboard.state import jobs
from sasp_core.dashboard.state.workspace import Workspace
from sasp_core.dashboard.widgets import ui
from sasp_core.links.duplicates import Duplicates, find_duplicates
from sasp_core.progress import Progress
from sasp_core.reports import duplicates_report as report
from sasp_core.rows import Rows

_SETS_ON_A_PAGE = 8


def duplicates(workspace: Workspace) -> None:
    dataset = workspace.dataset

    def work(progress: Progress) -> tuple[Duplicates, list[Rows]]:
        found = find_duplicates(dataset, progress)
        return found, report.in_shown_order(found)

    if not jobs.finished(job := jobs.start("duplicates", workspace.dataset_job.key, work)):
        return
    found, sets = job.result
    is_fine = not (found.conflicts or found.across_splits) and found.is_decoded.all()
    ui.note(" ".join(found.details), ("info" if sets else "good") if is_fine else "warning", headline=found.headline)
    ui.text(report.RULE, quiet=True)
    if not sets:
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        page = ui.paged(sets, _SETS_ON_A_PAGE, "duplicates")
        ui.download("duplicates.csv", "duplicates.csv", lambda: report.duplicates_csv(found))
        ui.download("Report", "duplicates.html", lambda: report.report_html(found))
    st.html(report.sets_html(found, page))
