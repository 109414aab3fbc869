"""Recognising train, val and test in the names of folders and files."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from sasp_core.dataset.files.listing import folder_of, name_of
from sasp_core.dataset.files.text import folded

_WORDS = {
    **dict.fromkeys(("train", "training", "trainset"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "valset"), "val"),
    **dict.fromkeys(("test", "testing", "testset"), "test"),
}
_FOLD = re.compile(r"([^/]+/)*?[^/]*(fold|split|cv|round)[^/]*\d[^/]*/", re.IGNORECASE)


def exact_split(word: str) -> str | None:
    """ "Valid" is "val"; anything that is not wholly a split's name is None."""
    return _WORDS.get(folded(word))


@lru_cache(maxsize=4096)
def split_in(name: str) -> str | None:
    """The one split that a name such as `instances_val2017` or `VisDrone2019-DET-train` mentions."""
    words = re.findall(r"[a-z]+", folded(re.sub(r"(?<=[a-z])(?=Labels?|Images?|Data|Annot|list\d)", " ", name)))
    found = {_WORDS[word] for word in words if word in _WORDS}
    if found == {"test"} and "challenge" in words:
        return "test-challenge"  # published without labels, beside a test set that has them
    return found.pop() if len(found) == 1 else None


def split_in_path(path: str) -> str | None:
    """The split that the deepest part of a path mentions."""
    return next(filter(None, map(split_in, reversed(path.split("/")))), None)


def split_folders(images: Sequence[str]) -> dict[str, str]:
    """Folder → split, for folders that divide the images.

    A folder's name counts when its siblings name splits too, so `train` beside `bus` stays a class.
    """
    children: dict[str, set[str]] = defaultdict(set)
    for folder in {folder_of(image) for image in images} - {""}:
        parts = folder.split("/")
        for depth, part in enumerate(parts):
            children["".join(f"{above}/" for above in parts[:depth])].add(part)
    found: dict[str, str] = {}
    for parent, names in children.items():
        splits = {name: split for name in names if (split := split_in(name))}
        exact = set(map(exact_split, names)) - {None}
        are_most = len(set(splits.values())) > 1 and 2 * len(splits) > len(names)
        if are_most or len(exact) > 1 or len(exact) == len(names):
            found |= {parent + name: split for name, split in splits.items()}
    return found


def repeated_for_folds(images: Sequence[str]) -> list[str]:
    """Folders such as `fold1` and `fold2` that each hold the same file names, dealt into splits in another way."""
    folders = split_folders(images)
    tops = {match[0] for folder in folders if (match := _FOLD.match(folder))}
    if len(tops) < 2:
        return []
    dealt: dict[str, set[tuple[str, str | None]]] = {top: set() for top in sorted(tops)}
    for image in images:
        if (match := _FOLD.match(image)) and match[0] in dealt:
            dealt[match[0]].add((name_of(image), place(image, folders)[0]))
    first, *others = dealt.values()
    is_same = all(dict(first).keys() == dict(other).keys() and first != other for other in others)
    return [top.rstrip("/") for top in dealt] if is_same else []


def place(image: str, folders: dict[str, str]) -> tuple[str | None, list[str]]:
    """An image's split by `split_folders`, and the folders above it that are not that split's."""
    parts = image.split("/")[:-1]
    for depth in range(len(parts)):
        if split := folders.get("/".join(parts[: depth + 1])):
            return split, parts[:depth] + parts[depth + 1 :]
    return None, parts
