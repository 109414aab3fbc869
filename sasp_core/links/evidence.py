"""What a source of links may look at."""

from collections.abc import Sequence
from dataclasses import dataclass

from sasp_core.dataset.structure.frames import Frames
from sasp_core.dataset.structure.groups import Groups
from sasp_core.dataset.structure.hints import Hints
from sasp_core.dataset.structure.holders import Holders
from sasp_core.features.extract import Features
from sasp_core.links.named import Names
from sasp_core.links.verdicts import Judged
from sasp_core.progress import Progress
from sasp_core.search.vectors.similarity import Similarity


@dataclass(frozen=True, eq=False)
class Evidence:
    features: Features
    similarity: Similarity
    groups: Sequence[Groups]  # given, by columns, and by files
    holders: Holders
    hints: Hints
    frames: Frames  # of the sequences that are in force
    names: Names
    judged: Judged
    progress: Progress
    uses_hints: bool
