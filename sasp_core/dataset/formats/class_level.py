"""Which level of folders holds the classes, where the first may hold patients: `PATIENT/CLASS/file`."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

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
_FINDING = re.compile(
    r"(non|not?|un|ab)?[\W_]*(benign|malignant|normal|healthy|ill|well|sick|diseased?|infected|tumou?r|cancer|lesion"
    r"|positive|negative|pos|neg|yes|no|true|false|good|bad|ok|defect(ive)?|control)"
)
_FEWEST_NAMED, _FEWEST_OTHERS = 2, 5
_DEEPEST = 4


class Level(NamedTuple):
    depth: int  # the levels above it
    is_sure: bool


def are_patients(names: Iterable[str]) -> bool:
    """Such folders are no classes, even if nothing else is."""
    return _mostly(_PATIENT, set(names))


def deeper_classes(paths: list[list[str]]) -> Level | None:
    """The first level at which a few names that could be classes recur below many folders.

    It is sure if words call those folders patients or the like, or if they are ids and the names are findings.
    """
    distinct = {tuple(path) for path in paths if path}
    if _are_findings({path[0] for path in distinct}) and not _are_ids({path[0] for path in distinct}):
        return None
    is_named = False
    for depth in range(1, _DEEPEST):
        outer, holders = {path[depth - 1] for path in distinct if len(path) >= depth}, defaultdict(set)
        is_named |= len(outer) >= _FEWEST_NAMED and (are_patients(outer) or _mostly(_THING, outer))
        for path in distinct:
            if len(path) > depth:
                holders[path[depth].casefold()].add(path[:depth])
        is_everywhere = len(set().union(*holders.values())) >= 0.8 * len({path[:depth] for path in distinct})
        if is_everywhere and sum(map(len, holders.values())) >= 1.5 * len(holders) and _may_be_classes(set(holders)):
            are_ids, are_findings = _are_ids(outer), _are_findings(set(holders))
            if is_named or (len(outer) >= max(_FEWEST_OTHERS, 2 * len(holders)) and (are_ids or are_findings)):
                return Level(depth, is_named or (are_ids and are_findings))
    return None


def _mostly(pattern: re.Pattern[str], names: set[str]) -> bool:
    return sum(bool(pattern.fullmatch(name.casefold())) for name in names) > 0.8 * len(names)


def _forms(names: set[str]) -> set[str]:
    return {re.sub(r"[0-9a-f]{6,}|\d+", "0", name.casefold()) for name in names}


def _are_ids(names: set[str]) -> bool:
    """Numbers or codes that carry no class's name."""
    if len(names) < _FEWEST_OTHERS or _mostly(_NUMBERED_CLASS, names) or not _mostly(re.compile(r".*\d.*"), names):
        return False
    return len(_forms(names)) <= len(names) / 4 or not _mostly(re.compile(r".*[a-z]{5}.*"), names)


def _are_findings(names: set[str]) -> bool:
    """Such as benign and malignant, or 0 and 1."""
    return any(_FINDING.fullmatch(name.casefold()) or name == "0" for name in names) or _mostly(_NUMBERED_CLASS, names)


def _may_be_classes(names: set[str]) -> bool:
    """Not views, kinds of file, or counted things such as `study1`."""
    if len(names) < 2 or 2 * sum(bool(_NO_CLASS.fullmatch(name)) for name in names) >= len(names):
        return False
    if all(name.isdecimal() for name in names):
        return "0" in names
    return len(_forms(names)) > 1 or _mostly(_NUMBERED_CLASS, names)
