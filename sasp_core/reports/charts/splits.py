"""Charts about splits: balance, leakage, clusters and domains."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sasp_core.audits.lookalikes import Closest
from sasp_core.reports.charts.theme import (
    ACCENT,
    ALERT,
    MUTED,
    PALETTE,
    Figure,
    figure,
    fold_colours,
    marker_line,
    plain,
    short,
)

MAX_COLUMNS = 12
_MAX_GROUPS = 40
_BIN = 0.005
_SERIES = {"SASP": ACCENT, "Paper": ACCENT, "Random": MUTED}


def class_balance(
    loads: NDArray[np.float64],
    shares: NDArray[np.float64],
    columns: Sequence[str],
    folds: Sequence[str],
    height: int = 300,
) -> Figure:
    """Each fold's count as a share of its target. Of many classes, those furthest from their targets."""
    targets = shares[:, None] * loads.sum(axis=0)
    ratio, shown, title = loads / targets, np.arange(len(columns)), ""
    if len(columns) > MAX_COLUMNS:
        shown = np.append(0, 1 + np.argsort(-((ratio[:, 1:] - 1) ** 2).sum(axis=0), kind="stable")[: MAX_COLUMNS - 1])
        title = f"The {MAX_COLUMNS - 1} least even of {len(columns) - 1:,}"
    bars = [
        {
            "type": "bar",
            "name": plain(name),
            "x": list(range(len(shown))),
            "y": ratio[at, shown].round(3).tolist(),
            "customdata": [[plain(columns[c]), loads[at, c], targets[at, c]] for c in shown.tolist()],
            "hovertemplate": "%{customdata[0]}: %{customdata[1]:,.0f}, for a target of %{customdata[2]:,.1f}",
            "marker": {"color": colour},
        }
        for at, (name, colour) in enumerate(zip(folds, fold_colours(folds), strict=True))
    ]
    return figure(
        bars,
        height=height,
        bargap=0.25,
        showlegend=len(folds) <= 8,
        xaxis={
            "tickvals": list(range(len(shown))),
            "ticktext": [short(columns[c]) for c in shown.tolist()],
            **({"title": {"text": title}} if title else {}),
        },
        yaxis={
            "tickformat": ".0%",
            "range": [0, max(1.3, ratio[:, shown].max() * 1.05)],
            "title": {"text": "Share of target"},
        },
        shapes=[
            {
                "type": "line",
                "xref": "paper",
                "x0": 0,
                "x1": 1,
                "y0": 1,
                "y1": 1,
                "line": {"color": MUTED, "dash": "dot"},
            }
        ],
    )


def leakage(
    series: Mapping[str, Closest],
    cutoff: float,
    *,
    start: float | None = None,
    height: int = 300,
) -> Figure:
    """Each held-out image's highest cosine to training data. The first bin also holds all that lies to its left."""
    start = axis_start(list(series.values()), cutoff) if start is None else start
    step = _BIN * max(1, round((1 - start) / _BIN / 40))
    edges = cutoff + step * np.arange(np.floor((start - cutoff) / step), np.ceil((1 - cutoff) / step - 1e-9) + 1)
    traces: list[dict[str, Any]] = []
    for at, (name, closest) in enumerate(series.items()):
        counts = np.histogram(closest.cosine.clip(edges[0], edges[-1]), edges)[0]
        colour = _SERIES.get(name, ACCENT if at == 0 else PALETTE[3])
        trace: dict[str, Any] = {
            "name": plain(name) + " (upper bound)" * bool(closest.bounded.any()),
            "x": (edges[:-1] + step / 2).round(4).tolist(),
            "y": (counts / max(1, counts.sum())).round(4).tolist(),
            "customdata": counts.tolist(),
            "hovertemplate": "%{customdata:,} images near %{x:.3f}",
        }
        line = {"type": "scatter", "mode": "lines", "line": {"color": colour, "shape": "hvh", "width": 2}}
        traces.append(trace | ({"type": "bar", "marker": {"color": colour}} if at == 0 else line))
    is_clipped = any(np.mean(closest.cosine < edges[0]) > 0.02 for closest in series.values())
    top = _top(1.5 * max(max(trace["y"]) for trace in traces))  # with room for the labels of lines
    return figure(
        traces,
        height=height,
        bargap=0.05,
        showlegend=len(traces) > 1,
        xaxis={
            "range": [edges[0], edges[-1]],
            "title": {"text": "Highest similarity to training data" + " (first bar: and lower)" * is_clipped},
        },
        yaxis={"tickformat": ".0%", "range": [0, top], "title": {"text": "Held-out images"}},
        **marker_line(cutoff, f"very alike: {cutoff:g}", ALERT, is_left=True),
    )


def _top(share: float) -> float:
    """Rounded up to a tenth, so that the bars move with τ and the axis seldom does."""
    return float(np.ceil(10 * share) / 10)


def axis_start(series: Sequence[Closest], cutoff: float) -> float:
    lowest = min(float(np.percentile(closest.cosine, 1)) for closest in series)
    return min(lowest - 0.02, cutoff - 0.05)


def cluster_sizes(sizes: NDArray[np.intp], target: float, height: int = 240) -> Figure:
    """Images by the size of their cluster, in doubling bins."""
    images = np.bincount(np.ceil(np.log2(sizes)).astype(int), sizes)
    clusters = np.bincount(np.ceil(np.log2(sizes)).astype(int))
    bars = {
        "type": "bar",
        "x": [str(2**at) if at < 2 else f"{2 ** (at - 1) + 1:,}–{2**at:,}" for at in range(len(images))],
        "y": images.tolist(),
        "customdata": clusters.tolist(),
        "hovertemplate": "%{y:,} images in %{customdata:,} clusters<extra></extra>",
        "marker": {
            "color": [ALERT if at == len(images) - 1 and sizes.max() > target else ACCENT for at in range(len(images))]
        },
    }
    return figure(
        [bars],
        height=height,
        xaxis={"type": "category", "title": {"text": "Cluster size"}},
        yaxis={"range": [0, _top(1.02 * images.max() / images.sum()) * images.sum()], "title": {"text": "Images"}},
    )


def _heat(
    values: NDArray[np.number],
    counts: NDArray[np.number],
    rows: Sequence[str],
    columns: Sequence[str],
    colour: str,
    **layout: Any,
) -> Figure:
    trace = {
        "type": "heatmap",
        "z": values.tolist(),
        "text": [[f"{count:,.0f}" if count else "" for count in row] for row in counts],
        "texttemplate": "%{text}",
        "textfont": {"color": "#1B2733"},
        "hoverinfo": "skip",
        "colorscale": [[0, "rgba(139,149,161,0.10)"], [1e-6, "#EEF3F4"], [1, colour]],
        "zmin": 0,
        "zmax": max(float(values.max()), 1e-9),
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
    }
    for axis, names in (("xaxis", columns), ("yaxis", rows)):
        layout[axis] |= {
            "tickvals": list(range(len(names))),
            "ticktext": [short(name, 32) for name in names],
            "showgrid": False,
        }
    layout["yaxis"]["autorange"] = "reversed"
    return figure([trace], **layout)


def leak_matrix(
    matrix: NDArray[np.intp], folds: Sequence[str], is_held_out: NDArray[np.bool_], height: int = 300
) -> Figure:
    rows, held_out = [name for name, one in zip(folds, is_held_out, strict=True) if one], matrix[is_held_out]
    titles = {"xaxis": {"title": {"text": "…with a proven link into"}}, "yaxis": {"title": {"text": "Images of…"}}}
    return _heat(held_out, held_out, rows, folds, "#F09A5B", height=height, **titles)


def domains_by_group(domain: NDArray[np.int32], group: NDArray[np.int32], names: Sequence[str]) -> Figure:
    """The paper's figure 1. Each row is shaded by its own shares; of many groups, the largest."""
    table = np.zeros((len(names), domain.max() + 1))
    is_known = (group >= 0) & (domain >= 0)
    np.add.at(table, (group[is_known], domain[is_known]), 1)
    rows = np.sort(np.argsort(-table.sum(axis=1), kind="stable")[:_MAX_GROUPS])
    table, columns = table[rows], np.argsort(table[rows].argmax(axis=0), kind="stable")
    title = f"The {len(rows)} largest of {len(names):,}" if len(rows) < len(names) else ""
    return _heat(
        (table / table.sum(axis=1, keepdims=True))[:, columns],
        table[:, columns],
        [names[row] for row in rows],
        [str(column + 1) for column in columns],
        "#3DBDB5",
        height=110 + max(22 * len(rows), 160),
        xaxis={"title": {"text": "Domain, found without metadata"}},
        yaxis={"title": {"text": title}},
    )
