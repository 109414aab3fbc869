"""The page's address. It holds the choices, so that they survive page changes and reloads, and each tab has its own."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import streamlit as st

from sasp_core.dashboard.server.launcher import DATASET_VARIABLE
from sasp_core.dashboard.widgets import ui
from sasp_core.errors import SaspError
from sasp_core.settings import Settings

TUNED = {"use": "tuned", "mend": None, "extend": None}
"""The changes that make the folds on Tune the current split."""
RULES = ("test_where", "pin", "balance", "dedupe")
OF_TUNE = ("folds", "ratios", "test", "tau", "method", "cut", "resplit", "links_only", "whole_domains", "seed", *RULES)


def dataset_path() -> str | None:
    return st.query_params.get("dataset") or os.environ.get(DATASET_VARIABLE)


def typed_path(name: str, default: str = "") -> str:
    return st.query_params.get(name, default).strip("\"' ") or default


def change(**values: object) -> None:
    """Set these; None removes one. Changing how folds are made makes those folds current."""
    for name, value in ({**TUNED, **values} if values.keys() & set(OF_TUNE) else values).items():
        if value in (None, ""):
            st.query_params.pop(name, None)
        else:
            st.query_params[name] = str(value)


def sound_settings(values: Mapping[str, object]) -> tuple[Settings, dict[str, str]]:
    """The settings without those that are wrong, and what is wrong with each of those."""
    # A link must not be able to make the server contact another machine.
    given = {name: value for name, value in values.items() if name in Settings.keywords() and name != "ray"}
    sound: dict[str, object] = {}
    faults = {}
    for name, value in given.items():
        try:
            Settings.among({**sound, name: value})
        except SaspError as error:
            faults[name] = str(error)
        else:
            sound[name] = value
    return Settings.among(sound), faults


def bound(widget: Callable[..., Any], label: str, name: str, *args: Any, **options: Any) -> Any:
    """A widget that writes its value to the address as `name`. Give it the current value as its default.

    A value that would make the settings wrong is not written, and the reason shows under the widget.
    """
    key = f"{name}={st.query_params.get(name)}"

    def fault() -> str | None:
        others = {other: value for other, value in st.query_params.to_dict().items() if other != name}
        value = st.session_state.get(key)
        return sound_settings({**others, name: value})[1].get(name) if value not in (None, "") else None

    def write() -> None:
        if name not in Settings.keywords() or not fault():
            change(**{name: st.session_state[key]})

    is_typed = getattr(widget, "__name__", "") == "text_input"
    if not is_typed or name not in Settings.keywords():
        return widget(label, *args, key=key, on_change=write, **options)
    with st.container(gap="xsmall"):
        value = widget(label, *args, key=key, on_change=write, **options)
        if reason := fault():
            ui.note(reason, "error", is_small=True)
    return value


def text(label: str, name: str, default: str = "", **style: Any) -> str:
    bound(st.text_input, label, name, st.query_params.get(name, default), **style)
    return typed_path(name, default)


def toggle(label: str, name: str) -> bool:
    return bool(bound(st.toggle, label, name, st.query_params.get(name) == "True"))


def number(label: str, name: str, default: Any, lowest: Any, highest: Any, **style: Any) -> Any:
    try:
        value = min(max(lowest, type(default)(st.query_params.get(name, default))), highest)
    except ValueError:
        value = default
    return bound(st.number_input, label, name, lowest, highest, value, **style)


def select(label: str, name: str, options: Sequence[str], **style: Any) -> str:
    """The first is the default."""
    current = st.query_params.get(name)
    if current and current not in options and style.get("accept_new_options"):
        options = [*options, current]
    at = options.index(current) if current in options else 0
    bound(st.selectbox, label, name, options, at, **style)
    return options[at]


def choice(label: str, name: str, options: Sequence[str], **style: Any) -> str:
    """One of a few words of our own. The first is the default."""
    current = st.query_params[name] if st.query_params.get(name) in options else style.pop("default", options[0])
    style = {"label_visibility": "collapsed", **style, "default": current}
    bound(st.segmented_control, label, name, options, required=True, **style)
    return current


def tabs(name: str, titles: Sequence[str]) -> Sequence[Any]:
    current, key = st.query_params.get(name), f"tabs-{name}"
    default = current if current in titles else None
    return st.tabs(titles, default=default, key=key, on_change=lambda: change(**{name: st.session_state[key]}))


def several(label: str, name: str, options: Sequence[str], default: Sequence[str] = (), **style: Any) -> list[str]:
    chosen = [one for one in st.query_params.get(name, "").split("\n") if one in options] or list(default)
    key = f"{name}={st.query_params.get(name)}{default}"
    return st.multiselect(
        label, options, chosen, key=key, on_change=lambda: change(**{name: "\n".join(st.session_state[key])}), **style
    )


def private_text(label: str, name: str, **style: Any) -> str:
    """Kept for this tab, and not in the address: a link must not be able to load a checkpoint, which runs code."""
    kept = st.session_state.setdefault("kept", {})
    kept[name] = st.text_input(label, kept.get(name, ""), key=f"private-{name}", **style)
    return str(kept[name]).strip("\"' ")
