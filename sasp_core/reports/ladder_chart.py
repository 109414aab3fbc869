"""The ladder and the field check as plain HTML, which a page and a printed report draw alike."""

import numpy as np
from markupsafe import Markup

from sasp_core.audits.ladder import Ladder, Rung
from sasp_core.audits.rungs import SEEDS
from sasp_core.reports.html import render

_MEANINGS = {
    "random": "Images dealt out one by one",
    "own": "As the dataset ships it",
    "audited": "The one that was audited",
    "links": "More of the same",
    "scenes": "New objects or patients",
    "domains": "New sites, cameras or seasons",
}
_RANGE = (0.1, 0.5, 0.9)


def caption(ladder: Ladder) -> str:
    if not ladder.chance:
        return (
            "The mean distance (1 − similarity) from a held-out image to its nearest in training. Longer is stricter."
        )
    return (
        "The quick test model gives each image the labels of its nearest in training, and is scored by "
        f"{ladder.metric}: {ladder.shown(ladder.chance)} with the labels shuffled. A bar is its mean over {SEEDS} "
        "seeds, and the line is the spread. It shows how far a score can fall, and is no forecast of your model's."
    )


def ladder_html(ladder: Ladder, *, current: str = "", is_live: bool = False) -> Markup:
    """With `is_live`, a rung that settings can adopt is a button."""

    def length(rung: Rung) -> float:
        return rung.score if ladder.has_labels else 1 - rung.score

    full = 1 if ladder.has_labels else max(1e-6, *(length(rung) + rung.spread for rung in ladder.rungs))
    rows = [
        _row(rung.title, rung.name, (length(rung) - rung.spread, length(rung), length(rung) + rung.spread), full)
        | {
            "value": ladder.shown(rung),
            "spread": f"± {100 * rung.spread:.0f}" if ladder.has_labels and rung.spread >= 0.005 else "",
            "button": at if is_live and rung.settings is not None else None,
            "is_marked": rung.name == current,
        }
        for at, rung in enumerate(ladder.rungs)
    ]
    return Markup(render("ladder.html", rows=rows, mark="shown above" if is_live else ""))


def field_html(ladder: Ladder) -> Markup:
    """Each bar ends at the median distance, and its line spans the middle 80%."""
    assert ladder.field
    series = [(rung.title, rung.name, rung.distances) for rung in ladder.rungs]
    series.insert(0, ("Your field images", "field", ladder.field.distances))
    ranges = [np.quantile(distances, _RANGE).tolist() for *_, distances in series]
    full = max(1e-6, *(high for *_, high in ranges))
    rows = [
        _row(title, name, (low, middle, high), full)
        | {"value": f"{middle:.3f}", "button": None, "is_marked": at > 0 and name == ladder.field.match}
        | {"is_field": at == 0}
        for at, ((title, name, _), (low, middle, high)) in enumerate(zip(series, ranges, strict=True))
    ]
    return Markup(render("ladder.html", rows=rows, mark="fits"))


def _row(title: str, name: str, values: tuple[float, float, float], full: float) -> dict[str, object]:
    low, bar, high = (round(100 * min(max(value / full, 0), 1), 1) for value in values)
    return {"title": title, "meaning": _MEANINGS.get(name, ""), "low": low, "bar": bar, "high": high}
