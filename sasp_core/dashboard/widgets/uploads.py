"""Files that are dropped on a page. They are kept, since the results that are made of them name them."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

import streamlit as st

from sasp_core.dashboard.widgets import ui
from sasp_core.storage.files import write_whole
from sasp_core.storage.folders import home_folder, portable


def upload_button(label: str, suffixes: Sequence[str], key: str, use: Callable[[Path], None]) -> None:
    """Its menu closes when the `key` changes, so let that follow the file in use."""

    def on_upload() -> None:
        if file := st.session_state[f"file-{key}"]:
            use(_kept(file.name, file.getbuffer()))

    with (
        st.popover("Upload", icon=":material/upload:", key=f"upload-{key}", on_change="rerun"),
        st.container(width=420),
    ):
        st.file_uploader(label, list(suffixes), key=f"file-{key}", on_change=on_upload)
        ui.text("It is kept in SASP's data folder. For a file on this machine, its path is quicker.", quiet=True)


def _kept(name: str, content: memoryview) -> Path:
    """Where the file now lies. Other content under the same name gets another folder."""
    path = home_folder() / "uploads" / hashlib.sha256(content).hexdigest()[:12] / portable(name)
    if not path.exists():
        write_whole(path, content)
    return path
