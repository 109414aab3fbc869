"""From a folder to a Dataset, through the cache."""

import gc
import os
import posixpath
import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeGuard

from sasp_core.dataset import saved
from sasp_core.dataset.choosing import read_labels
from sasp_core.dataset.drafts.inside import with_member_names
from sasp_core.dataset.files.listing import Listing, is_under
from sasp_core.dataset.files.members import has_mark_of_dicom, located
from sasp_core.dataset.files.split_names import repeated_for_folds
from sasp_core.dataset.files.unpacking import unpack
from sasp_core.dataset.files.unread import advice_for, unread_pictures
from sasp_core.dataset.files.walking import list_files, list_one
from sasp_core.dataset.formats.registry import TITLES
from sasp_core.dataset.kinds import as_unpacked, kind_of
from sasp_core.dataset.listed import read_listed
from sasp_core.dataset.masks.pictures import find_pictures
from sasp_core.dataset.model import Dataset, Problem
from sasp_core.dataset.tables.path_lists import LIST_SUFFIXES, folder_labelled_by, from_file, from_frame
from sasp_core.dataset.tables.table import key
from sasp_core.errors import DatasetError
from sasp_core.fixes import Fix
from sasp_core.keywords import with_help_of
from sasp_core.paths import user_path
from sasp_core.progress import Progress, silent
from sasp_core.settings import FRAME_RATE, Containers, ReadOptions, Settings
from sasp_core.storage import cache
from sasp_core.words import few

if TYPE_CHECKING:
    import pandas as pd

_LABEL_FILES = (".yaml", ".yml", ".json", ".jsonl", ".csv", ".xml")
_YOUNG_OBJECTS = 100_000


@with_help_of("inspect")
def read_dataset(
    path: "str | Path | pd.DataFrame",
    *,
    format: str | None = None,
    images: str | None = None,
    labels: str | None = None,
    image_column: str | None = None,
    class_column: str | None = None,
    class_level: int | None = None,
    masks: bool = True,
    containers: Containers = "auto",
    frame_rate: float = FRAME_RATE,
    progress: Progress = silent,
) -> Dataset:
    """Read a dataset's images, labels and own split. It loads no model, and writes nothing in the dataset.

    A bad file becomes one of the dataset's `problems`. `SaspError` is raised only if there is nothing to go on with,
    or the layout is ambiguous.

    Args:
        path: A folder, a container such as a zip file, a data.yaml, a CSV of paths, or a DataFrame of them.
        progress: Called with a stage's name, the steps done and the steps in all.

    Returns:
        What was read.

    Examples:
        >>> import sasp_core as sasp
        >>> dataset = sasp.read_dataset("survey")
        >>> len(dataset), dataset.class_names
        (240, ('building', 'vehicle', 'helipad'))
    """
    if format is not None and (format := key(format)) not in TITLES:
        raise DatasetError(f"Unknown format {format!r}. Choose from: {', '.join(TITLES)}.")
    options = Settings.among(locals()).read_options
    options = replace(options, class_column=class_column or None, image_column=image_column or None)
    if is_frame(path):
        with _seldom_collecting():
            return read_listed(from_frame(path, options), None, options, progress)
    if not isinstance(path, str | os.PathLike):
        raise DatasetError(f"A dataset is a path or a pandas DataFrame, not a {type(path).__name__}.")
    root = user_path(os.fspath(path))
    table, asked = root if root.suffix.lower() in LIST_SUFFIXES and root.is_file() else None, options
    if table and (listed := from_file(table, options)):
        return read_listed(listed, root, options, progress)
    if image_column and root.is_dir():
        raise DatasetError(f"{root} is a folder, and has no column {image_column!r}. Name the CSV of paths.")
    if is_label_file(root):
        above = folder_labelled_by(root)
        root, labels = above, labels or root.relative_to(above).as_posix()
    if not (root.is_dir() or (root.is_file() and (kind_of(root.name) or has_mark_of_dicom(root)))):
        advice = advice_for(root.name) or "Open the folder that holds the images"
        raise DatasetError(f"{root} is not a folder. {advice if root.exists() else 'Nothing has that name'}.")
    if re.search("[\ud800-\udfff]", str(root)):
        raise DatasetError(f"The path {str(root)!a} is not valid Unicode, so no split could record it. Rename it.")
    options = replace(options, images=_inside(root, options.images), labels=_inside(root, labels and os.fspath(labels)))
    progress("Listing files", 0, 1)
    listing = list_files(root, options.class_level or 0) if root.is_dir() else list_one(root)
    stamp = cache.digest(saved.READER_VERSION, listing.stamp, listing.problems, options)
    try:
        arrays = cache.remembered("dataset", stamp, lambda: saved.to_arrays(_read(listing, options, progress)))
    except DatasetError:
        if table and not listing.images:  # then it was meant as a list, and its own fault says more
            from_file(table, asked, may_be_labels=False)
        raise
    return saved.from_arrays(arrays, root, options, listing.stamp)


def is_frame(source: object) -> "TypeGuard[pd.DataFrame]":
    """Without loading pandas, which whoever has a DataFrame has done. Another thread may be half through loading it."""
    return isinstance(source, getattr(sys.modules.get("pandas"), "DataFrame", ()))


def is_label_file(path: Path) -> bool:
    return path.suffix.lower() in _LABEL_FILES and path.is_file()


def _inside(root: Path, path: str | None) -> str | None:
    if not path:
        return None
    path = as_unpacked(path)
    for candidate in (root / path, user_path(path)):
        relative = Path(posixpath.normpath(candidate.as_posix()))
        if (candidate.exists() or located(candidate)[1]) and relative.is_relative_to(root):
            return relative.relative_to(root).as_posix()
    raise DatasetError(f"{path} is not inside {root}. Open a folder that holds both the images and the labels.")


@contextmanager
def _seldom_collecting() -> Iterator[None]:
    """Labels are many small objects that all stay, and Python's collector would spend a third of the time on them."""
    usual = gc.get_threshold()
    if is_first := 0 < usual[0] < _YOUNG_OBJECTS:  # another thread may be reading too
        gc.set_threshold(_YOUNG_OBJECTS)
    try:
        yield
    finally:
        if is_first:
            gc.set_threshold(*usual)


def _files_of_kind(suffix: str, count: int) -> str:
    files = f"{count:,} file{'s' * (count > 1)}"
    return f"{files} ending in .{suffix[-12:]}" if suffix else f"{files} without a suffix, such as .jpg or .png"


@_seldom_collecting()
def _read(listing: Listing, options: ReadOptions, progress: Progress) -> Dataset:
    unpack(listing, options, progress)
    unread = unread_pictures(listing)
    if not any(is_under(image, options.images) for image in listing.images):
        kinds = Counter({suffix: len(files) for suffix, files in listing.others.items()}).most_common(4)
        found = ", ".join(_files_of_kind(*kind) for kind in kinds) or "no files"
        hints = "".join(f" {one.file}: {one.worded().rstrip('.')}." for one in [*listing.problems[:1], *unread])
        raise DatasetError(f"There are no images in {listing.root / (options.images or '')}. Found: {found}.{hints}")
    listing.problems += unread
    if options.masks and not options.images and (copies := repeated_for_folds(listing.images)):
        others = tuple(f"{folder}/" for folder in copies[1:])
        listing.images = [image for image in listing.images if not image.startswith(others)]
        listing.others = {
            key: [one for one in files if not one.startswith(others)] for key, files in listing.others.items()
        }
        reason = f"only this fold is read: {few(copies[1:])} hold the same images, split otherwise"
        listing.problems.append(Problem(f"./{copies[0]}", reason, (Fix.NAME_IMAGES,)))
    if options.labels and options.labels.lower().endswith((".yaml", ".yml")):
        listing.others |= {"yaml": [options.labels], "yml": []}
        options = replace(options, format="yolo", labels=None)
    pictures = find_pictures(listing, options, progress)
    if all(isinstance(header, str) for header in pictures.headers):
        first = f"{pictures.listing.images[0]}: {pictures.headers[0]}"
        raise DatasetError(f"None of the images in {listing.root} can be read. {first}.")
    progress("Reading labels", 0, 1)
    dataset = read_labels(pictures)
    if (options.class_level or 1) > 1 and dataset.task != "classify":
        raise DatasetError(
            f"Level {options.class_level} of the folders in {listing.root} holds no classes.", Fix.NAME_CLASS_LEVEL
        )
    return with_member_names(dataset, listing)
