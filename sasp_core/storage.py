"""Where SASP keeps things, and writes that are either whole or absent."""

import os
import re
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs

from sasp_core.errors import SaspError


def cache_folder() -> Path:
    """Holds only what can be computed again. `SASP_CACHE` overrides it."""
    return Path(os.environ.get("SASP_CACHE") or platformdirs.user_cache_dir("sasp")).expanduser().absolute()


def home_folder() -> Path:
    """Holds verdicts and the dashboard's runs, which outlive the cache. `SASP_HOME` overrides it."""
    return Path(os.environ.get("SASP_HOME") or platformdirs.user_data_dir("sasp")).expanduser().absolute()


def _partial(path: Path) -> Path:
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")


def write_whole(path: Path, content: str | bytes | memoryview) -> None:
    """Replace `path` in one step, so that a reader or a kill never meets half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = _partial(path)
    try:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)
        for pause in (0.05, 0.2, 1, None):
            try:
                partial.replace(path)
                return
            except PermissionError:  # Windows refuses while another process is reading the old file
                if pause is None:
                    raise
                time.sleep(pause)
    finally:
        partial.unlink(missing_ok=True)


def check_output(out: Path, *, dataset: Path, marker: str, overwrite: bool = False) -> Path:
    """Return `out` as an absolute path, or say why it may not be written.

    `marker` names a file that this kind of output always holds. Even with `overwrite`, a folder
    without it is somebody else's and is left alone.
    """
    out, dataset = Path(out).expanduser().resolve(), dataset.resolve()
    linked = [path.resolve() for depth in ("*/", "*/*/") for path in dataset.glob(depth) if path.is_symlink()]
    if any(out.is_relative_to(folder) for folder in (dataset, *linked)) or dataset.is_relative_to(out):
        raise SaspError(f"{out} overlaps the dataset {dataset}, which SASP never writes to. Choose another folder.")
    if out.exists() and not out.is_dir():
        raise SaspError(f"{out} is a file. Name a folder.")
    if out.exists() and any(out.iterdir()):
        if not (out / marker).exists():
            raise SaspError(f"{out} holds other files (it has no {marker}). Choose a new or empty folder.")
        if not overwrite:
            raise SaspError(f"{out} already holds a result. Choose another folder, or pass --overwrite.")
    return out


@contextmanager
def whole_folder(out: Path, replacing: str = "") -> Iterator[Path]:
    """Yield a hidden folder to fill, whose contents appear in `out` only if the block finishes.

    Entries of `out` with the same names, or that match the expression `replacing`, make way. Any
    others stay. Call `check_output` first.
    """
    partial, replaced = _partial(out), _partial(out)
    partial.mkdir(parents=True)
    try:
        yield partial
        if not out.exists():
            partial.rename(out)
            return
        replaced.mkdir()
        entries = sorted(partial.iterdir(), key=lambda entry: (entry.is_file(), entry.name))
        # Everything old leaves before anything new arrives, so old and new are never mixed.
        old = [out / entry.name for entry in reversed(entries)]
        old += [path for path in out.iterdir() if re.fullmatch(replacing, path.name)]
        for path in old:
            if os.path.lexists(path):
                shutil.move(path, replaced / path.name)
        for entry in entries:
            shutil.move(entry, out / entry.name)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
        shutil.rmtree(replaced, ignore_errors=True)


def check_version(document: object, path: Path, newest: int) -> dict[str, Any]:
    """Return a stored document if this release can read it."""
    version = document.get("format_version") if isinstance(document, dict) else None
    if not isinstance(document, dict) or not isinstance(version, int):
        raise SaspError(f"{path} was not written by SASP: it has no format_version.")
    if version > newest:
        raise SaspError(f"{path} has format version {version}; this SASP reads up to {newest}. Upgrade SASP.")
    return document
