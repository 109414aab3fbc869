"""A dataset's map: where its images lie, and what they can be coloured by."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from sasp_core.dashboard.state.projections import positions
from sasp_core.dashboard.state.workspace import Workspace
from sasp_core.dataset.model import Dataset
from sasp_core.dataset.structure.columns import GROUP, categories, read_columns
from sasp_core.dataset.structure.groups import Groups
from sasp_core.links.analysis import Analysis
from sasp_core.rows import Rows
from sasp_core.search.vectors.maps import MAX_POINTS, in_unit_square, map_rows
from sasp_core.storage.cache import digest


@dataclass(frozen=True, eq=False)
class Atlas:
    dataset: Dataset
    rows: Rows  # sorted
    xy: NDArray[np.float32]
    name: str  # under which a browser keeps its thumbnails
    remark: str

    def only(self, rows: Rows) -> "Atlas":
        kept = np.isin(self.rows, rows)
        return Atlas(self.dataset, self.rows[kept], in_unit_square(self.xy[kept]), digest(self.name, rows), self.remark)


def atlas_of(workspace: Workspace, analysis: Analysis) -> Atlas:
    dataset, key = analysis.dataset, workspace.evidence_job.key
    rows = map_rows(dataset.is_decodable)
    xy, remark = positions(lambda: analysis.features.embeddings[rows], key)
    sampled = f"A sample of {len(rows):,} of {len(dataset):,} images." * (len(rows) == MAX_POINTS < len(dataset))
    return Atlas(dataset, rows, xy, digest(repr(key)), f"{sampled} {remark}".strip())


@lru_cache(2)
def colourings(analysis: Analysis) -> dict[str, Groups]:
    """By title: the classes, the domains, and every column."""
    dataset = analysis.dataset
    found = {"Class": _rarest_class(dataset)} if dataset.class_names else {}
    columns = read_columns(dataset, analysis.groups, analysis.settings.group_source)
    found |= {"Domain": analysis.domains_as_groups}
    return found | {"Group" if name == GROUP else f"Column: {name}": categories(one) for name, one in columns.items()}


def _rarest_class(dataset: Dataset) -> Groups:
    counts = dataset.counts
    rarity = counts.astype(bool) * (1 / np.maximum(counts.sum(axis=0), 1))
    return Groups(dataset.class_names, np.where(np.diff(counts.indptr) > 0, rarity.tocsr().argmax(axis=1), -1))
