"""Pairs of images, with the buttons that give a verdict on them."""

from collections.abc import Sequence

import streamlit as st

from sasp_core.dashboard import ui
from sasp_core.dataset.listing import name_of
from sasp_core.links.analysis import Analysis
from sasp_core.links.edges import Link
from sasp_core.links.sources.overlap import OVERLAP
from sasp_core.links.verdicts import pair_of, set_verdict
from sasp_core.reports.charts import pictures


def show_pairs(analysis: Analysis, pairs: Sequence[Link], key: str, *, columns: int = 2) -> None:
    for start in range(0, len(pairs), columns):
        for column, pair in zip(st.columns(columns), pairs[start : start + columns], strict=False):
            with column.container(border=True):
                _show_pair(analysis, pair, f"{key}-{pair.a}-{pair.b}-{'-'.join(pair.folds)}")


def _show_pair(analysis: Analysis, pair: Link, key: str) -> None:
    shown, images = pictures.pair(analysis.features, pair.a, pair.b), analysis.dataset.images
    digests = pair_of(*analysis.features.sha256[[pair.a, pair.b]].astype(str))
    verdict = analysis.judged.verdicts.get(digests)
    with st.container(horizontal=True, vertical_alignment="center"):
        shared = f", {shown.shared:.0%} of the first" if shown.shared and pair.kind is OVERLAP else ""
        ui.text(f"{pair.kind.title}{shared}, cosine {pair.cosine:.3f}")
        if pair.kind.can_be_denied:
            st.segmented_control(
                "Your verdict",
                ["same", "different"],
                default=verdict,
                format_func=str.capitalize,
                key=f"{key}-{verdict}",
                label_visibility="collapsed",
                on_change=lambda: set_verdict(*digests, st.session_state[f"{key}-{verdict}"]),
            )
    names = [name_of(images[row]) for row in (pair.a, pair.b)]
    captions = [f"{fold}: {name}" if fold else name for fold, name in zip(pair.folds, names, strict=True)]
    overlay = [(shown.overlay, "Aligned, in alternating squares")] if shown.overlay else []
    ui.gallery([(shown.first, captions[0]), (shown.second, captions[1]), *overlay], 2 + len(overlay))
