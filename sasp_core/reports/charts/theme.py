"""The look that every chart shares, in light and dark."""

import html
from collections.abc import Sequence
from typing import Any

import plotly.graph_objects as go

Figure = dict[str, Any]
"""Plotly's JSON. Its own objects take longer to build than a whole new split does."""

# Okabe and Ito's colours and Paul Tol's, with one blue among the first: they tell apart under common colour blindness.
PALETTE = (
    "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#8C613C", "#D55E00", "#999933", "#882255", "#44AA99", "#6F5BD0",
    "#DDCC77", "#117733", "#CC6677", "#88CCEE", "#AA4499", "#56B4E9", "#EE8866", "#77AADD", "#BBCC33", "#FFAABB",
)  # fmt: skip
ACCENT = "#0E8F8B"
ALERT = "#D55E00"
MUTED = "#8B95A1"
GRID = "rgba(139,149,161,0.2)"
_FIXED = {"train": PALETTE[0], "val": PALETTE[1], "test": "#6F5BD0", "dropped": MUTED}


def fold_colours(fold_names: Sequence[str]) -> list[str]:
    """A fold's colour follows its name, so it is the same on every page and in every report."""
    free = [colour for colour in PALETTE if colour != _FIXED["test"]]
    numbers = [int(n[4:]) - 1 if n[:4] == "fold" and n[4:].isdecimal() else i for i, n in enumerate(fold_names)]
    return [_FIXED.get(name, free[number % len(free)]) for name, number in zip(fold_names, numbers, strict=True)]


def plain(text: object) -> str:
    """Users' text as Plotly must be given it, since Plotly interprets tags and `%{...}` templates."""
    return html.escape(str(text), quote=False).replace("%{", "&#37;{")


def figure(traces: Sequence[dict[str, Any]], *, height: int = 300, **layout: Any) -> Figure:
    """A figure from plain trace dictionaries. Nested keys only: `xaxis={"title": {"text": ...}}`."""
    for axis in {"xaxis", "yaxis", *(key for key in layout if key[1:5] == "axis")}:
        layout[axis] = {
            "gridcolor": GRID,
            "showgrid": axis[0] == "y",
            "zeroline": False,
            "fixedrange": True,
            "automargin": True,
            **layout.get(axis, {}),
        }
    defaults = {
        "template": {},
        "height": height,
        "margin": {"l": 8, "r": 8, "t": 28, "b": 8},
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "colorway": list(PALETTE),
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "title": {"text": ""}},
    }
    return {"data": list(traces), "layout": defaults | layout}


def as_plotly(chart: Figure) -> go.Figure:
    return go.Figure(chart, _validate=False)


def short(text: str, limit: int = 16) -> str:
    """A tick label."""
    return plain(text if len(text) <= limit else f"{text[: limit // 2]}…{text[1 - limit // 2 :]}")


def marker_line(x: float, label: str, colour: str, is_left: bool | None = None) -> dict[str, Any]:
    """Layout for a labelled vertical line."""
    is_left = x >= 0.97 if is_left is None else is_left
    line = {
        "type": "line",
        "x0": x,
        "x1": x,
        "yref": "paper",
        "y0": 0,
        "y1": 1,
        "line": {"color": colour, "dash": "dash", "width": 1.5},
    }
    text = {
        "x": x,
        "y": 1,
        "yref": "paper",
        "text": label,
        "showarrow": False,
        "xanchor": "right" if is_left else "left",
        "yanchor": "top",
        "xshift": -3 if is_left else 3,
        "font": {"color": colour},
    }
    return {"shapes": [line], "annotations": [text]}
