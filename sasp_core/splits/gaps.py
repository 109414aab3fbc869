"""What the verifier could not check, and whether that is too much for an all-clear."""

from collections.abc import Sequence

import numpy as np

from sasp_core.codes import Code
from sasp_core.dataset.files.split_names import exact_split
from sasp_core.features.extract import OWN
from sasp_core.fixes import Fix
from sasp_core.links.analysis import Analysis
from sasp_core.notices import Notice, Remedy
from sasp_core.rows import Subset
from sasp_core.search.relatives import FEWEST
from sasp_core.splits.model import Partition, held_out_folds

MANY = 0.1
"""The share of images that turns likely links, or a lack of evidence, into a status."""


def unsought_tiles(analysis: Analysis, partition: Partition) -> tuple[Subset, Subset]:
    """The small images, and the large ones of other folds in which they were not looked for."""
    features, fold = analysis.features, partition.fold_of_image
    small, large = np.zeros((2, len(fold)), bool)

    def placed(of_contents: Subset) -> Subset:
        is_one = np.zeros(len(fold), bool)
        is_one[features.contents] = of_contents
        return is_one[features.content_of_image] & partition.is_placed

    def facing(some: Subset, others: Subset) -> Subset:
        folds = np.unique(fold[others])
        return some & (len(folds) - np.isin(fold, folds) > 0)

    for tiling in features.tilings if features.options.overlap else ():
        tiles, parents = placed(tiling.is_small), placed(tiling.is_passed_over)
        small, large = small | facing(tiles, parents), large | facing(parents, tiles)
    return small, large


def about_gaps(analysis: Analysis, partition: Partition, unread: Sequence[str]) -> list[Notice]:
    """`unread` are not in `partition`. A tenth of all the images is too many, and so is most of those held out."""
    small, large = unsought_tiles(analysis, partition)
    tiles = {"images": analysis.dataset.names_in(small), "large": int(large.sum())}
    in_doubt = int(small.sum() + min(small.sum(), large.sum()))  # a tile has one parent
    count, images = len(unread) + in_doubt, len(unread) + int(partition.is_placed.sum())
    is_held_out = partition.images_in(held_out_folds(partition.fold_names))
    held_out = sum(any(exact_split(part) in ("val", "test") for part in name.split("/")) for name in unread)
    is_small = len(analysis.features.contents) < FEWEST
    gaps = [
        (
            count >= MANY * images or held_out > is_held_out.sum(),
            Notice(Code.MANY_UNCHECKED, {"count": count, "images": images}),
        ),
        (unread, Notice(Code.UNREAD, {"images": list(unread)})),
        (small.any(), Notice(Code.TILES_NOT_SOUGHT, tiles)),
        (not analysis.features.options.overlap, Notice(Code.OVERLAP_OFF)),
        (is_small, Notice(Code.TOO_FEW_FOR_RELATIVES, {"fewest": FEWEST})),
        (not is_small and analysis.features.model_key == OWN, Notice(Code.RELATIVES_BY_OWN)),
        (not analysis.uses_hints, Notice(Code.HINTS_OFF)),
    ]
    return [*_about_groups(analysis, is_held_out), *(notice for applies, notice in gaps if applies)]


def _about_groups(analysis: Analysis, is_held_out: Subset) -> list[Notice]:
    """A table may cover only some images, or more than these. It is at fault when both sides have many left over."""
    groups, images = analysis.groups, analysis.dataset.images
    if not analysis.has_ids:
        are_named, code = (analysis.names.individual >= 0).all(), Code.ONLY_FILES if groups.names else Code.NO_IDS
        return [] if are_named else [Notice(code, remedies=(Remedy(Fix.GIVE_GROUPS),))]
    notices, alone = list(groups.notices), np.flatnonzero(groups.group_of_image < 0)
    if len(alone) and not any(one.code is Code.NO_GROUP for one in notices):
        notices.append(Notice(Code.NO_GROUP, {"images": [images[row] for row in alone], "total": len(images)}))
    for strays in (one for one in groups.notices if one.code is Code.STRAY_ROWS):
        count = strays.data["count"]
        if min(count, len(alone)) >= MANY * len(images) or min(count, is_held_out[alone].sum()) > is_held_out.sum() / 2:
            notices.remove(strays)
            notices.insert(0, Notice(Code.GROUPS_UNMATCHED, {"count": len(alone), "cause": strays.statement}))
    return notices
