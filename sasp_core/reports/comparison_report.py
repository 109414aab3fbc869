"""A comparison's files."""

from sasp_core.reports.html import render
from sasp_core.reports.provenance import flags_of, provenance
from sasp_core.settings import Settings, TrainOptions
from sasp_core.splits.store.opening import open_split
from sasp_core.storage.tables import records_as_csv
from sasp_core.training.comparison import Comparison

_TITLE = "Does SASP's split, or CDRO, change the result?"


def comparison_files(comparison: Comparison) -> dict[str, str]:
    table = comparison.table()
    request, first = comparison.spec.request, comparison.runs[0]
    split = open_split(first.folder / "split", first.spec.dataset if first.spec else None)[0]
    flags = [*flags_of("compare", Settings.among(request["settings"])), *TrainOptions(**request["options"]).flags()]
    flags += ["--seeds", str(len(comparison.spec.seeds))]
    flags += [word for name in request["test_groups"] for word in ("--test-group", name)]
    made = provenance(split.dataset, flags, ["sasp", "compare", split.dataset.root, "--out", comparison.folder, *flags])
    page = render(
        "compare.html",
        title=_TITLE,
        conclusion=comparison.conclusion,
        table=table,
        caption=comparison.caption,
        remarks=comparison.remarks,
        spec=comparison.spec,
        provenance=made,
    )
    return {"table.csv": records_as_csv(table), "report.html": page}
