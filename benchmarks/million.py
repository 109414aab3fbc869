"""A million embeddings to a manifest, by the approximate search."""

from pathlib import Path

from benchmarks.measure import measured, row, seconds, shown
from benchmarks.synthetic import analysed, clustered_vectors, labelled
from sasp_core.settings import Settings
from sasp_core.splits.splitter import Splitter

COUNT = 1_000_000


def run(folder: Path) -> None:
    dataset, vectors = labelled(COUNT, 10), clustered_vectors(COUNT)
    with measured() as cost:
        split = Splitter(analysed(dataset, vectors), Settings()).at()
        split.write(folder / "split")
    bare = (
        seconds(lambda: [(vectors[start : start + 250] @ vectors.T).shape for start in range(0, 1000, 250)])
        * COUNT
        / 1000
    )
    against = (f"blocked product, scaled up from 1,000 rows: {shown(bare)}", cost.seconds / bare)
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
