"""The rules that a split keeps for good: its test set, pins, balanced columns and duplicates."""

import streamlit as st

from sasp_core.dashboard.state import jobs
from sasp_core.dashboard.state.address import bound, several
from sasp_core.dashboard.state.workspace import Workspace
from sasp_core.dashboard.widgets import ui
from sasp_core.dataset.structure.columns import MOST_VALUES, read_columns
from sasp_core.progress import Progress


def rules_menu(workspace: Workspace) -> None:
    settings, analysis = workspace.settings, workspace.analysis

    def look(_: Progress) -> tuple[list[str], list[str]]:
        """The columns, and a condition for each value of those that have few."""
        columns = read_columns(analysis.dataset, analysis.groups, settings.group_source)
        few = {name: one.names for name, one in columns.items() if len(one.names) <= MOST_VALUES}
        return list(columns), [f"{name}={value}" for name, some in few.items() for value in some]

    count = len(settings.test_where) + len(settings.balance) + bool(settings.pin) + settings.dedupe
    label = f"{count} rule{'s' * (count > 1)}" if count else "Rules"
    with st.popover(label, icon=":material/push_pin:", key="split-rules"), st.container(width=400):
        columns, listed = jobs.result(jobs.start("columns", workspace.analysis_key, look))
        ui.text("Rules are saved with the split, and hold for images that you add later.", quiet=True)
        several(
            "Hold these out as the test set",
            "test_where",
            list(dict.fromkeys([*listed, *settings.test_where])),
            placeholder="Choose, or type COLUMN=VALUE",
            accept_new_options=True,
            disabled=not (columns or settings.test_where),
        )
        options = list(dict.fromkeys([*columns, *settings.balance]))
        several("Balance these columns beside the classes", "balance", options, disabled=not options)
        if not columns:
            ui.text("This dataset has no columns. A table of groups, on the Dataset page, can bring some.", quiet=True)
        bound(st.text_input, "Pin images: a CSV of image and fold", "pin", settings.pin or "", placeholder="pins.csv")
        bound(st.toggle, "Keep one of each set of copies", "dedupe", settings.dedupe)
