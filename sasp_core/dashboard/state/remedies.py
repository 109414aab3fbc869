"""Notices as pages word them: the facts, and the remedies as buttons or as a pointer to the page that has them."""

from collections.abc import Iterable, Sequence

import streamlit as st

from sasp_core.dashboard.state.address import change
from sasp_core.dashboard.widgets import markup
from sasp_core.dashboard.widgets.fixes import ON_PAGES
from sasp_core.fixes import Fix
from sasp_core.notices import Notice
from sasp_core.settings import Settings

_BUTTONS = {
    Fix.USE_HINTS: "Use the frame numbers, and cut long sequences into blocks",
    Fix.CUT_FRAMES: "Cut into blocks by frame number",
    Fix.CUT_GRAPH: "Cut where links are thinnest",
    Fix.FEWER_FOLDS: "Use fewer folds",
    Fix.ALLOW_UNEVEN: "Accept uneven folds",
    Fix.IGNORE_COLUMNS: "Ignore the columns that name individuals",
    Fix.RESPLIT: "Ignore the existing test set",
}
_BESIDE_BUTTONS = {fix: words for fix, words in ON_PAGES.items() if fix not in _BUTTONS}


def worded(notice: Notice, *, has_buttons: bool = False) -> str:
    return notice.worded(_BESIDE_BUTTONS if has_buttons else ON_PAGES)


def as_notes(notices: Sequence[Notice], *, has_buttons: bool = False) -> str:
    warnings = [worded(notice, has_buttons=has_buttons) for notice in notices if notice.is_warning]
    return markup.notes(warnings, [worded(one, has_buttons=has_buttons) for one in notices if not one.is_warning])


def show(notices: Sequence[Notice], *, has_buttons: bool = False) -> None:
    st.html(as_notes(notices, has_buttons=has_buttons))


def offer(notices: Iterable[Notice], settings: Settings) -> None:
    """A button for each remedy that would change the settings."""
    remedies = {remedy.fix: remedy for notice in notices for remedy in notice.remedies if remedy.fix in _BUTTONS}
    useful = [
        remedy
        for remedy in remedies.values()
        if any(getattr(settings, name) != value for name, value in remedy.settings.items() if value is not None)
    ]
    with st.container(horizontal=True):
        for remedy in useful:
            is_best = remedy.fix in (Fix.USE_HINTS, Fix.CUT_FRAMES)
            if st.button(_BUTTONS[remedy.fix], type="primary" if is_best else "secondary"):
                change(**remedy.settings)
                st.rerun()
