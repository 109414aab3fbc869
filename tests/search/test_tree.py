import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from sasp_core.search.pixels.tree import Tree


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


def tree_of(vectors):
    return Tree(vectors, np.random.default_rng(0).integers(2**32, size=len(vectors), dtype=np.uint32))


@pytest.mark.parametrize("count", [0, 1, 5, 900])
def test_a_small_tree_is_exact(count):
    rng = np.random.default_rng(count)
    vectors, queries = (rng.integers(-127, 128, (size, 48), np.int8) for size in (count, 50))
    rows, distances = tree_of(vectors).nearest(queries, 6)
    true = ((queries[:, None].astype(int) - vectors) ** 2).sum(axis=2)
    assert (distances[:, :count] == np.sort(true)[:, :6]).all()
    assert (np.take_along_axis(true, rows[:, :count], axis=1) == distances[:, :count]).all()
    assert (rows[:, count:] == -1).all()


def test_a_deep_tree_finds_noisy_copies_however_the_queries_are_batched():
    rng = np.random.default_rng(0)
    vectors = rng.normal(0, 20, (40_000, 48)).astype(np.int8)  # with no structure, the hardest case
    vectors[-6000:] = 0  # a logo in every image
    tree, queries = tree_of(vectors), (vectors[:1000] + rng.normal(0, 5, (1000, 48))).astype(np.int8)
    rows = tree.nearest(queries, 3)[0]
    assert len(tree.levels) == 2 and np.mean(rows[:, 0] == np.arange(1000)) > 0.9
    assert (tree.nearest(queries[500:510], 3)[0] == rows[500:510]).all()
    assert (tree.nearest(vectors[-1:], 3)[1] == 0).all()
