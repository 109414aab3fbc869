"""From a list of paths to a Dataset. Its columns say everything: no folder is taken for a class or a split."""

from dataclasses import replace
from pathlib import Path

from sasp_core.dataset import saved
from sasp_core.dataset.drafts.draft import Draft
from sasp_core.dataset.drafts.finishing import finish
from sasp_core.dataset.drafts.side_tables import note_columns
from sasp_core.dataset.files.listing import Listing
from sasp_core.dataset.files.unpacking import unpack_listed
from sasp_core.dataset.formats import folders
from sasp_core.dataset.labels import Targets
from sasp_core.dataset.masks.pictures import find_pictures
from sasp_core.dataset.model import Dataset, PathList
from sasp_core.dataset.tables.table import SideTable, Table
from sasp_core.errors import DatasetError
from sasp_core.progress import Progress
from sasp_core.settings import ReadOptions
from sasp_core.storage import cache

FRAME = "DataFrame"
"""The name of such a dataset's root, which is no file."""


def read_listed(listed: PathList, file: Path | None, options: ReadOptions, progress: Progress) -> Dataset:
    if options.format not in (None, "folders", "targets", "unlabelled"):
        raise DatasetError(f"A list of paths holds classes or a target, and no {options.format} labels.")
    root = file or listed.folder / FRAME
    stamp = cache.digest(listed.stamp, listed.cells)
    key = cache.digest(saved.READER_VERSION, stamp, listed.headers, listed.image_column, root.name, options)
    arrays = cache.remembered("dataset", key, lambda: saved.to_arrays(_read(listed, root.name, options, progress)))
    return replace(saved.from_arrays(arrays, root, options, stamp), listed=listed)


def _read(listed: PathList, name: str, options: ReadOptions, progress: Progress) -> Dataset:
    listing, options = Listing(listed.folder, is_a_list=True), replace(options, images=None, labels=None, masks=False)
    unpack_listed(listing, sorted({file[2:] for file in listed.files}), options, progress)
    pictures = find_pictures(listing, options, progress)
    if all(isinstance(header, str) for header in pictures.headers):
        reasons = [*pictures.headers, *(problem.reason for problem in listing.problems)]
        raise DatasetError(f"None of the listed images can be read: {reasons[0]}.")
    matched = [(row, listed.cells[entry]) for entry, row in listed.matches([f"./{one}" for one in listing.images])]
    draft, table = Draft(pictures), Table(name, listed.headers, listed.image_column, [], [], [])
    draft.side_tables = [SideTable(name, table, matched)]
    note_columns(draft, name, table, matched)
    if options.format != "unlabelled":
        folders.read(draft, [name])
    return finish(
        draft, "targets" if isinstance(draft.labels, Targets) else "folders" if draft.described else "unlabelled"
    )
