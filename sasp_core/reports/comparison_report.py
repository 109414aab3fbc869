"""A comparison's files."""

from sasp_core.reports.html import render
from sasp_core.storage.tables import records_as_csv
from sasp_core.training.comparison import Comparison

_TITLE = "Does a leak-free split, or CDRO, change the result?"


def comparison_files(comparison: Comparison) -> dict[str, str]:
    table = comparison.table()
    page = render(
        "compare.html",
        title=_TITLE,
        conclusion=comparison.conclusion,
        table=table,
        caption=comparison.caption,
        remarks=comparison.remarks,
        spec=comparison.spec,
    )
    return {"table.csv": records_as_csv(table), "report.html": page}
