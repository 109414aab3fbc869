"""Charts about training runs and what their models know."""

from collections.abc import Mapping, Sequence
from itertools import cycle, groupby
from typing import Any

from sasp_core.reports.charts.theme import (
    MUTED,
    PALETTE,
    Figure,
    figure,
    fold_colours,
    marker_line,
    plain,
)
from sasp_core.scores.measures.calibration import CONFIDENT, EDGES, Calibration
from sasp_core.training.runs import History
from sasp_core.words import short_names

SCORE_NAMES = {"map50": "mAP50", "map50_95": "mAP50-95", "accuracy": "Accuracy"}
_PARTS = {"val": "Validation", "test": "Test"}


def _line(name: str, x: Sequence[Any], y: Sequence[Any], colour: str, **style: Any) -> dict[str, Any]:
    mode = "lines" if len(x) > 12 else "lines+markers"
    return {
        "type": "scatter",
        "mode": mode,
        "name": plain(name),
        "x": list(x),
        "y": list(y),
        "line": {"color": colour, **style},
    }


def _by_epoch(
    history: History, traces: list[dict[str, Any]], title: str, *, legend: bool = True, **axis: Any
) -> Figure:
    """With the phases shaded in turn."""
    shapes, labels = [], []
    for phase, some in groupby(history.epochs, lambda epoch: epoch["phase"]):
        epochs = [epoch["epoch"] for epoch in some]
        colour = "rgba(14,143,139,0.14)" if phase is None else f"rgba(139,149,161,{0.13 if phase % 2 else 0.03})"
        span = {"x0": epochs[0] - 0.5, "x1": epochs[-1] + 0.5, "y0": 0, "y1": 1, "yref": "paper"}
        shapes.append({"type": "rect", **span, "fillcolor": colour, "line": {"width": 0}, "layer": "below"})
        text = {
            "text": "settling" if phase is None else str(phase) if phase > 1 else "phase 1",
            "font": {"size": 10, "color": MUTED},
        }
        labels.append({"x": (epochs[0] + epochs[-1]) / 2, "y": 1, "yref": "paper", "showarrow": False, **text})
    return figure(
        traces,
        height=280,
        shapes=shapes,
        annotations=labels,
        showlegend=legend and len(traces) > 1,
        xaxis={"title": {"text": "Epoch"}, "showgrid": False, "dtick": max(1, len(history.epochs) // 8)},
        yaxis={"title": {"text": title}, "rangemode": "tozero", **axis},
    )


def loss(history: History) -> Figure:
    epochs = history.epochs
    return _by_epoch(
        history, [_line("Loss", [e["epoch"] for e in epochs], [e["loss"] for e in epochs], PALETTE[0])], "Training loss"
    )


def scores_by_epoch(history: History) -> Figure:
    """Validation against test, the paper's figure 5. The test scores steer nothing."""
    traces, epochs = [], history.epochs
    for (part, images), colour in zip(_PARTS.items(), fold_colours(list(_PARTS)), strict=True):
        for score, label in SCORE_NAMES.items():
            if (key := f"{part}_{score}") in epochs[0]:
                dash = "dot" if score == "map50_95" else "solid"
                traces.append(
                    _line(
                        f"{images} {label}", [e["epoch"] for e in epochs], [e[key] for e in epochs], colour, dash=dash
                    )
                )
    return _by_epoch(history, traces, "Score", tickformat=".0%")


def by_group(history: History, key: str) -> Figure:
    """Each group's `probability` or `difficulty`."""
    epochs = [epoch for epoch in history.epochs if key in epoch]
    shape = "hvh" if key == "probability" else "linear"
    traces = [
        _line(name, [e["epoch"] for e in epochs], [e[key][at] for e in epochs], colour, shape=shape, width=1.5)
        for (at, name), colour in zip(enumerate(history.groups), cycle(PALETTE))
    ]
    title = "Share of the samples" if key == "probability" else "Difficulty"
    top = max((max(epoch[key]) for epoch in epochs), default=0) or 1
    return _by_epoch(history, traces, title, legend=False, range=[0, 1.15 * top], tickformat=".0%")


def drawn(history: History) -> Figure:
    """The latest weighted epoch: what was asked of the sampler, and what it delivered."""
    epoch = next((epoch for epoch in reversed(history.epochs) if epoch["phase"]), history.epochs[-1])
    x = list(range(len(history.groups)))
    colours = [colour for _, colour in zip(x, cycle(PALETTE))]
    traces = [
        {
            "type": "bar",
            "name": f"Sampled in epoch {epoch['epoch']}",
            "x": x,
            "y": epoch["drawn"],
            "marker": {"color": colours},
        },
        {
            "type": "scatter",
            "mode": "markers",
            "name": "Planned",
            "x": x,
            "y": epoch["probability"],
            "marker": {"color": MUTED, "symbol": "diamond", "size": 9},
        },
    ]
    return figure(
        traces,
        height=280,
        xaxis={"tickvals": x, "ticktext": [plain(name) for name in short_names(history.groups, 16)]},
        yaxis={"tickformat": ".0%"},
    )


def confidence(runs: Mapping[str, Calibration], *, true: bool, title: str) -> Figure:
    """The paper's figure 6, for true or for false detections, on a scale that both share."""
    centres = ((EDGES[:-1] + EDGES[1:]) / 2).round(3).tolist()
    traces, top = [], 0.01
    for (name, one), colour in zip(runs.items(), cycle(PALETTE)):
        total = max(1, one.counts.sum())
        counts = one.true_counts if true else one.false_counts
        top = max(top, one.true_counts.max() / total, one.false_counts.max() / total)
        trace = _line(name, centres, (counts / total).tolist(), colour, shape="hvh")
        traces.append(
            trace
            | {
                "fill": "tozeroy",
                "fillcolor": _faint(colour),
                "customdata": counts.tolist(),
                "hovertemplate": "%{customdata:,} near %{x}",
            }
        )
    return figure(
        traces,
        showlegend=len(traces) > 1,
        xaxis={"title": {"text": "Confidence"}, "range": [0, 1]},
        yaxis={"title": {"text": title}, "tickformat": ".0%", "range": [0, top * 1.08]},
        **marker_line(CONFIDENT, f"{CONFIDENT}", MUTED),
    )


def _faint(colour: str) -> str:
    return f"rgba({','.join(str(channel) for channel in bytes.fromhex(colour[1:]))},0.18)"


def reliability(runs: Mapping[str, Calibration]) -> Figure:
    traces = [_line("Perfectly calibrated", [0, 1], [0, 1], MUTED, dash="dot") | {"mode": "lines", "showlegend": False}]
    for (name, one), colour in zip(runs.items(), cycle(PALETTE)):
        hover = {"customdata": one.counts.tolist(), "hovertemplate": "%{y:.0%} of %{customdata:,} are true"}
        traces.append(_line(name, one.mean_confidence.tolist(), one.share_true.tolist(), colour) | hover)
    return figure(
        traces,
        showlegend=len(runs) > 1,
        xaxis={"title": {"text": "Confidence"}, "range": [0, 1]},
        yaxis={"title": {"text": "Share that are true"}, "tickformat": ".0%", "range": [0, 1.03]},
    )
