"""Which level of folders holds the classes, where the first may hold patients: `PATIENT/CLASS/file`."""

import re
from collections import defaultdict
from collections.abc import Iterable

_PATIENT = re.compile(
    r"(patient|subject|subj|sub|participant|volunteer|donor|case|study|pid)[\W_]*(id[\W_]*)?[a-z]{0,3}\d.*"
)
_THING = re.compile(
    r"(person|user|slide|scan|video|vid|clip|seq|sequence|session|specimen|animal|plant|site)[\W_]*\d.*"
)
_NUMBERED_CLASS = re.compile(r"(class|cls|label|category|cat|grade|stage|level|type|score|c|n)[\W_]*\d+")
_NO_CLASS = re.compile(
    r"images?|imgs?|frames|photos|masks?|raw|orig(inal)?|aug(mented)?|processed|crop(s|ped)?|patches|tiles|left|right|l|r"
    r"|od|os|front(al)?|back|side|top|lateral|cc|mlo|axial|coronal|sagittal|before|after|pre|post|baseline|follow.?up"
    r"|rgb|colou?r|depth|thermal|n?ir|ct|mri?|pet|flair|dwi|adc|t[12]\w*|anat|func"
)
_FEWEST_NAMED, _FEWEST_OTHERS = 2, 8
_DEEPEST = 3


def are_patients(names: Iterable[str]) -> bool:
    """Such folders are no classes, even if nothing else is."""
    return _mostly(_PATIENT, set(names))


def levels_above_classes(paths: list[list[str]]) -> int:
    """0 unless the first folders are ids, and a few names that could be classes recur below them."""
    distinct = {tuple(path) for path in paths if path}
    outer = {path[0] for path in distinct}
    is_named = len(outer) >= _FEWEST_NAMED and (are_patients(outer) or _mostly(_THING, outer))
    if not (is_named or _are_ids(outer)):
        return 0
    for level in range(1, _DEEPEST):
        holders = defaultdict(set)
        for path in distinct:
            if len(path) > level:
                holders[path[level].casefold()].add(path[0])
        is_everywhere = len(set().union(*holders.values())) >= 0.8 * len(outer)
        recur = sum(map(len, holders.values())) >= 1.5 * len(holders)
        if is_everywhere and recur and (is_named or 2 * len(holders) <= len(outer)) and _may_be_classes(set(holders)):
            return level
    return 0


def _mostly(pattern: re.Pattern[str], names: set[str]) -> bool:
    return sum(bool(pattern.fullmatch(name.casefold())) for name in names) > 0.8 * len(names)


def _forms(names: set[str]) -> set[str]:
    return {re.sub(r"[0-9a-f]{6,}|\d+", "0", name.casefold()) for name in names}


def _are_ids(names: set[str]) -> bool:
    """Many numbers or codes, that do not count from 0 as classes do, and carry no class's name."""
    if len(names) < _FEWEST_OTHERS or _mostly(_NUMBERED_CLASS, names) or not _mostly(re.compile(r".*\d.*"), names):
        return False
    counts_from_zero = {name.lstrip("0") for name in names} == {"", *map(str, range(1, len(names)))}
    return not counts_from_zero and (
        len(_forms(names)) <= len(names) / 4 or not _mostly(re.compile(r".*[a-z]{5}.*"), names)
    )


def _may_be_classes(names: set[str]) -> bool:
    """Not views, kinds of file, or counted things such as `study1`."""
    if len(names) < 2 or 2 * sum(bool(_NO_CLASS.fullmatch(name)) for name in names) >= len(names):
        return False
    if all(name.isdecimal() for name in names):
        return "0" in names
    return len(_forms(names)) > 1 or _mostly(_NUMBERED_CLASS, names)
