"""The videos and volumes that a dataset's pictures are drawn from."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.kinds import Kind, holder_of, kind_of
from sasp_core.dataset.model import Dataset
from sasp_core.dataset.structure.groups import NO_GROUP, Groups
from sasp_core.rows import Subset
from sasp_core.settings import SLICES
from sasp_core.words import counted

_LEAST_FILL = 0.25  # of a fold


@dataclass(frozen=True, eq=False)
class Holders:
    files: Groups
    number: NDArray[np.int64]  # of each frame or slice
    is_frame: Subset

    @property
    def is_slice(self) -> Subset:
        return (self.files.group_of_image != NO_GROUP) & ~self.is_frame

    def described(self, frame_rate: float) -> list[str]:
        """How the pictures were taken from their files."""
        file, lines = self.files.group_of_image, []
        is_volume = np.isin(file, [at for at, name in enumerate(self.files.names) if kind_of(name) is Kind.VOLUME])
        for which, what, holder, how in (
            (self.is_frame, "frame", "video", f"{frame_rate:g} a second"),
            (is_volume, "slice", "volume", f"up to {SLICES} of each"),
            (self.is_slice & ~is_volume, "frame", "DICOM file", "all of each"),
        ):
            if count := int(which.sum()):
                lines.append(f"{counted(count, what)} of {counted(len(np.unique(file[which])), holder)}, {how}")
        return lines

    def to_cut(self, is_test: Subset, folds: int) -> Subset:
        """If whole videos are too few to fill the folds, the frames of those that overfill one."""
        file, total = self.files.group_of_image, np.count_nonzero(~is_test)
        sizes = np.bincount(file[~is_test] + 1, minlength=len(self.files.names) + 1)
        alone = np.append(0, np.sort(sizes[1:])[::-1][: folds - 1]).cumsum()  # if the largest have a fold each
        least = ((total - alone) / (folds - np.arange(len(alone)))).min()
        return self.is_frame & (least < _LEAST_FILL * total / folds) & (sizes[file + 1] * folds > total)

    def groups(self, without: Subset) -> Groups:
        kept = np.where(without, NO_GROUP, self.files.group_of_image)
        used, group = np.unique(np.append(kept, NO_GROUP), return_inverse=True)
        return Groups(tuple(self.files.names[at] for at in used[1:]), (group[:-1] - 1).astype(np.int32))


def read_holders(dataset: Dataset) -> Holders:
    file, number = np.full(len(dataset), NO_GROUP, np.int32), np.full(len(dataset), -1, np.int64)
    names: dict[str, int] = {}
    for row, image in enumerate(dataset.unpacked):
        if "#" in image and (found := holder_of(dataset.images[row]))[1] >= 0:
            file[row], number[row] = names.setdefault(found[0][2:], len(names)), found[1]
    is_video = np.array([kind_of(name) is Kind.VIDEO for name in names] + [False])
    return Holders(Groups(tuple(names), file), number, is_video[file])
