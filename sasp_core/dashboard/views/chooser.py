"""The header's controls: the current split, and all else that is in force, each with a way to remove it."""

from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any

import streamlit as st

from sasp_core.dashboard.state import jobs
from sasp_core.dashboard.state.address import choices, choose, put_in_force, sound_settings
from sasp_core.dashboard.state.choices import Choices
from sasp_core.dashboard.state.current import Current
from sasp_core.dashboard.state.navigation import go_to, saved_split
from sasp_core.dashboard.state.workspace import Workspace
from sasp_core.dashboard.widgets import ui
from sasp_core.links.verdicts import Judged, read_verdicts
from sasp_core.settings import GroupSource
from sasp_core.words import counted, markdown_text

_LABELS = {
    "tau": "τ {}",
    "folds": "{} folds",
    "test": "Test share {}",
    "test_where": "Test set: {}",
    "balance": "Balanced by {}",
    "pin": "Pins from {}",
    "dedupe": "One of each set of copies",
    "resplit": "Existing test set ignored",
    "links_only": "Split for more of the same",
    "whole_domains": "Split for new sites",
    "allow_uneven": "Uneven folds accepted",
    "hints": "Names and tags ignored",
    "overlap": "Folds ignore shared pixels",
    "masks": "Masks read as pictures",
    "groups": "Groups from {}",
    "group_column": "Groups by {}",
    "group_pattern": "Groups by names like {}",
    "embeddings": "Embeddings from {}",
    "mend": "Repaired",
    "extend": "Extended to new images",
    "against": "Audit checks against {}",
    "audit_overlap": "Audit ignores shared pixels",
}
_PATHS = ("pin", "groups", "against", "embeddings", "embedder", "verdicts")


def described(values: Mapping[str, str]) -> Iterator[tuple[str, list[str]]]:
    """In words, each with the names that it stands for. The settings that give groups make sense only together."""

    def label(name: str) -> str:
        value = PurePath(values[name]).name if name in _PATHS else values[name].replace("\n", ", ")
        title = name.replace("_", " ").capitalize()
        return _LABELS.get(name, f"{title}: {{}}").format(_short(value)) if value else f"{title}: the default"

    if of_groups := [name for name in GroupSource().settings if values.get(name)]:
        yield ", ".join(map(label, of_groups)), of_groups
    yield from ((label(name), [name]) for name in values if name not in GroupSource().settings)


def _short(text: str, limit: int = 44) -> str:
    return text if len(text) <= limit else f"…{text[1 - limit :]}"


def show_in_force(place: Any) -> None:
    """It needs no dataset, so a setting that keeps one from opening can be removed too."""
    address = choices().address
    names = [*sound_settings(address)[0].as_text(), "mend", "extend", "against"]
    names += ["audit_overlap"] * (address.get("audit_overlap") == "False")
    with place:
        for label, own in described({name: address[name] for name in names if name in address}):
            st.button(
                markdown_text(label),
                f"remove-{own[0]}",
                "In force. Click to remove it.",
                put_in_force,
                kwargs=dict.fromkeys(own),
                icon=":material/close:",
                icon_position="right",
            )


def open_current(workspace: Workspace, header: Any, in_force: Any) -> Current:
    before = choices()
    choose(lambda chosen: chosen.settled(workspace.dataset.has_own_split))
    if choices() != before:
        st.rerun()  # so that the header and its links hold it
    current = Current(workspace)
    title = f"Current: **{markdown_text(_short(current.name))}**"
    with header, st.popover(title, key="current-split"), st.container(width=380):
        ui.text("Audit, Export, Train and Results all act on this split. It changes only when you say so.", quiet=True)
        if workspace.dataset.has_own_split:
            is_own = current.source == "own" and not current.repair
            st.button(
                "The dataset's own split", on_click=choose, args=(Choices.use_own,), disabled=is_own, width="stretch"
            )
        is_current = current.choices.is_draft_current
        st.button("The folds on Tune", on_click=choose, args=(Choices.adopt,), disabled=is_current, width="stretch")
        saved_split("A saved split, or a table", "header", is_extended=False)
    with in_force:
        _verdicts(workspace)
    return current


def _verdicts(workspace: Workspace) -> None:
    if not (verdicts := read_verdicts(workspace.settings.verdicts)):
        return
    if (job := workspace.evidence_job).is_running:
        jobs.rerun_after(job)
        return
    count = 0 if job.error else len(Judged(job.result.features, verdicts).verdicts)
    label, hint = f"Your verdicts on {counted(count, 'pair')}", "In force. Click to see them, or to withdraw one."
    if count and st.button(label, help=hint, icon=":material/edit:", icon_position="right"):
        go_to("Audit", pairs="verdicts")
