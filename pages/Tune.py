"""Drag τ while clusters and fold balance follow."""

import streamlit as st

from sasp_core.audits.tuning import Tuner
from sasp_core.dashboard.state import jobs, remedies
from sasp_core.dashboard.state.address import TUNED, change, tabs
from sasp_core.dashboard.state.current import splitter_or_ways_out
from sasp_core.dashboard.state.navigation import lead_to
from sasp_core.dashboard.state.projections import start_map
from sasp_core.dashboard.views.board import await_exact, board, map_of, pending, show_images
from sasp_core.dashboard.views.ladder import rung_of, show_ladder
from sasp_core.dashboard.views.page import open_page
from sasp_core.dashboard.views.split_rules import rules_menu
from sasp_core.dashboard.views.split_settings import about_strictness, settings_menu, strictness
from sasp_core.dashboard.views.status import show_status
from sasp_core.dashboard.widgets import ui, verdicts
from sasp_core.dashboard.widgets.components import load_plotly
from sasp_core.dashboard.widgets.pairs import show_pairs
from sasp_core.errors import SplitError
from sasp_core.reports.charts import splits
from sasp_core.splits.balance import purity
from sasp_core.splits.status import remarks

with open_page("Tune", "How alike must two images be to stay in one fold?") as current:
    workspace = asked = current.workspace
    if asked.is_proof_pending:
        workspace = asked.but(overlap=False)
        pending(asked)
    with st.container(horizontal=True, vertical_alignment="center"):
        if not current.is_tuned:
            ui.note(
                f"The current split is still “{current.name}”. Any change here makes these folds current.",
                is_small=True,
            )
            st.button("Use these folds", on_click=change, kwargs=TUNED)
    start_map(workspace)
    with st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="right"):
        reason = st.container()
        if workspace.tau is not None:
            st.button("Back to auto", on_click=change, kwargs={"tau": None}, icon=":material/undo:", type="tertiary")
        strictness(asked.settings)
        rules = st.container(width="content")
        with st.container(width="content", key="menu"):
            settings_menu(asked.settings, has_test_set="test" in workspace.dataset.splits)
        lead_to("Export", "Next: export", **TUNED)
    if not asked.is_proof_pending:
        with rules:
            rules_menu(asked)
    splitter = splitter_or_ways_out(workspace)
    tuner = jobs.result(jobs.start("tuner", workspace.splitter_job.key, lambda progress: Tuner(splitter, progress)))
    with reason:
        ui.terms("τ", "cluster", *about_strictness(workspace.settings))
    load_plotly()
    board(workspace, tuner, *map_of(workspace, tuner))
    await_exact(workspace)
    ui.text(f"The automatic τ is {splitter.choice.tau:.3f}. {splitter.choice.reason}", quiet=True)
    try:
        split, analysis = workspace.draft, workspace.analysis
    except SplitError:  # the board explains it
        st.stop()
    if not asked.is_proof_pending:
        with st.container():
            jobs.supersede(job := workspace.split_job)
            if jobs.arrived(job, "Verifying these folds…"):
                show_status(verified := workspace.split)
                remedies.show(remarks(verified.record.findings), has_buttons=True)
                remedies.offer(verified.record.findings, workspace.settings)
        show_ladder(workspace, workspace.ladder_job, rung_of(workspace.settings))
    verdicts.say_what_changed({"Clusters": split.record.clusters, "Largest cluster": split.record.largest_cluster})
    if asked.is_proof_pending:
        st.stop()
    near, inside, domains = tabs("tune_tab", ["Pairs near τ", "Inside a cluster", "Domains against metadata"])
    if near.open:
        titles = (("Just above τ", "kept together"), ("Just below τ", "free to be parted"))
        for column, title, pairs in zip(near.columns(2), titles, tuner.pairs_around(split.tau, 3), strict=True):
            with column:
                ui.heading(title[0], title[1] if pairs else "no such pair")
                show_pairs(analysis, pairs, title[0], columns=1)
    if inside.open:
        with inside:
            sizes = tuner.largest_clusters(split)
            label = {cluster: f"Cluster {cluster}: {size:,} images" for cluster, size in sizes.items()}
            cluster = st.selectbox(
                "One of the largest, or type any cluster's number",
                list(sizes),
                format_func=lambda one: label.get(one, str(one)),
                accept_new_options=True,
                width=360,
            )
            if not str(cluster).isdecimal() or not len(rows := split.rows_of_cluster(int(cluster))):
                ui.note(f"Clusters are numbered from 0 to {split.cluster_of_image.max()}.", "error")
                st.stop()
            show_images(split, rows, "members", 6)
            chain = tuner.chain(split, int(cluster))
            ui.heading(
                "The chain that holds it together", "weakest link first" if chain else "a single image needs none"
            )
            show_pairs(analysis, ui.paged(chain, 4, "chain"), "chain")
    if domains.open:
        with domains:
            if not (known := tuner.metadata):
                ui.note(
                    "With groups, or a column such as a site, this shows how well the domains recover it. "
                    "Add groups on the Dataset page."
                )
                st.stop()
            groups = known[st.selectbox("Compare with", list(known), width=360)]
            pure = purity(analysis.domain_of_image, groups.group_of_image)
            figure = splits.domains_by_group(analysis.domain_of_image, groups.group_of_image, groups.names)
            ui.chart(
                figure, "domains", f"Purity {pure:.0%}", "The share of images that have their domain's commonest value."
            )
