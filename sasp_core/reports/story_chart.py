"""An image among those that it is linked to, as a small graph of thumbnails."""

import networkx as nx

from sasp_core.audits.reasons import ONE_SCENE, UNLINKED, Reasons, Story
from sasp_core.links.edges import Link, Strength
from sasp_core.reports.charts import pictures
from sasp_core.reports.charts.inline import data_url
from sasp_core.reports.charts.theme import fold_colours
from sasp_core.reports.html import render

_REACH = (42, 36)  # of the ring, in percent of the width and the height


def story_html(reasons: Reasons, story: Story) -> str:
    dataset, fold_of_image = reasons.analysis.dataset, reasons.partition.fold_of_image
    folds = [*reasons.partition.fold_names, "dropped"]
    colours, ring = fold_colours(folds), nx.shell_layout(story.rows, [story.rows[:1], story.rows[1:]], rotate=0)
    widest = max(1e-9, *(abs(xy).max() for xy in ring.values()))
    place = {row: (50 + xy / widest * _REACH).round(1).tolist() for row, xy in ring.items()}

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
            "place": place[row],
            "url": data_url(pictures.picture(dataset, row, 240)),
            "name": dataset.images[row],
            "fold": folds[fold_of_image[row]],
            "colour": colours[fold_of_image[row]],
        }
        for row in story.rows
    ]
    lines = [
        {
            "start": place[link.a],
            "end": place[link.b],
            "style": look(link)[0],
            "title": f"{link.kind.title}, similarity {link.cosine:.3f}",
        }
        for link in story.links
    ]
    return render("story.html", nodes=nodes, lines=lines, legend=dict.fromkeys(map(look, story.links)))
