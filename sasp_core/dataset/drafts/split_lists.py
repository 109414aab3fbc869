"""Existing splits that are given by lists of image names, or by folders."""

import re
from collections import Counter, defaultdict

from sasp_core.dataset.drafts.draft import Draft, RowsOfSplit
from sasp_core.dataset.drafts.split_sets import one_split, set_of
from sasp_core.dataset.files.listing import folder_of, name_of, stem_of
from sasp_core.dataset.files.split_names import exact_split, place, split_folders, split_in
from sasp_core.dataset.files.text import read_text
from sasp_core.dataset.tables.lists import name_and_rest

_NAME_AND_PATH = re.compile(r"\.\w{3,4}\s+\S*/")


def is_split_list(file: str) -> bool:
    return bool(exact_split(stem_of(file))) or stem_of(file).lower() == "trainval"


def rows_in_list(draft: Draft, file: str) -> set[int]:
    """A name may be followed by a class, or by its mask."""
    rows = set()
    draft.used.add(file)
    for at, line in enumerate(read_text(draft.listing.root / file).splitlines(), 1):
        if not (name := line.strip().strip('"')) or name.startswith("# "):
            continue
        names = dict.fromkeys([name_and_rest(line)[0] if _NAME_AND_PATH.search(name) else name])
        names |= dict.fromkeys([re.sub(r"[\s,]+-?\d+$", "", name), name_and_rest(line)[0], re.split("[,;]", name)[0]])
        found = next(filter(None, (draft.index.find_all(one, file) for one in names)), [])
        if not found and len(labelled := draft.described.intersection(draft.index.candidates(name, file))) == 1:
            found = list(labelled)  # KITTI's val.txt means training/000008, not testing/000008
        if not found:
            draft.report(file, f"line {at}: {draft.index.why_not(name, file)}")
        rows.update(found)
    return rows


def complete_splits(draft: Draft) -> None:
    """By data.yaml, label files' names and split columns; else by lists. Then folders and tables place the rest."""
    for split, rows in one_split(draft, draft.splits_of_file).items():
        draft.splits[split] |= rows
    if not draft.splits:
        draft.splits |= _from_lists(draft)
    folders, by_folder = split_folders([] if draft.listing.is_a_list else draft.listing.images), defaultdict(set)
    for row, image in enumerate(draft.listing.images if folders else ()):
        if name := place(image, folders)[0]:
            by_folder[name].add(row)
    tables = [side for side in draft.side_tables if side.file not in draft.splits_of_file and side.file[-3:] != "txt"]
    named = {side.file: (split_in(stem_of(side.file)), {row for row, _ in side.matched}) for side in tables}
    by_table = one_split(draft, {file: {split: rows} for file, (split, rows) in named.items() if split})
    # Tables that name a split for which there is no folder divide a folder, as train.csv and val.csv do train/.
    for splits in (by_table, by_folder) if by_table.keys() - by_folder.keys() else (by_folder, by_table):
        placed = set().union(*draft.splits.values())
        for split, rows in splits.items():
            draft.splits[split] |= rows - placed


def _from_lists(draft: Draft) -> RowsOfSplit:
    """Such as `ImageSets/Main/val.txt`. Looser names, such as `train_fold0.txt`, count only if there are none such."""
    listing = draft.listing
    texts = [batch[0] for batch in listing.batches("txt") if not listing.is_sidecar(batch[0])]
    loose = [file for file in texts if _split_of(file) and not is_split_list(file) and listing.names_images(file)]
    lists = [file for file in texts if is_split_list(file)]
    if not lists or draft.options.labels in loose:
        sizes = Counter(map(set_of, loose))
        lists = [file for file in loose if sizes[set_of(file)] > 1 or _split_of(file) == "trainval"]
        lists += [file for file in loose if file not in lists and lists and folder_of(file) == folder_of(lists[0])]
    main = [file for file in lists if name_of(folder_of(file)).lower() == "main"]
    draft.used.update(lists, loose if main else ())
    if main and draft.options.labels not in lists:
        lists = main
    has_train = {folder_of(file) for file in lists if _split_of(file) == "train"}
    lists = [file for file in lists if _split_of(file) != "trainval" or folder_of(file) not in has_train]
    found = {file: {str(_split_of(file)): rows_in_list(draft, file)} for file in lists}
    for file, splits in found.items():
        if "trainval" in splits:
            beside = (one.get("val", ()) for other, one in found.items() if folder_of(other) == folder_of(file))
            splits["train"] = splits.pop("trainval").difference(*beside)
    return one_split(draft, found)


def _split_of(file: str) -> str | None:
    return "trainval" if re.search(r"train[\W_]?val", stem_of(file), re.IGNORECASE) else split_in(stem_of(file))
