"""Columns that tables add to images: metadata such as a source or a patient, or an existing split."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from sasp_core.dataset.draft import Draft
from sasp_core.dataset.listing import Listing, stem_of
from sasp_core.dataset.split_names import exact_split, split_in
from sasp_core.dataset.tables import SPLIT_COLUMNS, Table, read_table
from sasp_core.errors import DatasetError

CLASS_COLUMNS = (
    "class",
    "label",
    "classname",
    "category",
    "labelname",
    "celltype",
    "classid",
    "categoryid",
    "labels",
    "species",
)
MAX_VALUE = 200
"""A column with longer values holds captions or masks, not something to group by."""


def table_files(listing: Listing) -> list[str]:
    return [file for file in listing.with_suffix("csv", "tsv") if "submission" not in file.lower()]


def read_side_tables(draft: Draft, files: Sequence[str]) -> None:
    for file in files:
        with suppress(DatasetError):  # a table that is not about these images
            table = read_table(draft.listing.root / file, draft.index)
            rows = ((draft.index.find(cells[table.image_column], file), cells) for cells in table.rows)
            matched = [(row, cells) for row, cells in rows if row is not None]
            if not note_columns(draft, table, matched) and (split := split_in(stem_of(file))):
                draft.table_splits[split] |= {row for row, _ in matched}
            columns = [header for header in table.headers if header in draft.metadata]
            if len(columns) == 1 and len(table.headers) == 2 and stem_of(file).lower() in ("labels", "train"):
                draft.label_column = columns[0]


def note_columns(
    draft: Draft, table: Table, matched: Sequence[tuple[int, list[str]]], skip: Collection[int | None] = ()
) -> bool:
    """Keep the columns that have one value per image. Returns whether one of them was a split."""
    split_column, found_split = table.column(*SPLIT_COLUMNS), False
    for at, header in enumerate(table.headers):
        if not header or at == table.image_column or at in skip:
            continue
        pairs = {(row, cells[at]) for row, cells in matched if cells[at]}
        if at == split_column and pairs and all(exact_split(value) for _, value in pairs):
            found_split = True
            for row, value in pairs:
                draft.splits[str(exact_split(value))].add(row)
        elif pairs and len(values := dict(pairs)) == len(pairs) and max(map(len, values.values())) <= MAX_VALUE:
            draft.metadata[header] |= values
    return found_split
