"""Existing splits that are given by lists of image names, or by folders."""

import re

from sasp_core.dataset.draft import Draft
from sasp_core.dataset.listing import folder_of, name_of, stem_of
from sasp_core.dataset.split_names import exact_split, place, split_folders
from sasp_core.dataset.text import read_text


def is_split_list(file: str) -> bool:
    return bool(exact_split(stem_of(file))) or stem_of(file).lower() == "trainval"


def rows_in_list(draft: Draft, file: str) -> set[int]:
    rows = set()
    draft.lists.add(file)
    for line, name in enumerate(read_text(draft.listing.root / file).splitlines(), 1):
        if not (name := name.strip().strip('"')):
            continue
        row = draft.index.find(name, file)
        if row is None and (row := draft.index.find(re.sub(r"[\s,]+-?\d+$", "", name), file)) is None:  # "a.jpg 3"
            draft.report(file, f"line {line}: {draft.index.why_not(name, file)}")
        else:
            rows.add(row)
    return rows


def complete_splits(draft: Draft) -> None:
    """Where the labels named no split, use lists such as `ImageSets/Main/val.txt`; then folders, then tables."""
    if not draft.splits:
        lists = [file for file in draft.listing.with_suffix("txt") if is_split_list(file)]
        lists = [file for file in lists if draft.index.find(stem_of(file), file) is None]
        lists = [file for file in lists if name_of(folder_of(file)).lower() == "main"] or lists
        has_train = any(exact_split(stem_of(file)) == "train" for file in lists)
        unions = set()
        for file in lists:
            if split := exact_split(stem_of(file)):
                draft.splits[split] |= rows_in_list(draft, file)
            elif not has_train:
                unions |= rows_in_list(draft, file)
        draft.splits["train"] |= unions - draft.splits["val"]
    placed = set().union(*draft.splits.values())
    if folders := split_folders(draft.listing.images):
        for row, image in enumerate(draft.listing.images):
            if row not in placed and (split := place(image, folders)[0]):
                draft.splits[split].add(row)
    placed = set().union(*draft.splits.values())
    for split, rows in draft.table_splits.items():
        draft.splits[split] |= rows - placed
