"""The field check: do images from where the model will run lie as far from training as some rung's do?"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.model import Dataset
from sasp_core.dataset.reader import read_dataset
from sasp_core.errors import SaspError
from sasp_core.features.extract import extract
from sasp_core.links.analysis import Analysis
from sasp_core.progress import Progress
from sasp_core.rows import Rows
from sasp_core.search.vectors.neighbours import nearest
from sasp_core.settings import Settings
from sasp_core.splits.make.layout import layout_of
from sasp_core.splits.model import training_folds

BEYOND = "beyond"
FARTHEST = 12
_QUANTILES = (0.1, 0.5, 0.75)
_SLACK = 1.05
_COPIES = 0.005  # below this, distances differ only by how files were saved
_MEANINGS = {
    "random": "as close to the training data as a random split's held-out images: they are more of the same",
    "links": "no farther from the training data than held-out images do when only linked images stay together",
    "scenes": "no farther from the training data than new scenes do, so the default split fits",
    "domains": "farther from the training data than new scenes do, as a new domain would, so keep whole domains apart",
    BEYOND: "beyond the strictest split: no split of this dataset tests the model on anything so new",
}


@dataclass(frozen=True, eq=False, repr=False)
class FieldCheck:
    dataset: Dataset
    rows: Rows  # those that decode
    embeddings: NDArray[np.float32]  # per row of `rows`, as are the next two
    distances: NDArray[np.float32]
    partner: Rows  # the nearest training image
    match: str

    def __repr__(self) -> str:
        return f"<FieldCheck of {len(self.rows):,} images: {self.match}>"

    @property
    def farthest(self) -> Rows:
        """Places in `rows`."""
        return np.argsort(-self.distances, kind="stable")[:FARTHEST]

    @property
    def conclusion(self) -> str:
        return f"The {len(self.rows):,} field images lie {_MEANINGS[self.match]}."

    def summary(self) -> dict[str, Any]:
        farthest = [
            {"image": self.dataset.images[self.rows[at]], "distance": round(float(self.distances[at]), 4)}
            for at in self.farthest
        ]
        return {
            "match": self.match,
            "images": len(self.rows),
            "distance": round(float(np.median(self.distances)), 4),
            "farthest": farthest,
            "conclusion": self.conclusion,
            "problems": self.dataset.summary()["problems"],
        }


def check_field(
    analysis: Analysis,
    folder: str | Path,
    distances_of_rung: Mapping[str, NDArray[np.float32]],
    settings: Settings,
    progress: Progress,
) -> FieldCheck:
    """The rungs come loosest first. The field is compared with as much training data as one round has."""
    dataset, field = analysis.dataset, read_dataset(folder, format="unlabelled", progress=progress)
    if not set(field.paths).isdisjoint(compress(dataset.paths, dataset.usable)):
        raise SaspError(f"{field.root} is part of the dataset. Give a folder of other images, from the field.")
    if dataset.vectors:
        raise SaspError("The field's images need vectors too. Give the embeddings as a file that holds both sets.")
    levels = "own" if analysis.features.options.levels == "auto" else analysis.features.options.levels
    features = extract(field, replace(settings.feature_options, overlap=False, levels=levels), progress)
    rows, layout = np.flatnonzero(features.dataset.is_decodable), layout_of(settings).without_test()
    share = layout.shares[training_folds(layout.names)].sum() if "train" in layout.names else 1 - layout.shares[0]
    by_content = np.argsort(analysis.features.rank_of_image)
    training = np.random.default_rng(settings.seed).permutation(by_content[dataset.usable[by_content]])
    training = training[: max(1, round(share * len(training)))]
    both, queries = (
        np.vstack([analysis.features.embeddings, features.embeddings[rows]]),
        len(dataset) + np.arange(len(rows)),
    )
    found = nearest(both, 1, blocks=[training], queries=queries, device=settings.device, progress=progress)
    distances = 1 - found.cosine[queries, 0]
    partner = found.index[queries, 0].astype(np.intp)
    return FieldCheck(features.dataset, rows, both[queries], distances, partner, matching(distances, distances_of_rung))


def matching(field: NDArray[np.float32], distances_of_rung: Mapping[str, NDArray[np.float32]]) -> str:
    """The loosest rung whose held-out images lie as far out as the field's do, since a looser one would flatter.

    The nearest tenth counts as much as the middle: what marks a new site is that none of its images is close.
    """
    reach = np.quantile(field, _QUANTILES)
    for name, distances in distances_of_rung.items():
        if (reach <= np.maximum(_SLACK * np.quantile(distances, _QUANTILES), _COPIES)).all():
            return name
    is_beyond = np.median(field) > max(np.quantile(one, 0.9) for one in distances_of_rung.values())
    return BEYOND if is_beyond else list(distances_of_rung)[-1]
