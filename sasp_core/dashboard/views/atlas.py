"""The map as pages show it: its controls, its thumbnails, and what a click or a lasso opens."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import streamlit as st
from numpy.typing import NDArray

from sasp_core.audits.reasons import Reasons
from sasp_core.dashboard.state import address
from sasp_core.dashboard.state.atlas import Atlas, colourings
from sasp_core.dashboard.state.projections import PROJECTIONS
from sasp_core.dashboard.widgets import components, ui
from sasp_core.dashboard.widgets.pairs import show_pairs
from sasp_core.features.threads import cores
from sasp_core.links.analysis import Analysis
from sasp_core.reports.charts import pictures
from sasp_core.reports.charts.inline import data_url
from sasp_core.reports.charts.theme import fold_colours
from sasp_core.reports.story_chart import story_html
from sasp_core.rows import Rows
from sasp_core.search.components import sizes_of
from sasp_core.splits.model import Partition
from sasp_core.words import counted, short_names

_THUMBNAIL = 192
_CHOICES = 500  # and those on the page, so that any image can be chosen
_LAYOUTS = {"UMAP": "Islands (UMAP)", "t-SNE": "Spread out (t-SNE)", "PCA": "Quick (PCA)"}


def controls(analysis: Analysis, first: Sequence[str]) -> str:
    """Returns what to colour by: one of `first`, or one of the dataset's own colourings."""
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        ui.text("Alike images lie close. Colour by", width="content")
        style: dict[str, Any] = {"label_visibility": "collapsed", "width": 200}
        by = address.select("Colour by", "colour", [*first, *colourings(analysis)], **style)
        address.select("Layout", "map", PROJECTIONS, format_func=_LAYOUTS.get, **style)
    return by


def fold_panel(atlas: Atlas, title: str, partition: Partition) -> dict[str, Any]:
    names = partition.fold_names
    return components.panel(title, partition.fold_of_image[atlas.rows], names, fold_colours(names), "dropped")


def set_panel(atlas: Atlas, title: str, label_of_image: NDArray[np.integer]) -> dict[str, Any]:
    """For sets without names, such as scenes."""
    is_shared = np.append(sizes_of(label_of_image), 0)[label_of_image] > 1
    return components.panel(title, np.where(is_shared, label_of_image, -1)[atlas.rows], [], rest="alone")


def column_panel(atlas: Atlas, analysis: Analysis, by: str) -> dict[str, Any]:
    groups = colourings(analysis)[by]
    title = "Each image's rarest class" if by == "Class" and not analysis.dataset.has_one_class_each else by
    return components.panel(title, groups.group_of_image[atlas.rows], groups.names)


def show_map(
    atlas: Atlas, panels: Sequence[Mapping[str, Any]], height: int, lines: NDArray[np.intp] | None = None
) -> Rows:
    """Returns the images that were just clicked or lassoed. `lines` are pairs of images."""
    pairs = np.empty((0, 2), np.intp) if lines is None else lines[np.isin(lines, atlas.rows).all(axis=1)]
    picked = components.island_map(atlas.xy, panels, height, name=atlas.name, lines=np.searchsorted(atlas.rows, pairs))
    _thumbnails(atlas)
    ui.text(
        f"Point to see an image, scroll to zoom, and click or Shift-drag round some for more. {atlas.remark}",
        quiet=True,
    )
    return atlas.rows[picked]


@st.fragment
def _thumbnails(atlas: Atlas) -> None:
    """They travel over the page's own connection, so only its owner gets them."""

    def made(point: int) -> tuple[int, str, str]:
        row = int(atlas.rows[point])
        name = short_names([atlas.dataset.images[row]], 30)[0]
        return point, name, data_url(pictures.picture(atlas.dataset, row, _THUMBNAIL))

    def make(points: Sequence[int]) -> list[tuple[int, str, str]]:
        with ThreadPoolExecutor(cores(8)) as pool:
            return list(pool.map(made, [point for point in points if 0 <= point < len(atlas.rows)]))

    components.courier(atlas.name, make)


def in_dialog(title: str, show: Callable[[], None]) -> None:
    """Jobs that end meanwhile do not redraw the page, which would close it."""

    def dismissed() -> None:
        st.session_state["has-dialog"] = False

    @st.dialog(title, width="large", on_dismiss=dismissed)
    def dialog() -> None:
        if st.session_state.get("is-judged"):
            st.rerun()  # what lies behind the dialog has changed
        st.session_state["has-dialog"] = True
        show()

    dialog()


def explain(reasons: Reasons, rows: Rows) -> None:
    """One image's scene and why it lies in its fold; or several images."""
    if len(rows) == 1:
        in_dialog("Why is this image where it is?", lambda: _show_one(reasons, int(rows[0])))
    elif len(rows):
        in_dialog("Images on the map", lambda: _show_several(reasons, rows))


def _show_one(reasons: Reasons, row: int) -> None:
    story, name = reasons.story(row), reasons.analysis.dataset.images[row].removeprefix("./")
    ui.note(story.words, above=f"{name}: {reasons.partition.name_of_image[row]}")
    components.markup_part("story", story_html(reasons, story))
    if len(story.scene) > 1:
        ui.heading(f"All {counted(len(story.scene), 'image')} that belong with it", "The most alike come first.")
    _show_several(reasons, story.scene if len(story.scene) > 1 else np.array(story.rows), story.rows)


def _show_several(reasons: Reasons, rows: Rows, others: Sequence[int] = ()) -> None:
    dataset = reasons.analysis.dataset
    shown = show_images(reasons.analysis, reasons.partition, rows, "picked")
    options = list(dict.fromkeys([*shown, *others, *rows[:_CHOICES].tolist()]))
    if len(options) < 2:
        return
    ui.heading("Why are two of them together, or apart?")
    names = dict(zip(options, short_names([dataset.images[row] for row in options], 26), strict=True))
    with st.container(horizontal=True):
        a, b = (
            st.selectbox(label, options, at, format_func=names.__getitem__)
            for at, label in enumerate(("This", "And this"))
        )
    if a != b:
        reason, links = reasons.why(a, b)
        ui.text(reason)
        show_pairs(reasons.analysis, ui.paged(links, 2, "why"), "why")


def show_images(analysis: Analysis, partition: Partition, rows: Rows, key: str) -> list[int]:
    """Returns those on the page."""
    dataset, folds, shown = analysis.dataset, partition.name_of_image, list(ui.paged(rows.tolist(), 12, key))
    names = short_names([dataset.images[row] for row in shown], 26)
    captions = (f"{folds[row]}: {name}" for row, name in zip(shown, names, strict=True))
    ui.gallery(zip((pictures.with_labels(dataset, row) for row in shown), captions, strict=True), 6)
    return shown
