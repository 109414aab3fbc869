"""Links between the pages, and the ways on after an error."""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from sasp_core.dashboard.state.address import RULES, TUNED, change
from sasp_core.dashboard.widgets import ui
from sasp_core.errors import SaspError
from sasp_core.settings import GroupSource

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


def what_next(words: str, page: str = "", label: str = "") -> None:
    """The end of a page."""
    with st.container(horizontal=True, vertical_alignment="center", border=True, key="what-next"):
        ui.note(words, above="What next?")
        if page:
            lead_to(page, label)


@contextmanager
def errors_shown() -> Iterator[None]:
    try:
        yield
    except (SaspError, OSError) as error:
        ui.error(error)


def ways_back() -> None:
    """After an error that ends the page."""
    with st.container(horizontal=True, vertical_alignment="center"):
        if st.query_params.keys() & {"mend", "extend"} or st.query_params.get("use") == "file":
            st.button("Use the folds on Tune instead", on_click=change, kwargs=TUNED)
        if st.query_params.keys() & set(RULES):
            st.button("Forget the rules", on_click=change, kwargs=dict.fromkeys(RULES))
        if st.session_state["page"] != "Dataset":
            link("Dataset", "Change the dataset, or how it is read")
        elif st.query_params.keys() & GroupSource().settings.keys():
            st.button("Forget these groups", on_click=change, kwargs=GroupSource().settings)
