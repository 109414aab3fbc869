"""Fixed cameras: numbered sequences on one backdrop. Nothing proves that their frames belong together."""

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.structure.frames import Frames
from sasp_core.links.graph import LinkGraph
from sasp_core.search.components import first_with_key

_ON_A_BACKDROP = 0.6  # of a sequence's frames
_FEWEST_FRAMES = 4


def fixed_cameras(frames: Frames, graph: LinkGraph) -> NDArray[np.int32]:
    """Each image's camera, or -1."""
    rows = np.flatnonzero(frames.sequence >= 0)
    sequence, backdrop = frames.sequence[rows], graph.soft.cluster_of_image[rows]
    pair = first_with_key(sequence.astype(np.int64) * len(frames.sequence) + backdrop)
    together, lengths = np.bincount(pair)[pair], np.bincount(sequence)[sequence]
    cameras = sequence[together >= np.maximum(_FEWEST_FRAMES, _ON_A_BACKDROP * lengths)]
    return np.where(np.isin(frames.sequence, cameras), frames.sequence, -1).astype(np.int32)
