"""Groups by the start of a file name, so that nobody has to write a pattern."""

import re

from sasp_core.dataset.files.listing import stem_of
from sasp_core.dataset.model import Dataset
from sasp_core.dataset.structure.groups import from_values, match_names

_MOST_PARTS = 8


def name_starts(dataset: Dataset) -> dict[str, str]:
    """Pattern → an example of what it keeps, and the groups that it gives. Only those that group some images."""
    example, found = stem_of(dataset.unpacked[len(dataset) // 2]), {}
    for parts in range(1, min(len(re.findall(r"[_\-. ]+", example)), _MOST_PARTS) + 1):
        pattern = rf"^((?:[^_\-. ]*[_\-. ]+){{{parts}}})"
        count, start = len(from_values(match_names(dataset.unpacked, pattern)).names), re.match(pattern, example)
        if start and 1 < count < len(dataset) and count not in found:
            found[count] = pattern, f"{start[1]}…  ({count:,} groups)"
    return dict(found.values())
