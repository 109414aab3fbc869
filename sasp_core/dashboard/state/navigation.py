"""Links between the pages, and the ways on after an error."""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from sasp_core.dashboard.state.address import change, choices, choose, dataset_path, seen
from sasp_core.dashboard.state.choices import RULES
from sasp_core.dashboard.widgets import ui
from sasp_core.errors import SaspError

PAGES = {
    "Dataset": ("app.py", "folder_open"),
    "Audit": ("pages/Audit.py", "search"),
    "Tune": ("pages/Tune.py", "tune"),
    "Export": ("pages/Export.py", "output"),
    "Train": ("pages/Train.py", "model_training"),
    "Results": ("pages/Results.py", "insights"),
}


def link(page: str, label: str | None = None) -> None:
    """A link changes the page, and nothing else."""
    file, icon = PAGES[page]
    st.page_link(file, label=label or page, icon=f":material/{icon}:", query_params=dict(choices().address))


def go_to(page: str, **view: str | None) -> None:
    change(**view)
    st.switch_page(PAGES[page][0], query_params=dict(choices().address))


def lead_to(page: str, label: str) -> None:
    with st.container(key=f"next-{page}-{label}", width="content"):
        link(page, label)


def what_next(words: str, page: str = "", label: str = "", **view: str) -> None:
    """The end of a page. `view` says what the next is to open, such as a run."""
    with st.container(horizontal=True, vertical_alignment="center", border=True, key="what-next"):
        ui.note(words, above="What next?")
        if page and not view:
            lead_to(page, label)
        elif page and st.button(label, type="primary", icon=f":material/{PAGES[page][1]}:"):
            go_to(page, **view)


@contextmanager
def errors_shown() -> Iterator[None]:
    try:
        yield
    except (SaspError, OSError) as error:
        ui.error(error)


def ways_back() -> None:
    """After an error that ends the page. The header can remove whatever else is in force."""
    with st.container(horizontal=True, vertical_alignment="center"):
        if choices().source == "file" and st.session_state["page"] != "Dataset":
            saved_split("Correct the saved split's path", "fault", is_extended=choices().is_extended)
            st.button("Forget that split", on_click=_forget_split)
        elif st.session_state["page"] != "Dataset":
            link("Dataset", "Change the dataset, or how it is read")
        if seen().keys() & set(RULES):
            st.button("Forget the rules", on_click=change, kwargs=dict.fromkeys(RULES))


def _forget_split() -> None:
    """So that a mistyped path does not cost the split that was current before it."""
    if earlier := st.session_state.pop(f"before-saved-{dataset_path()}", None):
        choose(lambda now: now.use_split_of(earlier))
    else:
        change(split=None, extend=None, mend=None)


def saved_split(label: str, place: str, *, is_extended: bool) -> None:
    """A path that becomes the current split."""
    now = choices()
    shown = now.address.get("split", "") if now.source == "file" and now.is_extended >= is_extended else ""
    key = f"saved-{place}-{shown}"

    def use() -> None:
        if path := st.session_state[key].strip("\"' "):
            if place != "fault":
                st.session_state[f"before-saved-{dataset_path()}"] = choices()
            choose(lambda before: before.use_file(path, is_extended=is_extended))

    hint = "A split's folder" if is_extended else "A split's folder, or a CSV of image and fold"
    st.text_input(label, shown, key=key, on_change=use, placeholder=hint)
