"""The parts of the Audit page."""

import streamlit as st

from sasp_core.audits import verdict as words
from sasp_core.audits.findings import Audit
from sasp_core.audits.inquiry import audit_existing
from sasp_core.audits.pairs import judged_pairs, leak_pairs, likely_pairs, lookalike_pairs
from sasp_core.codes import Code
from sasp_core.dashboard.state import address, jobs, remedies
from sasp_core.dashboard.state.address import change
from sasp_core.dashboard.state.current import Current
from sasp_core.dashboard.state.workspace import folder_stamp
from sasp_core.dashboard.views.status import TONES
from sasp_core.dashboard.widgets import ui
from sasp_core.dashboard.widgets.fixes import ON_PAGES
from sasp_core.dashboard.widgets.pairs import step_through
from sasp_core.paths import user_path
from sasp_core.progress import Progress
from sasp_core.reports import audit_report
from sasp_core.reports.charts import pictures
from sasp_core.splits.existing import find_against
from sasp_core.splits.status import Status
from sasp_core.words import short_names

_KINDS = {
    "leaks": ("Proven leaks", leak_pairs, "Yellow outlines what two images share. Your verdict is saved."),
    "likely": (
        "Likely, or backdrops",
        likely_pairs,
        "No pixels prove these. Names, tags or their look put them together, the surest first.",
    ),
    "lookalikes": (
        "Lookalikes",
        lookalike_pairs,
        "A lookalike is very like a training image, with no proof of a leak.",
    ),
    "verdicts": ("Your verdicts", judged_pairs, "Pairs that you marked. Press a verdict again to withdraw it."),
}


def against_job(current: Current, typed: str) -> jobs.Job[Audit]:
    """All of this dataset against another."""
    evidence, other = current.evidence, user_path(typed)

    def work(progress: Progress) -> Audit:
        found = find_against(evidence.path, other, evidence.settings, progress)
        return audit_existing(found.analysed(progress), progress=progress)

    return jobs.start("audit", (evidence.analysis_key, other, folder_stamp(other)), work)


def verdict(audit: Audit) -> None:
    headline, *details = audit.verdict
    ui.note(" ".join(details), TONES[audit.status], headline=headline, above=audit.heading)


def not_checked(audit: Audit) -> None:
    with ui.card("gaps", "What was not checked", ""):
        ui.bullets(words.not_checked(audit.findings, audit.analysis.dataset, ON_PAGES))


def proofs(audit: Audit) -> None:
    pairs = {kind: pairs_of(audit) for kind, (_, pairs_of, _) in _KINDS.items()}
    with ui.card("proof", "", ""):
        with st.container(horizontal=True, vertical_alignment="center"):
            kind = address.choice(
                "Pairs",
                "pairs",
                list(_KINDS),
                default=next((kind for kind in _KINDS if pairs[kind]), "leaks"),
                format_func=lambda kind: _KINDS[kind][0],
            )
            ui.text(_KINDS[kind][2] if pairs[kind] else "There are none.", quiet=True)
        if pairs[kind]:
            step_through(audit.analysis, pairs[kind], kind)


def downloads(audit: Audit) -> None:
    ui.download("Report", "report.html", lambda: audit_report.report_html(audit))
    ui.download("leaks.csv", "leaks.csv", lambda: audit_report.leaks_csv(audit))
    ui.download("pairs.csv", "pairs.csv", lambda: audit_report.pairs_csv(audit))
    ui.download("likely.csv", "likely.csv", lambda: audit_report.likely_csv(audit))
    ui.download("audit.json", "audit.json", lambda: audit_report.audit_json(audit))


def mending(current: Current, audit: Audit) -> None:
    """Its cost, and the button that makes the mended split the current one."""
    if current.mend:
        st.button("Undo the mending", on_click=change, kwargs={"mend": None}, icon=":material/undo:")
    is_edited = any(one.code is Code.FOLDS_EDITED for one in audit.findings)
    if current.mend or not (audit.status is Status.LEAKS or is_edited):
        return
    if not (menu := st.popover("Mend this split", icon=":material/healing:", key="mend", on_change="rerun")).open:
        return
    with menu, st.container(width=440):
        ui.text("Removes every proven leak by moving as few images as possible. Nothing is written.", quiet=True)
        moves_test = "test" in audit.partition.fold_names and address.toggle("Let test images move too", "move_test")
        address.toggle("Accept a fold under half its size", "allow_uneven")
        mend = "test" if moves_test else "1"
        if jobs.finished(job := current.mending_job(mend)) and (revision := job.result.revision):
            ui.table([{"From": old, "To": new, "Images": count} for old, new, count in revision.cost])
            remedies.show([notice for notice in revision.split.notices if notice.is_warning])
            st.button("Use the mended split", on_click=change, kwargs={"mend": mend}, type="primary")


def missing(audit: Audit) -> None:
    ui.text(
        "A model is never scored on what its held-out folds lack, and never learns what training lacks.", quiet=True
    )
    if audit.missing:
        ui.table(audit_report.missing_rows(audit))
    else:
        ui.note("Every fold has every class and domain.", "good")


def disagreements(audit: Audit) -> None:
    dataset = audit.analysis.dataset
    ui.text(
        "Copies of one view that are labelled differently." if audit.disagreements else "All copies agree.", quiet=True
    )
    images = []
    for pair in ui.paged(audit.disagreements, 4, "labels"):
        for row, name in zip(pair, short_names([dataset.images[row] for row in pair]), strict=True):
            images.append((pictures.with_labels(dataset, row), f"{dataset.counts[[row]].sum()} labels: {name}"))
    ui.gallery(images, 4)
