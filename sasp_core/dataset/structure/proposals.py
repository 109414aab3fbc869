"""Groups that users may want: whole videos, folders, or a column such as a site."""

import re
from dataclasses import dataclass
from enum import Enum

import numpy as np

from sasp_core.dataset.files.split_names import split_in
from sasp_core.dataset.model import Dataset
from sasp_core.dataset.structure.frames import SEQUENCE
from sasp_core.dataset.structure.groups import NO_GROUP, Groups, from_values, match_names
from sasp_core.dataset.structure.hints import individuals
from sasp_core.settings import GroupSource


class Basis(Enum):
    COLUMN = "column"
    SEQUENCE = "video or sequence in the file name"
    FOLDER = "parent folder"
    ROBOFLOW = "Roboflow source image"


_PATTERNS = {
    Basis.SEQUENCE: SEQUENCE,
    Basis.FOLDER: r"([^/]+)/(?:images/)?[^/]+$",
    Basis.ROBOFLOW: r"^(.+)_[A-Za-z]+\.rf\.",
}
_PLAINER_SEQUENCES = (r"(.+)_\d+\.", r"(.+)-\d+\.", r"(.+)-\d+_jpg", r"(.+)_\d+_jpg")
_VIDEO_WORD = re.compile(r"mp4|mov|avi|mkv|video|frame|clip|seq", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Proposal:
    basis: Basis
    source: GroupSource
    groups: Groups

    @property
    def title(self) -> str:
        return f"column {self.source.column}" if self.basis is Basis.COLUMN else self.basis.value

    @property
    def counts(self) -> str:
        sizes = self.groups.sizes
        spread = f"{sizes.min():,} to {sizes.max():,}" if sizes.min() < sizes.max() else f"{sizes.max():,}"
        return f"{len(sizes):,} group{'s' * (len(sizes) > 1)} of {spread} images, covering {sizes.sum():,}"

    @property
    def examples(self) -> list[str]:
        sizes = self.groups.sizes
        return [f"{self.groups.names[at]} ({sizes[at]:,})" for at in np.argsort(-sizes, kind="stable")[:3]]


def propose_groups(dataset: Dataset, *, besides_hints: bool = False) -> list[Proposal]:
    """Groupings that cover most images and are not merely the classes or the existing split, nor, if asked, hints."""
    found = [
        Proposal(Basis.COLUMN, GroupSource(column=name), from_values(values))
        for name, values in dataset.metadata.items()
    ]
    for basis, pattern in _PATTERNS.items():
        values = match_names(dataset.unpacked, pattern)
        if basis is Basis.SEQUENCE and any(values):
            pattern = next((one for one in _PLAINER_SEQUENCES if match_names(dataset.unpacked, one) == values), pattern)
        found.append(Proposal(basis, GroupSource(pattern=pattern), from_values(values)))
    proposals: list[Proposal] = []
    for proposal in found:
        is_new = not any(np.array_equal(proposal.groups.group_of_image, one.groups.group_of_image) for one in proposals)
        if is_new and _is_plausible(proposal, dataset):
            proposals.append(proposal)
    if besides_hints:
        columns = individuals(dataset)
        return [one for one in proposals if one.basis is not Basis.ROBOFLOW and one.source.column not in columns]
    return proposals


def _is_plausible(proposal: Proposal, dataset: Dataset) -> bool:
    groups, sizes = proposal.groups, proposal.groups.sizes
    if dataset.format == "visdrone" and proposal.source.column == "sequence":
        return True  # the format says so
    if sizes[sizes > 1].sum() < len(dataset) * (0.5 if proposal.basis is Basis.SEQUENCE else 0.1):
        return False
    if len(sizes) == 1:
        return proposal.basis is Basis.SEQUENCE and bool(_VIDEO_WORD.search(groups.names[0]))
    if all(split_in(name) or name.lower() == "images" for name in groups.names):
        return False
    split_of_image = np.full(len(dataset), -1)
    for at, rows in enumerate(dataset.splits.values()):
        split_of_image[rows] = at
    known = [split_of_image, dataset.class_of_image] if dataset.task == "classify" else [split_of_image]
    matched = groups.group_of_image != NO_GROUP
    for labels in known:  # do these labels alone tell the group?
        pairs = np.unique(np.column_stack([labels, groups.group_of_image])[matched], axis=0)
        if len(pairs) == len(np.unique(pairs[:, 0])):
            return False
    return True
