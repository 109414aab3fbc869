"""Exact neighbours and the forest, against the bare products of each pair once."""

from pathlib import Path

from benchmarks.measure import half_product, measured, row, shown
from benchmarks.synthetic import clustered_vectors
from sasp_core.search.vectors.similarity import LOWEST_TAU, search


def run(folder: Path) -> None:
    vectors = clustered_vectors(100_000)
    search(vectors[:3000]).forest(LOWEST_TAU)
    with measured() as cost:
        search(vectors).forest(LOWEST_TAU)
    bare = half_product(vectors)
    met = cost.seconds <= 1.5 * bare and cost.peak_gb < 2
    result = f"{shown(cost.seconds)}, {cost.peak_gb:.1f} GB"
    row(
        "Exact neighbours and forest, 100,000 × 384",
        result,
        "ratio ≤ 1.5, 2 GB",
        met,
        f"half product: {shown(bare)}",
        cost.seconds / bare,
    )
