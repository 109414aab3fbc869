"""The sets that a dataset's paths name: by a word such as patient, by folders, by numbers, or by a suffix."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.model import Dataset
from sasp_core.dataset.structure.hints import roboflow_sources
from sasp_core.dataset.structure.names.ids import by_numbers, tells_the_class
from sasp_core.dataset.structure.names.rule import FEW, LARGEST, MANY, are_small, fills_folds, repeats
from sasp_core.dataset.structure.names.scopes import Scopes
from sasp_core.dataset.structure.names.tokens import YEAR, Codes, Paths, coded, combined, firsts, read_paths
from sasp_core.dataset.structure.names.words import (
    CLASS,
    INDIVIDUAL,
    MAY_COUNT_PHOTOS,
    NO_SET,
    PART_FOLDER,
    PREFIX,
    SUFFIX,
    THING,
)

_FEWEST_INDIVIDUALS = 3
_MOST_POSSIBLE = 6
_DEEPEST = 8
_NO_NUMBER = 10**15
_MONTH_OR_DAY = re.compile(rf"(?<![^/]){YEAR}(/\d\d?){{1,2}}$")
_LAST_NUMBER = re.compile(r"(?:.*?[^a-z])??([a-z]*)[^a-z\d]*(\d+)\D*")


@dataclass(frozen=True, eq=False)
class NameSets:
    """Keys per image, or -1. No two sets have one key."""

    individual: NDArray[np.int32]  # those that a word names, however large
    sure: NDArray[np.int32]  # of other images, and within individuals that are too large for a fold
    possible: NDArray[np.int32]  # a row for each reading that the embeddings must bear out, coarsest first


def find_sets(dataset: Dataset) -> NameSets:
    return _Finder(read_paths(dataset, roboflow_sources(dataset.unpacked))).run()


class _Finder:
    def __init__(self, paths: Paths) -> None:
        self.paths, self.count, self.used = paths, len(paths.stems), 0
        self.individual, self.sure = np.full(self.count, -1, np.int32), np.full(self.count, -1, np.int32)
        self.possible: list[tuple[Codes, Codes]] = []
        self.is_open = np.ones(self.count, bool)
        self.stem = coded(paths.stems)
        self.class_share = 1 / np.bincount(paths.label)[paths.label]
        self.label = paths.label * (len(np.unique(paths.label[paths.label > 0])) > 1)

    def run(self) -> NameSets:
        self._by_individuals()
        depths = np.array([len(parts) for parts in self.paths.folders])[self.paths.folder]
        for depth in range(min(depths.max(), _DEEPEST)):
            self._by_folders(np.flatnonzero(self.is_open & (depths > depth)), depth)
        self._by_stems(np.flatnonzero(self.is_open))
        readings = sorted(self.possible, key=lambda one: -self.is_open[one[0]].sum())[:_MOST_POSSIBLE]
        possible = np.full((len(readings), self.count), -1, np.int32)
        for keys, (rows, key) in zip(possible, readings, strict=True):
            keys[rows] = np.where(self.is_open[rows], key, -1)
        return NameSets(self.individual, self.sure, possible)

    def _fresh(self, key: Codes) -> Codes:
        self.used += key.max() + 1
        return self.used - 1 - key

    def _fits(self, key: Codes) -> NDArray[np.bool_]:
        return np.bincount(key)[key] <= LARGEST * self.count

    def _keep(self, rows: Codes, key: Codes, *, is_sure: bool = True) -> None:
        if not len(rows) or tells_the_class(key, self.label[rows], self.class_share[rows]):
            return
        kept = self._fits(key) & self.is_open[rows]
        if is_sure:
            self.sure[rows[kept]], self.is_open[rows[kept]] = self._fresh(key)[kept], False
        else:
            self.possible.append((rows[kept], self._fresh(key)[kept]))

    def _scopes(self, rows: Codes, depth: int | None, names: list[str]) -> Scopes:
        """Of these names, which lie below so many folders."""
        paths, folder = self.paths, self.paths.folder[rows]
        is_classed = np.array([any(CLASS in part for part in parts[:depth]) for parts in paths.folders])[folder]
        is_classed |= np.array([CLASS in name for name in names])
        above = coded(parts[:depth] for parts in paths.folders)[folder]
        return Scopes(paths.origin[rows], paths.label[rows] * is_classed, above, paths.split[rows])

    def _by_individuals(self) -> None:
        paths = self.paths
        folders = ["/".join(parts) + "/" for parts in paths.folders]
        in_folder = [_individual(folder) for folder in folders]
        found = {}
        for row, (folder, stem) in enumerate(zip(paths.folder.tolist(), paths.stems, strict=True)):
            if (match := in_folder[folder]) and not _is_word(match[2]):
                found[row] = match[1], match[2], match.string[: match.start()], match.string[match.end() :] + stem
            elif match := _individual(stem):
                found[row] = match[1], match[2], folders[folder] + stem[: match.start()], stem[match.end() :]
        for word in sorted({one[0] for one in found.values()}):
            own = {row: one for row, one in found.items() if one[0] == word}
            if word in ("person", "case") or len({one[1] for one in own.values() if _is_word(one[1])}) < MANY:
                own = {row: one for row, one in own.items() if not _is_word(one[1])}
            if own:
                self._keep_individuals(word, own)

    def _keep_individuals(self, word: str, found: dict[int, tuple[str, str, str, str]]) -> None:
        """`found` has, by row, the word, the id, and the path before and after them."""
        paths, rows = self.paths, np.array(list(found))
        _, ids, before, after = zip(*found.values(), strict=True)
        number = np.array([int(one[-15:]) if one.isdecimal() else _NO_NUMBER for one in ids])
        is_classed = np.array([CLASS in one for one in before])
        scopes = Scopes(paths.origin[rows], paths.label[rows] * is_classed, coded(before), paths.split[rows])
        key = scopes.sets(coded(one.lstrip("0") for one in ids), number, coded(after), word, is_individual=True)
        if word in MAY_COUNT_PHOTOS:
            is_folder = any("/" in one for one in after)
            if self._fits(key).mean() < 0.5 or not (is_folder or repeats(key, coded(after)).any()):
                return
        if key.max() + 1 >= _FEWEST_INDIVIDUALS and not tells_the_class(key, self.label[rows], self.class_share[rows]):
            self.individual[rows], self.is_open[rows] = self._fresh(key), ~self._fits(key)

    def _by_folders(self, rows: Codes, depth: int) -> None:
        names = [self.paths.folders[folder][depth] for folder in self.paths.folder[rows].tolist()]
        if len(set(names)) < _FEWEST_INDIVIDUALS:
            return
        scopes = self._scopes(rows, depth, names)
        self._by_numbers(rows, names, scopes)
        matches = {name: _LAST_NUMBER.fullmatch(name) for name in set(names)}
        parts = {name for name, match in matches.items() if _is_part(name, match[1] if match else "")}
        is_dated = np.array([bool(_MONTH_OR_DAY.search("/".join(one[: depth + 1]))) for one in self.paths.folders])
        is_part = np.array([name in parts for name in names]) | is_dated[self.paths.folder[rows]]
        at = np.flatnonzero(self.is_open[rows] & ~is_part)
        if not len(at):
            return
        rows, names = rows[at], [names[one] for one in at.tolist()]
        value = coded(names)
        own = [matches[names[one]] for one in firsts(value)]
        word = Counter(match[1] if match else "" for match in own).most_common(1)[0][0]
        number = np.array([int(match[2][-15:]) if match else _NO_NUMBER for match in own])[value]
        key = scopes.take(at).sets(value, number, self.stem[rows], word)
        is_thing, share = bool(THING.fullmatch(word)), np.full(len(rows), 1 / self.count)
        if (
            len(own) >= (_FEWEST_INDIVIDUALS if is_thing else FEW)
            and fills_folds(key, share, FEW if is_thing else MANY)
            and np.mean(np.bincount(key)[key] > 1) > 0.4
            and (is_thing or are_small(key, 4 if None in own else 16))
            and not _are_buckets(names, [self.paths.shown_stems[row] for row in rows.tolist()])
        ):
            self._keep(rows, key)

    def _by_stems(self, rows: Codes) -> None:
        if not len(rows):
            return
        names = [self.paths.stems[row] for row in rows.tolist()]
        bases = [_base(name) for name in names]
        scopes = self._scopes(rows, None, names)
        self._by_numbers(rows, bases, scopes)
        if bases != names:
            self._by_affixes(rows, bases, scopes)

    def _by_numbers(self, rows: Codes, names: list[str], scopes: Scopes) -> None:
        unit = scopes.apart(coded(names))
        first = firsts(unit)
        share, class_share = np.bincount(unit) / self.count, np.bincount(unit, self.class_share[rows]).astype(float)
        distinct = [names[at] for at in first.tolist()]
        label = self.label[rows[first]] * (len(firsts(combined(unit, self.label[rows]))) == len(first))
        for sets in by_numbers(distinct, scopes.take(first), share, label, class_share):
            key = np.full(len(first), -1)
            key[sets.rows] = sets.key
            self._keep(rows[key[unit] >= 0], key[unit][key[unit] >= 0], is_sure=sets.is_sure)

    def _by_affixes(self, rows: Codes, bases: list[str], scopes: Scopes) -> None:
        """Names that differ only in a side, a view or an augmentation."""
        base = coded(bases)
        matches = [_LAST_NUMBER.fullmatch(bases[at]) for at in firsts(base).tolist()]
        number = np.array([int(match[2][-15:]) if match else 0 for match in matches])[base]
        word = Counter(match[1] if match else "" for match in matches).most_common(1)[0][0]
        key = scopes.sets(base, number, self.stem[rows], word)
        is_kept = repeats(key, self.stem[rows])
        is_word = np.array([not match for match in matches])[base]
        if is_word.any():  # whose only number may count them
            is_kept &= ~is_word | repeats(key, coded(self.paths.stems[row].rstrip("0123456789") for row in rows))
        if len(np.unique(key[is_kept & is_word])) < MANY:
            is_kept &= ~is_word
        self._keep(rows[is_kept], key[is_kept])


def _individual(name: str) -> re.Match[str] | None:
    """A patient before a case, wherever each stands."""
    if not INDIVIDUAL.search(name):
        return None
    matches = (match for match in INDIVIDUAL.finditer(name) if not name[: match.start()][-1:].isalpha())
    return min(matches, key=lambda match: (_is_word(match[2]), match[1] in MAY_COUNT_PHOTOS), default=None)


def _base(name: str) -> str:
    if match := PREFIX.match(name):
        name = name[match.end() :]
    return name[: match.start()].rstrip("-_ .") if (match := SUFFIX.search(name)) else name


def _is_word(id: str) -> bool:
    return len(id) > 1 and id.isalpha()


def _is_part(folder: str, word: str) -> bool:
    """A folder for each day is none: it holds one outing."""
    return folder == CLASS or bool(PART_FOLDER.fullmatch(folder) or (word != "date" and NO_SET.fullmatch(word)))


def _are_buckets(folders: list[str], stems: list[str]) -> bool:
    """Folders that only keep listings short: named by the start or the end of a hash, or by a counter's hundreds."""

    def is_bucket(folder: str, stem: str) -> bool:
        if stem.isdecimal() and folder.isdecimal() and len(stem) < 19 and len(folder) < 19:
            return any(int(stem) // size in (int(folder), int(folder) / size) for size in (100, 1000))
        return (
            len(folder) <= 3 and len(stem) >= 8 and stem.isalnum() and folder in (stem[:6].lower() + stem[-3:].lower())
        )

    return sum(map(is_bucket, folders, stems)) > 0.9 * len(stems)
