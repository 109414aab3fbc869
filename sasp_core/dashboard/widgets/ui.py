"""What pages are drawn with. Users' text goes only through these, since Streamlit's own read it as Markdown."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any, Literal, TypeVar

import streamlit as st
from PIL import Image

from sasp_core.dashboard.widgets import markup
from sasp_core.dashboard.widgets.fixes import ON_PAGES
from sasp_core.errors import explain
from sasp_core.reports.charts.inline import data_url
from sasp_core.reports.charts.theme import Figure, as_plotly

T = TypeVar("T")
Width = Literal["stretch", "content"]

ASSETS = Path(__file__).parents[1] / "assets"

_MEANINGS = {
    "split": "A <b>split</b> divides the images into parts, or <b>folds</b>. A model trains on some, and is scored on "
    "the <b>held-out</b> rest.",
    "leak": "A held-out image <b>leaks</b> if training has the same picture, or part of it, so that memory earns "
    "the score.",
    "fold": "Each <b>fold</b> is a part of the images, held out in turn for validation.",
    "τ": "<b>τ</b> (tau) is the similarity, from 0 to 1, above which two images are <b>linked</b>, and so share "
    "a fold.",
    "cluster": "A <b>cluster</b> is the images that a chain of links joins.",
    "scene": "A <b>scene</b> is the views of one object, place or moment.",
    "domain": "A <b>domain</b> is a large set of images that look alike, such as a site or a season.",
    "test model": "The <b>quick test model</b> copies the labels of the most similar training image.",
    "imbalance": "<b>Imbalance</b> is how far folds stray from their fair share of each class.",
    "lookalike": "A <b>lookalike</b> is a held-out image very like one in training, with no proof of a leak.",
    "detect": "<b>mAP50</b> is the usual score of a detector: 100% if it finds every object, with no false alarm.",
    "classify": "<b>Accuracy</b> is the share of images that a model gives the right class.",
    "CDRO": "Ordinary training samples every image equally often. <b>CDRO</b> (curriculum distributionally robust "
    "optimisation) samples the groups of images that the model finds hard more often.",
}


def asset(name: str) -> str:
    return (ASSETS / name).read_text(encoding="utf-8")


def title(question: str, answer: str = "", *, width: Width = "stretch") -> None:
    below = f'<p class="sasp-quiet">{escape(answer)}</p>' * bool(answer)
    st.html(f'<h1 class="sasp-title">{escape(question)}</h1>{below}', width=width)


def heading(words: str, remark: str = "") -> None:
    st.html(f'<h2 class="sasp-heading">{escape(words)} <span class="sasp-quiet">{escape(remark)}</span></h2>')


def text(words: str, *, quiet: bool = False, width: Width = "stretch") -> None:
    st.html(f'<p class="{"sasp-quiet" if quiet else "sasp-text"}">{escape(words)}</p>', width=width)


def bullets(items: Iterable[str]) -> None:
    st.html(f'<ul class="sasp-list">{"".join(f"<li>{escape(item)}</li>" for item in items)}</ul>')


def lead(words: str) -> None:
    st.html(f'<p class="sasp-lead">{escape(words)}</p>')


def terms(*words: str) -> None:
    """What these words mean, where a page first uses them."""
    if words:
        st.html(f'<p class="sasp-quiet sasp-terms">{" ".join(_MEANINGS[word] for word in words)}</p>')


def note(
    words: str, kind: markup.Tone = "info", *, above: str = "", headline: str = "", is_small: bool = False
) -> None:
    st.html(markup.note(words, kind, above=above, headline=headline, is_small=is_small))


def error(cause: BaseException) -> None:
    note(explain(cause, ON_PAGES), "error")


def notes(warnings: Sequence[str], remarks: Sequence[str] = ()) -> None:
    """All in one element, so that nothing after them moves in the page's tree when their number changes."""
    st.html(markup.notes(warnings, remarks))


def stats(items: Iterable[markup.Stat]) -> None:
    st.html(markup.stats(items))


def legend(colour_of_name: Mapping[str, str]) -> None:
    items = (
        f'<span><i style="background:{colour}"></i>{escape(name)}</span>' for name, colour in colour_of_name.items()
    )
    st.html(f'<div class="sasp-legend">{"".join(items)}</div>')


def gallery(images: Iterable[tuple[Image.Image, str]], columns: int, *, is_large: bool = False) -> None:
    figures = (
        f'<figure><img src="{data_url(image)}" alt="" tabindex="0"><figcaption title="{escape(caption)}">'
        f"{escape(caption)}</figcaption></figure>"
        for image, caption in images
    )
    st.html(f'<div class="sasp-gallery{" large" * is_large}" style="--columns:{columns}">{"".join(figures)}</div>')


def card(key: str, heading_text: str, remark: str) -> Any:
    container = st.container(border=True, gap=None, key=f"card-{key}")
    if heading_text:
        container.html(
            f'<h3 class="sasp-card-title">{escape(heading_text)} <span class="sasp-quiet">{escape(remark)}</span></h3>'
        )
    return container


def chart(figure: Figure, key: str, heading_text: str = "", remark: str = "") -> None:
    card(key, heading_text, remark).plotly_chart(as_plotly(figure), key=key, config={"displayModeBar": False})


def charts(figures: Mapping[str, Any], key: str, draw: Callable[[Any, str, str], None] = chart) -> None:
    for at, (column, (name, figure)) in enumerate(zip(st.columns(len(figures)), figures.items(), strict=True)):
        with column:
            draw(figure, f"{key}-{at}", name)


def table(rows: Sequence[Mapping[str, Any]]) -> None:
    decimals = {
        name: st.column_config.NumberColumn(format="%.3f")
        for row in rows[:1]
        for name, value in row.items()
        if isinstance(value, float)
    }
    st.dataframe(rows, hide_index=True, column_config=decimals, placeholder="")


def paged(items: Sequence[T], size: int, key: str) -> Sequence[T]:
    """One page of the items, with a control for the others if there are any."""
    if len(items) <= size:
        return items
    pages = -(-len(items) // size)
    with st.container(horizontal=True, vertical_alignment="center"):
        page = st.number_input("Page", 1, pages, key=f"{key}-{pages}", width=130, label_visibility="collapsed")
        text(f"Page {page:,} of {pages:,}, for {len(items):,} in all", quiet=True)
    return items[(page - 1) * size : page * size]


def download(
    label: str, name: str, make: Any, *, primary: bool = False, place: str = "", hint: str | None = None
) -> None:
    """`make` is called only when the button is pressed."""
    st.download_button(
        label,
        make,
        name,
        key=f"download-{place}{name}",
        on_click="ignore",
        help=hint,
        icon=":material/download:",
        type="primary" if primary else "secondary",
    )


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, seconds):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
