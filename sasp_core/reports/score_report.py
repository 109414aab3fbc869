"""A scored model's files, and the pictures of its failures that pages and reports share."""

import json

import numpy as np
from PIL import Image

from sasp_core.dataset.model import Dataset
from sasp_core.reports.charts import pictures
from sasp_core.reports.charts.inline import data_url
from sasp_core.reports.html import render
from sasp_core.reports.provenance import of_existing
from sasp_core.scores.measures.detection import missed
from sasp_core.scores.outcomes import Outcomes
from sasp_core.scores.scored import Scored
from sasp_core.scores.slices import Slice
from sasp_core.storage.tables import as_csv

_RIGHT, _FALSE, _MISSED = "#19C28F", "#FF7A1A", "#FF3DCB"
LEGEND = "Green: found. Orange: a false alarm. Pink: missed."
_IN_REPORT = 9


def failure(dataset: Dataset, outcomes: Outcomes, row: int, side: int = 420) -> tuple[Image.Image, str]:
    """The image with what the model made of it, and a caption."""
    names, file = dataset.class_names, dataset.images[row].removeprefix("./")
    if outcomes.predictions is None:
        loss = outcomes.error[np.searchsorted(outcomes.rows, row)]
        return pictures.with_labels(dataset, row, side), f"{outcomes.shown(loss)}: {file}"
    image, own = pictures.picture(dataset, row, side), outcomes.predictions.on(np.array([row]))
    if own.is_classifier:
        sureness = f" at {own.confidence[0]:.2f}" if np.isfinite(own.confidence[0]) else ""
        return image, f"{names[own.true_class[0]]}, called {names[own.class_id[0]]}{sureness}: {file}"
    said, truth = np.flatnonzero(outcomes.is_shown(own)), dataset.boxes.of_image(row)
    truth = truth.take(np.isin(truth.class_id, own.true_class))
    lost, is_right = (
        truth.take(missed(own.xyxy[said], own.class_id[said], own.confidence[said], truth)),
        own.correct[said, 0],
    )
    labels = [f"{names[own.class_id[at]]} {own.confidence[at]:.2f}" for at in said]
    pictures.draw_boxes(image, lost.xyxy, [_MISSED] * len(lost))
    colours = [_RIGHT if one else _FALSE for one in is_right]
    pictures.draw_boxes(image, own.xyxy[said], colours, labels if len(said) <= 12 else None)
    return image, f"{len(lost)} missed, {np.count_nonzero(~is_right)} false: {file}"


def failures_csv(dataset: Dataset, one: Slice) -> str:
    """A classifier's have the label and the answer too."""
    rows, outcomes, names = one.failures, one.outcomes, np.array(dataset.class_names)
    at = np.searchsorted(outcomes.rows, rows)
    columns = {"image": [dataset.images[row] for row in rows], "error": outcomes.error[at].round(4).tolist()}
    if (said := outcomes.predictions) and not outcomes.has_boxes:
        place = np.argsort(said.row)[at]
        columns |= {"label": names[said.true_class[place]].tolist(), "prediction": names[said.class_id[place]].tolist()}
    return as_csv(list(columns), zip(*columns.values(), strict=True))


def section(dataset: Dataset, one: Slice, count: int = _IN_REPORT) -> tuple[Slice, list[tuple[str, str]]]:
    """For the templates' `slice` macro: its worst failures."""
    shown = (failure(dataset, one.outcomes, row) for row in one.failures[:count].tolist())
    return one, [(data_url(image), caption) for image, caption in shown]


def score_files(scored: Scored) -> dict[str, str]:
    dataset = scored.analysis.dataset
    return {
        "score.json": json.dumps(scored.summary, indent=2, ensure_ascii=False) + "\n",
        "slices.csv": scored.slices_csv,
        "report.html": render(
            "score.html",
            title=f"A model's score on {dataset.root.name}",
            scored=scored,
            sections=[section(dataset, one) for one in scored.slices],
            legend=LEGEND * scored.outcomes.has_boxes,
            provenance=of_existing("score", scored.existing, scored.words),
        ),
    }
