"""The leaks in a split, their proof, and their repair."""

from dataclasses import replace
from pathlib import Path

import streamlit as st

from sasp_core.audits.pairs import judged_pairs, leak_pairs, likely_pairs, lookalike_pairs
from sasp_core.dashboard import jobs, remedies, ui
from sasp_core.dashboard.auditing import chosen_audit
from sasp_core.dashboard.page import errors_shown, lead_to, open_page
from sasp_core.dashboard.pairs import show_pairs
from sasp_core.reports import audit_report
from sasp_core.reports.charts import pictures
from sasp_core.splits.repair import repair_existing

with open_page("Audit", "Does this split leak?") as workspace:
    job = chosen_audit(workspace)
    audit = jobs.result(job)
    analysis, dataset = audit.analysis, audit.analysis.dataset
    headline, *details = audit.verdict
    ui.note(
        " ".join(details),
        "error" if len(audit.leaked_rows) else "warning" if len(audit.leaks) else "good",
        headline=headline,
    )
    remedies.show(audit.notices)
    ui.charts(audit_report.charts(audit), "audit")
    with st.container(horizontal=True, vertical_alignment="center"):
        lead_to("Tune", "Next: make leak-free folds")
        ui.download("Report", "report.html", lambda: audit_report.report_html(audit))
        ui.download("leaks.csv", "leaks.csv", lambda: audit_report.leaks_csv(audit))
        ui.download("likely.csv", "likely.csv", lambda: audit_report.likely_csv(audit))
        ui.download("audit.json", "audit.json", lambda: audit_report.audit_json(audit))

    names = [
        "Proven leaks",
        "Likely, or backdrops",
        "Lookalikes",
        "Your verdicts",
        "Missing from a fold",
        "Labels that disagree",
        "Mend this split",
    ]
    leaks, likely, lookalikes, verdicts, missing, labels, mend = st.tabs(names, key="evidence", on_change="rerun")
    for tab, pairs_of, remark, empty in (
        (
            leaks,
            leak_pairs,
            "The shared region is outlined. A verdict is saved, and changes the clusters.",
            "There are none.",
        ),
        (
            likely,
            likely_pairs,
            "Names or EXIF tags put these together, or they share only a background. Neither is proof.",
            "There are none.",
        ),
        (
            lookalikes,
            lookalike_pairs,
            "Alike, but not proven to be the same. The closest come first.",
            "There are none.",
        ),
        (
            verdicts,
            judged_pairs,
            "Press a verdict again to withdraw it.",
            "Mark a pair Same or Different, and it appears here.",
        ),
    ):
        if tab.open:
            with tab:
                pairs = pairs_of(audit)
                ui.text(remark if pairs else empty, quiet=True)
                show_pairs(analysis, ui.paged(pairs, 6, "pairs"), "audit")
    if missing.open:
        with missing:
            ui.text(
                "A model is never scored on what its held-out folds lack, and never learns what training lacks.",
                quiet=True,
            )
            if audit.missing:
                ui.table(audit_report.missing_rows(audit))
            else:
                ui.note("Every fold has every class and domain.", "good")
    if labels.open:
        with labels:
            ui.text(
                "Copies of one view that are labelled differently." if audit.disagreements else "All copies agree.",
                quiet=True,
            )
            rows = [row for pair in ui.paged(audit.disagreements, 4, "labels") for row in pair]
            ui.gallery(
                [
                    (pictures.with_labels(dataset, row), f"{dataset.counts[[row]].sum()} labels: {dataset.images[row]}")
                    for row in rows
                ],
                4,
            )
    if mend.open:
        with mend:
            ui.text(
                "Removes every proven leak by moving as few images as possible. Nothing is written until you save.",
                quiet=True,
            )
            move_test = "test" in audit.listed.fold_names and st.toggle("Let images move into and out of the test set")
            existing = replace(
                audit.existing, settings=audit.existing.settings.but(allow_uneven=workspace.settings.allow_uneven)
            )
            mending = jobs.start(
                "repair",
                (job.key, move_test, existing.settings),
                lambda progress: repair_existing(existing, move_test=move_test, progress=progress),
            )
            repair = jobs.result(mending)
            if not repair.cost:
                ui.note("There is nothing to mend.", "good")
                st.stop()
            ui.table([{"From": old, "To": new, "Images": count} for old, new, count in repair.cost])
            remedies.show([notice for notice in repair.split.notices if notice.is_warning])
            with st.container(horizontal=True, vertical_alignment="bottom"):
                out = st.text_input("Folder", str(Path.cwd() / f"{dataset.root.name}-mended"))
                is_saved = st.button("Save the mended split", type="primary")
            if is_saved:
                with errors_shown():
                    ui.note(
                        f"Wrote {repair.split.write(out)}. To make datasets from it, run sasp export on that folder.",
                        "good",
                    )
