"""Videos that seem to be clips of one recording."""

import numpy as np
from numpy.typing import NDArray

from sasp_core.links.edges import Keys, Kind, Strength
from sasp_core.links.evidence import Evidence
from sasp_core.links.sources import overlap
from sasp_core.rows import Rows
from sasp_core.search.components import components
from sasp_core.search.vectors.neighbours import nearest
from sasp_core.thresholds import CLIP_MARGIN, RELATIVE_FLOOR

RECORDING = Kind("recording", "clips of one recording", "Clips of one recording", Strength.HINT, is_metadata=True)

_NEARLY_ALL = 0.8  # of the videos: then one camera is the whole dataset's, and no clip stands apart


def find(evidence: Evidence) -> Keys:
    """Clips whose frames line up, if only in their backdrop; and clips of one size that are alike."""
    holders = evidence.holders
    rows = np.flatnonzero(holders.is_frame & evidence.features.dataset.is_decodable & evidence.uses_hints)
    video = np.full(len(holders.is_frame), -1)
    video[rows] = np.unique(holders.files.group_of_image[rows], return_inverse=True)[1]
    if (count := video.max() + 1) < 2:
        return Keys(RECORDING, np.full(len(video), -1))
    lined_up = [(video[pairs.a], video[pairs.b]) for pairs in overlap.find(evidence)]
    a, b = map(np.concatenate, zip(*lined_up, _alike(evidence, video, rows), strict=True))
    recording = components(count, a[(a >= 0) & (b >= 0)], b[(a >= 0) & (b >= 0)])
    clips = np.bincount(recording)[recording]
    return Keys(RECORDING, np.append(np.where((clips > 1) & (clips <= _NEARLY_ALL * count), recording, -1), -1)[video])


def _alike(evidence: Evidence, video: NDArray[np.integer], rows: Rows) -> tuple[Rows, Rows]:
    """Each with its nearest, where that is far nearer than any clip of another size. Cutting keeps a video's size."""
    embeddings, sizes = evidence.features.embeddings, np.zeros((video.max() + 1, 2), int)
    means = np.zeros((len(sizes), embeddings.shape[1]), np.float32)
    np.add.at(means, video[rows], embeddings[rows])
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    sizes[video[rows]] = evidence.features.dataset.sizes[rows]
    best, other = nearest(means, 1), nearest(means, 1, labels=np.unique(sizes, axis=0, return_inverse=True)[1].ravel())
    bar = np.maximum(RELATIVE_FLOOR, other.cosine[:, 0] + CLIP_MARGIN)
    clips = np.flatnonzero((other.index[:, 0] >= 0) & (best.cosine[:, 0] >= bar))
    return clips, best.index[clips, 0].astype(np.intp)
