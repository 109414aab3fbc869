"""The first screen: choose a dataset, see what was read, embed it."""

import streamlit as st

from sasp_core.dashboard.state.address import dataset_path
from sasp_core.dashboard.views import opening
from sasp_core.dashboard.views.page import frame
from sasp_core.dashboard.widgets import ui

with frame("Dataset") as header:
    if path := dataset_path():
        ui.title("What is in this dataset?")
    else:
        ui.title(
            "Is your validation score telling the truth?",
            "Images from drones, fields and microscopes come in near-identical runs. A random split puts copies on "
            "both sides, and the score rewards memory.",
        )
    opening.choose_dataset()
    if not path:
        ui.text(
            "Images, videos, DICOM or NIfTI, loose or in an archive; with boxes, masks, classes or no labels. Your "
            "files are only read, and they stay on this machine. The demo is a synthetic aerial survey of 240 images.",
            quiet=True,
        )
        ui.gallery(opening.demo_frames(), 6)
        ui.stats(
            [
                ("First", "Audit", "See which images leak, with the proof"),
                ("Then", "Tune", "Choose how strict the folds are"),
                ("Then", "Export", "Leave with folds that you can train on"),
                ("Last", "Train", "Train YOLO, and see what it knows"),
            ]
        )
        st.stop()

    # Imported here so that the first screen does not wait for the numerical libraries.
    from sasp_core.dashboard.state.workspace import Workspace
    from sasp_core.dashboard.views.chooser import show_current
    from sasp_core.dashboard.views.overview import overview

    workspace = Workspace(path)
    workspace.show_faults()
    overview(workspace)
    if "use" in st.query_params and not (workspace.dataset_job.is_running or workspace.dataset_job.error):
        show_current(workspace, header)
