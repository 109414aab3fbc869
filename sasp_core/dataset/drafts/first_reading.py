"""Labels as a split of format version 1 has their checksums: unturned, unclipped, and under their own spellings."""

import unicodedata
from collections import Counter

import numpy as np

from sasp_core.dataset.drafts.draft import Draft
from sasp_core.dataset.labels import Boxes, Classes, Labels


def first_checksums(draft: Draft, labels: Labels) -> dict[str, int]:
    """By image, those that differ from today's. Without them, an edit to such an image's labels would go unnoticed."""
    if not (draft.first_names or draft.first_boxes) or not len(labels):
        return {}
    images, today = draft.listing.images, draft.classes.names
    if isinstance(labels, Boxes):
        rows, spellings = [one[0] for one in draft.shapes], _spellings(draft)
        drawn = [draft.first_boxes.get(at, one[2].xyxy) for at, one in enumerate(draft.shapes)]
    else:
        rows = labels.image_row.tolist()
        spellings = [draft.first_names.get(at, today[one]) for at, one in enumerate(labels.class_id)]
    names, class_id = np.unique(spellings, return_inverse=True)
    first: Labels = Classes(np.array(rows, np.int32), class_id.astype(np.int32))
    if isinstance(labels, Boxes):
        xyxy = np.clip(np.nan_to_num(drawn), 0, 1).astype(np.float32)
        first = Boxes.plain(first.image_row, first.class_id, xyxy)
        first = first.take(np.flatnonzero((xyxy[:, 2:] > xyxy[:, :2]).all(axis=1)))
    then, now = first.checksums(len(images), names.tolist()), labels.checksums(len(images), today)
    return {f"./{images[row]}": int(then[row]) for row in np.flatnonzero(then != now)}


def _spellings(draft: Draft) -> list[str]:
    """Each shape's class. Typed names were one class only if they differed in letter case or in their accents' form."""
    usual: dict[str, str] = {}
    spelling = {
        name: usual.setdefault(unicodedata.normalize("NFC", name).casefold(), name)
        for name, _ in Counter(one[1] for one in draft.shapes if isinstance(one[1], str)).most_common()
    }
    return [
        spelling[label] if isinstance(label, str) else draft.first_names.get(at, draft.classes.names[label])
        for at, (_, label, *_) in enumerate(draft.shapes)
    ]
