"""What it costs to keep a test set: the images that are linked to it."""

from dataclasses import replace

import numpy as np

from sasp_core.codes import Code
from sasp_core.fixes import Fix
from sasp_core.links.edges import Keys
from sasp_core.links.graph import LinkGraph
from sasp_core.notices import Notice, RefusedError, Remedy
from sasp_core.progress import Progress
from sasp_core.rows import Subset

RESPLIT = Remedy(Fix.RESPLIT, {"resplit": True})


def with_hints(graph: LinkGraph) -> LinkGraph:
    """But not a hint that covers most of the dataset, as one field's coordinates do."""

    def small(hint: Keys) -> Keys:
        keys = hint.key_of_image
        return replace(hint, key_of_image=np.where(np.bincount(keys + 1)[keys + 1] <= len(keys) / 2, keys, -1))

    return graph.adding(map(small, graph.hints))


def linked_to_test(graph: LinkGraph, is_test: Subset, others: Subset, progress: Progress, *remedies: Remedy) -> Subset:
    """Which of the `others` must be dropped. Refuses, with these remedies, if that is over half of them."""
    linked = graph.linked_to(is_test, others, progress, enough=others.sum() / 2)
    if linked.sum() > others.sum() / 2:
        counts = {"test": int(is_test.sum()), "others": int(others.sum()), "linked": int(linked.sum())}
        raise RefusedError(Notice(Code.TEST_TOO_COSTLY, counts, remedies))
    return linked


def suspects_of_test(
    graph: LinkGraph, is_test: Subset, others: Subset, progress: Progress, *remedies: Remedy
) -> Subset:
    """As `linked_to_test`, by hints too; and by relatives, if half is left even so."""
    linked = linked_to_test(with_hints(graph), is_test, others, progress, *remedies)
    with_relatives = linked | graph.relatives.linked_to(is_test, others & ~linked)
    return with_relatives if with_relatives.sum() <= others.sum() / 2 else linked
