"""The parts of the Audit page."""

import numpy as np
import streamlit as st

from sasp_core.audits import verdict as words
from sasp_core.audits.findings import Audit
from sasp_core.audits.inquiry import audit_existing
from sasp_core.audits.pairs import judged_pairs, leak_pairs, likely_pairs, lookalike_pairs
from sasp_core.audits.reasons import Reasons
from sasp_core.codes import Code
from sasp_core.dashboard.state import address, jobs, remedies
from sasp_core.dashboard.state.address import change
from sasp_core.dashboard.state.atlas import Atlas, atlas_of
from sasp_core.dashboard.state.choices import Choices
from sasp_core.dashboard.state.current import Current
from sasp_core.dashboard.state.navigation import what_next
from sasp_core.dashboard.state.workspace import folder_stamp
from sasp_core.dashboard.views import atlas as maps
from sasp_core.dashboard.views.status import tone_of
from sasp_core.dashboard.widgets import ui
from sasp_core.dashboard.widgets.fixes import ON_PAGES
from sasp_core.dashboard.widgets.pairs import step_through
from sasp_core.fixes import Fix
from sasp_core.paths import user_path
from sasp_core.progress import Progress
from sasp_core.reports import audit_report
from sasp_core.reports.charts import pictures
from sasp_core.splits.existing import find_against
from sasp_core.splits.status import Status
from sasp_core.words import short_names

_KINDS = {
    "leaks": ("Proven leaks", leak_pairs, "Yellow outlines what two images share. Press Different if SASP is wrong."),
    "likely": (
        "Likely leaks",
        likely_pairs,
        "No pixels prove these: names, tags or looks suggest them. The surest come first.",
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
    ui.note(" ".join(details), tone_of(audit.findings), headline=headline, above=audit.heading)


def not_checked(audit: Audit, *, has_ladder: bool) -> None:
    on_page = ON_PAGES if has_ladder else ON_PAGES | {Fix.CHECK_FIELD: "compare with such images on Tune"}
    with ui.card("gaps", "What was not checked", ""):
        ui.bullets(words.not_checked(audit.findings, audit.analysis.dataset, on_page))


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
    ui.download("leaks.csv", "leaks.csv", lambda: audit_report.leaks_csv(audit), hint="Each image that leaks")
    ui.download("pairs.csv", "pairs.csv", lambda: audit_report.pairs_csv(audit), hint="The pairs that prove it")
    ui.download("likely.csv", "likely.csv", lambda: audit_report.likely_csv(audit), hint="The pairs without proof")
    ui.download("audit.json", "audit.json", lambda: audit_report.audit_json(audit))


def leak_map(current: Current, audit: Audit) -> None:
    """Of the dataset alone, so not while it is checked against another."""
    _leak_map(audit, atlas_of(current.evidence, audit.analysis), address.choices())


@st.fragment
def _leak_map(audit: Audit, atlas: Atlas, drawn_with: Choices) -> None:
    if drawn_with != address.choices():
        st.rerun()  # a map setting changed, and the whole page must learn of it
    analysis, ours, pairs = audit.analysis, audit.existing.given.ours, audit.pairs
    about = (
        "A red line joins the two images of a proven leak. Where they lie on one spot, it is a ring."
        if len(pairs)
        else "There is no proven one to draw."
    )
    with ui.card("map", "Where are the leaks?", about):
        by = maps.controls(analysis, ["Fold"])
        panel = (
            maps.fold_panel(atlas, "Folds", audit.partition) if by == "Fold" else maps.column_panel(atlas, analysis, by)
        )
        picked = maps.show_map(atlas, [panel], 440, np.column_stack([pairs.a, pairs.b]))
    maps.explain(Reasons(analysis, audit.partition, ours, ours.unit_of_image if ours else None), picked)


def offer_repair(current: Current, audit: Audit) -> None:
    is_edited = any(one.code is Code.FOLDS_EDITED for one in audit.findings)
    if current.repair or not (audit.status is Status.LEAKS or is_edited):
        return
    if st.button("Repair this split", icon=":material/healing:"):
        maps.in_dialog("Repair this split", lambda: _repair(current, "test" in audit.partition.fold_names))


def _repair(current: Current, has_test: bool) -> None:
    """Its cost, and the button that makes the repaired split the current one."""
    ui.text("A repair removes every proven leak by moving as few images as it can. No file is written.")
    with st.container(horizontal=True):
        asked = {"test": has_test and st.toggle("Let test images move too")}
        asked["uneven"] = st.toggle("Accept a fold under half its size")
    job = current.repair_job(how := ("1", *(name for name in asked if asked[name])))
    with st.spinner("Working out what it would move…"):
        job.thread.join()
    if jobs.finished(job) and (revision := job.result.revision):
        ui.table([{"From": old, "To": new, "Images": count} for old, new, count in revision.cost])
        remedies.show([notice for notice in revision.split.notices if notice.is_warning])
        if st.button("Use the repaired split", type="primary"):
            change(mend=",".join(how))
            st.rerun()


def last_words(audit: Audit) -> None:
    if audit.status is Status.LEAKS:
        words = "Do not trust a score on this split. Make new folds, or repair it above if most images must stay put."
        what_next(words, "Tune", "Make new folds")
    elif audit.fails:
        what_next(
            "Look through the likely pairs above. If they show one thing twice, make new folds.",
            "Tune",
            "Make new folds",
        )
    elif not audit.passes:
        what_next("This audit is incomplete. Deal with the cause that is named at the top, and it runs again.")
    else:
        what_next("If nothing under “What was not checked” worries you, use this split.", "Export", "Export it")


def last_words_against(audit: Audit) -> None:
    if audit.status is Status.LEAKS:
        what_next("Remove the images that leak from one of the two datasets: leaks.csv lists them.")
    elif audit.fails:
        what_next("Look through the likely pairs above. Remove those that show one thing twice from one dataset.")
    else:
        what_next("Read “What was not checked” before you use one dataset to test a model that the other trained.")


def missing(audit: Audit) -> None:
    ui.terms("domain")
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
