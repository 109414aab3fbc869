"""What Streamlit lacks: a slider that reports during the drag, and a map, charts and notes that keep up with it.

Each element that Streamlit sends costs some milliseconds. So during a drag it sends the slider alone, which hands
the other parts their content.
"""

import base64
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import streamlit as st
from numpy.typing import NDArray

from sasp_core.dashboard.widgets import ui
from sasp_core.reports.charts.theme import MUTED, PALETTE, Figure, as_plotly, figure
from sasp_core.reports.html import render

_MAX_LEGEND = 20
_HELPERS = {"map": ("thumbnails", "painting"), "courier": ("thumbnails",), "slider": ("strips",)}


@cache
def _sources(name: str) -> list[str]:
    style = render("ladder.css") if name == "ladder" else ui.asset(f"{name}.css")  # which reports share
    scripts = ("parts", *_HELPERS.get(name, ()), name)
    return [ui.asset(f"{name}.html"), style, "".join(ui.asset(f"{one}.js") for one in scripts)]


def _component(name: str, *, isolated: bool = True) -> Any:
    html, css, js = _sources(name)
    return st.components.v2.component(f"sasp_{name}", html=html, css=css, js=js, isolate_styles=isolated)


def load_plotly() -> None:
    """Live charts draw with the copy of Plotly that Streamlit loads for its first chart, so give it a hidden one."""
    with st.container(key="plotly-loader"):
        st.plotly_chart(as_plotly(figure([])))


def _part(key: str, content: Any) -> dict[str, Any]:
    """With the last move in it, a part is drawn afresh after a drag, even one that ended where it began."""
    return {"key": key, "content": content, "move": _last_move_id()}


class Marker(NamedTuple):
    """A labelled line at τ on a chart's x axis."""

    tau: float
    is_left: bool  # its label
    level: float = 1  # its height, as a share of the chart's


def chart_content(chart: Figure, heading: str, remark: str = "", marker: Marker | None = None) -> dict[str, Any]:
    return {"heading": heading, "remark": remark, "figure": json.dumps(chart), "marker": marker and marker._asdict()}


def chart_part(key: str, content: Mapping[str, Any]) -> None:
    _component("chart", isolated=False)(key=key, data=_part(key, content))


def live_chart(chart: Figure, key: str, heading: str) -> None:
    chart_part(key, chart_content(chart, heading))


def markup_part(key: str, content: str) -> None:
    """The content must come from `markup`, which escapes users' text."""
    _component("markup", isolated=False)(key=key, data=_part(key, content))


@dataclass(frozen=True)
class Move:
    tau: float
    is_released: bool
    id: int


def last_move() -> Move | None:
    move = (st.session_state.get("tau-slider") or {}).get("move")
    return Move(round(move["tau"], 3), move["isReleased"], move["id"]) if move else None


def _last_move_id() -> int:
    return move.id if (move := last_move()) else 0


def tau_slider(tau: float, contents: Mapping[str, Any], scale: Mapping[str, Any]) -> None:
    """`contents` go to the parts with those keys. Its arrival also tells the browser that it may send again.

    `scale` has the lowest τ as `min`, the default as `auto` with its `name`, and the `strips` that follow `taus`.
    """
    data = {"tau": tau, "answered": _last_move_id(), "contents": contents, **scale}
    _component("slider")(key="tau-slider", data=data, on_move_change=lambda: None)


def _encoded(values: NDArray[np.generic]) -> str:
    return base64.b64encode(values.tobytes()).decode()


def panel(
    title: str, labels: NDArray[np.integer], names: Sequence[str], colours: Sequence[str] = PALETTE, rest: str = "none"
) -> dict[str, Any]:
    """Labels take the colours in turn, and negative ones are grey."""
    shown = [[name, colours[at % len(colours)]] for at, name in enumerate(names)] if len(names) <= _MAX_LEGEND else []
    return {
        "title": title + (f" ({len(names):,}, so colours repeat)" if len(names) > _MAX_LEGEND else ""),
        "colours": _encoded(np.where(labels < 0, len(colours), labels % len(colours)).astype(np.uint8)),
        "palette": [*colours, f"{MUTED}70"],
        "legend": shown + [[rest, MUTED]] * bool((labels < 0).any()),
    }


def rungs(markup: str, key: str) -> int | None:
    """Returns the rung that was just clicked."""
    return _component("ladder")(key=key, data=str(markup), on_rung_change=lambda: None).rung


def island_map(
    xy: NDArray[np.float32],
    panels: Sequence[Mapping[str, Any]],
    height: int,
    key: str = "map",
    *,
    name: str = "",
    lines: NDArray[np.intp] | None = None,
) -> list[int]:
    """Returns the points that were just clicked or lassoed. Its pictures come from the `courier` of that `name`."""
    data = {"xy": _encoded((xy * 65535).astype("<u2")), "height": height, "name": name, **_part(key, list(panels))}
    data["lines"] = "" if lines is None else _encoded(lines.astype("<u4"))
    return _component("map")(key=key, data=data, on_picked_change=lambda: None).picked or []


def courier(name: str, make: Callable[[Sequence[int]], Sequence[tuple[int, str, str]]]) -> None:
    """Hands a map the point, caption and picture of the points that it asks for. Call it in a fragment of its own."""
    asked = (st.session_state.get("courier") or {}).get("wanted") or {}
    is_new = asked.get("name") == name and st.session_state.get("delivered") != asked["id"]
    st.session_state["delivered"] = asked.get("id")
    data = {"name": name, "answered": asked.get("id"), "pictures": make(asked["points"]) if is_new else []}
    _component("courier")(key="courier", data=data, on_wanted_change=lambda: None)
