"""Volumes that show one case, where no standard names it: a folder of a few scans, or an npz file among many."""

import re
from collections import Counter
from itertools import accumulate

from sasp_core.dataset.files.listing import Listing, folder_of, name_of
from sasp_core.dataset.kinds import Kind, kind_of
from sasp_core.dataset.model import CASE

_MOST_SCANS, _MOST_OF_A_PATIENT = 8, 64
_MANY = 5
_NUMBERED_CLASS = re.compile(r"(class|cls|label|grade|stage|level|type|score)?[\W_]*0", re.IGNORECASE)


def name_cases(listing: Listing) -> None:
    """Folders are cases if they are numbered alike, or if many hold files of the same names, such as `t1.nii`."""
    stacks = [file for file, contents in listing.containers.items() if contents.may_be_volume]
    for file in stacks if len(stacks) >= _MANY else ():
        listing.containers[file].columns[CASE] = file
    scans = [
        file
        for file, contents in listing.containers.items()
        if kind_of(file) is Kind.VOLUME and not (contents.columns or contents.signs_of_mask)
    ]
    sizes = Counter(folder for file in scans for folder in _folders_above(file))
    forms = Counter(map(_form, {name_of(folder) for folder in sizes}))
    names = Counter(map(name_of, scans))

    def is_numbered(folder: str) -> bool:
        name, form = name_of(folder), _form(name_of(folder))
        if re.search(r"\d{3}", name):
            return forms[form] > 1 and sizes[folder] <= (_MOST_OF_A_PATIENT if forms[form] >= _MANY else _MOST_SCANS)
        return forms[form] >= _MANY and sizes[folder] <= _MOST_SCANS and not _NUMBERED_CLASS.fullmatch(form)

    for file in scans:
        is_part = (
            names[name_of(file)] >= _MANY and not name_of(file)[0].isdecimal() and sizes[folder_of(file)] <= _MOST_SCANS
        )
        if case := next(filter(is_numbered, _folders_above(file)), folder_of(file) * is_part):
            listing.containers[file].columns[CASE] = case


def _folders_above(file: str) -> list[str]:
    """From the top."""
    return list(accumulate(file.split("/")[:-1], lambda above, name: f"{above}/{name}"))


def _form(name: str) -> str:
    return re.sub(r"\d+", "0", name)
