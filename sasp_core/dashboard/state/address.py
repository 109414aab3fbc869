"""The page's address, which mirrors the tab's choices so that they survive a reload and can be sent as a link."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import streamlit as st

from sasp_core.dashboard.server.launcher import DATASET_VARIABLE
from sasp_core.dashboard.state.choices import Choices
from sasp_core.dashboard.widgets import ui
from sasp_core.errors import SaspError
from sasp_core.settings import Settings


def dataset_path() -> str | None:
    return st.query_params.get("dataset") or os.environ.get(DATASET_VARIABLE)


def choices() -> Choices:
    """The address is read once for each dataset. After that the tab knows better than an entry of its history."""
    known = st.session_state.setdefault("choices", {})
    return known.setdefault(dataset_path(), Choices(st.query_params.to_dict()))


def choose(event: Callable[[Choices], Choices] = lambda same: same) -> None:
    """Take one step of the state machine, and bring the address up to date."""
    st.session_state["choices"][dataset_path()] = after = event(choices())
    if st.query_params.to_dict() != after.address:
        st.query_params.from_dict(dict(after.address))


def put_in_force(**values: object) -> None:
    choose(lambda before: before.set(**values))


def _is_drafting() -> bool:
    return st.session_state.get("page") == "Tune"


def seen() -> Mapping[str, str]:
    """What this page's controls show."""
    return choices().draft if _is_drafting() else choices().address


def change(**values: object) -> None:
    """What a control of this page does. On Tune, settings go to the draft. None removes a value."""
    edits = {name: values.pop(name) for name in list(values) if _is_drafting() and name in Settings.keywords()}
    choose(lambda before: before.set(**values).edit(**edits))


def typed_path(name: str, default: str = "") -> str:
    return seen().get(name, default).strip("\"' ") or default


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

    It starts afresh when that value changes, or its `identity`. A value that would make the settings wrong is not
    written, and the reason shows under the widget.
    """
    key = f"{name}={seen().get(name)}{options.pop('identity', '')}"

    def fault() -> str | None:
        others = {other: value for other, value in seen().items() if other != name}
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
    bound(st.text_input, label, name, seen().get(name, default), identity=default, **style)
    return typed_path(name, default)


def toggle(label: str, name: str) -> bool:
    return bool(bound(st.toggle, label, name, seen().get(name) == "True"))


def number(label: str, name: str, default: Any, lowest: Any, highest: Any, **style: Any) -> Any:
    try:
        value = min(max(lowest, type(default)(seen().get(name, default))), highest)
    except ValueError:
        value = default
    return bound(st.number_input, label, name, lowest, highest, value, **style)


def select(label: str, name: str, options: Sequence[str], **style: Any) -> str:
    """The first is the default."""
    current = seen().get(name)
    if current and current not in options and style.get("accept_new_options"):
        options = [*options, current]
    at = options.index(current) if current in options else 0
    bound(st.selectbox, label, name, options, at, **style)
    return options[at]


def choice(label: str, name: str, options: Sequence[str], **style: Any) -> str:
    """One of a few words of our own. The first is the default."""
    current = seen()[name] if seen().get(name) in options else style.pop("default", options[0])
    style = {"label_visibility": "collapsed", **style, "default": current}
    bound(st.segmented_control, label, name, options, required=True, **style)
    return current


def tabs(name: str, titles: Sequence[str]) -> Sequence[Any]:
    current, key = seen().get(name), f"tabs-{name}"
    default = current if current in titles else None
    return st.tabs(titles, default=default, key=key, on_change=lambda: change(**{name: st.session_state[key]}))


def several(label: str, name: str, options: Sequence[str], default: Sequence[str] = (), **style: Any) -> list[str]:
    chosen = [one for one in seen().get(name, "").split("\n") if one in options] or list(default)
    key = f"{name}={seen().get(name)}{default}"
    return st.multiselect(
        label, options, chosen, key=key, on_change=lambda: change(**{name: "\n".join(st.session_state[key])}), **style
    )


def guarded_text(label: str, name: str, may_be_linked: Callable[[str], bool], **style: Any) -> str:
    """A path that only this tab keeps, unless a link may hold it."""
    kept, linked = st.session_state.setdefault("kept", {}), typed_path(name)
    value = linked if linked and may_be_linked(linked) else kept.get(name, "")
    key = f"guarded-{name}={value}"

    def write() -> None:
        typed = st.session_state[key].strip("\"' ")
        kept[name] = "" if may_be_linked(typed) else typed
        change(**{name: None if kept[name] else typed})

    st.text_input(label, value, key=key, on_change=write, **style)
    return str(value)
