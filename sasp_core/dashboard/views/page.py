"""The set-up that every page runs for itself, since a deep link runs a page without app.py."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

import streamlit as st

from sasp_core.dashboard.state.address import choose, dataset_path
from sasp_core.dashboard.state.navigation import PAGES, lead_to, link, ways_back
from sasp_core.dashboard.views.gate import require_owner
from sasp_core.dashboard.widgets import ui
from sasp_core.errors import SaspError

if TYPE_CHECKING:
    from sasp_core.dashboard.state.current import Current


@contextmanager
def frame(name: str) -> Iterator[tuple[Any, Any]]:
    """Yields the places for the current split, and for what else is in force."""
    st.set_page_config(f"{name} · SASP", str(ui.ASSETS / "icon.png"), layout="wide")
    st.html(f"<style>{ui.asset('style.css')}</style>")
    require_owner()
    st.session_state.update({"page": name, "has-dialog": False})
    choose()
    script = ui.asset("history.js") + ui.asset("keys.js")
    st.container(key="script").html(f"<script>{script}</script>", unsafe_allow_javascript=True)
    with st.container(horizontal=True, vertical_alignment="center", key="steps"):
        st.html('<span class="sasp-brand">SASP</span>', width="content")
        for page in PAGES:
            with st.container(width="content", key="step-current" if page == name else None):
                link(page)
        st.html(f'<div class="sasp-quiet sasp-dataset">{escape(Path(dataset_path() or "").name)}</div>')
        end = st.container(width="content", key="current")
    in_force = st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="in-force")
    try:
        yield end, in_force
    except (SaspError, OSError) as error:
        ui.error(error)
        ways_back()


@contextmanager
def open_page(name: str, question: str, beside: "Callable[[Current], None] | None" = None) -> Iterator["Current"]:
    """A page that needs a dataset. It opens with the question that it answers, and acts on the current split."""
    with frame(name) as (header, in_force):
        with (title := st.container(horizontal=True, vertical_alignment="center")):
            ui.title(question, width="content")
        if not (path := dataset_path()):
            ui.note("No dataset is open yet. Choose a folder of images, or try the demo.")
            lead_to("Dataset", "Choose a dataset")
            st.stop()
        from sasp_core.dashboard.state.workspace import Workspace
        from sasp_core.dashboard.views.chooser import open_current, show_in_force

        show_in_force(in_force)
        (workspace := Workspace(path)).show_faults()
        current = open_current(workspace, header, in_force)
        if beside:
            with title:
                beside(current)
        yield current
