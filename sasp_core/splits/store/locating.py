"""Where a stored split finds its dataset and its tables: relative to itself, or else where they were."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from sasp_core.settings import Settings
from sasp_core.splits.store.carried import is_carried

_FILES = ("groups", "embeddings", "verdicts", "embedder")


def _files(settings: Settings) -> dict[str, Path]:
    paths = {name: Path(getattr(settings, name) or "") for name in _FILES}
    return {name: path for name, path in paths.items() if path.is_absolute()}


def relative_paths(root: Path, settings: Settings, folder: Path) -> dict[str, str]:
    relative = {}
    for name, path in {"dataset": root, **_files(settings)}.items():
        with suppress(ValueError):  # on another drive
            relative[name] = Path(os.path.relpath(path, folder)).as_posix()
    return relative


def located(
    folder: Path, was_at: Path, settings: Settings, relative: Mapping[str, str], named: Path | None
) -> tuple[Path, Settings]:
    """The dataset's folder, unless the user `named` it, and the settings with each file where it is now.

    A file inside the dataset follows it. Where split and dataset were copied together, so was any file beside them:
    it is never taken from the first copy.
    """
    here = {name: Path(os.path.normpath(folder / path)) for name, path in relative.items()}
    is_together = "dataset" in here and (here["dataset"].exists() or is_carried(here["dataset"]))
    root = named or (here["dataset"] if is_together else was_at)
    # A file that lies outside the folder that holds both of them stays where it is.
    shared = Path(os.path.commonpath([folder, here["dataset"]])) if is_together else None
    moved = {}
    for name, path in _files(settings).items():
        if path.is_relative_to(was_at):
            moved[name] = root / path.relative_to(was_at)
        elif name in here and (here[name].exists() or (shared and here[name].is_relative_to(shared))):
            moved[name] = here[name]
    return root, settings.but(**moved)
