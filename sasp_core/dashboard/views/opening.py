"""The Dataset page's forms: choosing a folder, saying how to read it, and choosing groups."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import streamlit as st
from PIL import Image

from sasp_core.dashboard.state.address import bound, change, dataset_path
from sasp_core.dashboard.widgets import ui
from sasp_core.dashboard.widgets.uploads import upload_button
from sasp_core.dataset.kinds import LIKE_FOLDERS, kind_of
from sasp_core.errors import SaspError
from sasp_core.paths import user_path
from sasp_core.settings import GroupSource
from sasp_core.words import counted

if TYPE_CHECKING:
    from sasp_core.dashboard.state.workspace import Workspace

_CONTAINERS = {"auto": "Unless images outnumber them", "all": "All", "none": "None"}


def _open(path: str | Path) -> None:
    """Each dataset has choices of its own."""
    if text := str(path).strip().strip("\"'"):
        st.query_params.from_dict({"dataset": text})


def _open_demo() -> None:
    from sasp_core.demo.survey import demo_folder

    _open(demo_folder())


def demo_frames() -> list[tuple[Image.Image, str]]:
    """Three pairs of neighbouring frames from the demo."""
    strip, captions = (
        Image.open(ui.ASSETS / "demo.jpg"),
        ("One frame lands in training…", "…and the next in validation."),
    )
    width = strip.width // 6
    return [(strip.crop((at * width, 0, (at + 1) * width, strip.height)), captions[at % 2]) for at in range(6)]


def choose_dataset() -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        key = f"folder-{dataset_path()}"
        typed = st.text_input(
            "Dataset folder",
            dataset_path() or "",
            key=key,
            placeholder="The path of a folder, a zip file or a video, then Enter",
            on_change=lambda: _open(st.session_state[key]),
        )
        if (browser := st.popover("Browse", icon=":material/folder:", key=f"browse-{key}", on_change="rerun")).open:
            with browser:
                _browse(typed)
        upload_button("A zip file of the dataset", [".zip"], key, _open)
        st.button(
            "Try the demo",
            on_click=_open_demo,
            type="secondary" if dataset_path() else "primary",
            icon=":material/flight:",
        )


def _browse(typed: str) -> None:
    start = Path.cwd()
    with suppress(SaspError, OSError):
        start = path if (path := user_path(typed or ".")).is_dir() else start
    here: Path = st.session_state.setdefault("browsing", start)

    def go(path: Path) -> None:
        st.session_state["browsing"] = path

    ui.text(str(here))
    try:
        shown = [path for path in sorted(here.iterdir()) if not path.name.startswith(".")]
    except OSError as error:
        ui.note(str(error), "error")
        shown = []
    names = [path.name for path in shown if path.is_dir()]
    key = f"inside-{here}"
    st.selectbox(
        "Go into",
        names,
        None,
        key=key,
        placeholder=f"{len(names):,} folders",
        width=380,
        on_change=lambda: go(here / st.session_state[key]),
    )
    if files := [path.name for path in shown if kind_of(path.name) in LIKE_FOLDERS and path.is_file()]:
        st.selectbox(
            "Or open an archive",
            files,
            None,
            key=f"archive-{key}",
            placeholder=counted(len(files), "file"),
            width=380,
            on_change=lambda: _open(here / st.session_state[f"archive-{key}"]),
        )
    with st.container(horizontal=True):
        st.button("Up", on_click=go, args=(here.parent,), icon=":material/arrow_upward:")
        st.button("Open this folder", on_click=_open, args=(here,), type="primary")


def reading_options(workspace: "Workspace", *, expanded: bool) -> None:
    from sasp_core.dataset.formats.registry import TITLES

    settings = workspace.settings
    expander = st.expander("Name the format, images or labels yourself", expanded)
    with expander, st.container(horizontal=True, vertical_alignment="bottom"):
        formats = list(TITLES)
        at = formats.index(settings.format) if settings.format in formats else None
        bound(st.selectbox, "Format", "format", formats, index=at, format_func=TITLES.get, placeholder="Recognise it")
        bound(st.text_input, "Images", "images", settings.images or "", placeholder="A subfolder")
        bound(st.text_input, "Labels", "labels", settings.labels or "", placeholder="A file or subfolder")
        level = str(settings.class_level or "")
        bound(st.text_input, "Level of the class folders", "class_level", level, placeholder="Recognise it")
    with expander, st.container(horizontal=True, vertical_alignment="bottom"):
        at = list(_CONTAINERS).index(settings.containers)
        bound(st.selectbox, "Videos, scans and archives", "containers", _CONTAINERS, at, format_func=_CONTAINERS.get)
        bound(st.text_input, "Frames a second, of videos", "frame_rate", f"{settings.frame_rate:g}")
        bound(st.toggle, "Tell masks and previews from pictures", "masks", settings.masks)


def choose_class_column(columns: Sequence[str], in_use: str = "") -> None:
    """A column's name reaches only the list's options, which are never read as Markdown."""
    bound(
        st.selectbox,
        "Column that holds the class",
        "class_column",
        columns,
        index=columns.index(in_use) if in_use else None,
        placeholder="Choose a column",
        width=420,
    )


def feature_options(workspace: "Workspace", *, expanded: bool) -> None:
    settings = workspace.settings
    with st.expander("Use another model, or your own embeddings", expanded), st.container(horizontal=True):
        bound(st.text_input, "DINOv2 model, by name or local folder", "embedder", settings.embedder)
        bound(st.text_input, "Image size, in pixels", "image_size", str(settings.image_size))
        bound(
            st.text_input,
            "Or a file of embeddings",
            "embeddings",
            settings.embeddings or "",
            placeholder=".npy, .npz or Parquet",
        )


def use_groups(source: GroupSource | None) -> None:
    change(**(source or GroupSource()).settings)


def choose_groups(workspace: "Workspace") -> None:
    from sasp_core.dashboard.state import jobs
    from sasp_core.dataset.structure.name_parts import name_starts
    from sasp_core.dataset.structure.proposals import propose_groups

    settings, dataset = workspace.settings, workspace.dataset
    key = (workspace.dataset_job.key, settings.hints)
    proposals = jobs.result(
        jobs.start("proposals", key, lambda _: propose_groups(dataset, besides_hints=settings.hints))
    )
    for at, proposal in enumerate(proposals):
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            with st.container(gap=None):
                ui.text(f"By {proposal.title}: {proposal.counts}")
                ui.text(f"Such as {', '.join(proposal.examples)}.", quiet=True)
            if proposal.source == settings.group_source:
                st.button("In use: remove", key=f"groups-{at}", on_click=use_groups, args=(None,), type="primary")
            else:
                st.button("Use these groups", key=f"groups-{at}", on_click=use_groups, args=(proposal.source,))
    if not (proposals or dataset.id_columns):
        ui.text(
            "There are no groups to propose. Pixels show only some images of one patient, so give ids if you have any.",
            quiet=True,
        )
    is_own = bool(settings.group_source) and all(one.source != settings.group_source for one in proposals)
    with (
        st.expander("Give groups by a table, a column or the start of the name", is_own),
        st.container(horizontal=True),
    ):
        bound(st.text_input, "Table", "groups", settings.groups or "", placeholder="A CSV of image and group")
        bound(
            st.text_input,
            "Column",
            "group_column",
            settings.group_column or "",
            placeholder="Of that table, or of the labels",
        )
        starts = jobs.result(jobs.start("name-starts", workspace.dataset_job.key, lambda _: name_starts(dataset)))
        place = list(starts).index(settings.group_pattern) if settings.group_pattern in starts else None
        hint = "Names that start alike" if starts else "No two names start alike"
        bound(
            st.selectbox,
            "Start of the name",
            "group_pattern",
            list(starts),
            place,
            format_func=starts.get,
            placeholder=hint,
        )
