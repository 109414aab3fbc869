"""The leaks in the current split, their proof, and their repair."""

import streamlit as st

from sasp_core.dashboard.state import address, jobs, remedies
from sasp_core.dashboard.state.navigation import lead_to
from sasp_core.dashboard.views import auditing, exporting
from sasp_core.dashboard.views.ladder import show_ladder
from sasp_core.dashboard.views.page import open_page
from sasp_core.dashboard.widgets import ui, verdicts
from sasp_core.dashboard.widgets.pairs import show_first
from sasp_core.links.sources.overlap import BACKDROP
from sasp_core.reports import audit_report

OTHER = "A folder of training images, then Enter"

with open_page("Audit", "Does this split leak?") as current:
    workspace = current.workspace
    if against := address.typed_path("against"):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            address.text("All of this dataset is held out, and checked against", "against", placeholder=OTHER)
            st.button("Back to the current split", on_click=address.change, kwargs={"against": None})
    if not (workspace.settings.overlap and current.compares_pixels):
        address.bound(st.toggle, "Compare pixels in this audit", "audit_overlap", current.compares_pixels)
    if current.source == "own" and not against and (job := current.evidence.evidence_job).is_running and job.early:
        show_first(workspace.dataset, job.early)
    audit = jobs.result(auditing.against_job(current, against) if against else current.audit_job)
    auditing.verdict(audit)
    ui.terms("split", "leak")
    verdicts.say_what_changed(
        {
            "Leaks into training": len(audit.leaked_rows),
            "Likely leaks": sum(count for kind, count in audit.suspicions.items() if kind is not BACKDROP),
            "Lookalikes": audit.summary["lookalikes"],
        }
    )
    auditing.proofs(audit)
    with st.container(horizontal=True, vertical_alignment="center"):
        if audit.fails and not against:
            lead_to("Tune", "Next: change these folds" if current.is_tuned else "Next: make new folds")
        elif not against:
            lead_to("Export", "Next: export this split")
        if not against:
            exporting.offer_extending(current, audit.stale)
            auditing.offer_repair(current, audit)
        auditing.downloads(audit)
    if not against:
        exporting.about_revision(current)
        auditing.leak_map(current, audit)
        show_ladder(workspace, current.ladder_job)
    remedies.show(audit.notices)
    auditing.not_checked(audit, has_ladder=not against)
    ui.charts(audit_report.charts(audit), "audit")

    missing, labels, other = address.tabs(
        "audit_tab", ["Missing from a fold", "Labels that disagree", "Another dataset"]
    )
    if missing.open:
        with missing:
            auditing.missing(audit)
    if labels.open:
        with labels:
            auditing.disagreements(audit)
    if other.open and not against:
        with other:
            address.text("Is this dataset in that training set?", "against", placeholder=OTHER)
    if against:
        auditing.last_words_against(audit)
    else:
        auditing.last_words(audit)
