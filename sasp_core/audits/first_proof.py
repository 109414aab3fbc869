"""One proven leak, found among a sample before any model is loaded, so that there is something to see at once."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.model import Dataset
from sasp_core.features import keypoints
from sasp_core.features.extract import sketches_of
from sasp_core.features.hashing import hash_files
from sasp_core.links.sources.overlap import ENOUGH_PIXELS
from sasp_core.links.verdicts import Verdicts, pair_of
from sasp_core.progress import Progress, silent
from sasp_core.rows import Rows
from sasp_core.search.pixels.backdrops import Nature, nature_of
from sasp_core.search.pixels.keypoint_index import KeypointIndex
from sasp_core.search.pixels.match import Match, match
from sasp_core.splits.model import Partition, training_folds
from sasp_core.storage import cache

FEWEST_NEW = 300
"""With fewer new images, the whole audit is hardly slower."""

_SAMPLES = (256, 512, 1024, 2048)
_TRIED, _TRIED_AROUND = 200, 20  # pairs: of each sample, and of the two images of a proof


@dataclass(frozen=True, eq=False)
class Proof:
    rows: tuple[int, int]  # a held-out image, and one that trains
    captions: tuple[str, ...]
    transform: NDArray[np.float64]  # as in a `Match`

    def __str__(self) -> str:
        return f"A first proven leak: {self.captions[0]} shares pixels with {self.captions[1]}. The audit goes on."


def first_proof(dataset: Dataset, folds: Partition, verdicts: Verdicts, progress: Progress = silent) -> Proof | None:
    """None says nothing about the split."""
    digests = np.array(hash_files(dataset.paths, progress))
    if len(set(digests) - cache.present(keypoints.KIND, digests.tolist())) < FEWEST_NEW:
        return None
    trains = training_folds(folds.fold_names)
    trains[trains.argmax()] = trains.sum() == 1  # of K folds, the first is held out
    order = np.argsort(digests, kind="stable")[np.sort(digests) != ""]
    held_out, training = (order[folds.images_in(side)[order]] for side in (~trains, trains))
    areas = dataset.sizes.astype(float).prod(axis=1)

    def report(_: str, done: int, total: int) -> None:
        progress("Looking for a first leak", done, total)

    for size in _SAMPLES:
        queries = held_out[: max(size // 2, size - len(training))]
        rows = np.append(queries, training[: size - len(queries)])
        known = sketches_of([dataset.paths[row] for row in rows], digests[rows].tolist(), report)
        sketches = {row: known[digests[row]] for row in rows.tolist() if digests[row] in known}
        sides = (np.intersect1d(side, list(sketches)) for side in np.split(rows, [len(queries)]))
        for a, b, found in _overlaps(sketches, *sides):
            pixels = found.textured * min(found.shared[0] * areas[a], found.shared[1] * areas[b])
            if pixels >= ENOUGH_PIXELS and verdicts.get(pair_of(digests[a], digests[b])) != "different":
                captions = (f"{dataset.own_name(row)} in {folds.name_of_image[row]}" for row in (a, b))
                return Proof((a, b), tuple(captions), found.transform)
        if size >= len(held_out) + len(training):
            break
    return None


def _overlaps(
    sketches: Mapping[int, keypoints.Sketch], queries: Rows, targets: Rows
) -> Iterator[tuple[int, int, Match]]:
    """Copies; and views of one thing, unless either image also lines up with a mere backdrop."""
    if not (len(queries) and len(targets)):
        return
    index = KeypointIndex(lambda rows: [sketches[row] for row in rows], targets, silent)

    def findings(rows: Rows, most: int) -> Iterator[tuple[int, int, Match, Nature]]:
        for a, b, mirror, _ in index.candidates(rows)[:most].tolist():
            if found := match(sketches[a], sketches[b], mirror=bool(mirror)):
                yield a, b, found, nature_of(sketches[a], sketches[b], found)

    for a, b, found, nature in findings(queries, _TRIED):
        around = (one[3] < Nature.CHANGED for one in findings(np.array([a, b]), _TRIED_AROUND))
        if nature is Nature.COPY or (nature is Nature.VIEW and all(around)):
            yield a, b, found
