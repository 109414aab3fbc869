"""From the shapes and tags that a reader noted to the labels that hold up."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from sasp_core.dataset.drafts.classes import usual_spellings
from sasp_core.dataset.drafts.draft import Draft
from sasp_core.dataset.files.text import folded
from sasp_core.dataset.geometry import clipped, outlined, points_of
from sasp_core.dataset.labels import Boxes, Classes

_SLACK = 0.005  # rounding, and tools that count pixels from 1, put a box this far out without being wrong


def checked_boxes(draft: Draft) -> Boxes:
    """The boxes that hold up, clipped to their images. The others become problems. Call it once."""
    rows = np.array([one[0] for one in draft.shapes], np.int32)
    shapes = [one[2] for one in draft.shapes]
    drawn = np.array([shape.xyxy for shape in shapes], np.float64).reshape(-1, 4)
    outline = np.array([shape.outline for shape in shapes], object)
    xyxy = np.clip(np.nan_to_num(drawn), 0, 1).astype(np.float32)
    is_number = np.isfinite(drawn).all(axis=1)
    if len(past := np.flatnonzero((outline != "") & ((drawn < 0) | (drawn > 1)).any(axis=1) & is_number)):
        are_rotated_boxes = all(len(one.split()) == 8 for one in outline if one)
        for at in past.tolist():
            inside = outlined(clipped(points_of(outline[at]), keep_count=are_rotated_boxes))
            draft.first_boxes.setdefault(at, shapes[at].xyxy)
            xyxy[at], outline[at] = np.clip(inside.xyxy, 0, 1), inside.outline
    readable = np.array([not isinstance(header, str) for header in draft.pictures.headers])[rows]
    faults = [
        (~is_number, "has a value that is not a number, and is left out"),
        ((drawn[:, 2:] <= drawn[:, :2]).any(axis=1), "has no area, and is left out"),
        ((xyxy[:, 2:] <= xyxy[:, :2]).any(axis=1), "lies outside the image, and is left out"),
        ((np.abs(drawn - xyxy) > _SLACK).any(axis=1), "reaches past the edge of the image, and is clipped"),
    ]
    fault = np.select([mask for mask, _ in faults], list(range(len(faults))), len(faults))
    for at in np.flatnonzero(readable & (fault < len(faults))).tolist():
        row, _, _, file, where = draft.shapes[at]
        draft.reject(row, file, f"{where}: the box {faults[fault[at]][1]}")
    if reduced := [one[3] for one in draft.shapes if one[2].is_reduced]:
        draft.report(reduced[0], f"{len(reduced):,} painted shapes are read as their boxes; export masks to keep them")
    id_of = _ids_of_typed(draft, ((one[1], one[3]) for one in draft.shapes if isinstance(one[1], str)))
    if respelt := {name for name, class_id in id_of.items() if draft.classes.names[class_id] != name}:
        draft.first_names |= {at: str(one[1]) for at, one in enumerate(draft.shapes) if one[1] in respelt}
    boxes = Boxes(
        rows,
        np.array([id_of[one[1]] if isinstance(one[1], str) else one[1] for one in draft.shapes], np.int32),
        xyxy,
        outline,
        np.array([shape.native for shape in shapes], object),
        np.array([shape.is_difficult for shape in shapes], bool),
    )
    kept = np.flatnonzero(readable & (fault >= len(faults) - 1))
    return boxes.take(kept[np.argsort(rows[kept], kind="stable")])


def checked_classes(draft: Draft) -> Classes:
    """From the tags. A class that an image has twice counts once."""
    id_of = _ids_of_typed(draft, ((name, draft.tag_source) for names in draft.tags.values() for name in names))
    pairs = sorted({(row, id_of[name]) for row, names in draft.tags.items() for name in names})
    return Classes(*np.array(pairs, np.int32).reshape(-1, 2).T.copy())


def _ids_of_typed(draft: Draft, uses: Iterable[tuple[str, str]]) -> dict[str, int]:
    """From names and their files. Typed names that differ only in letter case, or look the same, are one class."""
    counts: Counter[str] = Counter()
    file_of: dict[str, str] = {}
    for (name, file), count in Counter(uses).items():
        counts[name] += count
        file_of.setdefault(name, file)
    usual = usual_spellings(counts, folded)
    for name, spelling in usual.items():
        if name != spelling:
            draft.report(file_of[name], f"the class {name!r} is read as {spelling!r}, its usual spelling")
    id_of_usual = {spelling: draft.classes.id_of(spelling) for spelling in sorted(set(usual.values()))}
    return {name: id_of_usual[spelling] for name, spelling in usual.items()}
