"""Choosing a split to audit, which the Audit and Results pages share."""

import streamlit as st

from sasp_core.audits.findings import Audit
from sasp_core.audits.inquiry import audit_existing
from sasp_core.dashboard import jobs, ui
from sasp_core.dashboard.page import bound, choice
from sasp_core.dashboard.workspace import Workspace, file_stamp
from sasp_core.dataset.fold_table import has_own_split, own_split
from sasp_core.paths import user_path
from sasp_core.progress import Progress
from sasp_core.settings import Settings
from sasp_core.splits.existing import Existing, find_existing

_OF_TUNE = ("folds", "ratios", "test", "tau", "method", "cut", "resplit", "links_only", "whole_domains", "seed")
_SOURCES = {"own": "The dataset's own split", "tuned": "The folds on Tune", "file": "A saved split or table"}


def chosen_audit(workspace: Workspace) -> jobs.Job[Audit]:
    sources = [name for name in _SOURCES if name != "own" or has_own_split(workspace.dataset)]
    with st.container(horizontal=True, vertical_alignment="center"):
        source = choice("Split", "audit", sources, format_func=_SOURCES.get)
        if source == "file":
            hint = "A folder from sasp split, or a CSV of image and fold"
            path = bound(
                st.text_input,
                hint,
                "split",
                st.query_params.get("split", ""),
                placeholder=hint,
                label_visibility="collapsed",
            )
        # An audit uses all the evidence, whatever the folds were made with, unless it is told otherwise here.
        overlap = st.query_params.get("audit_overlap") != "False"
        if not (workspace.settings.overlap and overlap):
            bound(st.toggle, "Compare pixels in this audit", "audit_overlap", overlap)
    evidence = workspace.but(overlap=overlap)
    analysis, settings, key = evidence.analysis, evidence.settings, evidence.analysis_key
    if source == "own":
        own = Existing(analysis, own_split(analysis.dataset).among(analysis.dataset.is_decodable), settings)
        return jobs.start("audit", key, lambda progress: audit_existing(own, progress=progress))
    if source == "tuned":
        tuned = Existing.of(analysis, workspace.split)
        return jobs.start(
            "audit", (key, workspace.split_key), lambda progress: audit_existing(tuned, progress=progress)
        )
    if not path:
        ui.note("Type the path of the split, then press Enter.")
        st.stop()
    file, dataset = user_path(path.strip("\"' ")), workspace.dataset
    options = Settings.among({name: value for name, value in settings.as_text().items() if name not in _OF_TUNE})

    def audit_file(progress: Progress) -> Audit:
        return audit_existing(find_existing(dataset, file, options, progress).analysed(progress), progress=progress)

    return jobs.start("audit", (key, file, file_stamp(file)), audit_file)
