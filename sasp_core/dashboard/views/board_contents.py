"""What the parts of the Tune page show at one τ, by their keys."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from sasp_core.audits.tuning import Tuner, View
from sasp_core.dashboard.state import remedies
from sasp_core.dashboard.state.atlas import Atlas
from sasp_core.dashboard.views.atlas import column_panel, fold_panel, set_panel
from sasp_core.dashboard.widgets import markup
from sasp_core.dashboard.widgets.components import Marker, chart_content
from sasp_core.dashboard.widgets.markup import Stat
from sasp_core.notices import Notice
from sasp_core.reports.charts import splits
from sasp_core.reports.charts.theme import ACCENT, ALERT

_CHART = 262
_METHOD_NAMES = {"sasp": "SASP", "paper": "Paper", "random": "Random"}
COLOURINGS = ("Fold", "Scene", "Cluster")


def of_refusal(notice: Notice) -> dict[str, Any]:
    return {"refusal": markup.note(remedies.worded(notice), "error", headline="This τ cannot give these folds")}


def of_view(tuner: Tuner, view: View, atlas: Atlas, colouring: str) -> dict[str, Any]:
    split, plan = view.split, view.plan
    balance = splits.class_balance(plan.loads, plan.shares, tuner.columns, tuner.splitter.pool.layout.names, _CHART)
    series = {_METHOD_NAMES[split.settings.method]: view.closest} | tuner.baselines
    leakage = splits.leakage(series, tuner.cutoff, start=_axis_start(tuner), height=_CHART)
    marker = Marker(split.tau, not tuner.cutoff <= split.tau <= 0.99, 0.85)
    sizes = splits.cluster_sizes(plan.cluster_sizes, plan.shares.max() * plan.cluster_sizes.sum())
    return {
        "headlines": markup.stats(_headlines(tuner, view)),
        "notices": remedies.as_notes(split.record.notices, has_buttons=True),
        "map": [_panel(tuner, view, atlas, colouring)],
        "balance": chart_content(balance, "Does each fold get its share?"),
        "leakage": chart_content(leakage, "How like training are the held-out images?", marker=marker),
        "sizes": chart_content(sizes, "How large are the clusters?"),
    }


@lru_cache(1)
def scale_of(tuner: Tuner) -> dict[str, Any]:
    """The slider's range, and the strips under it. A strip spans at least ten points, so that noise looks small."""

    def strip(name: str, remark: str, values: Sequence[float | None], style: str = ".0%") -> dict[str, Any]:
        known, is_cost = [value for value in values if value is not None], values is tuner.imbalances
        low, most, colour = (0.0, 0.5, ALERT) if is_cost else (max(0, min(*known, max(known) - 0.1)), 2, ACCENT)
        high = min(most, max(*known, low + 0.1))
        heights = [None if value is None else round(min(1, (value - low) / (high - low)), 3) for value in values]
        ends = ["≥ " * (max(known) > most) + format(high, style), format(low, style)]
        return {"name": name, "remark": remark, "colour": colour, "heights": heights, "ends": ends}

    if tuner.stand_in.has_labels:
        first = strip("Quick test model's score", "lower is more honest", tuner.scores)
    else:
        first = strip("Distance to training", "higher is more honest", [one and 1 - one for one in tuner.scores], ".2f")
    strips = [first, strip("Imbalance", "lower is more even", tuner.imbalances)]
    name = "random folds" if tuner.splitter.settings.method == "random" else "recommended"
    return {
        "min": min(tuner.taus),
        "auto": tuner.splitter.choice.tau,
        "name": name,
        "taus": tuner.curve_taus,
        "strips": strips,
    }


@lru_cache(1)
def _axis_start(tuner: Tuner) -> float:
    """The same at every τ, so that the bars move and not the axis."""
    return splits.axis_start([tuner.at_auto, *tuner.baselines.values()], tuner.cutoff)


def _headlines(tuner: Tuner, view: View) -> list[Stat]:
    record, closest, sizes = view.split.record, view.closest, view.plan.loads[:, 0]
    folds = view.split.partition.size_of_fold
    dropped = sum(record.dropped.values())
    of_images, in_folds, at_best = (
        f"of {sizes.sum():,.0f} images",
        f"in {len(folds)} folds",
        f"the least possible is {record.imbalance_floor:.1%}",
    )
    if record.scenes:
        of_images = f"in {record.scenes:,} {view.split.settings.strictness}"
    if dropped:
        of_images += f", {dropped:,} dropped"
    if test := folds.pop("test", 0):
        in_folds = f"in {len(folds)} folds, and {test:,} to test"
    lookalikes = f"{'' if closest.is_count_exact(tuner.cutoff) else '≤ '}{closest.lookalikes(tuner.cutoff):,}"
    baseline = f"{tuner.baselines['Random'].lookalikes(tuner.cutoff):,} in a random split"
    if tuner.cutoff_says_nothing:
        baseline = "all images are much alike"
    score = tuner.score(view)
    return [
        ("Clusters", f"{record.clusters:,}", of_images),
        ("Largest cluster", f"{record.largest_cluster:,}", f"{record.largest_cluster / sizes.sum():.1%} of the images"),
        (
            "Fold sizes",
            " to ".join(f"{size:,}" for size in sorted({min(folds.values()), max(folds.values())})),
            in_folds,
        ),
        ("Imbalance", f"{record.imbalance:.1%}", at_best),
        ("Very like a training image", lookalikes, baseline),
        ("Quick test model", f"{score:.0%}", f"{tuner.random_score:.0%} in a random split")
        if tuner.stand_in.has_labels
        else ("Distance to training", f"{1 - score:.3f}", f"{1 - tuner.random_score:.3f} in a random split"),
    ]


def _panel(tuner: Tuner, view: View, atlas: Atlas, by: str) -> dict[str, Any]:
    split, scenes = view.split, view.plan.scene_of_image
    if by == "Fold":
        return fold_panel(atlas, "These folds", split.partition)
    if by in COLOURINGS:
        return set_panel(atlas, f"{by}s", scenes if by == "Scene" and scenes is not None else split.cluster_of_image)
    return column_panel(atlas, tuner.analysis, by)
