"""What users must be told about a split: why one is impossible, and where one falls short."""

from dataclasses import replace

import numpy as np

from sasp_core.codes import Code
from sasp_core.fixes import Fix
from sasp_core.links.analysis import Analysis
from sasp_core.notices import Notice, RefusedError, Remedy
from sasp_core.search.components import sizes_of
from sasp_core.settings import DEFAULT_FOLDS, MAX_FOLDS, Settings
from sasp_core.splits.balance import totals_by
from sasp_core.splits.make.plan import Plan
from sasp_core.splits.make.planner import Planner
from sasp_core.splits.model import Partition
from sasp_core.splits.store.record import SearchRecord

_USELESS = 0.1  # of a fold's size
_LOPSIDED = 0.25


def check_possible(planner: Planner, analysis: Analysis, settings: Settings) -> None:
    """Refuse folds that proven links alone rule out."""
    sizes, groups = planner.unit_sizes, len(analysis.groups.names)
    data: dict[str, object] = {
        "count": len(sizes),
        "images": int(sizes.sum()),
        "largest": int(sizes.max()),
        "folds": len(planner.layout),
    }
    cuts = () if sizes.max() == 1 else _cuts(analysis, settings)
    if analysis.hints.individuals:
        cuts += (Remedy(Fix.IGNORE_COLUMNS, {"hints": False}),)
        data |= {"columns": list(analysis.hints.individuals)}
    if len(sizes) == 1 < sizes.max():
        code = Code.ONE_GROUP if groups == 1 else Code.GROUPS_LINKED if groups and not settings.cut else Code.ONE_SCENE
        raise RefusedError(Notice(code, data, (Remedy(Fix.ADD_IMAGES), *cuts)))
    if len(sizes) < len(planner.layout):
        if len(sizes) == groups:
            code = Code.TOO_FEW_GROUPS
        else:
            code = Code.TOO_FEW_IMAGES if sizes.max() == 1 else Code.TOO_FEW_CLUSTERS
        raise RefusedError(Notice(code, data, (fewer_folds(settings, len(sizes)), *cuts)))
    if planner.pins is not None and not (fill := planner.proven.fill).all():
        raise RefusedError(Notice(Code.PINS_LEAVE_EMPTY, {"fold": planner.layout.names[fill.argmin()]}))
    if settings.method != "sasp" or settings.allow_uneven:
        return
    fill = planner.proven.fill
    if fill.min() < _USELESS:
        shortest = {"fold": planner.layout.names[fill.argmin()], "fill": float(fill.min())}
        remedies = (fewer_folds(settings), *cuts, Remedy(Fix.ALLOW_UNEVEN, {"allow_uneven": True}))
        raise RefusedError(Notice(Code.CLUSTER_TOO_LARGE, data | shortest, remedies))


def fewer_folds(settings: Settings, most: int = MAX_FOLDS) -> Remedy:
    folds = min((settings.folds or DEFAULT_FOLDS) - 1, most)
    return Remedy(Fix.FEWER_FOLDS, {"folds": folds} if folds >= 2 and not settings.ratios else {})


def _cuts(analysis: Analysis, settings: Settings) -> tuple[Remedy, ...]:
    if settings.cut or analysis.holders.is_slice.all():
        return ()
    by_links = Remedy(Fix.CUT_GRAPH, {"cut": "graph"})
    has_frames = (analysis.frames.sequence >= 0).mean() > 0.5
    return (Remedy(Fix.CUT_FRAMES, {"cut": "frames"}), by_links) if has_frames else (by_links,)


def about_sizes(plan: Plan) -> list[Notice]:
    largest = int(plan.cluster_sizes.max())
    if np.abs(plan.fill - 1).max() <= _LOPSIDED or largest == 1:
        return []
    sizes = plan.loads[:, 0].astype(int).tolist()
    return [Notice(Code.LOPSIDED, {"smallest": min(sizes), "largest": max(sizes), "cluster": largest})]


def about_plan(
    plan: Plan, planner: Planner, analysis: Analysis, settings: Settings, *, tau: float, was_cut: bool
) -> list[Notice]:
    """`about_sizes`, with the ways out that a new split has."""
    if not (notices := about_sizes(plan)):
        return []
    proven = sizes_of(np.where(planner.unit_of_image >= 0, analysis.graph.cluster_of_image, -1))
    remedies = _cuts(analysis, settings) if proven.max() > plan.shares.min() * proven.sum() and not was_cut else ()
    if not remedies and settings.method != "random" and tau < planner.choice.tau:
        remedies = (Remedy(Fix.RAISE_TAU),)
    if not remedies and settings.strictness == "domains":
        return [replace(notices[0], code=Code.DOMAINS_UNEVEN)]
    return [replace(notices[0], remedies=remedies)]


def about_classes(partition: Partition, analysis: Analysis) -> list[Notice]:
    dataset, names = analysis.dataset, np.array(partition.fold_names)
    loads = totals_by(partition.fold_of_image, dataset.counts, len(names)).toarray()
    lacking = np.flatnonzero((loads == 0).any(axis=0) & loads.any(axis=0))
    folds_of_class = {dataset.class_names[at]: names[loads[:, at] == 0].tolist() for at in lacking}
    return [Notice(Code.CLASSES_MISSING, {"folds_of_class": folds_of_class})] if folds_of_class else []


def about_search(search: SearchRecord) -> list[Notice]:
    if search.exact:
        return []
    return [Notice(Code.APPROXIMATE_UNMEASURED if search.recall is None else Code.APPROXIMATE, dict(search))]
