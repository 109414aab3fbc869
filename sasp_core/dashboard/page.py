"""The set-up that every page runs for itself, since a deep link runs a page without app.py."""

from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

import streamlit as st

from sasp_core.dashboard import ui
from sasp_core.dashboard.address import TUNED, change, dataset_path
from sasp_core.dashboard.gate import require_owner
from sasp_core.errors import SaspError
from sasp_core.settings import GroupSource

if TYPE_CHECKING:
    from sasp_core.dashboard.current import Current

PAGES = {
    "Dataset": ("app.py", "folder_open"),
    "Audit": ("pages/Audit.py", "search"),
    "Tune": ("pages/Tune.py", "tune"),
    "Export": ("pages/Export.py", "output"),
    "Train": ("pages/Train.py", "model_training"),
    "Results": ("pages/Results.py", "insights"),
}


def link(page: str, label: str | None = None, **changes: str | None) -> None:
    file, icon = PAGES[page]
    address = {name: value for name, value in (st.query_params.to_dict() | changes).items() if value is not None}
    st.page_link(file, label=label or page, icon=f":material/{icon}:", query_params=address)


def lead_to(page: str, label: str, **changes: str | None) -> None:
    with st.container(key=f"next-{page}-{len(label)}", width="content"):
        link(page, label, **changes)


@contextmanager
def errors_shown() -> Iterator[None]:
    try:
        yield
    except (SaspError, OSError) as error:
        ui.error(error)


@contextmanager
def frame(name: str) -> Iterator[Any]:
    """Yields the end of the header."""
    st.set_page_config(f"{name} · SASP", str(ui.ASSETS / "icon.png"), layout="wide")
    st.html(f"<style>{ui.asset('style.css')}</style>")
    require_owner()
    st.session_state.update({"page": name, "has-dialog": False})
    with st.container(horizontal=True, vertical_alignment="center", key="steps"):
        st.html('<span class="sasp-brand">SASP</span>', width="content")
        for page in PAGES:
            with st.container(width="content", key="step-current" if page == name else None):
                link(page)
        st.html(f'<div class="sasp-quiet sasp-dataset">{escape(Path(dataset_path() or "").name)}</div>')
        end = st.container(width="content", key="current")
    try:
        yield end
    except (SaspError, OSError) as error:
        ui.error(error)
        ways_back()


def ways_back() -> None:
    """After an error that ends the page."""
    with st.container(horizontal=True, vertical_alignment="center"):
        if st.query_params.keys() & {"mend", "extend"} or st.query_params.get("use") == "file":
            st.button("Use the folds on Tune instead", on_click=change, kwargs=TUNED)
        if st.session_state["page"] != "Dataset":
            link("Dataset", "Change the dataset, or how it is read")
        elif st.query_params.keys() & GroupSource().settings.keys():
            st.button("Forget these groups", on_click=change, kwargs=GroupSource().settings)


@contextmanager
def open_page(name: str, question: str, answer: str = "") -> Iterator["Current"]:
    """A page that needs a dataset. It opens with the question that it answers, and acts on the current split."""
    with frame(name) as header:
        ui.title(question, answer)
        if not (path := dataset_path()):
            ui.note("No dataset is open yet. Choose a folder of images, or try the demo.")
            lead_to("Dataset", "Choose a dataset")
            st.stop()
        from sasp_core.dashboard.chooser import open_current
        from sasp_core.dashboard.workspace import Workspace

        yield open_current(Workspace(path), header, name)
