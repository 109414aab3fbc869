"""Features from files on this machine: threads decode ahead while every GPU, or else every core, embeds."""

from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sasp_core.errors import FullError, check_memory
from sasp_core.features import keypoints, traits
from sasp_core.features.decode import Levels, decode, measured
from sasp_core.features.devices import devices, fall_back
from sasp_core.features.fingerprints import fingerprint
from sasp_core.features.hashing import read_unchanged
from sasp_core.features.threads import ahead, cores, single_threaded
from sasp_core.features.weights import Weights

if TYPE_CHECKING:
    from sasp_core.features.dinov2 import Encoder

_BATCH, _GPU_BATCH = 32, 128
_DECODED_AHEAD = 512 * 112**2  # pixels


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
        self.weights, self.side = weights, weights.side if weights else 1
        self.devices = devices(device) if weights else []
        self.encoders: list[Encoder] = []
        self._idle: SimpleQueue[Encoder | FullError] = SimpleQueue()  # each once for each of its lanes

    @property
    def has_gpu(self) -> bool:
        return any(name != "cpu" for name in self.devices)

    def __call__(self, tasks: Sequence[Task]) -> Batches:
        """Batches of results, in the order of the tasks. The first are decoded while the model loads."""
        size, decode = _GPU_BATCH if self.has_gpu else _BATCH, partial(_decode, side=self.side)
        with ExitStack() as stack:
            stack.enter_context(single_threaded())
            decoders = ThreadPoolExecutor(cores(32))
            stack.callback(decoders.shutdown, cancel_futures=True)
            decoded = ahead(decoders, decode, tasks, _DECODED_AHEAD // self.side**2 if self.weights else size)
            first = list(islice(decoded, 1))
            self._load()
            for encoder in self.encoders:
                stack.enter_context(encoder.running())
            lanes, decoded = sum(encoder.lanes for encoder in self.encoders) or 1, chain(first, decoded)
            batches = iter(lambda: list(islice(decoded, size)), [])
            yield from ahead(stack.enter_context(ThreadPoolExecutor(lanes)), self._embed, batches, lanes)

    def _load(self) -> None:
        if self.weights and not self.encoders:
            from sasp_core.features.dinov2 import Encoder

            for name in self.devices:
                try:
                    self.encoders.append(encoder := Encoder(self.weights, name))
                except FullError as error:
                    self._leave_out(name, error)
                else:
                    for _ in range(encoder.lanes):
                        self._idle.put(encoder)

    def _leave_out(self, name: str, error: FullError) -> None:
        """A GPU that somebody else has filled leaves its work to the others."""
        self.devices = [other for other in self.devices if other != name]
        if not self.devices:
            self._idle.put(error)
            raise error
        fall_back(f"A GPU is left out, as {error.statement}")

    def _vectors(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        if isinstance(encoder := self._idle.get(), FullError):
            self._idle.put(encoder)
            raise encoder
        try:
            return encoder(pixels)
        except FullError as error:
            self._leave_out(encoder.device, error)
        finally:
            if encoder.device in self.devices:
                self._idle.put(encoder)
        return self._vectors(pixels)

    def _embed(self, batch: list[_Decoded]) -> list[Result]:
        if wanted := [(result, pixels) for result, pixels in batch if pixels is not None]:
            vectors = self._vectors(np.stack([pixels for _, pixels in wanted]))
            for (result, _), vector in zip(wanted, vectors, strict=True):
                tokens, layers = np.split(vector, [len(vector) // 4])
                result.vector, result.traits = tokens.tobytes(), traits.packed(layers, result.traits)
        return [result for result, _ in batch]


def run_here(tasks: Sequence[Task], weights: Weights | None, device: str) -> Generator[Pass, None, None]:
    # A damaged file is tried in every run, and should not load the model each time.
    has_pixels = any(_decode(task._replace(sketch=False), 1)[1] is not None for task in tasks if task.embed)
    worker = Worker(weights if has_pixels else None, device)
    first, then = in_turns(tasks, has_gpu=worker.has_gpu)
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
