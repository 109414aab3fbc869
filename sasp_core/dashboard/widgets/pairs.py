"""Pairs of images, with the buttons that give a verdict on them."""

from collections.abc import Sequence

import streamlit as st

from sasp_core.audits.first_proof import Proof
from sasp_core.dashboard.widgets import ui, verdicts
from sasp_core.dataset.model import Dataset
from sasp_core.links.analysis import Analysis
from sasp_core.links.edges import Link
from sasp_core.links.similar import SIMILAR
from sasp_core.links.sources.overlap import OVERLAP
from sasp_core.reports.charts import pictures
from sasp_core.words import counted, short_names

_LARGE = 560


def show_pairs(analysis: Analysis, pairs: Sequence[Link], key: str, *, columns: int = 2) -> None:
    for start in range(0, len(pairs), columns):
        for column, pair in zip(st.columns(columns), pairs[start : start + columns], strict=False):
            shown = pictures.pair(analysis.features, pair.a, pair.b)
            with column.container(border=True):
                with st.container(horizontal=True, vertical_alignment="center"):
                    ui.text(_title(pair, shown))
                    verdicts.buttons(analysis, pair, f"{key}-{pair.a}-{pair.b}-{'-'.join(pair.folds)}")
                _pictures(analysis, pair, shown, is_large=False)


def step_through(analysis: Analysis, pairs: Sequence[Link], key: str) -> None:
    """One pair at a time, large. The arrow keys step, and S and D judge."""
    place = f"place-{key}"
    at = st.session_state[place] = min(st.session_state.get(place, 1), len(pairs))

    def step(by: int) -> None:
        st.session_state[place] = (at - 1 + by) % len(pairs) + 1

    pair = pairs[at - 1]
    shown = pictures.pair(analysis.features, pair.a, pair.b, _LARGE)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.button("Back", key="pair-back", shortcut="Left", on_click=step, args=(-1,))
        st.button("Next", key="pair-next", shortcut="Right", on_click=step, args=(1,))
        st.number_input("Pair", 1, len(pairs), key=place, width=80, label_visibility="collapsed")
        ui.text(f"of {counted(len(pairs), 'pair')}.  {_title(pair, shown)}")
        verdicts.buttons(analysis, pair, "pair", has_keys=True)
    _pictures(analysis, pair, shown, is_large=True)


def show_first(dataset: Dataset, proof: Proof) -> None:
    shown = pictures.aligned(dataset, *proof.rows, proof.transform, _LARGE)
    words = "Yellow outlines what these two images share. SASP is still counting how many more there are."
    ui.note(words, "error", above=f"{dataset.root.name}, the dataset's own split.", headline="A first proven leak")
    ui.gallery(zip((shown.first, shown.second), proof.captions, strict=True), 3, is_large=True)


def _title(pair: Link, shown: pictures.Pair) -> str:
    shared = f": {shown.shared:.0%} of the first image" if shown.shared and pair.kind is OVERLAP else ""
    similarity = f"Similarity {pair.cosine:.3f}"
    return similarity if pair.kind is SIMILAR else f"{pair.kind.title}{shared}. {similarity}"


def _pictures(analysis: Analysis, pair: Link, shown: pictures.Pair, *, is_large: bool) -> None:
    names = short_names([analysis.dataset.own_name(row) for row in (pair.a, pair.b)], 48 if is_large else 24)
    captions = [f"{fold}: {name}" if fold else name for fold, name in zip(pair.folds, names, strict=True)]
    overlay = [(shown.overlay, "Aligned, in alternating squares")] if shown.overlay else []
    images = [(shown.first, captions[0]), (shown.second, captions[1]), *overlay]
    ui.gallery(images, 3 if is_large else len(images), is_large=is_large)
