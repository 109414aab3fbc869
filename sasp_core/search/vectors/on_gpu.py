"""The exact search on a GPU. Importing this module loads torch."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from sasp_core.features.devices import fall_back, lacks_memory, release
from sasp_core.features.precision import full_precision
from sasp_core.progress import Progress

_TILE_BYTES = 2**30
_FEWEST_ROWS = 8  # of a tile; with fewer, a GPU is no faster than the CPU


class Apart(NamedTuple):
    """Who may not be whose neighbour."""

    labels: NDArray[np.int32]  # those with one label
    family: NDArray[np.int32]  # those with one value ≥ 0
    pairs: NDArray[np.intp]  # two rows of ends


def search_on_gpu(
    embeddings: NDArray[np.float32],
    apart: Apart,
    queries: NDArray[np.intp],
    block: NDArray[np.intp],
    index: NDArray[np.int32],
    cosine: NDArray[np.float32],
    device: str,
    progress: Progress,
) -> bool:
    """Fill the queries' empty lists from the block. If memory runs out, it says so and leaves them empty."""
    floor = float(cosine[0, 0])
    try:
        with full_precision():
            _search(embeddings, apart, queries, block, index, cosine, device, progress)
        return True
    except RuntimeError as error:
        if not lacks_memory(error):
            raise
        fall_back(f"The search runs on the CPU, as {device} has too little free memory for {len(block):,} images.")
        index[:], cosine[:] = -1, floor
        return False
    finally:
        release(device)


def _search(
    embeddings: NDArray[np.float32],
    apart: Apart,
    queries: NDArray[np.intp],
    block: NDArray[np.intp],
    index: NDArray[np.int32],
    cosine: NDArray[np.float32],
    device: str,
    progress: Progress,
) -> None:
    def sent(array: NDArray[np.generic]) -> torch.Tensor:
        return torch.from_numpy(np.ascontiguousarray(array)).to(device)

    floor, k = float(cosine[0, 0]), min(index.shape[1], len(block))
    family = np.where(apart.family >= 0, apart.family, -1 - np.arange(len(embeddings), dtype=np.int32))
    keys = [(key, sent(key[block])) for key in ([apart.labels, family] if family.max() >= 0 else [apart.labels])]
    base, (pair_rows, pair_columns) = sent(embeddings[block]), _places(apart.pairs, queries, block, len(embeddings))

    def best(start: int, stop: int) -> list[NDArray[Any]]:
        tile = sent(embeddings[queries[start:stop]]) @ base.T
        for key, of_block in keys:
            tile.masked_fill_(sent(key[queries[start:stop], None]) == of_block, floor)
        inside = slice(*np.searchsorted(pair_rows, (start, stop)))
        tile[sent(pair_rows[inside] - start), sent(pair_columns[inside])] = floor
        return [tensor.cpu().numpy() for tensor in tile.topk(k, dim=1)]

    start, step = 0, max(_FEWEST_ROWS, _TILE_BYTES // (4 * max(1, len(block))))
    while start < len(queries):
        progress("Comparing images", start, len(queries))
        try:
            values, at = best(start, start + step)
        except RuntimeError as error:
            if not lacks_memory(error) or step <= _FEWEST_ROWS:
                raise
            step //= 2
            continue
        rows, start = queries[start : start + step], start + step
        index[rows, :k] = np.where(values > floor, block[at], -1)
        cosine[rows, :k] = np.clip(values, floor, 1)  # rounding must not lift a copy past τ = 1


def _places(
    pairs: NDArray[np.intp], queries: NDArray[np.intp], block: NDArray[np.intp], count: int
) -> NDArray[np.intp]:
    """The pairs, either way round, as places among the queries and in the block. Sorted by the first."""
    place = np.full((2, count), -1)
    place[0, queries], place[1, block] = np.arange(len(queries)), np.arange(len(block))
    places = np.take_along_axis(place, np.hstack([pairs, pairs[::-1]]), axis=1)
    places = places[:, places.min(axis=0) >= 0]
    return places[:, np.argsort(places[0])]
