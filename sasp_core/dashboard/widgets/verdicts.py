"""Giving a verdict on a pair, saying what it changed, and taking it back."""

from collections.abc import Mapping
from dataclasses import dataclass

import streamlit as st

from sasp_core.dashboard.widgets import ui
from sasp_core.links.analysis import Analysis
from sasp_core.links.edges import Link
from sasp_core.links.verdicts import Verdict, pair_of, set_verdict
from sasp_core.words import short_names

_VERDICTS: tuple[Verdict, ...] = ("same", "different")


@dataclass(frozen=True)
class _Given:
    digests: tuple[str, str]
    names: str
    before: Verdict | None
    after: Verdict | None
    page: str
    counts: Mapping[str, int]  # that the page showed before


def buttons(analysis: Analysis, pair: Link, key: str, *, has_keys: bool = False) -> None:
    """Pressing the verdict that stands withdraws it."""
    digests = pair_of(*analysis.features.sha256[[pair.a, pair.b]].astype(str))
    before = analysis.judged.verdicts.get(digests)
    if digests[0] == digests[1] or not (pair.kind.can_be_denied or before):
        return

    def give(verdict: Verdict | None) -> None:
        set_verdict(*digests, verdict)
        names = " and ".join(short_names([analysis.dataset.own_name(row) for row in (pair.a, pair.b)]))
        state = st.session_state
        state["verdict"] = _Given(digests, names, before, verdict, state["page"], state.get("counts", {}))
        state["is-judged"] = True

    for verdict in _VERDICTS:
        st.button(
            verdict.capitalize(),
            key=f"{key}-{verdict}",
            type="primary" if verdict == before else "secondary",
            shortcut=verdict[0] if has_keys else None,
            on_click=give,
            args=(None if verdict == before else verdict,),
        )


def say_what_changed(counts: Mapping[str, int]) -> None:
    """`counts` are what this page shows that a verdict can change."""
    st.session_state["counts"], st.session_state["is-judged"] = counts, False
    given: _Given | None = st.session_state.get("verdict")
    with st.container(horizontal=True, vertical_alignment="center", wrap=False, key="verdict-given"):
        if not given or given.page != st.session_state["page"]:
            return

        def undo() -> None:
            set_verdict(*given.digests, given.before)
            del st.session_state["verdict"]

        moved = [
            f"{name}: {given.counts[name]:,} → {now:,}."
            for name, now in counts.items()
            if given.counts.get(name, now) != now
        ]
        what = (
            f"{given.names} are marked {given.after}." if given.after else f"The verdict on {given.names} is withdrawn."
        )
        ui.text(" ".join([what, *(moved or [f"That changes none of: {', '.join(counts).lower()}."])]))
        st.button("Undo", on_click=undo, icon=":material/undo:", shortcut="U", type="primary")
        st.button("Close", on_click=st.session_state.pop, args=("verdict",), type="tertiary")
