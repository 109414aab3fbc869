"""Classification: a folder per class, or a table with a column of labels."""

import posixpath
from collections import Counter, defaultdict

import numpy as np

from sasp_core.dataset.draft import Draft
from sasp_core.dataset.formats.side_tables import CLASS_COLUMNS
from sasp_core.dataset.labels import Classes
from sasp_core.dataset.split_names import place, split_folders, split_in
from sasp_core.dataset.tables import key

_MAX_STRAYS = 3  # so few images beside a tree of classes are cover pictures, not a class


def read(draft: Draft) -> bool:
    """Returns whether there are classes. A table's labels win, unless they only rename the folders."""
    images = draft.listing.images
    folders = split_folders(images)
    places = [place(image, folders) for image in images]
    labels = _from_folders(places)
    column = next((name for name in draft.metadata if key(name) in CLASS_COLUMNS), draft.label_column)
    if column and (len(set(labels) - {""}) < 2 or 2 * len(draft.metadata[column]) > len(images)):
        values = draft.metadata.pop(column)
        pairs = {(labels[row], value) for row, value in values.items()}
        if not len(pairs) == len(dict(pairs)) == len(set(values.values())) > 1:
            labels = [values.get(row, "") for row in range(len(images))]
    if len(set(labels) - {""}) < 2:
        return False
    draft.add_classes(sorted(set(labels) - {""}))
    rows = np.flatnonzero([bool(label) for label in labels]).astype(np.int32)
    draft.classes = Classes(rows, np.array([draft.class_id(labels[row]) for row in rows], np.int32))
    labelled_splits = {split for (split, _), label in zip(places, labels, strict=True) if label}
    for row, (split, _) in enumerate(places):
        if not labels[row] and split in {None, *labelled_splits}:
            draft.left_out[row] = "it has no class"
    return True


def _from_folders(places: list[tuple[str | None, list[str]]]) -> list[str]:
    """The largest split says what the classes are. One that shares none of them, like `test/unknown`, has no labels."""
    # Archives often unpack to `seg_train/seg_train/`.
    paths = [[part for part in path if not split or split_in(part) != split] for split, path in places]
    rows_of_split = defaultdict(list)
    for row, (split, _) in enumerate(places):
        rows_of_split[split].append(row)
    main = max(rows_of_split.values(), key=len)
    if (above := _above_classes([paths[row] for row in main])) is None:
        above = _above_classes(paths) or ()
    labels = [path[len(above)] if tuple(path[: len(above)]) == above and path[len(above) :] else "" for path in paths]
    classes = {labels[row] for row in main} - {""}
    for split, rows in rows_of_split.items():
        for row in rows:
            if labels[row] not in classes:
                labels[row] = next((part for part in paths[row] if part in classes), labels[row] if split else "")
        if classes.isdisjoint(labels[row] for row in rows):
            for row in rows:
                labels[row] = ""
    return labels


def _above_classes(paths: list[list[str]]) -> tuple[str, ...] | None:
    """The folders that lead to where the paths part; None if they never do."""
    while paths := [path for path in paths if path]:
        above = tuple(posixpath.commonprefix(paths))
        below = Counter(path[len(above)] for path in paths if len(path) > len(above))
        if len(below) < 2:
            return None
        name, count = below.most_common(1)[0]
        inner = [path for path in paths if path[len(above) :][:1] == [name]]
        if below.total() - count > min(_MAX_STRAYS, count / 4) or _above_classes(inner) is None:
            return above
        paths = inner
    return None
