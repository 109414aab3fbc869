"""The header's control, which names the current split, changes it, and hands it out."""

from typing import Any

import streamlit as st

from sasp_core.dashboard.state.address import change, typed_path
from sasp_core.dashboard.state.current import Current
from sasp_core.dashboard.state.workspace import Workspace
from sasp_core.dashboard.widgets import ui
from sasp_core.words import markdown_text

_SOURCES = {"own": "The dataset's own split", "tuned": "The folds on Tune", "file": "A saved split, or a table"}


def open_current(workspace: Workspace, header: Any, page: str) -> Current:
    """Until one is chosen, Audit looks at the dataset's own split, and the other pages at leak-free folds."""
    workspace.show_faults()
    is_possible = {"own": workspace.dataset.has_own_split, "tuned": True, "file": bool(typed_path("split"))}
    source = st.query_params.get("use", "")
    is_only_looking = page == "Tune" and source == "own" and "mend" not in st.query_params  # nothing is lost
    if not is_possible.get(source) or is_only_looking:
        first = "file" if is_possible["file"] else "own" if page == "Audit" and is_possible["own"] else "tuned"
        change(use="tuned" if is_only_looking else first)
        st.rerun()  # so that the header's links hold it
    return show_current(workspace, header)


def show_current(workspace: Workspace, header: Any) -> Current:
    current = Current(workspace)
    name = current.name if len(current.name) <= 44 else f"…{current.name[-43:]}"
    with header, st.popover(f"Split: **{markdown_text(name)}**", key="current-split"), st.container(width=380):
        ui.text("Audit, Export, Train and Results all act on this split.", quiet=True)
        for source, title in _SOURCES.items():
            if source != "file" and (source != "own" or workspace.dataset.has_own_split):
                is_current = current.source == source and not current.mend
                changes = {"use": source, "mend": None, "extend": None}
                st.button(title, on_click=change, kwargs=changes, disabled=is_current, width="stretch")
        saved_split(_SOURCES["file"], "header", is_extended=False)
    return current


def saved_split(label: str, place: str, *, is_extended: bool) -> None:
    """A path that becomes the current split."""
    shown = (
        typed_path("split")
        if st.query_params.get("use") == "file" and ("extend" in st.query_params) >= is_extended
        else ""
    )
    key = f"saved-{place}-{shown}"

    def use() -> None:
        path = st.session_state[key].strip("\"' ")
        change(split=path, use="file" if path else None, extend=1 if path and is_extended else None, mend=None)

    hint = "A split's folder" if is_extended else "A split's folder, or a CSV of image and fold"
    st.text_input(label, shown, key=key, on_change=use, placeholder=hint)
