"""A dataset's features: from the cache where they are known, computed where they are not."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.files.members import container_of
from sasp_core.dataset.model import Dataset, Problem
from sasp_core.errors import DatasetError, SaspError
from sasp_core.features import fingerprints, keypoints, traits
from sasp_core.features.cluster import run_on_ray
from sasp_core.features.decode import Levels
from sasp_core.features.hashing import hash_files
from sasp_core.features.imported import own_vectors
from sasp_core.features.keypoints import Sketch
from sasp_core.features.levels import levels_of, rounded
from sasp_core.features.weights import Weights, locate
from sasp_core.features.windows import Tiling, Windows, boxes_of, tilings_of
from sasp_core.features.worker import Result, Task, run_here
from sasp_core.fixes import Fix
from sasp_core.progress import Progress, silent
from sasp_core.rows import Subset
from sasp_core.settings import FeatureOptions
from sasp_core.storage import cache
from sasp_core.thresholds import CUTOFFS
from sasp_core.words import few

OWN = "own"
"""The model key of users' own vectors."""


@dataclass(frozen=True, eq=False)
class Features:
    dataset: Dataset  # with the images that do not decode marked
    sha256: NDArray[np.bytes_]  # hex
    embeddings: NDArray[np.float32]  # unit rows; zeros for an image that does not decode
    textures: NDArray[np.float16] | None  # the mean patch token, which sharpens domains
    model_key: str
    options: FeatureOptions  # with the levels that were used, if any were

    @property
    def cutoff(self) -> float:
        """The cosine of a lookalike. Users' own vectors get the paper's."""
        side = max(CUTOFFS) if self.model_key == OWN else self.options.image_size
        return round(float(np.interp(side, list(CUTOFFS), list(CUTOFFS.values()))), 3)

    @cached_property
    def content_of_image(self) -> NDArray[np.intp]:
        """The first row that has each image's bytes."""
        _, first, content = np.unique(self.sha256, return_index=True, return_inverse=True)
        return first[content]

    @cached_property
    def rank_of_image(self) -> NDArray[np.intp]:
        """Each image's place in the order of the digests. Ties are broken by it, so that names change nothing."""
        return np.argsort(np.argsort(self.sha256, kind="stable"))

    @cached_property
    def tilings(self) -> list[Tiling]:
        """Of the `contents`."""
        return tilings_of(self.dataset.sizes[self.contents])

    @cached_property
    def contents(self) -> NDArray[np.intp]:
        """A row for each distinct image that decodes, in the order of the digests."""
        rows = np.unique(self.content_of_image[self.dataset.is_decodable])
        return rows[np.argsort(self.rank_of_image[rows])]

    def windows(self, row: int, tile: int) -> Windows:
        boxes = boxes_of(self.dataset.sizes[row], tile)
        return Windows(self.dataset.path(row), self.sha256[row].decode(), boxes)

    def sketches(self, rows: Sequence[int] | NDArray[np.integer]) -> list[Sketch]:
        return list(map(Sketch.from_bytes, self._cached(keypoints.KIND, rows)))

    def traits(self, rows: NDArray[np.integer]) -> tuple[NDArray[np.float32], ...]:
        """The middle layers' statistics and the colours; or else just the user's own vectors."""
        if self.model_key == OWN:
            return (self.embeddings[rows],)
        return traits.unpacked(self._cached(traits.kind_for(_kind(self.model_key, self.options)), rows))

    def _cached(self, kind: str, rows: Sequence[int] | NDArray[np.integer]) -> list[bytes]:
        """What is too large to keep in memory. If the cache has lost some, that is computed again."""
        keys, options, is_sketch = self.sha256[rows].astype(str).tolist(), self.options, kind == keypoints.KIND
        found = dict(cache.fetch(kind, sorted(set(keys))))
        if lost := {key: str(self.dataset.path(row)) for key, row in zip(keys, rows, strict=True) if key not in found}:
            weights = None if is_sketch else locate(options.embedder, options.image_size)
            tasks = [Task(path, key, not is_sketch, is_sketch, _levels(options)) for key, path in lost.items()]
            for key, reason in _compute(tasks, weights, replace(options, ray=None)).items():
                raise SaspError(f"{lost[key]}: {reason}. Open the dataset again.")
            found |= cache.fetch(kind, list(lost))
        return [found[key] for key in keys]


def extract(dataset: Dataset, options: FeatureOptions, progress: Progress = silent) -> Features:
    """Each distinct image is worked on once, and saved as soon as its batch is done."""
    own = own_vectors(options.embeddings, dataset)
    paths = dataset.paths
    digests = hash_files(paths, progress, options.ray)
    path_of_key = dict(zip(digests, paths, strict=True))
    keys = sorted(path_of_key.keys() - {""})
    weights = locate(options.embedder, options.image_size) if own is None else None
    if weights and options.levels == "auto" and (levels := levels_of(dataset)):
        options = replace(options, levels=rounded(levels))
    kind = _kind(weights.key, options) if weights else ""
    vectors = dict(cache.fetch(kind, sorted(cache.present(traits.kind_for(kind), keys)))) if weights else {}
    unsketched = set(keys) - cache.present(keypoints.KIND, keys) if options.overlap else set()
    tasks = [
        Task(path_of_key[key], key, own is None and key not in vectors, key in unsketched, _levels(options))
        for key in keys
    ]
    tasks = [task for task in tasks if task.embed or task.sketch]
    tasks.sort(key=lambda task: container_of(task.path))  # so that each is opened once
    errors = {"": "the file cannot be read", **_compute(tasks, weights, options, progress, vectors)}

    keyed = zip(dataset.images, digests, strict=True)
    dataset = dataset.with_undecodable(tuple(Problem(image, errors[key]) for image, key in keyed if key in errors))
    if not dataset.is_decodable.any():
        raise DatasetError(f"No image in {dataset.root} can be decoded: {dataset.problems[-1].reason}")
    sha256 = np.array(digests, "S64")
    if own is not None:
        own[~dataset.is_decodable] = 0
        return Features(dataset, sha256, own, None, OWN, options)
    assert weights
    return Features(dataset, sha256, *_stack(vectors, digests, dataset.is_decodable), weights.key, options)


def sketches_of(paths: Sequence[str], keys: Sequence[str], progress: Progress = silent) -> dict[str, Sketch]:
    """Of the contents that decode. No model is loaded, and `extract` finds them in the cache."""
    known = cache.present(keypoints.KIND, list(keys))
    tasks = [Task(path, key, False, True) for path, key in zip(paths, keys, strict=True) if key not in known]
    _compute(sorted(tasks, key=lambda task: container_of(task.path)), None, FeatureOptions(), progress)
    return {key: Sketch.from_bytes(stored) for key, stored in cache.fetch(keypoints.KIND, list(keys))}


def _levels(options: FeatureOptions) -> Levels | None:
    return None if isinstance(options.levels, str) else (options.levels[0], options.levels[1])


def _kind(model_key: str, options: FeatureOptions) -> str:
    """Under which the vectors are cached."""
    return cache.digest(model_key, levels) if (levels := _levels(options)) else model_key


def _is_sound(vector: bytes) -> bool:
    """Is it two unit vectors? NaN and zeros are not."""
    values = np.frombuffer(vector, np.float32)
    return bool(abs(values @ values - 2) < 0.01)


def _stack(
    vectors: Mapping[str, bytes], keys: list[str], is_decodable: Subset
) -> tuple[NDArray[np.float32], NDArray[np.float16]]:
    rows = np.flatnonzero(is_decodable).tolist()
    shape = (len(keys), len(vectors[keys[rows[0]]]) // 8)
    embeddings, textures = np.zeros(shape, np.float32), np.zeros(shape, np.float16)
    for row in rows:
        embeddings[row], textures[row] = np.frombuffer(vectors[keys[row]], np.float32).reshape(2, -1)
    return embeddings, textures


def _compute(
    tasks: Sequence[Task],
    weights: Weights | None,
    options: FeatureOptions,
    progress: Progress = silent,
    vectors: dict[str, bytes] | None = None,
) -> dict[str, str]:
    """Fill the cache, and `vectors` if given. Returns the reason for each content that failed."""
    if not tasks:
        return {}
    weights = weights if any(task.embed for task in tasks) else None
    progress("Loading DINOv2" if weights else "Finding keypoints", 0, 1)
    if options.ray:
        passes = run_on_ray(tasks, weights, address=options.ray, device=options.device)
    else:
        passes = run_here(tasks, weights, options.device)
    errors: dict[str, str] = {}
    with ExitStack() as running:  # a stop must give the GPU back at once, although its traceback is kept
        for part, batches in running.enter_context(closing(passes)):
            stage, done = "Embedding" if any(task.embed for task in part) else "Finding keypoints", 0
            for batch in running.enter_context(closing(batches)):
                embedded = _stored(batch, weights, options, part)
                if vectors is not None:
                    vectors |= embedded
                errors |= {result.sha256: result.error for result in batch if result.error}
                done += len(batch)
                progress(stage, done, len(part))
    return errors


def _stored(
    batch: list[Result], weights: Weights | None, options: FeatureOptions, tasks: Sequence[Task]
) -> dict[str, bytes]:
    """Cache what is sound, and give its vectors."""
    embedded = {result.sha256: result.vector for result in batch if _is_sound(result.vector)}
    entries = [(keypoints.KIND, result.sha256, result.sketch) for result in batch if result.sketch]
    entries += [(fingerprints.KIND, result.sha256, result.fingerprint) for result in batch if result.fingerprint]
    if weights:
        kind = _kind(weights.key, options)
        entries += [(kind, *item) for item in embedded.items()]
        entries += [(traits.kind_for(kind), one.sha256, one.traits) for one in batch if one.sha256 in embedded]
    cache.store(entries)
    if weights and (unsound := {result.sha256 for result in batch if result.vector} - embedded.keys()):
        paths = [task.path for task in tasks if task.sha256 in unsound]
        raise SaspError(
            f"The model {weights.name} gave NaN or zeros for {few(paths, 3)}. Those vectors are "
            "not cached. This copy of the model may be damaged.",
            Fix.USE_CPU,
            Fix.NAME_EMBEDDER,
        )
    return embedded
