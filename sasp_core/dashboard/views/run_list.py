"""The list of runs, or of comparisons, where each can be opened, renamed and deleted."""

import time
from collections.abc import Mapping

import streamlit as st

from sasp_core.dashboard.state import address
from sasp_core.dashboard.state.navigation import errors_shown
from sasp_core.dashboard.views.run_status import STATES, is_active, score_of, state_of
from sasp_core.dashboard.widgets import ui
from sasp_core.training.comparison import Comparison
from sasp_core.training.deleting import delete
from sasp_core.training.names import MAX_NAME, rename
from sasp_core.training.runs import Run
from sasp_core.words import counted, few

_ROWS = 6
_WIDTHS = (3, 1.2, 5, 1.8, 1.9, 3)


def show(stored: Mapping[str, Run | Comparison], chosen: str, name: str) -> None:
    """`name` is the part of the address that says which is open."""
    with st.container(border=True, gap="xsmall", key="runs"):
        has_scores = isinstance(stored[chosen], Run)
        headings = ("Name", "State", "Settings", "Score" if has_scores else "Seeds done", "Started", "")
        for column, heading in zip(st.columns(_WIDTHS), headings, strict=True):
            with column:
                ui.text(heading, quiet=True)
        for key in ui.paged(list(stored), _ROWS, name):
            *cells, actions = st.columns(_WIDTHS, vertical_alignment="center")
            with errors_shown():  # a damaged one can still be deleted
                for at, (column, words) in enumerate(zip(cells, _facts(stored[key]), strict=True)):
                    with column:
                        ui.text(words, quiet=at in (2, 4))
            with actions, st.container(horizontal=True, horizontal_alignment="right", vertical_alignment="center"):
                label = "Shown" if key == chosen else "Show"
                st.button(
                    label,
                    f"show-{key}",
                    on_click=address.change,
                    kwargs={name: key},
                    type="tertiary",
                    disabled=key == chosen,
                )
                _renaming(stored[key], key)
                _deleting(stored[key], key)


def after_deleting() -> None:
    if words := st.session_state.pop("deleted", ""):
        ui.note(words, is_small=True)


def _facts(stored: Run | Comparison) -> list[str]:
    first = stored.runs[0]
    about, options = first.about, first.options
    budget = f"{about['Model']}, {counted(options.epochs, 'epoch')}, {options.side} px"
    if isinstance(stored, Run):
        settings, score = f"{about['Method']}, {budget}, {about['Validated on']}", score_of(stored)
    else:
        settings = f"{len(stored.arms)} arms, {budget}"
        score = f"{len(stored.finished_seeds)} of {len(stored.spec.seeds)}"
    date = time.strftime("%Y-%m-%d %H:%M", time.localtime(first.made))
    return [stored.title, STATES[state_of(stored)], settings, score or "–", date]


def _renaming(stored: Run | Comparison, key: str) -> None:
    key = f"rename-{key}-{stored.title}"  # so that it closes once the name has changed
    with st.popover("Rename", type="tertiary", key=key), st.form(f"form-{key}", border=False, width=360):
        name = st.text_input("New name", stored.title, max_chars=MAX_NAME)
        if st.form_submit_button("Save", type="primary"):
            with errors_shown():
                rename(stored.folder, name)
                st.rerun()


def _deleting(stored: Run | Comparison, key: str) -> None:
    title = stored.title
    with st.popover("Delete", type="tertiary", key=f"delete-{key}"), st.container(width=360):
        if is_active(stored):
            ui.text(f"“{title}” is still training. Stop it first.")
            return
        ui.text(f"Delete “{title}”, with its weights and scores? This cannot be undone.")
        if st.button("Delete for good", key=f"confirm-{key}", type="primary", icon=":material/delete:"):
            with errors_shown():
                kept = delete(stored)
                staying = f" These are not as SASP wrote them, and stay in {stored.folder}: {few(kept)}."
                st.session_state["deleted"] = f"“{title}” is deleted." + staying * bool(kept)
                st.rerun()
