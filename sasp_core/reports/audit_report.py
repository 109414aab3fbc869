"""An audit's files, and the charts that its page and its report share."""

import json

import plotly.graph_objects as go

from sasp_core.audits.findings import Audit
from sasp_core.audits.pairs import leak_pairs
from sasp_core.reports.charts import pictures, splits
from sasp_core.reports.charts.inline import data_url
from sasp_core.reports.html import render
from sasp_core.splits.partition import held_out_folds
from sasp_core.storage.ledger import ResultKind
from sasp_core.storage.tables import as_csv

AUDIT = ResultKind("audit", "audit.json", "leaks.csv", "report.html", signs=("format_version", "leaks_into_training"))
LEAK_COLUMNS = ("image", "fold", "partner", "partner_fold", "evidence", "cosine")
_PAIRS_IN_REPORT = 60


def charts(audit: Audit) -> dict[str, go.Figure]:
    (loads, columns), names = audit.loads, audit.listed.fold_names
    return {
        "How close are held-out images to training?": splits.leakage({"This split": audit.closest}, audit.cutoff),
        "Which folds leak into which?": splits.leak_matrix(audit.matrix, names, held_out_folds(names)),
        "Does each fold have its share of each class?": splits.class_balance(
            loads, loads[:, 0] / loads[:, 0].sum(), columns, names
        ),
    }


def missing_rows(audit: Audit) -> list[dict[str, object]]:
    return [
        {"Kind": one.kind, "Name": one.name, "In all": one.total, "Missing from": ", ".join(one.missing_from)}
        for one in audit.missing
    ]


def leaks_csv(audit: Audit) -> str:
    return as_csv(LEAK_COLUMNS, audit.leak_rows())


def likely_csv(audit: Audit) -> str:
    return as_csv(LEAK_COLUMNS, audit.leak_rows(likely=True))


def audit_json(audit: Audit) -> str:
    return json.dumps({**audit.summary, "verdict": " ".join(audit.verdict)}, indent=2, ensure_ascii=False) + "\n"


def report_html(audit: Audit) -> str:
    dataset, pairs, gallery = audit.analysis.dataset, leak_pairs(audit), []
    for one in pairs[:_PAIRS_IN_REPORT]:
        shown = pictures.pair(audit.analysis.features, one.a, one.b, 340)
        captions = [f"{fold}: {dataset.images[row]}" for fold, row in zip(one.folds, (one.a, one.b), strict=True)]
        images = zip(
            (shown.first, shown.second, shown.overlay), [*captions, "Aligned, in alternating squares"], strict=True
        )
        gallery.append((one, [(data_url(image), caption) for image, caption in images if image]))
    return render(
        "audit.html",
        title=f"Audit of {dataset.root.name}",
        audit=audit,
        charts=charts(audit),
        missing=missing_rows(audit),
        disagreements=[{"Image": a, "Copy": b} for a, b in audit.summary["label_disagreements"]],
        gallery=gallery,
        pairs=len(pairs),
    )


def audit_files(audit: Audit) -> dict[str, str]:
    return {
        "report.html": report_html(audit),
        "leaks.csv": leaks_csv(audit),
        "likely.csv": likely_csv(audit),
        "audit.json": audit_json(audit),
    }
