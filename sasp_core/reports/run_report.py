"""A run's files, and the charts and pictures that the Results page and its report share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from sasp_core.errors import SaspError
from sasp_core.reports.charts import training
from sasp_core.reports.charts.inline import data_url
from sasp_core.reports.charts.theme import Figure
from sasp_core.reports.html import render
from sasp_core.reports.provenance import provenance
from sasp_core.reports.score_report import LEGEND, failure
from sasp_core.scores.measures.calibration import FLOOR, calibration
from sasp_core.scores.measures.detection import Predictions, headline
from sasp_core.scores.measures.intervals import describe_effect
from sasp_core.scores.outcomes import Outcomes
from sasp_core.storage.ledger import ResultKind
from sasp_core.storage.results import writing
from sasp_core.storage.tables import records_as_csv
from sasp_core.training.results import (
    Results,
    Slice,
    fold_rows,
    in_percent,
    predictions_of,
    score_name,
    summary_row,
)

REPORT = ResultKind("report", "slices.csv", "scores.csv", "report.html", signs=("Kind,Name,Labels",))
CONFIDENCE_NOTE = (
    f"Detections under a confidence of {FLOOR} are left out. "
    "A true one has the right class and an IoU of at least 0.5. "
    "More confident is not better: only the score and the calibration error say whether the confidence is deserved."
)


def confidence_charts(runs: Mapping[str, Predictions]) -> dict[str, Figure]:
    found = {name: calibration(predictions) for name, predictions in runs.items()}
    return {
        "Confidence when right": training.confidence(found, true=True, title="Share of all predictions"),
        "Confidence when wrong": training.confidence(found, true=False, title="Share of all predictions"),
        "Is the confidence deserved?": training.reliability(found),
    }


def slice_chart(slices: list[Slice], predictions: Predictions) -> Figure:
    names, values = [one.name for one in slices], [one.score for one in slices]
    return training.slices(names, values, headline(predictions) or 0, score_name(predictions))


def slice_rows(slices: Mapping[str, list[Slice]]) -> list[dict[str, Any]]:
    return [
        {
            "Kind": kind,
            "Name": one.name,
            "Labels": len(one.predictions.true_row),
            score_name(one.predictions): one.score,
        }
        for kind, some in slices.items()
        for one in some
    ]


def worst_images(results: Results, predictions: Predictions, count: int) -> list[tuple[Image.Image, str]]:
    outcomes = Outcomes.of(predictions, results.threshold)
    rows = outcomes.rows[np.argsort(-outcomes.error, kind="stable")[:count]]
    return [failure(results.split.dataset, outcomes, row) for row in rows.tolist()]


def report_files(results: Results, part: str = "val") -> dict[str, str]:
    run, predictions = results.run, predictions_of(results.run, part)
    if predictions is None:
        raise SaspError(f"{run.folder.name} has no {part} images.")
    slices = results.slices(predictions)
    histories = {fold: history for fold in run.folds if (history := run.history(fold))}
    sections = [
        (
            kind,
            slice_chart(some, predictions),
            some[0].name,
            [(data_url(image), text) for image, text in worst_images(results, some[0].predictions, 3)],
        )
        for kind, some in slices.items()
    ]
    page = render(
        "run.html",
        title=f"{run.options.method} on {results.split.dataset.root.name}: {run.folder.name}",
        part=part,
        changes=results.note,
        remarks=run.remarks,
        summary=in_percent([summary_row(run, part)]),
        folds=in_percent(fold_rows(run)),
        confidence=confidence_charts({run.folder.name: predictions}),
        note=CONFIDENCE_NOTE,
        curves={
            f"Scores over the epochs: {fold}": training.scores_by_epoch(history) for fold, history in histories.items()
        },
        sections=sections,
        provenance=provenance(
            results.split.dataset,
            [*results.split.settings.flags(), *run.options.flags()],
            ["sasp", "report", run.folder, *["--test"] * (part == "test"), "--out", "report"],
            results.analysis.features,
        ),
        legend="" if predictions.is_classifier else LEGEND,
        effect=describe_effect(results.leak_effect(predictions), score_name(predictions)),
    )
    return {
        "report.html": page,
        "scores.csv": records_as_csv(fold_rows(run)),
        "slices.csv": records_as_csv(slice_rows(slices)),
    }


def write_report(results: Results, out: str | Path, *, part: str = "val", overwrite: bool = False) -> Path:
    with writing(out, REPORT, dataset=results.split.dataset.places, overwrite=overwrite) as output:
        output.add(report_files(results, part))
    return output.folder
