"""Paths in a form in which every id is one run of digits."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.files.listing import folder_of, stem_of
from sasp_core.dataset.files.split_names import place, split_folders
from sasp_core.dataset.files.text import folded
from sasp_core.dataset.model import Dataset
from sasp_core.dataset.structure.names.words import CLASS, INDIVIDUAL

Codes = NDArray[np.intp]

MONTH, DAY, YEAR = r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])", r"(?:19[5-9]|20[0-3])\d"
_DATE = re.compile(
    rf"(?<!\d)({YEAR}([-_. ]?){MONTH}\2{DAY}|{DAY}([-_.]){DAY}\3{YEAR})"
    r"((?:[-_ t]{0,3}|[-_ ]at[-_ ])(?:[012]\d|\d(?!\d))[-_.:h]?[0-5]\d[-_.:m]?[0-5]\d(?:\d{3})?)?(?!\d)"
)
_UUID = re.compile(r"-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-(?=[0-9a-f]{12})")
_MIXED = re.compile(r"(?<![a-z\d])([a-z]*+\d++[a-z][a-z\d]*+|[a-f]{2,}+\d++(?<=[a-f\d]{8})(?![a-z]))")
_WITHOUT_DIGITS = str.maketrans("", "", "0123456789")
_LEAD = re.compile(r"^[a-z]*")
_NAMED = re.compile(rf"(?:{INDIVIDUAL.pattern})(?<=\d)")
_USUAL = 0.05


@dataclass(frozen=True, eq=False)
class Paths:
    """Per image. Folders that name splits are left out, and a class is spelt `CLASS`."""

    folders: list[tuple[str, ...]]  # the distinct ones
    shown_folders: list[list[str]]  # as they are written
    folder: Codes
    stems: list[str]
    shown_stems: list[str]
    origin: Codes  # which of two joined datasets
    split: Codes
    label: Codes


def coded(values: Iterable[Hashable]) -> Codes:
    """Equal values get equal numbers, from 0 in order of first appearance."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values], np.intp)


def combined(first: Codes, *others: Codes) -> Codes:
    """A number from 0 for each distinct row of these columns."""
    for other in others:
        first = first * (other.max() + 1) + other
        first = np.unique(first, return_inverse=True)[1] if other.any() else first
    return first if any(other.any() for other in others) else np.unique(first, return_inverse=True)[1]


def firsts(codes: Codes) -> Codes:
    return np.unique(codes, return_index=True)[1]


def read_paths(dataset: Dataset, sources: list[str]) -> Paths:
    """`sources` are the names that stand for Roboflow's copies."""
    images, label = [image[2:] for image in dataset.unpacked], dataset.class_of_image.astype(np.intp) + 1
    classes = ["", *map(folded, dataset.class_names)]
    folder = combined(coded(map(folder_of, images)), label)
    examples = [images[row] for row in firsts(folder)]
    splits = split_folders(examples)
    places = [place(image, splits) for image in examples]
    shown, own = [parts for _, parts in places], [classes[one] for one in label[firsts(folder)]]
    stems = [source or stem_of(image) for source, image in zip(sources, images, strict=True)]
    return Paths(
        folders=_without_class_folders(shown, own),
        shown_folders=shown,
        folder=folder,
        stems=_with_plain_ids(_as_first_named(_without_classes(stems, classes, label))),
        shown_stems=stems,
        origin=coded(image.partition("/")[0] if dataset.roots else "" for image in examples)[folder],
        split=coded(split for split, _ in places)[folder],
        label=label,
    )


def _without_class_folders(folders: list[list[str]], classes: list[str]) -> list[tuple[str, ...]]:
    """Where a patient and a class have one name, as in `1/1/`, the class is where it usually is."""
    depths = [
        [at for at, part in enumerate(parts) if folded(part) == own]
        for parts, own in zip(folders, classes, strict=True)
    ]
    uses = Counter(at for some in depths for at in some)
    chosen = [max(some, key=uses.__getitem__, default=-1) for some in depths]
    names = [
        CLASS if at == depth else _without_class(part.lower(), own)
        for parts, own, depth in zip(folders, classes, chosen, strict=True)
        for at, part in enumerate(parts)
    ]
    plain = iter(_with_plain_ids(names))
    return [tuple(next(plain) for _ in parts) for parts in folders]


def _without_classes(stems: list[str], classes: list[str], label: Codes) -> list[str]:
    return [_without_class(stem.lower(), classes[one]) for stem, one in zip(stems, label.tolist(), strict=True)]


def _as_first_named(stems: list[str]) -> list[str]:
    """`photo (2)` beside `photo` was renamed only to make room."""
    taken = set(stems)
    bare = (stem.rpartition("(")[0].rstrip() if stem[-1:] == ")" else stem for stem in stems)
    return [first if first in taken else stem for first, stem in zip(bare, stems, strict=True)]


def _without_class(name: str, own: str) -> str:
    if own not in name or not own or own.isdigit():
        return name
    before, _, after = name.partition(own)
    is_within = (
        before[-1:].isalpha()
        or after[:1].isalpha()
        or (own[-1].isdigit() and after[:1].isdigit())
        or (len(own) < 3 and before[-1:].isdigit())
    )
    return name if is_within or INDIVIDUAL.fullmatch(f"{own}1") else before + CLASS + after


def _with_plain_ids(names: list[str]) -> list[str]:
    """A hash becomes one long number, as a time does. So does any mix of letters and digits that few others have."""
    if not names:
        return []
    text = _UUID.sub(lambda match: "0x" + match[0].replace("-", ""), "/".join(names))
    parts = _MIXED.split(text)
    distinct = list(dict.fromkeys(parts[1::2]))
    letters = "/".join(distinct).translate(_WITHOUT_DIGITS).split("/") if distinct else []
    usual = {one for one, count in Counter(letters).items() if count >= max(_USUAL * len(distinct), 3)}
    usual -= set("abcdef") if len(set(letters)) > len(distinct) / 4 > 2 else set()
    has_a_form = sum(own in usual for own in letters) > len(letters) / 3
    leads = [_LEAD.findall(one)[0] for one in distinct]
    usual_leads = {
        one for one, count in Counter(leads).items() if one and has_a_form and count > max(len(distinct) / 2, 1)
    }
    numbers = {
        one: _opaque(at)
        for at, (one, own, lead) in enumerate(zip(distinct, letters, leads, strict=True))
        if _is_hash(one, own) or not (own in usual or one[:-1].isdigit() or lead in usual_leads or _NAMED.match(one))
    }
    parts[1::2] = [numbers.get(one, one) for one in parts[1::2]]
    plain = _DATE.sub(_dated, "".join(parts)).split("/")
    return _with_random_starts(names, plain, numbers) if numbers else plain


def _with_random_starts(names: list[str], plain: list[str], numbers: dict[str, str]) -> list[str]:
    """Where most names start with a random id, so do the few in which it happens to look like a word."""
    length = Counter(map(len, numbers)).most_common(1)[0][0]
    if length < 6 or sum(name[:length] in numbers for name in names) < len(names) / 2:
        return plain
    return [
        numbers.setdefault(start, _opaque(-1 - len(numbers))) + own[length:]
        if own.startswith(start := name[:length]) and start.isalnum() and not name[length : length + 1].isalnum()
        else own
        for name, own in zip(names, plain, strict=True)
    ]


def _opaque(count: int) -> str:
    """Fifteen digits of its own, in no order."""
    return str(10**14 + count * 347_922_205_179_541 % 2**49)


def _is_hash(token: str, letters: str) -> bool:
    return len(token) >= 8 and not letters.strip("abcdef")


def _dated(match: re.Match[str]) -> str:
    return (" time" if match[4] else " date") + "".join(filter(str.isdigit, match[0]))
