"""The files of `sasp duplicates`, and the sets of copies as they are shown."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from typing import NamedTuple

import numpy as np
from markupsafe import Markup
from PIL import Image

from sasp_core.dataset.model import Dataset
from sasp_core.links.duplicates import Duplicates
from sasp_core.links.label_agreement import labels_agree, labels_of, unmatched_boxes
from sasp_core.reports.charts import pictures
from sasp_core.reports.charts.inline import data_url
from sasp_core.reports.html import render
from sasp_core.reports.provenance import provenance
from sasp_core.rows import Rows
from sasp_core.settings import Settings
from sasp_core.storage.ledger import ResultKind
from sasp_core.storage.tables import as_csv
from sasp_core.words import short_names

DUPLICATES = ResultKind(
    "duplicates", "duplicates.json", "duplicates.csv", "report.html", signs=("format_version", "spare_copies")
)
RULE = (
    "A copy is the same picture, perhaps saved again, recompressed or resized. Of each set one stays: the test set's, "
    "or else the one with the commonest labels and the most pixels. Nothing in the dataset is changed."
)

_RED = "#FF2D2D"
_COPIES_SHOWN = 4
_PICTURE_BYTES = 4_000_000  # so that the report can be mailed
_CLASSES_IN_LEGEND = 20


class Copy(NamedTuple):
    url: str
    stays: bool
    labels: str  # empty if the dataset has none
    name: str
    path: str
    facts: str


class ShownSet(NamedTuple):
    title: str
    is_disputed: bool
    copies: list[Copy]


def in_shown_order(found: Duplicates) -> list[Rows]:
    """Conflicts first, and then the larger sets."""
    return sorted(found.sets, key=lambda rows: (not found.agreement.is_disputed[rows[0]], -len(rows)))


def _shown(found: Duplicates, rows: Rows) -> ShownSet:
    """The copy that stays, then those whose labels differ from its own, then the others."""
    dataset, is_disputed = found.dataset, bool(found.agreement.is_disputed[rows[0]])
    kept, *spare = rows[np.argsort(found.is_spare[rows], kind="stable")].tolist()
    known = [row for row in (kept, *spare) if dataset.usable[row]]
    rivals = [row for row in known[1:] if not labels_agree(dataset, known[0], row)] if is_disputed else []
    chosen = list(dict.fromkeys([kept, *rivals, *spare]))[:_COPIES_SHOWN]
    rival_of = {known[0]: rivals[0], **dict.fromkeys(rivals, known[0])} if rivals else {}
    copies = [
        Copy(
            data_url(_picture(dataset, row, rival_of.get(row))),
            row == kept,
            labels_of(dataset, row) if len(dataset.labels) else "",
            name,
            dataset.images[row],
            _facts(found, row, kept),
        )
        for row, name in zip(chosen, short_names([dataset.images[row] for row in chosen], 44), strict=True)
    ]
    title = f"Set {found.set_of_image[kept]}: {len(rows):,} copies" + f", {len(chosen)} shown" * (
        len(rows) > len(chosen)
    )
    return ShownSet(title, is_disputed, copies)


def _picture(dataset: Dataset, row: int, rival: int | None) -> Image.Image:
    image = pictures.with_labels(dataset, row)
    if rival is None:
        return image
    boxes = unmatched_boxes(dataset, row, rival)
    return pictures.draw_boxes(image, boxes.xyxy, [_RED] * len(boxes), boxes.texts(dataset.class_names))


def _facts(found: Duplicates, row: int, kept: int) -> str:
    splits = [name for name, rows in found.dataset.splits.items() if row in rows]
    same = ["the same bytes"] * bool(row != kept and found.content[row] == found.content[kept])
    return ", ".join([*splits, "{} × {}".format(*found.dataset.sizes[row]), *same])


def _legend(found: Duplicates) -> dict[str, str]:
    """The colours of boxes and masks."""
    dataset = found.dataset
    is_drawn = dataset.task in ("detect", "segment") and len(dataset.class_names) <= _CLASSES_IN_LEGEND
    colours = {name: pictures.class_colour(at) for at, name in enumerate(dataset.class_names) if is_drawn}
    return colours | ({"a box that the other copy lacks": _RED} if found.conflicts and dataset.task == "detect" else {})


def duplicates_csv(found: Duplicates) -> str:
    images, is_disputed = found.dataset.images, found.agreement.is_disputed
    return as_csv(
        ("image", "set", "keep", "labels_agree"),
        (
            (images[row], number, json.dumps(not found.is_spare[row]), json.dumps(not is_disputed[row]))
            for number, rows in enumerate(found.sets)
            for row in rows[np.argsort(found.is_spare[rows], kind="stable")]
        ),
    )


def sets_html(found: Duplicates, sets: Iterable[Rows]) -> Markup:
    """For a page or a report, with its own style."""
    return _drawn(found, [_shown(found, rows) for rows in sets])


def _drawn(found: Duplicates, sets: list[ShownSet]) -> Markup:
    return Markup(render("copies.html", sets=sets, legend=_legend(found)))


def report_html(found: Duplicates) -> str:
    """It has no script, and shows the first sets whose pictures fit in a budget."""
    sets, budget = [], _PICTURE_BYTES
    for rows in in_shown_order(found):
        one = _shown(found, rows)
        if (budget := budget - sum(len(copy.url) for copy in one.copies)) < 0:
            break
        sets.append(one)
    title = f"Duplicates in {found.dataset.root.name}"
    flags = Settings(**asdict(found.dataset.options)).flags()
    made = provenance(found.dataset, flags, ["sasp", "duplicates", found.dataset.root, *flags])
    return render(
        "duplicates.html",
        title=title,
        found=found,
        count=len(sets),
        sets=_drawn(found, sets),
        rule=RULE,
        provenance=made,
    )


def duplicates_files(found: Duplicates) -> dict[str, str]:
    return {
        "report.html": report_html(found),
        "duplicates.csv": duplicates_csv(found),
        "duplicates.json": json.dumps(found.summary(), indent=2, ensure_ascii=False) + "\n",
    }
