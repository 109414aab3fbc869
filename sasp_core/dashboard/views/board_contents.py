"""What the parts of the Tune page show at one τ, by their keys."""

from functools import lru_cache
from typing import Any

from sasp_core.audits.tuning import Tuner, View
from sasp_core.dashboard.state import remedies
from sasp_core.dashboard.widgets import markup
from sasp_core.dashboard.widgets.components import Marker, chart_content, panel
from sasp_core.dashboard.widgets.markup import Stat
from sasp_core.notices import Notice
from sasp_core.reports.charts import splits
from sasp_core.reports.charts.theme import fold_colours

_CHART = 208  # the height at which a 900 px window shows two
_METHOD_NAMES = {"sasp": "SASP", "paper": "Paper", "random": "Random"}
_TITLES = {
    "scene": "Scenes",
    "cluster": "Clusters",
    "domain": "Domains",
    "group": "Groups",
    "class": "Each image's rarest class",
}
COLOURINGS = ("fold", *_TITLES)


def of_refusal(tuner: Tuner, tau: float, notice: Notice) -> dict[str, Any]:
    return {
        "refusal": markup.note(remedies.worded(notice), "error", headline="This τ cannot give these folds"),
        "curve": _curve(tuner, tau),
    }


def of_view(tuner: Tuner, view: View, colouring: str) -> dict[str, Any]:
    split, plan = view.split, view.plan
    balance = splits.class_balance(plan.loads, plan.shares, tuner.columns, tuner.splitter.pool.layout.names, _CHART)
    series = {_METHOD_NAMES[split.settings.method]: view.closest} | tuner.baselines
    leakage = splits.leakage(series, tuner.cutoff, start=_axis_start(tuner), height=_CHART)
    marker = Marker(split.tau, not tuner.cutoff <= split.tau <= 0.99, 0.85)
    sizes = splits.cluster_sizes(plan.cluster_sizes, plan.shares.max() * plan.cluster_sizes.sum())
    return {
        "headlines": markup.stats(_headlines(tuner, view)),
        "notices": remedies.as_notes(split.record.notices, has_buttons=True),
        "map": _panels(tuner, view, colouring),
        "balance": chart_content(balance, "Does each fold get its share?"),
        "leakage": chart_content(leakage, "How close to training data?", marker=marker),
        "curve": _curve(tuner, split.tau),
        "sizes": chart_content(sizes, "How large are the clusters?"),
    }


def _curve(tuner: Tuner, tau: float) -> dict[str, Any]:
    curve = splits.over_tau(tuner.curves, tuner.curve_taus)
    return chart_content(curve, "Every τ at once", "Lookalikes may be an upper bound.", Marker(tau, tau >= 0.97))


@lru_cache(1)
def _axis_start(tuner: Tuner) -> float:
    """The same at every τ, so that the bars move and not the axis."""
    return splits.axis_start([tuner.at_auto, *tuner.baselines.values()], tuner.cutoff)


def _headlines(tuner: Tuner, view: View) -> list[Stat]:
    record, closest, sizes = view.split.record, view.closest, view.plan.loads[:, 0]
    folds = view.split.partition.size_of_fold
    culprit, dropped = record.imbalance_floor_cluster, sum(record.dropped.values())
    of_images, in_folds, at_best = (
        f"of {sizes.sum():,.0f} images",
        f"in {len(folds)} folds",
        f"at best {record.imbalance_floor:.1%}",
    )
    if record.scenes:
        of_images = f"in {record.scenes:,} {view.split.settings.strictness}"
    if dropped:
        of_images += f", {dropped:,} images dropped"
    if test := folds.pop("test", 0):
        in_folds = f"in {len(folds)} folds, and {test:,} to test"
    if culprit is not None:
        at_best += f", due to cluster {culprit}"
    lookalikes = f"{'' if closest.is_count_exact(tuner.cutoff) else '≤ '}{closest.lookalikes(tuner.cutoff):,}"
    baseline = f"{tuner.baselines['Random'].lookalikes(tuner.cutoff):,} in a random split"
    if tuner.cutoff_says_nothing:
        baseline = "the cut-off says nothing here"
    score = tuner.score(view)
    return [
        ("Clusters", f"{record.clusters:,}", of_images),
        ("Largest cluster", f"{record.largest_cluster:,}", f"{record.largest_cluster / sizes.sum():.1%} of them"),
        (
            "Fold sizes",
            " to ".join(f"{size:,}" for size in sorted({min(folds.values()), max(folds.values())})),
            in_folds,
        ),
        ("Imbalance", f"{record.imbalance:.1%}", at_best),
        (f"Lookalikes, above {tuner.cutoff}", lookalikes, baseline),
        ("Test model's score", f"{score:.0%}", f"{tuner.random_score:.0%} in a random split")
        if tuner.stand_in.has_labels
        else ("Distance to training", f"{1 - score:.3f}", f"{1 - tuner.random_score:.3f} in a random split"),
    ]


def _panels(tuner: Tuner, view: View, by: str) -> list[dict[str, Any]]:
    rows, partition = tuner.map_rows, view.split.partition
    legend = (partition.fold_names, fold_colours(partition.fold_names), "dropped")
    if by == "fold":
        ours = panel(f"{_METHOD_NAMES[view.split.settings.method]} folds", partition.fold_of_image[rows], *legend)
    else:
        rest = "alone" if by in ("scene", "cluster") else f"no {by}"
        ours = panel(_TITLES[by], *tuner.colouring(view, by), rest=rest)
    return [ours, panel("Random folds", tuner.splitter.random.fold_of_image[rows], *legend)]
