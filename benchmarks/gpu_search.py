"""The exact search on a GPU, against the CPU's."""

import numpy as np
from numpy.typing import NDArray

from benchmarks.gpu_limits import memory_to_spare, tf32_allowed
from benchmarks.measure import measured, row, shown
from benchmarks.synthetic import clustered_vectors
from sasp_core.features.devices import fallbacks
from sasp_core.search.vectors.neighbours import ABSENT, Exempt, pair_codes
from sasp_core.search.vectors.similarity import LOWEST_TAU, search


def _forest(vectors: NDArray[np.float32], device: str, exempt: Exempt | None = None) -> tuple[NDArray, float]:
    """Its cosines, strongest first, and its seconds. Rounding may put an edge on either side of the floor."""
    with measured() as cost:
        cosine = search(vectors, device=device).forest(LOWEST_TAU, exempt).cosine
    return np.pad(cosine, (0, len(vectors) - len(cosine)), constant_values=LOWEST_TAU), cost.seconds


def _compared(work: str, found: tuple[NDArray, float], on_cpu: tuple[NDArray, float], *, moves: bool = False) -> None:
    is_met = np.allclose(found[0], on_cpu[0], rtol=0, atol=1e-5) and bool(fallbacks) == moves
    target = "the CPU's forest" + ", and a warning" * moves
    row(work, shown(found[1]), target, is_met, f"the CPU: {shown(on_cpu[1])}", found[1] / on_cpu[1])
    fallbacks.clear()


def run(gpu: str, count: int = 100_000) -> None:
    vectors = clustered_vectors(count)
    some = vectors[: count // 4]
    plain = search(some, device=gpu).forest(LOWEST_TAU)
    search(some).forest(LOWEST_TAU)  # both are compiled and loaded now
    on_cpu = _forest(vectors, "cpu")
    _compared(f"Exact neighbours and forest on the GPU, {count:,}", _forest(vectors, gpu), on_cpu)
    with tf32_allowed():
        _compared("The same in a program that allows TF32", _forest(vectors, gpu), on_cpu)
    with memory_to_spare(500):
        _compared("The same with 500 MB of GPU memory to spare", _forest(vectors, gpu), on_cpu)
    family = np.random.default_rng(0).integers(ABSENT, 30, len(some), np.int32)
    exempt = Exempt(family, np.unique(pair_codes(plain.a, plain.b)))
    _compared(f"{len(some):,} with exempt pairs", _forest(some, gpu, exempt), _forest(some, "cpu", exempt))
    with memory_to_spare(10):
        _compared(f"{len(some):,} with 10 MB to spare", _forest(some, gpu), _forest(some, "cpu"), moves=True)
    row(
        f"Exact neighbours and forest on the GPU, {10 * count:,}", shown(_forest(clustered_vectors(10 * count), gpu)[1])
    )
