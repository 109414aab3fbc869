"""Tables with a row for each image. They add classes, metadata such as a patient, or an existing split."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress

from sasp_core.dataset.drafts.draft import Draft
from sasp_core.dataset.files.listing import Listing, name_of
from sasp_core.dataset.files.split_names import exact_split
from sasp_core.dataset.model import Problem
from sasp_core.dataset.tables.lists import read_any_table
from sasp_core.dataset.tables.table import MAX_VALUE, SPLIT_COLUMNS, TOO_WIDE, SideTable, Table, key
from sasp_core.errors import DatasetError
from sasp_core.words import few

_NO_TABLE = re.compile(r"submission|readme|licen[cs]e", re.IGNORECASE)
_FRAME_COLUMNS = ("frame", "frameid", "frameindex", "framenumber", "slice", "sliceindex")
_START = re.compile(r"(time|frame|t)?(start|begin)(time|frame|s|sec|seconds)?")


def table_files(listing: Listing) -> list[str]:
    """Text files count only if they name images."""
    texts = [batch[0] for batch in listing.batches("txt") if not listing.is_sidecar(batch[0])]
    files = listing.with_suffix("csv", "tsv", "jsonl") + [file for file in texts if listing.names_images(file)]
    return sorted(file for file in files if not _NO_TABLE.search(name_of(file)))


def read_side_tables(draft: Draft, files: Iterable[str]) -> Iterator[SideTable]:
    """Those that are about these images."""
    for file in files:
        with suppress(DatasetError):
            table = read_any_table(draft.listing.root / file, draft.index)
            rows = [(draft.index.find_all(cells[table.image_column], file), cells) for cells in table.rows]
            wholes = [some[0] for some, _ in rows if some[1:]]
            if len(set(wholes)) < len(wholes) and (at := table.column(*_FRAME_COLUMNS)) is not None:
                names = (f"{cells[table.image_column]}#{cells[at]}" for cells in table.rows)
                rows = [
                    (draft.index.find_all(name, file), cells) for name, cells in zip(names, table.rows, strict=True)
                ]
            elif len(set(wholes)) < len(wholes) and any(_START.fullmatch(key(header)) for header in table.headers):
                draft.listing.problems.append(
                    Problem(f"./{file}", "times are not read, so each row is its whole video's")
                )
            if matched := [(row, cells) for some, cells in rows for row in some]:
                yield SideTable(file, table, matched)


def matched_rows(
    draft: Draft, file: str, table: Table, *, of_classes: bool = False
) -> list[tuple[int, int, list[str]]]:
    """Line, image and cells, for a table of labels. Its other rows are reported. A class may be a whole video's."""
    for fault in [*table.faults, *(f"line {line}: {TOO_WIDE}" for line in table.too_wide)]:
        draft.report(file, fault)
    names = dict.fromkeys(cells[table.image_column] for cells in table.rows)
    row_of_name = {name: draft.index.find(name, file) for name in names}
    if strays := [
        name
        for name, row in row_of_name.items()
        if row is None and not (of_classes and draft.index.find_all(name, file))
    ]:
        line = next(line for line, cells in zip(table.lines, table.rows, strict=True) if strays[0] in cells)
        others = f". Nor do these match: {few(strays[1:], 3)}" if strays[1:] else ""
        draft.report(file, f"line {line}: {draft.index.why_not(strays[0], file)}{others}")
        draft.unmatched += [(name, file) for name in strays]
    rows = (row_of_name[cells[table.image_column]] for cells in table.rows)
    return [
        (line, row, cells) for line, row, cells in zip(table.lines, rows, table.rows, strict=True) if row is not None
    ]


def note_columns(
    draft: Draft, file: str, table: Table, matched: Sequence[tuple[int, list[str]]], skip: Collection[int | None] = ()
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
                draft.splits_of_file[file][str(exact_split(value))].add(row)
        elif pairs and len(values := dict(pairs)) == len(pairs) and max(map(len, values.values())) <= MAX_VALUE:
            draft.metadata[header] |= values
    return found_split
