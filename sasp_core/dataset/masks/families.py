"""Image files that are named alike, and which of them are named after which others."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sasp_core.dataset.files.listing import folder_of, sample, stem_of
from sasp_core.dataset.files.split_names import split_in_path
from sasp_core.dataset.files.text import folded
from sasp_core.dataset.tables.names import words_in

_COMMON_WORDS = 32
_MOST_TIES = 16  # bands, dates or cameras may share one mask
_HASH = re.compile(r"[0-9a-f]{8,}")
_NUMBER = re.compile(r"0*(\d+)")
_WORD = re.compile(r"[^\W\d_]+")
_TOKEN = re.compile(r"(?<![^\W_])[^\W\d_]+(?=\d+(?![^\W_]))|[^\W_]+")  # "image001" is two, a hash is one

SAME_STEM, LONGER_STEM, OTHER_ENDING, OTHER_WORDS, SAME_FOLDER = LEVELS = range(5)
"""How loosely a file is named after its picture: `a`, `a_mask`, `a_gt` for `a_sat`, `mask_01` for `img_1`, or not."""

Key = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Family:
    """One folder's files with one suffix, whose names start and end with the same common words."""

    files: list[str]
    title: str  # the folder and those words


def families_of(files: Sequence[str]) -> list[Family]:
    ends = []
    for file in files:
        words = _WORD.findall(_HASH.sub("0", stem_of(file).lower())) or [""]
        ends.append((words[0], words[-1]))
    uses = Counter(word for pair in ends for word in pair)
    common = {word for word, count in uses.most_common(_COMMON_WORDS) if count > 2 or len(uses) <= _COMMON_WORDS}
    found = defaultdict(list)
    for file, (first, last) in zip(files, ends, strict=True):
        found[folder_of(file), first * (first in common), last * (last in common), file[-4:].lower()].append(file)
    return [Family(some, " ".join(dict.fromkeys(key[:3])).lower()) for key, some in found.items()]


def families_with_kin(families: Sequence[Family]) -> set[Family]:
    """Those that may be named after another's files, as their names share numbers or words. A quick test, for speed."""
    owners: dict[Key, set[Family]] = defaultdict(set)
    for family in families:
        for file in family.files:
            owners[_identity(file)].add(family)

    def has_kin(file: str, family: Family) -> bool:
        numbers = _identity(file)
        return any(other is not family for key in (numbers, numbers[:-1] or numbers) for other in owners.get(key, ()))

    return {one for one in families if np.mean([has_kin(file, one) for file in sample(one.files, 7)]) > 0.5}


def _identity(file: str) -> Key:
    stem = stem_of(file).lower()
    return tuple(_NUMBER.findall(stem) or _WORD.findall(stem))


def tokens_of(file: str) -> Key:
    return tuple(_TOKEN.findall(folded(stem_of(file))))


def _shortened(tokens: Key, *, at_start: bool) -> Iterator[Key]:
    """The tokens, whole and then without words at their ends. A number goes only with the word before it."""
    ends = [end for end in range(len(tokens) - 1, max(0, len(tokens) - 4), -1) if not tokens[end].isdecimal()]
    starts = [start for start in (1, 2) if at_start and not any(token.isdecimal() for token in tokens[:start])]
    for start in (0, *starts):
        for end in (len(tokens), *ends):
            if start < end:
                yield tokens[start:end]


def _keys(file: str, level: int, *, is_picture: bool) -> list[Key]:
    """A file and its picture share one of their keys. The surest come first."""
    if level == SAME_FOLDER:
        return [(folder_of(file),), (folder_of(folder_of(file)),)]
    tokens = tokens_of(file)
    if level == SAME_STEM or (level == LONGER_STEM and is_picture):
        return [tokens]
    keys = list(_shortened(tokens, at_start=level != OTHER_ENDING))
    if level == LONGER_STEM:
        return keys + [tokens[:end] for end in range(len(tokens) - 1, 0, -1)]
    if is_picture and len(tokens) > 2 and all(token.isdecimal() for token in tokens[-2:]):  # nnU-Net's channel
        keys.append(tokens[:-1])
    if level != OTHER_WORDS:
        return keys
    numbered = (key for key in keys if any(character.isdecimal() for token in key for character in token))
    return [tuple(token.lstrip("0") if token.isdecimal() else token for token in key) for key in numbered]


class Partners:
    """Finds the picture that each file of a family is named after."""

    def __init__(self, pictures: Iterable[str], last_resorts: Iterable[str] = ()) -> None:
        self.pictures, self.last_resorts = list(pictures), set(last_resorts)
        self._indexes: dict[int, dict[Key, dict[str, list[str]]]] = {}

    @cached_property
    def _stems(self) -> Counter[str]:
        return Counter(map(stem_of, self.pictures))

    def may_have_one(self, file: str) -> bool:
        """A quick test of the first two levels, for a file that is itself among the pictures."""
        stem = stem_of(file)
        shorter = (part for gap in re.finditer(r"[\W_]", stem) for part in (stem[: gap.start()], stem[gap.end() :]))
        return self._stems[stem] > 1 or any(part in self._stems for part in shorter)

    def _index(self, level: int) -> dict[Key, dict[str, list[str]]]:
        if level not in self._indexes:
            index = self._indexes[level] = defaultdict(lambda: defaultdict(list))
            for picture in self.pictures:
                for key in dict.fromkeys(_keys(picture, level, is_picture=True)):
                    index[key][folder_of(picture)].append(picture)
        return self._indexes[level]

    def of(self, files: Sequence[str], loosest: int, own: Iterable[str] = ()) -> dict[str, list[str]]:
        """File → its picture, or those that tie, by the strictest rule that pairs most of one folder's files.

        Files of the family itself, `own`, are never partners.
        """
        best: dict[str, list[str]] = {}
        for level in LEVELS[: loosest + 1]:
            found = self._at(level, files, set(own))
            best = found if len(found) > len(best) else best
            if 2 * len(best) > len(files):
                break
        return best

    def _at(self, level: int, files: Sequence[str], own: set[str]) -> dict[str, list[str]]:
        index, here = self._index(level), folder_of(files[0])
        split, parts = split_in_path(here), set(here.split("/"))
        nearness: dict[str, tuple[int, int]] = {}
        found: dict[str, list[str]] = {}
        home = "/"  # the folder that once won against others, which spares comparing thousands again
        for file in files:
            for key in _keys(file, level, is_picture=False):
                by_folder = index.get(key, {})
                folders = [home] if home in by_folder else by_folder
                rivals = [one for folder in folders for one in by_folder[folder] if one not in own]
                rivals = [one for one in rivals if not split or split_in_path(folder_of(one)) in (split, None)]
                if not (rivals := [one for one in rivals if one not in self.last_resorts] or rivals):
                    continue
                for folder in set(map(folder_of, rivals)) - nearness.keys():
                    nearness[folder] = len(parts & set(folder.split("/"))), len(words_in(here) & words_in(folder))
                if pictures := _nearest(file, rivals, nearness, level):
                    found[file] = pictures
                    if len(by_folder) > 1 and len(pictures) == 1 and nearness[folder_of(pictures[0])][0]:
                        home = folder_of(pictures[0])
                break
        # A mask whose picture is missing must not pass to a namesake in a folder farther off.
        most = max((nearness[folder_of(some[0])][0] for some in found.values()), default=0)
        return {file: some for file, some in found.items() if nearness[folder_of(some[0])][0] == most}


def _nearest(file: str, rivals: list[str], nearness: dict[str, tuple[int, int]], level: int) -> list[str]:
    if len(rivals) == 1 or level == SAME_FOLDER:
        return [] if rivals[1:] else rivals
    tokens = set(tokens_of(file))
    fits = [(nearness[folder_of(one)], len(tokens.intersection(tokens_of(one)))) for one in rivals]
    best = max(fits)
    return [one for one, fit in zip(rivals, fits, strict=True) if fit == best] * (fits.count(best) <= _MOST_TIES)
