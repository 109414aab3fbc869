"""An audit's files, and the charts on its page."""

import json

import numpy as np

from sasp_core.audits.advice import ladder_of, next_steps
from sasp_core.audits.findings import Audit
from sasp_core.audits.ladder import Ladder
from sasp_core.audits.pairs import leak_pairs, likely_pairs
from sasp_core.audits.verdict import subject
from sasp_core.links.edges import Link, Strength
from sasp_core.links.label_agreement import dispute
from sasp_core.links.sources.overlap import OVERLAP
from sasp_core.progress import Progress, silent
from sasp_core.reports.charts import pictures, splits
from sasp_core.reports.charts.inline import data_url
from sasp_core.reports.charts.theme import Figure
from sasp_core.reports.html import render
from sasp_core.reports.ladder_chart import caption, ladder_html
from sasp_core.reports.methods import methods
from sasp_core.reports.provenance import of_existing
from sasp_core.splits.model import held_out_folds
from sasp_core.storage.ledger import ResultKind
from sasp_core.storage.tables import as_csv
from sasp_core.words import short_names

AUDIT = ResultKind("audit", "audit.json", "leaks.csv", "report.html", signs=("format_version", "leaks_into_training"))
LEAK_COLUMNS = ("image", "fold", "partner", "partner_fold", "evidence", "cosine")
_PAIRS_IN_REPORT, _LIKELY_IN_REPORT, _DISPUTES_IN_REPORT = 60, 18, 8
_PICTURE_BYTES, _LIKELY_BYTES = 2_200_000, 600_000  # so that the report can be mailed
_ALIGNED = "Aligned, in alternating squares"
_ROWS = 100


def charts(audit: Audit) -> dict[str, Figure]:
    (loads, columns), names = audit.loads, audit.partition.fold_names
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
    return as_csv(LEAK_COLUMNS, audit.leak_rows(audit.likely))


def pairs_csv(audit: Audit) -> str:
    return as_csv(LEAK_COLUMNS, audit.leak_rows(audit.pairs))


def audit_json(audit: Audit) -> str:
    return json.dumps(audit.document, indent=2, ensure_ascii=False) + "\n"


def report_html(audit: Audit, progress: Progress = silent) -> str:
    """One page to print and send on, and then the evidence. It has no script, and its pictures have a budget."""
    found = ladder_of(audit, progress)
    ladder = found if isinstance(found, Ladder) else None
    pairs = _varied_first(leak_pairs(audit))
    likely = [one for one in likely_pairs(audit) if one.kind.strength is Strength.HINT]
    return render(
        "audit.html",
        title=f"Audit of {subject(audit.existing)}",
        audit=audit,
        ladder=ladder,
        ladder_chart=ladder and ladder_html(ladder, current=ladder.start.name),
        ladder_caption=caption(ladder) if ladder else found,
        steps=next_steps(audit, ladder),
        histogram=_histogram(audit),
        matrix=_matrix(audit),
        balance=_balance(audit),
        missing=missing_rows(audit)[:_ROWS],
        disagreements=_disputes(audit),
        gallery=_gallery(audit, pairs[:_PAIRS_IN_REPORT], _PICTURE_BYTES - _LIKELY_BYTES * bool(likely)),
        pairs=len(pairs),
        suspects=_gallery(audit, likely[:_LIKELY_IN_REPORT], _LIKELY_BYTES, is_proof=False),
        likely=len(likely),
        provenance=of_existing("audit", audit.existing, audit.options.flags()),
        methods=methods(audit),
    )


def _gallery(
    audit: Audit, pairs: list[Link], budget: int, *, is_proof: bool = True
) -> list[tuple[Link, list[tuple[str, str]]]]:
    """The first pairs whose pictures fit in this many bytes, each with its captioned pictures."""
    dataset, gallery = audit.analysis.dataset, []
    for one in pairs:
        names = short_names([dataset.own_name(one.a), dataset.own_name(one.b)])
        captions = [*(f"{fold}: {name}" for fold, name in zip(one.folds, names, strict=True)), _ALIGNED]
        if is_proof:
            shown = pictures.pair(audit.analysis.features, one.a, one.b, 340)
            images = [shown.first, shown.second, shown.overlay]
        else:
            images = [pictures.picture(dataset, row, 240) for row in (one.a, one.b)]
        figures = [(data_url(image), words) for image, words in zip(images, captions, strict=False) if image]
        if (budget := budget - sum(len(url) for url, _ in figures)) < 0:
            break
        gallery.append((one, figures))
    return gallery


def _disputes(audit: Audit) -> list[list[tuple[str, str]]]:
    """The first copies whose labels disagree, as captioned pictures."""
    dataset = audit.analysis.dataset
    return [
        [(data_url(pictures.with_labels(dataset, row, 240)), dispute(dataset, [row])) for row in pair]
        for pair in audit.disagreements[:_DISPUTES_IN_REPORT]
    ]


def _varied_first(pairs: list[Link]) -> list[Link]:
    """The first page shows overlaps where it can, as one sees at a glance what they share, and no image twice."""
    first: list[Link] = []
    for pair in sorted(pairs[:_PAIRS_IN_REPORT], key=lambda pair: pair.kind is not OVERLAP):
        if len(first) < 3 and all({pair.a, pair.b}.isdisjoint((other.a, other.b)) for other in first):
            first.append(pair)
    return first + [pair for pair in pairs if pair not in first]


def _histogram(audit: Audit) -> list[dict[str, object]]:
    start = splits.axis_start([audit.closest], audit.cutoff)
    step = max(0.005, round((1 - start) / 20, 2))
    edges = audit.cutoff + step * np.arange(np.floor((start - audit.cutoff) / step), (1 - audit.cutoff) / step + 0.999)
    counts = np.histogram(audit.closest.cosine.clip(edges[0], edges[-1]), edges)[0]
    return [
        {
            "from": f"{edge:.3g}",
            "count": count,
            "height": round(100 * count / max(1, counts.max())),
            "is_past": edge > audit.cutoff - 1e-9,
        }
        for edge, count in zip(edges.tolist(), counts.tolist(), strict=False)
    ]


def _matrix(audit: Audit) -> list[dict[str, object]]:
    names = audit.partition.fold_names
    rows = zip(names, audit.matrix.tolist(), held_out_folds(names), strict=True)
    return [
        {"Images of": name, **{f"into {other}": count for other, count in zip(names, counts, strict=True)}}
        for name, counts, is_held_out in rows
        if is_held_out
    ]


def _balance(audit: Audit) -> list[dict[str, object]]:
    """The images, and then the commonest classes."""
    (loads, columns), names = audit.loads, audit.partition.fold_names
    order = [0, *(1 + np.argsort(-loads[:, 1:].sum(axis=0), kind="stable"))][: _ROWS + 1]
    return [{"": columns[at], **dict(zip(names, loads[:, at].astype(int).tolist(), strict=True))} for at in order]


def audit_files(audit: Audit, progress: Progress = silent) -> dict[str, str]:
    return {
        "report.html": report_html(audit, progress),
        "leaks.csv": leaks_csv(audit),
        "pairs.csv": pairs_csv(audit),
        "likely.csv": likely_csv(audit),
        "audit.json": audit_json(audit),
    }
