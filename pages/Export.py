"""Leave with the current split."""

import streamlit as st

from sasp_core.codes import Code
from sasp_core.dashboard.state import remedies
from sasp_core.dashboard.state.navigation import lead_to
from sasp_core.dashboard.views import exporting
from sasp_core.dashboard.views.chooser import saved_split
from sasp_core.dashboard.views.page import open_page
from sasp_core.dashboard.views.status import show_status
from sasp_core.dashboard.widgets import ui
from sasp_core.splits.status import remarks

with open_page("Export", "How do I take these folds with me?") as current:
    exporting.require_fresh(current)
    split = current.split
    ui.stats(exporting.headlines(current))
    ui.terms("τ", "imbalance")
    exporting.about_revision(current)
    if not exporting.warn_of_leaks(current):
        show_status(split)
    notices = (*remarks(split.record.findings), *split.record.notices)
    remedies.show([notice for notice in notices if notice.code is not Code.MENDED])
    left, right = st.columns(2, border=True)
    with left:
        out = exporting.manifest(split)
    with right:
        options = exporting.datasets(split)
    with st.container():
        exporting.commands(current, out, options)
    lead_to("Train", "Next: train on these folds")
    with st.expander("Or add this dataset's new images to an earlier split", current.is_extended, key="extending"):
        saved_split("The earlier split's folder", "export", is_extended=True)
