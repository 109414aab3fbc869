"""A run's files, and the charts and pictures that the Results page and its report share."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from sasp_core.reports.charts import training
from sasp_core.reports.charts.scores import breakdown
from sasp_core.reports.charts.theme import Figure
from sasp_core.reports.html import render
from sasp_core.reports.provenance import provenance
from sasp_core.reports.score_report import LEGEND, section
from sasp_core.scores.breakdown import Part
from sasp_core.scores.measures.calibration import FLOOR, calibration
from sasp_core.scores.measures.detection import Predictions
from sasp_core.scores.outcomes import Outcomes
from sasp_core.scores.scored import Scored
from sasp_core.storage.ledger import ResultKind
from sasp_core.storage.results import writing
from sasp_core.storage.tables import records_as_csv
from sasp_core.training.results import (
    Results,
    fold_rows,
    in_percent,
    predictions_by_name,
    summary_row,
)
from sasp_core.training.runs import Run

REPORT = ResultKind("report", "slices.csv", "scores.csv", "report.html", signs=("Kind,Name,Labels",))
_LIKE_WITH_LIKE = "Its grey line is what all images score on the same classes. Gaps may be chance."
ABOUT_PARTS = {
    "class": "The grey line is the overall score. Gaps may be chance.",
    "domain": f"A domain is a large set of images that look alike, such as a site or a season. {_LIKE_WITH_LIKE}",
    "group": _LIKE_WITH_LIKE,
    "cluster": f"A cluster is images that are linked, or look like one patient or object. {_LIKE_WITH_LIKE}",
}


def about_confidence(predictions: Predictions) -> str:
    of_boxes = (
        f" Detections under a confidence of {FLOOR} are left out. A right one has the label's class, and shares at "
        "least half of their joint area with it."
    )
    return (
        "A model deserves its confidence if what it says at 0.8 is right 8 times in 10. The calibration error is its "
        "mean miss, so lower is better."
    ) + of_boxes * (not predictions.is_classifier)


def confidence_charts(runs: Mapping[str, Predictions]) -> dict[str, Figure]:
    found = {name: calibration(predictions) for name, predictions in runs.items()}
    return {
        "Confidence when right": training.confidence(found, true=True, title="Share of all predictions"),
        "Confidence when wrong": training.confidence(found, true=False, title="Share of all predictions"),
        "Is the confidence deserved?": training.reliability(found),
    }


def parts_chart(parts: Sequence[Part], outcomes: Outcomes) -> Figure:
    names, scores, usual = zip(*((one.name, one.score, one.usual) for one in parts), strict=True)
    return breakdown(names, scores, usual, outcomes.metric, is_share=not outcomes.is_loss)


def parts_csv(scored: Scored) -> str:
    rows = [
        {
            "Kind": kind,
            "Name": one.name.removeprefix("class ") if kind == "class" else one.name,
            "Labels": one.labels,
            scored.outcomes.metric: one.score,
            "All images, on the same classes": one.usual,
        }
        for kind in scored.kinds
        for one in scored.parts(kind)
    ]
    return records_as_csv(rows)


def report_html(results: Results, scored: Scored, part: str, others: Sequence[Run] = ()) -> str:
    """The `others` are laid over it in the table and the charts of confidence."""
    run, dataset, outcomes = results.run, results.split.dataset, scored.outcomes
    assert outcomes.predictions
    histories = {fold: history for fold in run.folds if (history := run.history(fold))}
    return render(
        "run.html",
        title=f"{run.title}, trained on {dataset.root.name}",
        part="validation" if part == "val" else part,
        scored=scored,
        sections=[section(dataset, one) for one in scored.slices],
        breakdowns=[
            (kind, parts_chart(parts, outcomes), section(dataset, scored.opened(parts[0], kind), 3))
            for kind in scored.kinds
            if (parts := scored.parts(kind))
        ],
        about_parts=ABOUT_PARTS,
        legend=LEGEND * outcomes.has_boxes,
        remarks=run.remarks,
        summary=in_percent([summary_row(one, part) for one in (run, *others)]),
        folds=in_percent(fold_rows(run)),
        confidence=confidence_charts(predictions_by_name([run, *others], part)),
        note=about_confidence(outcomes.predictions),
        curves={
            f"Scores over the epochs: {fold}": training.scores_by_epoch(history) for fold, history in histories.items()
        },
        provenance=provenance(
            dataset,
            [*results.split.settings.flags(), *run.options.flags()],
            ["sasp", "report", run.folder, *["--test"] * (part == "test"), "--out", "report"],
            results.analysis.features,
        ),
    )


def report_files(results: Results, part: str = "val") -> dict[str, str]:
    scored = results.scored(part)
    return {
        "report.html": report_html(results, scored, part),
        "scores.csv": records_as_csv(fold_rows(results.run)),
        "slices.csv": parts_csv(scored),
    }


def write_report(results: Results, out: str | Path, *, part: str = "val", overwrite: bool = False) -> Path:
    with writing(out, REPORT, dataset=results.split.dataset.places, overwrite=overwrite) as output:
        output.add(report_files(results, part))
    return output.folder
