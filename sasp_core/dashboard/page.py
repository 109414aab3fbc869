"""The set-up that every page calls for itself, since a deep link runs a page without app.py.

All settings live in the URL. So they survive page changes and reloads, and each tab has its own.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

import streamlit as st

from sasp_core.dashboard import ui
from sasp_core.dashboard.gate import require_owner
from sasp_core.dashboard.launcher import DATASET_VARIABLE
from sasp_core.errors import SaspError, explain

if TYPE_CHECKING:
    from sasp_core.dashboard.workspace import Workspace

PAGES = {
    "Dataset": ("app.py", "folder_open"),
    "Audit": ("pages/Audit.py", "search"),
    "Tune": ("pages/Tune.py", "tune"),
    "Export": ("pages/Export.py", "output"),
    "Train": ("pages/Train.py", "model_training"),
    "Results": ("pages/Results.py", "insights"),
}


def dataset_path() -> str | None:
    return st.query_params.get("dataset") or os.environ.get(DATASET_VARIABLE)


def change(**values: object) -> None:
    """Set these in the URL; None removes one."""
    for name, value in values.items():
        if value in (None, ""):
            st.query_params.pop(name, None)
        else:
            st.query_params[name] = str(value)


def bound(widget: Callable[..., Any], label: str, name: str, *args: Any, **options: Any) -> Any:
    """A widget that writes its value to the URL as `name`. Give it the current value as its default."""
    key = f"{name}={st.query_params.get(name)}"
    return widget(label, *args, key=key, on_change=lambda: change(**{name: st.session_state[key]}), **options)


def choice(label: str, name: str, options: Sequence[str], **style: Any) -> str:
    """One of a few words of our own, kept in the URL. The first is the default."""
    current = st.query_params[name] if st.query_params.get(name) in options else options[0]
    bound(
        st.segmented_control,
        label,
        name,
        options,
        default=current,
        required=True,
        label_visibility="collapsed",
        **style,
    )
    return current


def link(page: str, label: str | None = None) -> None:
    file, icon = PAGES[page]
    st.page_link(file, label=label or page, icon=f":material/{icon}:", query_params=st.query_params.to_dict())


def lead_to(page: str, label: str) -> None:
    with st.container(key=f"next-{page}", width="content"):
        link(page, label)


@contextmanager
def errors_shown() -> Iterator[None]:
    try:
        yield
    except (SaspError, OSError) as error:
        ui.note(explain(error), "error")


@contextmanager
def frame(name: str) -> Iterator[None]:
    st.set_page_config(f"{name} · SASP", str(ui.ASSETS / "icon.png"), layout="wide")
    st.html(f"<style>{ui.asset('style.css')}</style>")
    require_owner()
    with st.container(horizontal=True, vertical_alignment="center", key="steps"):
        st.html('<span class="sasp-brand">SASP</span>', width="content")
        for page in PAGES:
            with st.container(width="content", key="step-current" if page == name else None):
                link(page)
        st.html(f'<div class="sasp-quiet sasp-dataset">{escape(Path(dataset_path() or "").name)}</div>')
    with errors_shown():
        yield


@contextmanager
def open_page(name: str, question: str, answer: str = "") -> Iterator["Workspace"]:
    """A page that needs a dataset. It opens with the question that it answers."""
    with frame(name):
        ui.title(question, answer)
        if not (path := dataset_path()):
            ui.note("No dataset is open yet. Choose a folder of images, or try the demo.")
            lead_to("Dataset", "Choose a dataset")
            st.stop()
        from sasp_core.dashboard.workspace import Workspace

        yield Workspace(path)
