"""When the values of a token name sets of images: they repeat in many small sets, and are no mere counter."""

import re
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.files.listing import sample
from sasp_core.dataset.structure.names.tokens import DAY, MONTH, YEAR, Codes, combined, firsts
from sasp_core.dataset.structure.names.words import PICTURE, THING

LARGEST = 0.25
"""The share of the images beyond which a set cannot lie in one fold."""
FEW, MANY = 5, 8
"""The fewest sets, for values that look like ids and for others."""

_MOST_IN_A_SET = 250  # unless a counter starts again in each
_SAMPLE = 200
_DATE = re.compile(rf"{YEAR}({MONTH})?|[0-3]\d{MONTH}{DAY}|({DAY}{MONTH}|{MONTH}{DAY})({YEAR}|[12]\d)")
_CONTINUED = re.compile(r"x\d{2,4}(\D.*)?|\.\d{6,9}")
_BARE_NUMBER = re.compile(r"[-_ .]+\d+")
_ONE_NUMBER = re.compile(r"\D{0,5}(\d{1,9})\D*")


class Finding(Enum):
    SURE = auto()
    POSSIBLE = auto()  # if the embeddings bear it out
    TOO_COARSE = auto()
    NONE = auto()


@dataclass(frozen=True, eq=False)
class Token:
    """One place in names of one form. Each column has a row for each distinct name."""

    key: Codes  # the set that it would make
    local_key: Codes  # the same, parted by class, folder and split
    share: NDArray[np.float64]  # of all images
    value: Codes
    number: Codes
    width: float  # in digits, as a rule
    is_padded: bool
    word: str  # the usual one before it
    is_attached: bool  # as in g01
    rests: list[str]  # what follows it
    rest: Codes


def fills_folds(key: Codes, share: NDArray[np.float64], fewest: int) -> bool:
    sizes = np.bincount(key, share)
    small = sizes[sizes <= LARGEST]
    return len(small) >= fewest and small.sum() > sizes.sum() / 2


def are_small(key: Codes, times: float) -> bool:
    """Is the usual set at most so many times as large as the sets are many? Categories are few and large."""
    sizes = np.bincount(key)
    return bool(np.median(sizes) <= min(times * len(sizes), _MOST_IN_A_SET))


def repeats(key: Codes, rest: Codes) -> NDArray[np.bool_]:
    """Per name: has its set another?"""
    return np.bincount(key[firsts(combined(key, rest))])[key] > 1


def judge(token: Token) -> Finding:
    """Of a number, with all that precedes it."""
    key, values, is_thing = token.key, np.unique(token.number), bool(THING.fullmatch(token.word))
    is_tagged = is_thing or (token.is_attached and not PICTURE.fullmatch(token.word))
    rests = [token.rests[at] for at in firsts(token.rest).tolist()]
    fewest = FEW if is_thing or token.width >= 5 else MANY
    if len(values) < 3 or not fills_folds(key, token.share, fewest) or _is_a_measure(token, values, rests):
        return Finding.TOO_COARSE
    is_repeated, restarts = repeats(key, token.rest), len(rests) <= 0.6 * len(key)
    if len(np.unique(key[is_repeated])) < 2 or (restarts and _are_coordinates(token, values, rests)):
        return Finding.NONE
    if not is_tagged and values[-1] < 3 * len(values) and repeats(token.local_key, token.rest).mean() < 0.05:
        return Finding.NONE  # a counter in each class or folder
    if is_repeated.mean() < 0.4 and not (restarts and _mostly_have_one_ending(token)):
        return Finding.POSSIBLE
    is_id = is_tagged or token.width >= 4
    if restarts:
        is_counted = any(map(str.isdigit, "".join(rests))) or max(map(len, rests)) <= 2 or "" in rests
        is_sure = is_id or (is_counted and not _is_grid(token, len(values), rests))
    else:
        is_sure = is_thing or ((is_id or (token.width >= 3 and token.is_padded)) and are_small(key, 3))
    if is_sure:
        return Finding.SURE
    return Finding.TOO_COARSE if len(values) < MANY and not restarts else Finding.POSSIBLE


def _is_a_measure(token: Token, values: Codes, rests: list[str]) -> bool:
    """A date, a width before its height, the whole part of a decimal, or one of WordNet's classes."""
    if THING.fullmatch(token.word):
        return False
    return (
        _mostly(_DATE, [f"{value:0{int(token.width)}}" for value in sample(values.tolist(), _SAMPLE)])
        or _mostly(_CONTINUED, sample(rests, _SAMPLE))
        or (token.word, token.width) == ("n", 8)
    )


def _mostly(pattern: re.Pattern[str], texts: list[str]) -> bool:
    return sum(bool(pattern.fullmatch(text)) for text in texts) >= 0.9 * len(texts)


def _mostly_have_one_ending(token: Token) -> bool:
    """As where most patients have only a first scan."""
    is_usual = token.rest == np.bincount(token.rest).argmax()
    return bool(is_usual.mean() >= 0.4 and token.rests[is_usual.argmax()])


def _is_grid(token: Token, values: int, rests: list[str]) -> bool:
    """Two bare counters of like length, in every combination."""
    is_full = len(firsts(combined(token.value, token.rest))) >= 0.85 * values * len(rests)
    return is_full and values <= 3 * len(rests) and all(map(_BARE_NUMBER.fullmatch, rests))


def _are_coordinates(token: Token, values: Codes, rests: list[str]) -> bool:
    """Followed by one number that counts nothing: both move in long steps, or it starts far from 0."""
    matches = [_ONE_NUMBER.fullmatch(one) for one in rests]
    others = np.unique([int(match[1]) for match in matches if match])
    if not all(matches) or len(others) < 3 or _DATE.fullmatch(str(others[0])):
        return False
    steps, spread = [np.gcd.reduce(np.diff(one)) for one in (values, others)], np.ptp(values) / np.ptp(others)
    return bool(min(steps) >= 8 or (others[0] > 200 and 1 / 8 < spread < 8) or token.word == "r")
