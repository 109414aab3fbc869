"""Adding new images to one of our splits, without moving the old ones."""

from collections import Counter
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from sasp_core.codes import Code
from sasp_core.errors import SplitError
from sasp_core.fixes import Fix
from sasp_core.links.analysis import Analysis
from sasp_core.links.inputs import analyse
from sasp_core.notices import Notice, RefusedError, Remedy
from sasp_core.progress import Progress, silent
from sasp_core.rows import Subset
from sasp_core.search.components import in_order, merged
from sasp_core.splits.demands import Demands
from sasp_core.splits.make.account import Account, ruled_out
from sasp_core.splits.make.layout import layout_if_named
from sasp_core.splits.make.pinning import sparing_pins
from sasp_core.splits.make.planner import Choice
from sasp_core.splits.make.shedding import suspects_of_test, with_hints
from sasp_core.splits.model import DROPPED, Partition, frozen_folds
from sasp_core.splits.revise.placing import Placer
from sasp_core.splits.revise.revision import Revision
from sasp_core.splits.rules import EXEMPT, ORDINARY, RELEASED, SPARE, WAITING, WITHIN_CUT, Rules
from sasp_core.splits.store.manifest import Split
from sasp_core.splits.store.opening import Changes
from sasp_core.splits.store.record import Caveat, Drop
from sasp_core.splits.store.sealing import verdicts_for
from sasp_core.splits.verify import too_similar
from sasp_core.words import few


def extend_split(old: Split, changes: Changes, device: str = "auto", progress: Progress = silent) -> Revision:
    changes.refuse_edits()
    settings = old.settings.but(device=device)
    verdicts, about_verdicts = verdicts_for(old)
    analysis = analyse(old.dataset, settings, progress, verdicts)
    dataset, is_new = analysis.dataset, changes.is_waiting & analysis.dataset.is_decodable
    rules, is_frozen = old.rules_under(analysis), old.partition.is_frozen
    is_test, demands = rules.is_test, rules.demands
    _refuse_unclear_rules(demands, old.partition, is_new)
    is_heir = (old.role_of_image == SPARE) & ~demands.is_spare & ~is_new  # the copy that stayed is gone
    is_new |= is_heir
    if damaged := [*changes.damaged, *dataset.names_in(is_frozen & ~dataset.is_decodable)]:
        raise SplitError(f"These test images can no longer be read: {few(damaged)}. Restore them, or delete them.")
    staying, shed = _what_stays(old, is_new, rules, progress)
    names, is_waiting = staying.fold_names, is_new & dataset.usable & ~staying.is_placed & ~shed & ~demands.is_out
    if not staying.sizes.all():
        raise SplitError(f"No image of {names[staying.sizes.argmin()]} is left in the dataset. Make a new split.")

    kept = replace(old, partition=staying, scope_of_image=np.where(is_test, EXEMPT, old.scope_of_image))
    kept, resaved = _exempting(changes.is_resaved, kept, analysis, progress)
    kept, parted = _exempting(is_pinned := is_new & demands.is_pinned & dataset.usable, kept, analysis, progress)
    placer, shares, scope = Placer(analysis, kept, is_waiting, progress), _targets(old, staying), kept.scope_of_image
    if is_pinned.any():
        crossing = analysis.graph.across(staying.sides, progress)
        crossing = crossing.take(is_pinned[crossing.a] & placer.blocks.binding(crossing))
        demands.refuse(Code.PINS_PART_A_LINK, np.isin(np.arange(len(dataset)), [crossing.a, crossing.b]))
    fold_of_image, family_of_image = placer.place(shares, demands.counts)
    clusters = np.where(is_new, old.cluster_of_image.max() + 1 + family_of_image, old.cluster_of_image)
    bridges = dataset.names_in(is_waiting & (fold_of_image == DROPPED))
    notices = [Notice(Code.EXTENDED, {"changes": changes.describe() or "no change"}), *about_verdicts]
    notices += [Notice(Code.RESAVED, {"count": len(resaved)})] * bool(resaved)
    notices += [Notice(Code.PINS_PART_SIMILAR, {"images": parted})] * bool(parted) + demands.about_copies
    if bridges:
        notices.append(Notice(Code.BRIDGES_DROPPED, {"images": bridges}))
    caveats = [caveat for caveat in old.record.exceptions if caveat != Caveat.DIFFERENT_VERDICTS]
    dropped = Counter(old.record.dropped) + Counter({Drop.BRIDGE: len(bridges), Drop.LINKED_TO_TEST: int(shed.sum())})
    dropped[Drop.UNKNOWN_LABELS] = int((dataset.is_decodable & ~dataset.usable).sum())
    for reason, is_out in ruled_out(demands).items():
        dropped[reason] += int((is_out & (is_new | old.partition.is_placed)).sum())
    dropped[Drop.COPY] -= int(is_heir.sum())
    waits = (old.partition.is_placed | changes.is_waiting | (old.role_of_image == WAITING)) & ~is_frozen
    dropped[Drop.UNLISTED] = max(0, dropped[Drop.UNLISTED] - int((is_new & (old.role_of_image == WAITING)).sum()))
    split = Account(
        analysis,
        settings,
        Partition(names, fold_of_image),
        _joined_within_folds(analysis, clusters, fold_of_image, is_waiting | is_pinned, old.tau),
        shares,
        Choice(old.tau, "As in the earlier split."),
        notices,
        caveats + [Caveat.KEPT_TEST] * bool((is_test & dataset.usable).any()),
        dropped,
        scope_of_image=np.where(placer.blocks.is_inside & (scope != EXEMPT), WITHIN_CUT, scope),
        scene_of_image=np.where(is_new, -1, old.scene_of_image),
        role_of_image=np.select(
            [old.role_of_image == RELEASED, waits & ~dataset.usable], [RELEASED, WAITING], ORDINARY
        ),
        may_drop=(is_new | changes.is_resaved) & ~is_test,
        is_inseparable=placer.blocks.is_inside & (not placer.blocks.is_separated),
        cut=old.record.cut,
        demands=demands,
        earlier=replace(old, partition=old.partition.without(changes.is_waiting & old.partition.is_placed)),
    ).verified(progress)
    before, after = np.where(is_new, "new", old.partition.name_of_image), split.partition.name_of_image
    return Revision(
        split, [(dataset.images[row], str(before[row]), str(after[row])) for row in np.flatnonzero(before != after)]
    )


def _refuse_unclear_rules(demands: Demands, before: Partition, is_new: Subset) -> None:
    """A new image is never trained on if it might belong to the test set."""
    demands.refuse_contradictions(before.fold_names)
    if is_new.any() and (lapsed := demands.lapsed(before)):
        raise RefusedError(lapsed[0])
    for _, _, column in demands.conditions:
        has_value = column.group_of_image >= 0
        if has_value[before.is_placed & ~is_new].all():
            demands.refuse(Code.NEW_WITHOUT_VALUE, is_new & demands.analysis.dataset.usable & ~has_value)


def _what_stays(old: Split, is_new: Subset, rules: Rules, progress: Progress) -> tuple[Partition, Subset]:
    """The images whose folds are settled, and those dropped for a link to a test image that has just been given.

    A changed image counts as new, but never leaves a frozen fold for training. Being a relative of a new test
    image drops a new image, but no old one.
    """
    demands, is_test, before = rules.demands, rules.is_test, old.partition
    graph, usable = demands.analysis.graph, demands.analysis.dataset.usable
    staying = demands.imposed_on(before.without(~usable | (is_new & ~before.is_frozen)).with_test(is_test & usable))
    has_arrived, shed = is_test & (is_new | ~before.is_test), np.zeros_like(is_test)
    if has_arrived.any():
        others = (staying.is_placed | (is_new & usable)) & ~staying.is_test & ~demands.is_out
        shed = suspects_of_test(graph, has_arrived, others, progress, Remedy(Fix.NEW_SPLIT))
        shed = (shed & is_new) | with_hints(graph).linked_to(has_arrived, shed & ~is_new, progress)
        shed = sparing_pins(demands, graph, has_arrived, shed, progress)
    return staying.without(shed), shed


def _exempting(is_fixed: Subset, kept: Split, analysis: Analysis, progress: Progress) -> tuple[Split, list[str]]:
    """With τ lifted from those of these images that break it, and their names.

    Saving an image again shifts its embedding a little, which must not cost it its fold. Nor may τ undo a pin.
    """
    rules, is_exempt = kept.rules_under(analysis), np.zeros_like(is_fixed)
    while is_fixed.any():
        close = np.append(*too_similar(analysis.graph, kept.partition.fold_of_image, rules, progress))
        if not is_fixed[close].any():
            break
        is_exempt[close] |= is_fixed[close]
        rules = replace(rules, scope_of_image=np.where(is_exempt, EXEMPT, kept.scope_of_image))
    return replace(kept, scope_of_image=rules.scope_of_image), analysis.dataset.names_in(is_exempt)


def _targets(old: Split, staying: Partition) -> NDArray[np.float64]:
    """The shares that were asked for, or else those that the folds had; 0 for a frozen fold."""
    names, shares = staying.fold_names, staying.sizes / staying.sizes.sum()
    if layout := layout_if_named(old.settings, names):
        if "test" in names:
            layout = layout.with_test(shares[names.index("test")])
        shares = layout.shares[[layout.names.index(name) for name in names]]
    return np.where(frozen_folds(names), 0.0, shares)


def _joined_within_folds(
    analysis: Analysis, clusters: NDArray[np.int32], fold_of_image: NDArray[np.int32], is_new: Subset, tau: float
) -> NDArray[np.int32]:
    """New images join the clusters that they are linked to."""
    proven = analysis.graph.edges(fold_of_image != DROPPED)
    proven = proven.take(is_new[proven.a] | is_new[proven.b])
    new, similar = analysis.graph.similar.listed(tau, is_new)
    a, b = np.append(proven.a, new), np.append(proven.b, similar)
    are_together = (fold_of_image[a] == fold_of_image[b]) & (fold_of_image[a] != DROPPED)
    return merged(in_order(clusters + 1), a[are_together], b[are_together])
