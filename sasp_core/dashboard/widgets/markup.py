"""Notes and figures as HTML, with users' text escaped."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Literal

Tone = Literal["info", "good", "warning", "error"]
Stat = tuple[str, str, str]
"""A label, a value and a remark."""


def note(words: str, kind: Tone = "info", *, above: str = "", headline: str = "", is_small: bool = False) -> str:
    head = f"<b>{escape(above)}</b>" * bool(above) + f"<strong>{escape(headline)}</strong>" * bool(headline)
    style, role = kind + " small" * is_small, "alert" if kind == "error" else "note"
    return f'<div class="sasp-note {style}" role="{role}">{head}{escape(words)}</div>'


def notes(warnings: Sequence[str], remarks: Sequence[str] = ()) -> str:
    """A box for the warnings and one for the remarks, each with a line for each."""
    boxes = (
        f'<div class="sasp-note {kind} small" role="note">{"".join(f"<p>{escape(one)}</p>" for one in lines)}</div>'
        for kind, lines in (("warning", warnings), ("info", remarks))
        if lines
    )
    return f"<div>{''.join(boxes)}</div>"


def stats(items: Iterable[Stat]) -> str:
    cells = (
        '<div title="{0}: {1}, {2}"><span>{0}</span><b>{1}</b><span>{2}</span></div>'.format(*map(escape, item))
        for item in items
    )
    return f'<div class="sasp-stats">{"".join(cells)}</div>'
