"""Notices as pages word them: the facts, and the remedies as buttons or as a pointer to the page that has them."""

from collections.abc import Iterable, Sequence

import streamlit as st

from sasp_core.dashboard.state.address import TUNED, change
from sasp_core.dashboard.widgets import markup
from sasp_core.notices import Fix, Notice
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
_SENTENCES = {
    Fix.ADD_IMAGES: "Images of other scenes would help most.",
    Fix.NO_HINTS: "You can turn this off on the Dataset page.",
    Fix.RAISE_TAU: "A higher τ would help.",
    Fix.REPAIR: "You can mend it on the Audit page.",
    Fix.EXTEND: "Bringing it up to date places the new images, and moves no old one.",
    Fix.LIST_THEM: "Give each a fold in the table, or the fold “dropped”.",
    Fix.COPY_IMAGES: "Copy the images if the result is to move to another machine.",
}


def worded(notice: Notice, *, has_buttons: bool = False) -> str:
    sentences = [_SENTENCES[remedy.fix] for remedy in notice.remedies if remedy.fix in _SENTENCES]
    offers = [_BUTTONS[remedy.fix].lower() for remedy in notice.remedies if remedy.settings and remedy.fix in _BUTTONS]
    if offers and not has_buttons:
        sentences.append(f"On Tune, you can {', or '.join(offers)}.")
    return " ".join([notice.statement, *sentences])


def as_notes(notices: Sequence[Notice], *, has_buttons: bool = False) -> str:
    warnings = [worded(notice, has_buttons=has_buttons) for notice in notices if notice.is_warning]
    return markup.notes(warnings, [worded(one, has_buttons=has_buttons) for one in notices if not one.is_warning])


def show(notices: Sequence[Notice]) -> None:
    st.html(as_notes(notices))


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
                change(**remedy.settings, **TUNED)
                st.rerun()
