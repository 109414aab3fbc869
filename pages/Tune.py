"""Edit a draft of the folds, dragging τ while clusters and balance follow, and adopt it."""

import streamlit as st

from sasp_core.audits.tuning import Tuner
from sasp_core.dashboard.state import jobs, remedies
from sasp_core.dashboard.state.address import change, choices
from sasp_core.dashboard.state.atlas import atlas_of
from sasp_core.dashboard.state.current import splitter_or_ways_out
from sasp_core.dashboard.state.projections import start_map
from sasp_core.dashboard.views import drafting
from sasp_core.dashboard.views.board import await_exact, board, pending
from sasp_core.dashboard.views.ladder import rung_of, show_ladder
from sasp_core.dashboard.views.page import open_page
from sasp_core.dashboard.views.split_rules import rules_menu
from sasp_core.dashboard.views.split_settings import about_strictness, settings_menu, strictness
from sasp_core.dashboard.views.status import show_status
from sasp_core.dashboard.widgets import ui, verdicts
from sasp_core.dashboard.widgets.components import load_plotly
from sasp_core.errors import SplitError
from sasp_core.splits.status import remarks

banner = drafting.Banner()
with open_page("Tune", "How strict a split?", banner.show) as current:
    workspace = asked = current.draft
    if asked.is_proof_pending:
        workspace = asked.but(overlap=False)
        pending(asked)
    start_map(workspace)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        strictness(asked.settings)
        st.space("stretch")
        if workspace.tau is not None:
            st.button("Recommended τ", on_click=change, kwargs={"tau": None}, icon=":material/undo:", type="tertiary")
        rules = st.container(width="content")
        with st.container(width="content", key="menu"):
            settings_menu(asked.settings, has_test_set="test" in workspace.dataset.splits)
    ui.terms("fold", "τ", "cluster", *about_strictness(asked.settings), "test model", "imbalance")
    if not asked.is_proof_pending:
        with rules:
            rules_menu(asked)
    splitter = splitter_or_ways_out(workspace)
    tuner = jobs.result(jobs.start("tuner", workspace.splitter_job.key, lambda progress: Tuner(splitter, progress)))
    load_plotly()
    board(workspace, tuner, atlas_of(workspace, tuner.analysis), choices())
    await_exact(workspace)
    try:
        split = workspace.draft
    except SplitError:  # the board explains it
        st.stop()
    verdicts.say_what_changed({"Clusters": split.record.clusters, "Largest cluster": split.record.largest_cluster})
    if asked.is_proof_pending:
        st.stop()
    with st.container():
        jobs.supersede(job := workspace.split_job)
        findings = workspace.split.record.findings if jobs.arrived(job, "Checking these folds for leaks…") else None
        if findings is not None:
            show_status(findings, "The folds on this page")
            banner.judge(findings)
            remedies.show(remarks(findings), has_buttons=True)
            remedies.offer(findings, workspace.settings)
    show_ladder(workspace, workspace.ladder_job, rung_of(workspace.settings))
    drafting.evidence(tuner, split)
    drafting.last_words(current, findings or ())
