"""A set's name as users would write it."""

import posixpath
import re
from collections.abc import Sequence

from sasp_core.dataset.files.listing import folder_of, stem_of
from sasp_core.dataset.structure.names.words import INDIVIDUAL

_INDIVIDUAL = re.compile(rf"(?<![a-z])(?:{INDIVIDUAL.pattern})[a-z\d]*", re.IGNORECASE)
_TOKEN = re.compile(r"\d+|[^\W\d_]+|.", re.DOTALL)
_LONGEST = 60


def name_of_set(members: Sequence[str], others: Sequence[str]) -> str:
    """What the members' paths have in common, and these other images' lack."""
    first = members[0]
    stems = [_TOKEN.findall(stem_of(image)) for image in members]
    start = "".join(posixpath.commonprefix(stems))
    end = "".join(reversed(posixpath.commonprefix([tokens[::-1] for tokens in stems])))
    folders = folder_of(first).split("/")[1:]
    starts = "".join(posixpath.commonprefix([_TOKEN.findall(image.split("/")[-2]) for image in members]))
    named = [match[0] for match in _INDIVIDUAL.finditer(first)]
    for text in (*named, *folders, starts, start, end):
        text = text.strip("-_ .(")
        whole = re.compile(rf"(?<![^\W\d_]){re.escape(text)}(?!\d)", re.IGNORECASE)
        if text and all(map(whole.search, members)) and not any(map(whole.search, others)):
            return text[:_LONGEST]
    return (start.strip("-_ .(") or stem_of(first))[:_LONGEST]
