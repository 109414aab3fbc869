"""An image among those that it is linked to, as a small graph of thumbnails."""

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from sasp_core.audits.reasons import ONE_SCENE, UNLINKED, Reasons, Story
from sasp_core.links.edges import Link, Strength
from sasp_core.reports.charts import pictures
from sasp_core.reports.charts.inline import data_url
from sasp_core.reports.charts.theme import fold_colours
from sasp_core.reports.html import render

_REACH = (42, 36)  # of the ring, in percent of the width and the height
_CLEAR = 0.6  # of the ring's radius: between the picture in the centre and those around it


def story_html(reasons: Reasons, story: Story) -> str:
    dataset, fold_of_image = reasons.analysis.dataset, reasons.partition.fold_of_image
    folds = [*reasons.partition.fold_names, "dropped"]
    colours, ring = fold_colours(folds), nx.shell_layout(story.rows, [story.rows[:1], story.rows[1:]], rotate=0)
    widest = max(1e-9, *(abs(xy).max() for xy in ring.values()))
    ring = {row: xy / widest for row, xy in ring.items()}

    def look(link: Link) -> tuple[str, str]:
        if link.kind in (UNLINKED, ONE_SCENE):
            return ("none", "Nearest in looks, but not linked") if link.kind is UNLINKED else ("scene", link.kind.title)
        if link.kind.strength is not Strength.PROOF:
            return "likely", link.kind.title
        ends = fold_of_image[[link.a, link.b]]
        is_leak = ends[0] != ends[1] and ends.min() >= 0
        return ("leak", f"{link.kind.title}, across folds") if is_leak else ("proven", link.kind.title)

    nodes = [
        {
            "place": _percent(ring[row]),
            "url": data_url(pictures.picture(dataset, row, 240)),
            "name": dataset.images[row],
            "fold": folds[fold_of_image[row]],
            "colour": colours[fold_of_image[row]],
        }
        for row in story.rows
    ]
    lines = [
        {
            "path": _path(ring[link.a], ring[link.b]),
            "style": look(link)[0],
            "title": f"{link.kind.title}, similarity {link.cosine:.3f}",
        }
        for link in story.links
    ]
    return render("story.html", nodes=nodes, lines=lines, legend=dict.fromkeys(map(look, story.links)))


def _percent(xy: NDArray[np.float64]) -> list[float]:
    return list((50 + xy * _REACH).round(1).tolist())


def _path(start: NDArray[np.float64], end: NDArray[np.float64]) -> str:
    """A link across the ring bows around the centre, so that it does not seem to end there."""
    bend = middle = (start + end) / 2
    if start.any() and end.any() and np.hypot(*middle) < _CLEAR:
        across = (end - start)[::-1] * (1, -1)
        bend = 2 * np.copysign(_CLEAR, across @ middle) * across / np.hypot(*across) - middle
    return "M {} {} Q {} {} {} {}".format(*_percent(start), *_percent(bend), *_percent(end))
