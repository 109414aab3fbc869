"""The settings of a split, and the ways out when one is impossible."""

import streamlit as st

from sasp_core.dashboard.state.address import bound, change
from sasp_core.dashboard.widgets import ui
from sasp_core.settings import MAX_FOLDS, Settings, switches_for

_METHODS = {"sasp": "SASP", "paper": "The paper's Algorithm 1", "random": "Random"}
_STRICTNESS = {"links": "More of the same", "scenes": "New objects or patients", "domains": "New sites"}
_QUESTION = "What will be new to the model?"
_TERMS = {"links": (), "scenes": ("scene",), "domains": ("domain",)}
_CUTS = {"frames": "Blocks by frame number", "graph": "Where links are thinnest"}


def strictness(settings: Settings) -> None:
    if settings.method != "sasp":
        ui.text(f"These folds are for comparison, and may leak. Method: {_METHODS[settings.method]}.", width="content")
        st.button("Make SASP's folds instead", on_click=change, kwargs={"method": None})
        return
    key = f"strictness-{settings.strictness}"
    ui.text(_QUESTION, width="content")
    st.segmented_control(
        _QUESTION,
        list(_STRICTNESS),
        default=settings.strictness,
        format_func=_STRICTNESS.__getitem__,
        required=True,
        key=key,
        on_change=lambda: change(**switches_for(st.session_state[key])),
        label_visibility="collapsed",
    )


def about_strictness(settings: Settings) -> tuple[str, ...]:
    return _TERMS[settings.strictness]


def settings_menu(settings: Settings, *, has_test_set: bool) -> None:
    shape = f"Ratios {settings.as_text()['ratios']}" if settings.ratios else f"{settings.folds or 5} folds"
    with st.popover(f"{shape}: change", icon=":material/settings:", key="split-settings"), st.container(width=400):
        by_ratio = settings.ratios is not None
        st.segmented_control(
            "Shape",
            ["K folds", "Train, val, test"],
            default="Train, val, test" if by_ratio else "K folds",
            required=True,
            key=f"shape-{by_ratio}",
            on_change=lambda: change(ratios=None if by_ratio else "70,20,10", folds=None, test=None),
        )
        with st.container(horizontal=True):
            if by_ratio:
                bound(st.text_input, "Ratios", "ratios", settings.as_text()["ratios"])
            else:
                bound(st.number_input, "Folds", "folds", 2, MAX_FOLDS, settings.folds or 5)
                bound(st.number_input, "Test share", "test", 0.0, 0.99, min(settings.test or 0.0, 0.99), 0.05)
            bound(st.number_input, "Seed", "seed", 0, 2**31 - 2, min(settings.seed, 2**31 - 2))
        if has_test_set and not settings.resplit:
            ui.text("The dataset has a test set, which decides the test share unless you ignore it below.", quiet=True)
        bound(
            st.selectbox,
            "Method",
            "method",
            list(_METHODS),
            list(_METHODS).index(settings.method),
            format_func=_METHODS.get,
        )
        at = list(_CUTS).index(settings.cut) if settings.cut else None
        cut = bound(
            st.selectbox,
            "How to cut clusters that are too large for a fold",
            "cut",
            list(_CUTS),
            index=at,
            format_func=_CUTS.get,
            placeholder="Whichever is cheapest",
        )
        if cut:
            st.button("Choose for me", on_click=change, kwargs={"cut": None}, type="tertiary")
        bound(st.toggle, "Link images that share pixels", "overlap", settings.overlap)
        bound(st.toggle, "Ignore the existing test set", "resplit", settings.resplit)
        bound(st.toggle, "Keep large clusters whole, and accept uneven folds", "allow_uneven", settings.allow_uneven)
