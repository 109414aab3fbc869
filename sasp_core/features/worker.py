"""Features from files on this machine: threads decode ahead while every device embeds."""

from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sasp_core.errors import check_memory
from sasp_core.features import keypoints, traits
from sasp_core.features.decode import Levels, decode, measured
from sasp_core.features.devices import devices
from sasp_core.features.fingerprints import fingerprint
from sasp_core.features.hashing import read_unchanged
from sasp_core.features.threads import ahead, cores
from sasp_core.features.weights import Weights


class Task(NamedTuple):
    path: str
    sha256: str
    embed: bool
    sketch: bool
    levels: Levels | None = None  # the dataset's


@dataclass
class Result:
    """What one task gave. Parts that were not asked for are empty."""

    sha256: str
    vector: bytes = b""
    traits: bytes = b""
    sketch: bytes = b""
    fingerprint: bytes = b""
    error: str = ""


Batches = Generator[list[Result], None, None]
Pass = tuple[Sequence[Task], Batches]

_Decoded = tuple[Result, NDArray[np.uint8] | None]


def in_turns(tasks: Sequence[Task], *, has_gpu: bool) -> tuple[Sequence[Task], Sequence[Task]]:
    """The model's tasks, and those that wait until it is done.

    Keypoints would starve a GPU. On a CPU they take their turn anyway, and share the model's decoding.
    """
    if not has_gpu:
        return tasks, []
    embeds = [task._replace(sketch=False) for task in tasks if task.embed]
    return embeds, [task._replace(embed=False) for task in tasks if task.sketch]


class Worker:
    def __init__(self, weights: Weights | None, device: str) -> None:
        """Without weights it only makes sketches, and never loads torch."""
        self.encoders, self.side = [], weights.side if weights else 1
        if weights:
            from sasp_core.features.dinov2 import Encoder

            self.encoders = [Encoder(weights, name) for name in devices(device)]

    def __call__(self, tasks: Sequence[Task]) -> Batches:
        """Batches of results, in the order of the tasks."""
        batch_size = max([32, *(encoder.batch_size for encoder in self.encoders)])
        lanes = max(1, len(self.encoders))
        with ThreadPoolExecutor(cores(32)) as decoders, ThreadPoolExecutor(lanes) as embedders:
            decoded = ahead(decoders, partial(_decode, side=self.side), tasks, batch_size * (lanes + 1))
            batches = iter(lambda: list(islice(decoded, batch_size)), [])
            yield from ahead(embedders, self._embed, zip(batches, cycle(range(lanes))), lanes)

    def _embed(self, job: tuple[list[_Decoded], int]) -> list[Result]:
        batch, lane = job
        if wanted := [(result, pixels) for result, pixels in batch if pixels is not None]:
            vectors = self.encoders[lane](np.stack([pixels for _, pixels in wanted]))
            for (result, _), vector in zip(wanted, vectors, strict=True):
                tokens, layers = np.split(vector, [len(vector) // 4])
                result.vector, result.traits = tokens.tobytes(), traits.packed(layers, result.traits)
        return [result for result, _ in batch]


def run_here(tasks: Sequence[Task], weights: Weights | None, device: str) -> Generator[Pass, None, None]:
    # A damaged file is tried in every run, and should not load the model each time.
    has_pixels = any(_decode(task._replace(sketch=False), 1)[1] is not None for task in tasks if task.embed)
    worker = Worker(weights if has_pixels else None, device)
    first, then = in_turns(tasks, has_gpu=any(encoder.device != "cpu" for encoder in worker.encoders))
    try:
        yield first, worker(first)
    finally:
        for encoder in worker.encoders:
            encoder.release()
    if then:
        yield then, Worker(None, "cpu")(then)


def _decode(task: Task, side: int) -> _Decoded:
    try:
        if (data := read_unchanged(Path(task.path), task.sha256)) is None:
            return Result(task.sha256, error="the file changed while it was being read"), None
        deep = measured(data) if task.levels and task.embed else None
        image = deep.shown(None) if deep else decode(data, at_least=max(keypoints.SIDE, side))
    except Exception as error:  # Pillow's plugins raise many types on damaged files
        check_memory(error, task.path)
        return Result(task.sha256, error=f"the image cannot be decoded: {error}"), None
    sketch = keypoints.sketch(image).to_bytes() if task.sketch else b""
    result = Result(task.sha256, sketch=sketch, fingerprint=fingerprint(image))
    if not task.embed:
        return result, None
    if deep:  # its own range keeps its detail, and the dataset's keeps what its level says
        image = Image.blend(image, deep.shown(task.levels), 0.5)
    pixels = np.asarray(image.resize((side, side), Image.Resampling.BICUBIC))
    result.traits = traits.colours(pixels)
    return result, pixels
