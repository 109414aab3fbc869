"""Self-contained HTML pages."""

from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sasp_core.reports"), autoescape=True, trim_blocks=True
    )
    environment.filters["chart"] = _chart
    environment.globals["plotly_js"] = _plotly_js
    return environment


def _chart(figure: dict[str, Any]) -> Markup:
    from plotly.io import to_html

    return Markup(
        to_html(figure, full_html=False, include_plotlyjs=False, config={"displayModeBar": False}, validate=False)
    )


def _plotly_js() -> Markup:
    from plotly.offline import get_plotlyjs

    return Markup(get_plotlyjs())
