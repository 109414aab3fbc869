"""The sets that the numbers in names make, tried from the left: the patient comes before the scan."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.structure.names.rule import LARGEST, MANY, Finding, Token, are_small, fills_folds, judge, repeats
from sasp_core.dataset.structure.names.scopes import Scopes
from sasp_core.dataset.structure.names.tokens import Codes, coded, combined, firsts
from sasp_core.dataset.structure.names.words import CLASS, NO_SET, THING

_NEXT = re.compile(r"([^0-9]*)([0-9]*)(.*)", re.DOTALL)
_LETTERS = re.compile(rf"[^\W\d_]+|{CLASS}")
_MOST_NUMBERS = 8
_MOST_FORMS = 8  # that are tried alone, where names of several forms are mixed
_ODD = 8  # times the usual size of a set
_LONG = 5  # digits


class Sets(NamedTuple):
    rows: Codes
    key: Codes
    is_sure: bool


class _Place(NamedTuple):
    """The next number of each name that has one."""

    rows: Codes
    form: Codes  # the words up to it
    before: Codes  # the words and numbers before its own words
    prefix: Codes  # the words and numbers up to it and with it
    value: Codes
    number: Codes
    width: Codes
    is_padded: NDArray[np.bool_]
    words: NDArray[np.object_]  # the last before it
    is_attached: NDArray[np.bool_]
    rests: NDArray[np.object_]
    rest: Codes


def by_numbers(
    names: list[str], scopes: Scopes, share: NDArray[np.float64], label: Codes, class_share: NDArray[np.float64]
) -> Iterator[Sets]:
    """The names are distinct within their scopes. Each stands for a `share` of the images, and one of its class."""
    rows, rests, zeros = np.arange(len(names)), names, np.zeros(len(names), np.intp)
    form, prefix, is_too_fine = zeros, zeros, np.zeros(len(names), bool)
    for depth in range(_MOST_NUMBERS):
        if (place := _next_place(rows, rests, form, prefix)) is None:
            return
        if depth == 0:
            yield from _by_words(place, scopes, share)
        is_done = np.zeros(len(place.rows), bool)
        may_be_id = _each(place.words, lambda word: not NO_SET.fullmatch(word))
        for at in _families(place, may_be_id & ~is_too_fine[place.rows]):
            if not (at := at[~is_done[at]]).size:
                continue
            token = _token(place, at, scopes, share)
            finding = judge(token)
            if finding is Finding.TOO_COARSE or tells_the_class(
                token.key, label[place.rows[at]], class_share[place.rows[at]]
            ):
                continue
            fits = np.bincount(token.key, token.share)[token.key] <= LARGEST
            is_too_fine[place.rows[at]], is_done[at] = fits, fits & (finding is Finding.SURE)
            if finding is not Finding.NONE:
                yield Sets(place.rows[at], token.key, finding is Finding.SURE)
        if depth:
            yield from _by_token_alone(place, np.flatnonzero(may_be_id & ~is_done), scopes, share)
        goes_on = ~is_done & (place.rests != "")
        rows, rests = place.rows[goes_on], place.rests[goes_on].tolist()
        form, prefix = place.form[goes_on], place.prefix[goes_on]


def tells_the_class(key: Codes, label: Codes, class_share: NDArray[np.float64]) -> bool:
    """Do most names lie in a set that holds nearly all of their class?"""
    if not label.any():
        return False
    pair = combined(key, label)
    return bool(np.mean((np.bincount(pair, class_share)[pair] >= 0.8) & (label > 0)) > 0.5)


def _next_place(rows: Codes, names: list[str], form: Codes, prefix: Codes) -> _Place | None:
    text = coded(names)
    parts = [_NEXT.findall(names[at])[0] for at in firsts(text).tolist()]
    has_number = np.array([bool(digits) for _, digits, _ in parts], bool)
    if not has_number.any():
        return None
    gaps, digits, rests = (np.array(column, object) for column in zip(*compress(parts, has_number), strict=True))
    kept = has_number[text]
    text = (np.cumsum(has_number) - 1)[text[kept]]
    gap, value = coded(gaps.tolist()), coded(digits.tolist())
    values = digits[firsts(value)].tolist()
    words = [_LETTERS.findall(one) for one in gaps[firsts(gap)]]
    last = np.array([some[-1] if some else "" for some in words], object)
    is_attached = np.array([one[-1:].isalpha() or one[-1:] == CLASS for one in gaps[firsts(gap)]])
    number = np.array([int(one[-15:]) for one in values], np.intp)
    gap, value = gap[text], value[text]
    spelling = coded(zip(map(tuple, words), is_attached.tolist(), strict=True))[gap]
    return _Place(
        rows[kept],
        combined(form[kept], spelling),
        prefix[kept],
        combined(prefix[kept], spelling, value),
        value,
        number[value],
        np.array([len(one) for one in values])[value],
        np.array([one[0] == "0" and len(one) > 1 for one in values])[value],
        last[gap],
        is_attached[gap],
        rests[text],
        coded(rests.tolist())[text],
    )


def _each(words: NDArray[np.object_], holds: Callable[[str], bool]) -> NDArray[np.bool_]:
    answers = {word: holds(word) for word in set(words.tolist())}
    return np.array([answers[word] for word in words.tolist()], bool)


def _families(place: _Place, among: NDArray[np.bool_]) -> Iterator[Codes]:
    """Forms with numbers of like length together, then the commonest alone. A number that always ends is a counter."""
    among = among & (np.bincount(place.form, place.rests != "")[place.form] > 0)
    uses = np.bincount(place.form[among], minlength=place.form.max() + 1)
    is_long = (np.bincount(place.form, place.width >= 4) > 0)[place.form]
    sizes, own_sizes = np.bincount(place.prefix), np.bincount(place.prefix)[place.prefix]
    is_constant = (own_sizes == uses[place.form]) & (own_sizes > _ODD * np.median(sizes))  # as the 2 in set2_0001
    for alike in (among & ~is_constant & is_long, among & ~is_constant & ~is_long):
        if len(np.unique(place.form[alike])) > 1:
            yield np.flatnonzero(alike)
    for form in np.argsort(-uses, kind="stable")[:_MOST_FORMS]:
        yield np.flatnonzero(among & (place.form == form))


def _token(place: _Place, at: Codes, scopes: Scopes, share: NDArray[np.float64]) -> Token:
    word = Counter(place.words[at].tolist()).most_common(1)[0][0]
    number, rest, rows = place.number[at], place.rest[at], place.rows[at]
    scopes, key, width = scopes.take(rows), place.prefix[at], float(np.median(place.width[at]))
    if width >= _LONG or word == "p":  # such an id may mean one thing whatever date or camera precedes it
        key = combined(place.form[at], place.value[at])
        scopes = replace(scopes, above=combined(scopes.above, place.before[at]))
    return Token(
        key=scopes.sets(key, number, rest, word),
        local_key=scopes.apart(key),
        share=share[rows],
        value=place.value[at],
        number=number,
        width=width,
        is_padded=bool(place.is_padded[at].any()),
        word=word,
        is_attached=bool(place.is_attached[at].mean() > 0.5),
        rests=place.rests[at].tolist(),
        rest=rest,
    )


def _by_words(place: _Place, scopes: Scopes, share: NDArray[np.float64]) -> Iterator[Sets]:
    """Words before the first number may be somebody's name."""
    key = combined(place.form, scopes.origin[place.rows])
    if fills_folds(key, share[place.rows], MANY) and are_small(key, 1) and repeats(key, place.prefix).mean() > 0.4:
        yield Sets(place.rows, key, is_sure=False)


def _by_token_alone(place: _Place, at: Codes, scopes: Scopes, share: NDArray[np.float64]) -> Iterator[Sets]:
    """An id after a counter, as in `0017_A48213`."""
    if not len(at):
        return
    rows = place.rows[at]
    key = combined(place.value[at], coded(place.words[at].tolist()), scopes.origin[rows])
    if not (fills_folds(key, share[rows], MANY) and are_small(key, 1)) or repeats(key, place.prefix[at]).mean() < 0.6:
        return
    token = _token(place, at, scopes, share)
    values, width = np.unique(token.number), token.width
    is_sparse = width > _LONG and len(values) > 2 and np.median(steps := np.diff(values)) > 10 * np.gcd.reduce(steps)
    is_alone = len(np.unique(place.form[at])) < MANY and len(firsts(place.prefix[at])) > 0.9 * len(at)
    if values[0] > 1 or width >= 3 or token.is_attached:
        yield Sets(rows, key, is_sure=is_alone and (is_sparse or bool(THING.fullmatch(token.word))))
