"""Feature extraction across machines, on Ray Data. Every node must see the images at the same path."""

import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any
from unittest import mock

from sasp_core.errors import SaspError
from sasp_core.features.weights import Weights, locate
from sasp_core.features.worker import Result, Task, Worker


class _Actor:
    def __init__(self, weights: Weights | None, device: str) -> None:
        folder: Path | None = None
        if weights:
            found = locate(weights.name)
            if found.key != weights.key:
                raise SaspError(f"A Ray node has another revision of {weights.name}. Give every node the same files.")
            folder = found.folder
        self.worker = Worker(folder, device)

    def __call__(self, table: Any) -> Any:
        import pyarrow

        batches = self.worker([Task(**row) for row in table.to_pylist()])
        return pyarrow.Table.from_pylist([asdict(result) for batch in batches for result in batch])


def _connect(address: str) -> None:
    """Join the cluster at `address`, or start one that stays on this machine."""
    import ray

    quiet = {"include_dashboard": False, "log_to_driver": False, "logging_level": logging.ERROR}
    if address != "local":
        ray.init(address, **quiet)
        return
    # Ray has no option for these. Should a release rename one, patching fails before anything starts.
    with (
        # Even without a dashboard or usage statistics, this process asks three clouds' metadata addresses.
        mock.patch("ray._private.node.Node.start_api_server"),
        # Otherwise Ray listens on the machine's outward address.
        mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        mock.patch.dict(os.environ, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"),
    ):
        ray.init(address, resources={"TPU": 0}, **quiet)  # a TPU that it found would be looked up in the same way


def run_on_ray(tasks: Sequence[Task], weights: Weights | None, *, address: str, device: str) -> Iterator[list[Result]]:
    """Batches of results as they finish. Ray replaces a worker that dies and repeats its batch."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
    except ImportError as error:
        raise SaspError('--ray needs the ray extra. In the SASP checkout: pip install ".[ray]"') from error
    try:
        _connect(address)
    except (ConnectionError, ValueError) as error:
        raise SaspError(f"There is no Ray cluster at {address}: {error}") from error
    try:
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        ray.data.DataContext.get_current().enable_progress_bars = False
        resources = ray.cluster_resources()
        gpus = int(resources.get("GPU", 0)) if weights and device != "cpu" else 0
        workers = gpus or int(resources["CPU"])
        rows = max(1, min(1024 if gpus else 64, len(tasks) // (4 * workers)))
        work = ray.data.from_items([task._asdict() for task in tasks], override_num_blocks=-(-len(tasks) // rows))
        done = work.map_batches(
            _Actor,
            fn_constructor_args=(weights, "cuda" if gpus else "cpu"),
            compute=ray.data.ActorPoolStrategy(size=workers),
            batch_size=rows,
            batch_format="pyarrow",
            num_cpus=max(1, int(resources["CPU"]) // workers),
            num_gpus=1 if gpus else 0,
        )
        for table in done.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
            yield [Result(**row) for row in table.to_pylist()]
    except ray.exceptions.RayError as error:
        raise SaspError(f"Ray could not finish; what it had done is cached. {str(error).splitlines()[-1]}") from error
    finally:
        ray.shutdown()
