"""A million embeddings to a manifest, by the approximate search."""

from pathlib import Path

from benchmarks.measure import half_product, measured, row, shown
from benchmarks.synthetic import analysed, clustered_vectors, labelled
from sasp_core.settings import Settings
from sasp_core.splits.make.splitter import Splitter

COUNT = 1_000_000


def run(folder: Path) -> None:
    dataset, vectors = labelled(COUNT, 10), clustered_vectors(COUNT)
    with measured() as cost:
        split = Splitter(analysed(dataset, vectors, exact=False), Settings(search="approximate")).at()
        split.write(folder / "split")
    bare = half_product(vectors, 0.002)
    against = (f"half product, scaled up from 0.2%: {shown(bare)}", cost.seconds / bare)
    result = f"{shown(cost.seconds)}, {cost.peak_gb:.1f} GB"
    row(
        f"{COUNT:,} embeddings to a manifest", result, "900 s, 8 GB", cost.seconds <= 900 and cost.peak_gb < 8, *against
    )
    found = split.record.search
    row(
        f"Its recall of pairs above τ = {split.tau}",
        f"{found.recall:.2%} of {found.recall_pairs:,}",
        "99%",
        found.recall >= 0.99,
    )
