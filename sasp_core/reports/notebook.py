"""Splits, audits and ladders as a notebook shows them: small, with no script, in the notebook's own colours."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps

from sasp_core.audits.findings import Audit
from sasp_core.audits.ladder import Ladder
from sasp_core.audits.pairs import leak_pairs, likely_pairs
from sasp_core.dataset.model import Dataset
from sasp_core.links.edges import Link, Strength
from sasp_core.reports.charts import pictures
from sasp_core.reports.charts.inline import data_url
from sasp_core.reports.charts.theme import PALETTE
from sasp_core.reports.html import render
from sasp_core.reports.ladder_chart import caption, field_html, ladder_html
from sasp_core.rows import Rows
from sasp_core.splits.balance import totals_by
from sasp_core.splits.revise.revision import Revision
from sasp_core.splits.status import TITLES
from sasp_core.splits.store.manifest import Split
from sasp_core.words import counted, short_names

_TILE, _SIDE = 96, 200  # pixels
_TILES, _PER_FOLD = 42, 7
_SCENES, _PER_SCENE = 3, 10
_PAIRS, _FARTHEST = 6, 8
_CLASSES = 8
_OTHERS = "#8B95A1"


class Shown(NamedTuple):
    url: str
    name: str  # in full
    side: str = ""
    short_name: str = ""


def split_html(split: Split, revision: Revision | None = None) -> str:
    dataset, partition = split.dataset, split.partition
    legend, mixes = _class_mixes(split)
    count = min(_PER_FOLD, _TILES // len(partition.fold_names))
    folds = [
        {"name": name, "size": size, "mix": mix, "tiles": _tiles(dataset, _of_each_scene(split, name)[:count])}
        for (name, size), mix in zip(partition.size_of_fold.items(), mixes, strict=True)
    ]
    return _render(
        "split",
        split=split,
        revision=revision,
        title=TITLES[split.status],
        folds=folds,
        placed=int(partition.is_placed.sum()),
        legend=legend,
        scenes=_largest_scenes(split),
    )


def _by_content(split: Split, rows: Rows) -> Rows:
    """In an order that is as good as random, and always the same."""
    return rows[np.argsort(split.sha256[rows], kind="stable")]


def _of_each_scene(split: Split, fold: str) -> Rows:
    """One image of each scene comes first."""
    rows = _by_content(split, split.partition.rows(fold))
    is_first = np.isin(np.arange(len(rows)), np.unique(split.unit_of_image[rows], return_index=True)[1])
    return np.append(rows[is_first], rows[~is_first])


def _largest_scenes(split: Split) -> list[dict[str, Any]]:
    """Of those that lie in one fold."""
    partition = split.partition
    scene = np.where(partition.is_placed, split.unit_of_image, -1)
    sizes = np.bincount(scene[scene >= 0])
    sizes[partition.divided(scene)] = 0
    largest = [np.flatnonzero(scene == one) for one in np.argsort(-sizes, kind="stable")[:_SCENES] if sizes[one] > 1]
    return [
        {
            "size": len(rows),
            "fold": partition.fold_names[partition.fold_of_image[rows[0]]],
            "tiles": _tiles(split.dataset, np.sort(_by_content(split, rows)[:_PER_SCENE])),
        }
        for rows in largest
    ]


def _class_mixes(split: Split) -> tuple[list[tuple[str, str]], list[list[tuple[str, str, int]]]]:
    """The commonest classes with their colours; and for each fold, these with their counts."""
    dataset, partition = split.dataset, split.partition
    loads = totals_by(partition.fold_of_image, dataset.counts, len(partition.fold_names)).toarray()
    present = np.flatnonzero(loads.sum(axis=0))
    if len(present) < 2:
        return [], [[] for _ in loads]
    most = len(PALETTE) // 2 if len(present) <= len(PALETTE) // 2 else _CLASSES
    shown = np.sort(present[np.argsort(-loads[:, present].sum(axis=0), kind="stable")[:most]])
    legend = [(dataset.class_names[one], colour) for one, colour in zip(shown, PALETTE, strict=False)]
    legend += [(f"{len(present) - most:,} others", _OTHERS)] * (len(present) > most)
    counts = np.column_stack([loads[:, shown], loads.sum(axis=1) - loads[:, shown].sum(axis=1)]).astype(int).tolist()
    return legend, [[(*key, count) for key, count in zip(legend, row, strict=False) if count] for row in counts]


def _tiles(dataset: Dataset, rows: Rows) -> list[Shown]:
    squares = (ImageOps.fit(pictures.picture(dataset, row, 2 * _TILE), (_TILE, _TILE)) for row in rows)
    return [Shown(data_url(square), dataset.own_name(row)) for row, square in zip(rows, squares, strict=True)]


def audit_html(audit: Audit) -> str:
    dataset, features = audit.analysis.dataset, audit.analysis.features
    proven = leak_pairs(audit)
    likely = [one for one in likely_pairs(audit) if one.kind.strength is Strength.HINT]
    drawn = [(one, pictures.pair(features, one.a, one.b, _SIDE)) for one in _varied(proven)]
    suspects = _varied(likely)[: _PAIRS // 2 if proven else _PAIRS]
    return _render(
        "audit",
        audit=audit,
        proofs=[
            (one.kind.title, _pair(dataset, (one.a, one.b), one.folds, (two.first, two.second))) for one, two in drawn
        ],
        proven=len(proven),
        has_outlines=any(two.overlay for _, two in drawn),
        suspects=[(one.kind.title, _pair(dataset, (one.a, one.b), one.folds)) for one in suspects],
        likely=len(likely),
    )


def _varied(pairs: Sequence[Link]) -> list[Link]:
    """Each kind of evidence in turn, and no image twice."""
    of_kind: dict[str, list[Link]] = {}
    seen: set[int] = set()
    for pair in pairs:
        if len(some := of_kind.setdefault(pair.kind.name, [])) < _PAIRS and seen.isdisjoint((pair.a, pair.b)):
            some.append(pair)
            seen |= {pair.a, pair.b}
    return [some[turn] for turn in range(_PAIRS) for some in of_kind.values() if turn < len(some)][:_PAIRS]


def _pair(
    dataset: Dataset, rows: Sequence[int], sides: Sequence[str], images: Sequence[Image.Image] | None = None
) -> list[Shown]:
    names = [dataset.own_name(row) for row in rows]
    images = images or [pictures.picture(dataset, row, _SIDE) for row in rows]
    return [
        Shown(data_url(image), name, side, short)
        for image, name, side, short in zip(images, names, sides, short_names(names, 20), strict=True)
    ]


def ladder_page(ladder: Ladder) -> str:
    dataset, field = ladder.analysis.dataset, ladder.field
    pairs = [(one.title, _pair(dataset, one.typical, ("held out", "training"))) for one in ladder.rungs if one.typical]
    return _render(
        "ladder",
        ladder=ladder,
        chart=ladder_html(ladder, current="scenes" if ladder.has_illusion else ""),
        caption=caption(ladder),
        pairs=pairs,
        field_chart=field and field_html(ladder),
        farthest=field and _tiles(field.dataset, field.rows[field.farthest[:_FARTHEST]]),
    )


def _render(view: str, **values: Any) -> str:
    return render("notebook.html", view=view, counted=counted, **values)
