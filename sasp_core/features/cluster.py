"""Feature extraction across machines, on Ray Data. Every node must see the images at the same path."""

import logging
from collections.abc import Generator, Mapping, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

from sasp_core.errors import SaspError
from sasp_core.features.spreading import connected
from sasp_core.features.weights import Weights, locate
from sasp_core.features.worker import Batches, Pass, Result, Task, Worker, in_turns


class _Actor:
    def __init__(self, weights: Weights | None, device: str) -> None:
        found = locate(weights.name, weights.side) if weights else None
        if weights and found and found.key != weights.key:
            raise SaspError(f"A Ray node has another revision of {weights.name}. Give every node the same files.")
        self.worker = Worker(found, device)

    def __call__(self, table: Any) -> Any:
        import pyarrow

        batches = self.worker([Task(**row) for row in table.to_pylist()])
        return pyarrow.Table.from_pylist([asdict(result) for batch in batches for result in batch])


class Actors(NamedTuple):
    number: int
    cores: int  # of each
    gpus: int


def actors_for(nodes: Sequence[Mapping[str, float]], *, wants_gpus: bool) -> Actors:
    """All must fit at once, so the poorest node sets the cores."""
    with_gpus = [node for node in nodes if wants_gpus and node.get("GPU", 0) >= 1]
    if with_gpus:
        cores_each = min(int(node.get("CPU", 0) // node["GPU"]) for node in with_gpus)
        return Actors(sum(int(node["GPU"]) for node in with_gpus), cores_each, 1)
    if count := sum(int(node.get("CPU", 0)) for node in nodes):
        return Actors(count, 1, 0)
    raise SaspError("The Ray cluster has no node with a core to work on. Start its workers, and run this again.")


def run_on_ray(
    tasks: Sequence[Task], weights: Weights | None, *, address: str, device: str
) -> Generator[Pass, None, None]:
    """Batches of results as they finish. Ray replaces a worker that dies and repeats its batch."""
    with connected(address) as ray:
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        ray.data.DataContext.get_current().enable_progress_bars = False
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        actors = actors_for(nodes, wants_gpus=bool(weights) and device != "cpu")
        first, then = in_turns(tasks, has_gpu=actors.gpus > 0)
        yield first, _mapped(ray, first, weights, actors)
        if then:
            yield then, _mapped(ray, then, None, actors_for(nodes, wants_gpus=False))


def _mapped(ray: Any, tasks: Sequence[Task], weights: Weights | None, actors: Actors) -> Batches:
    rows = max(1, min(1024 if actors.gpus else 64, len(tasks) // (4 * actors.number)))
    work = ray.data.from_items([task._asdict() for task in tasks], override_num_blocks=-(-len(tasks) // rows))
    done = work.map_batches(
        _Actor,
        fn_constructor_args=(weights, "cuda" if actors.gpus else "cpu"),
        compute=ray.data.ActorPoolStrategy(size=actors.number),
        batch_size=rows,
        batch_format="pyarrow",
        num_cpus=actors.cores,
        num_gpus=actors.gpus,
    )
    for table in done.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
        yield [Result(**row) for row in table.to_pylist()]
