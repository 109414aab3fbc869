"""Self-contained HTML pages, and CSV that a spreadsheet will not run."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

import jinja2
from markupsafe import Markup

_FORMULA = re.compile(r"\s*[=+\-@]")
_NUMBER = re.compile(r"[-+]?[\d.]+(e[-+]?\d+)?")


def as_csv(rows: Sequence[Mapping[str, Any]], columns: Sequence[str] | None = None) -> str:
    """Text that starts like a formula gets a leading apostrophe."""
    text, columns = io.StringIO(), columns or list(rows[0] if rows else ())
    writer = csv.writer(text, lineterminator="\n")
    for cells in (columns, *([row.get(column) for column in columns] for row in rows)):
        writer.writerow(
            f"'{c}" if isinstance(c, str) and _FORMULA.match(c) and not _NUMBER.fullmatch(c) else c for c in cells
        )
    return text.getvalue()


def render(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sasp_core.workflows"), autoescape=True, trim_blocks=True
    )
    environment.filters["chart"] = _chart
    environment.globals["plotly_js"] = _plotly_js
    return environment.get_template(template).render(**values)


def _chart(figure: Any) -> Markup:
    return Markup(
        figure.to_html(full_html=False, include_plotlyjs=False, config={"displayModeBar": False}, validate=False)
    )


def _plotly_js() -> Markup:
    from plotly.offline import get_plotlyjs

    return Markup(get_plotlyjs())
