"""Many small calls, over this machine's threads or a Ray cluster."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import chain, starmap
from typing import Any
from unittest import mock

from sasp_core.errors import SaspError

Spread = Callable[[Callable[..., Any], Sequence[tuple[Any, ...]]], list[Any]]
"""Calls a function with each tuple of arguments, in parallel."""

_WORTH_SENDING = 200  # calls; fewer end here before a cluster has answered
_CALLS_PER_TASK = 8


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


@contextmanager
def connected(address: str) -> Iterator[Any]:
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
        yield ray
    except ray.exceptions.RayError as error:
        raise SaspError(f"Ray could not finish; what it had done is cached. {str(error).splitlines()[-1]}") from error
    finally:
        ray.shutdown()


@contextmanager
def spreading(address: str | None, threads: int) -> Iterator[Spread]:
    """Over this machine's threads or, once there is enough work, over the cluster at `address`."""
    ray: Any = None
    with ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor(threads))

        def spread(function: Callable[..., Any], calls: Sequence[tuple[Any, ...]]) -> list[Any]:
            nonlocal ray
            if not address or (not ray and len(calls) < _WORTH_SENDING):
                return list(pool.map(lambda arguments: function(*arguments), calls))
            ray = ray or stack.enter_context(connected(address))
            task, starts = ray.remote(_call_each), range(0, len(calls), _CALLS_PER_TASK)
            parts = ray.get([task.remote(function, calls[start : start + _CALLS_PER_TASK]) for start in starts])
            return list(chain.from_iterable(parts))

        yield spread


def _call_each(function: Callable[..., Any], calls: Sequence[tuple[Any, ...]]) -> list[Any]:
    return list(starmap(function, calls))
