"""The chart of a score's breakdown."""

from collections.abc import Sequence

from sasp_core.reports.charts.theme import ACCENT, ALERT, MUTED, Figure, figure, short

_MOST = 20
_FAR = 0.2  # of the usual score


def breakdown(
    names: Sequence[str], scores: Sequence[float], usual: Sequence[float], metric: str, *, is_share: bool
) -> Figure:
    """A bar for each score, with a mark at what is usual for its classes. A share is better high, and a loss low."""
    shown, style = list(range(min(_MOST, len(names)))), ".1%" if is_share else ".3g"
    is_bad = [(usual[at] - scores[at]) * (1 if is_share else -1) > _FAR * abs(usual[at]) for at in shown]
    common = {"y": shown, "showlegend": False}
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": list(scores[:_MOST]),
        "marker": {"color": [ALERT if bad else ACCENT for bad in is_bad]},
        "hovertemplate": f"%{{x:{style}}}<extra></extra>",
    }
    marks = {
        "type": "scatter",
        "mode": "markers",
        "x": list(usual[:_MOST]),
        "marker": {"symbol": "line-ns", "size": 14, "line": {"width": 3, "color": MUTED}},
        "hovertemplate": f"All images: %{{x:{style}}}<extra></extra>",
    }
    title = metric + (f", the {_MOST} worst of {len(names):,}" if len(names) > _MOST else "")
    return figure(
        [bars | common, marks | common],
        height=110 + 24 * len(shown),
        xaxis={"title": {"text": title}} | ({"tickformat": ".0%", "range": [0, 1.02]} if is_share else {}),
        yaxis={"tickvals": shown, "ticktext": [short(name, 32) for name in names[:_MOST]], "autorange": "reversed"},
    )
