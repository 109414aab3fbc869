"""Leave with the current split."""

import streamlit as st

from sasp_core.codes import Code
from sasp_core.dashboard.state import remedies
from sasp_core.dashboard.state.navigation import saved_split, what_next
from sasp_core.dashboard.views import exporting
from sasp_core.dashboard.views.page import open_page
from sasp_core.dashboard.widgets import ui
from sasp_core.splits.status import remarks

with open_page("Export", "How do I take this split with me?") as current:
    exporting.require_fresh(current)
    split = current.split
    exporting.about_draft(current)
    exporting.show_verdict(current)
    ui.stats(exporting.headlines(current))
    ui.terms("split", "τ", "imbalance")
    exporting.about_revision(current)
    notices = (*remarks(current.findings), *split.record.notices)
    remedies.show([notice for notice in notices if notice.code is not Code.MENDED])
    left, right = st.columns(2, border=True)
    with left:
        out = exporting.manifest(current)
    with right:
        options = exporting.datasets(split)
    with st.container():
        exporting.commands(current, out, options)
    with st.expander("Or add this dataset's new images to an earlier split", current.is_extended, key="extending"):
        saved_split("The earlier split's folder", "export", is_extended=True)
    what_next("Train on this split with your own code, or with YOLO here.", "Train", "Next: train on these folds")
