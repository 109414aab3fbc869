"""igraph, with the same results at every run."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_lock = threading.Lock()


@contextmanager
def seeded_igraph() -> Iterator[Any]:
    """Its random numbers belong to the process, so threads take turns."""
    import igraph

    with _lock:
        igraph.set_random_number_generator(random.Random(0))
        try:
            yield igraph
        finally:
            igraph.set_random_number_generator(random)
