"""The first screen: choose a dataset, see what was read, embed it."""

import streamlit as st

from sasp_core.dashboard.state.address import dataset_path
from sasp_core.dashboard.views import opening
from sasp_core.dashboard.views.page import frame
from sasp_core.dashboard.widgets import ui

with frame("Dataset") as (header, in_force):
    if path := dataset_path():
        ui.title("What is in this dataset?")
    else:
        ui.title(
            "Is your validation score telling the truth?",
            "Images from drones, fields and microscopes come in near-identical runs. A random split puts copies in "
            "both training and validation. That is a leak: the score then rewards memory, and falls on new images.",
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
                ("Then", "Tune", "Make a split that does not leak"),
                ("Then", "Export", "Take it to your own training code"),
                ("Or", "Train", "Train YOLO, and see where it fails"),
            ]
        )
        st.stop()

    # Imported here so that the first screen does not wait for the numerical libraries.
    from sasp_core.dashboard.state.workspace import Workspace
    from sasp_core.dashboard.views.chooser import open_current, show_in_force
    from sasp_core.dashboard.views.overview import is_read, overview

    show_in_force(in_force)
    (workspace := Workspace(path)).show_faults()
    if is_read(workspace):
        open_current(workspace, header, in_force)
        overview(workspace)
