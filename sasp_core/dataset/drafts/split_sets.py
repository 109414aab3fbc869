"""One split from the files that name splits. A dataset may ship several, as for five folds, which must not mix."""

import re
from collections import defaultdict
from collections.abc import Mapping

from sasp_core.dataset.drafts.draft import Draft, RowsOfSplit
from sasp_core.dataset.files.listing import folder_of, is_under, name_of
from sasp_core.dataset.files.split_names import exact_split
from sasp_core.fixes import Fix
from sasp_core.words import few


def set_of(file: str) -> str:
    """What `train_fold0.csv` shares with `val_fold0.csv`."""
    return re.sub(
        r"[a-z]+",
        lambda word: "*" if exact_split(word[0]) or word[0] == "trainval" else word[0],
        file.lower().replace("list", ""),
    )


def named_by(path: str | None, files: list[str]) -> list[str]:
    """The files under the path. One file of a numbered fold stands for all of that fold."""
    is_fold = path in files and re.search(r"(?<!\d)\d\d?(?!\d)", path or "") and len(set(map(set_of, files))) > 1
    return [file for file in files if is_under(file, path) or (is_fold and set_of(file) == set_of(path or ""))]


def one_split(draft: Draft, splits_of_file: Mapping[str, RowsOfSplit]) -> RowsOfSplit:
    """Sets of files add up, unless one deals the same images out again. Within a set, an image in two splits leaks."""
    files_of_set: dict[str, list[str]] = defaultdict(list)
    sets: dict[str, RowsOfSplit] = defaultdict(lambda: defaultdict(set))
    for file, splits in splits_of_file.items():
        files_of_set[set_of(file)].append(file)
        for split, rows in splits.items():
            sets[set_of(file)][split] |= rows

    def rank(name: str) -> tuple[object, ...]:
        files, path = files_of_set[name], draft.options.labels
        is_asked_for = bool(path) and any(is_under(file, path) for file in files)
        is_main = name_of(folder_of(files[0])).lower() == "main"  # Pascal VOC's
        size = len(set().union(*sets[name].values()))
        return not is_asked_for, not is_main, len(sets[name]) < 2, "train" not in sets[name], -size, len(name), name

    chosen: RowsOfSplit = defaultdict(set)
    used: list[str] = []
    unused: list[str] = []
    for name in sorted(sets, key=rank):
        splits, placed = sets[name], set().union(*chosen.values())
        rows = set().union(*splits.values())
        differs = any(
            some & theirs for split, some in splits.items() for other, theirs in chosen.items() if other != split
        )
        if differs and len(splits) == 1 and chosen.keys().isdisjoint(splits):
            if len(rows) > 1 and rows <= chosen.get("train", set()):  # that file lists all that have labels
                chosen["train"] -= rows
                draft.report(files_of_set[name][0], f"all its images are also in {used[0]}; they count as held out")
        elif differs and 2 * len(rows & placed) > len(rows):
            unused += files_of_set[name]
            continue
        used += files_of_set[name]
        for split, some in splits.items():
            chosen[split] |= some
    if unused:
        draft.report(
            used[0],
            f"the split is that of {few(used, 3)}. These deal the same images out otherwise, and give no split: "
            f"{few(unused, 4)}. You can choose another",
            Fix.NAME_LABELS,
        )
    draft.other_splits |= set(unused)
    return chosen
