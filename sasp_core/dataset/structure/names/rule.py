"""When the values of a token name sets of images: they repeat in many small sets, and are no mere counter."""

import re
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.structure.names.tokens import Codes, combined, firsts
from sasp_core.dataset.structure.names.words import PICTURE, THING

LARGEST = 0.25
"""The share of the images beyond which a set cannot lie in one fold."""
FEW, MANY = 5, 8
"""The fewest sets, for values that look like ids and for others."""

_MOST_IN_A_SET = 250  # unless a counter starts again in each
_YEARS = range(1950, 2031)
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
    key, values, rests = token.key, len(np.unique(token.value)), len(np.unique(token.rest))
    width, is_thing = token.width, bool(THING.fullmatch(token.word))
    is_id = is_thing or width >= 4 or (token.is_attached and not PICTURE.fullmatch(token.word))
    if values < 3 or _are_years(token) or not fills_folds(key, token.share, FEW if is_thing or width >= 5 else MANY):
        return Finding.TOO_COARSE
    is_repeated = repeats(key, token.rest)
    if len(np.unique(key[is_repeated])) < 2:
        return Finding.NONE
    restarts = rests <= 0.6 * len(key)
    if restarts and _are_coordinates(token):
        return Finding.NONE
    if is_repeated.mean() < 0.4 and (not restarts or token.rests.count("") > len(key) / 2):
        return Finding.POSSIBLE
    if restarts:
        is_grid = values <= 3 * rests and len(firsts(combined(token.value, token.rest))) >= 0.85 * values * rests
        is_counted = any(map(str.isdigit, "".join(set(token.rests)))) or max(map(len, token.rests)) <= 2
        is_sure = is_id or (is_counted and not is_grid)
    else:
        is_padded = width >= 3 and token.is_padded
        is_sure = is_thing or ((is_id or is_padded) and are_small(key, 4))
    if is_sure:
        return Finding.SURE
    return Finding.TOO_COARSE if values < MANY and not restarts else Finding.POSSIBLE


def _are_years(token: Token) -> bool:
    is_year = (token.number >= _YEARS.start) & (token.number < _YEARS.stop)
    return bool(is_year.mean() >= 0.9) and not THING.fullmatch(token.word)


def _are_coordinates(token: Token) -> bool:
    """Followed by one number that counts nothing: both move in long steps, or it starts far from 0."""
    matches = [_ONE_NUMBER.fullmatch(one) for one in set(token.rests)]
    others = np.unique([int(match[1]) for match in matches if match])
    if not all(matches) or len(others) < 3 or others[0] in _YEARS:
        return False
    steps = [np.gcd.reduce(np.diff(one)) for one in (np.unique(token.number), others)]
    spread = np.ptp(token.number) / np.ptp(others)
    return bool(min(steps) >= 8 or (others[0] > 200 and 1 / 8 < spread < 8) or token.word == "r")
