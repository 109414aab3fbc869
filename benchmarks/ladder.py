"""The ladder: its speed, its order beside small models that are really trained, and the field check."""

import itertools
import subprocess
import sys
from pathlib import Path

import numpy as np

import sasp_core
from benchmarks.measure import real_data, row, seconds, timed_row
from benchmarks.small_models import cross_validated, pixels_of
from benchmarks.synthetic import clustered_vectors, labelled, write_images, write_yolo_labels
from sasp_core.audits.rungs import draw_rungs
from sasp_core.settings import Settings
from sasp_core.splits.make.splitter import Splitter

_SIDES = {"objects": 48, "wheat": 128, "conecube": 128}
_COUNT = 100_000


def _command(*words: object) -> float:
    """The time of a second run, when the features are cached."""
    command = [sys.executable, "-m", "sasp_core", "ladder", *map(str, words)]
    return [seconds(lambda: subprocess.run(command, check=True, capture_output=True)) for _ in range(2)][1]


def speed(folder: Path) -> None:
    if path := real_data("conecube"):
        timed_row("`sasp ladder` on cached conecube", _command(path), 10)
    dataset = labelled(_COUNT, 10, folder / "large")
    write_images(dataset)
    write_yolo_labels(dataset)
    np.savez(vectors := folder / "large.npz", np.array(dataset.images), clustered_vectors(_COUNT))
    taken = _command(dataset.root, "--embeddings", vectors, "--no-overlap")
    timed_row(f"`sasp ladder` on {_COUNT:,} cached images, `--no-overlap`", taken, 60)


def order(name: str, path: Path) -> None:
    """Of the pairs of rungs that the stand-in tells apart, how many do the trained models put in the same order?"""
    ladder = sasp_core.ladder(path)
    dataset = ladder.analysis.dataset
    pixels, draws = pixels_of(dataset, _SIDES[name]), draw_rungs(Splitter(ladder.analysis, Settings()))
    trained = {one.name: cross_validated(dataset, pixels, one.partitions[0], 0) for one in draws}
    for rung in ladder.rungs:
        row(
            f"{name}, {rung.name}",
            f"{rung.score:.1%} ± {100 * rung.spread:.1f}",
            baseline=f"trained: {trained[rung.name]:.1%}",
        )
    apart = [(a, b) for a, b in itertools.permutations(ladder.rungs, 2) if a.lies_above(b)]
    agreed = sum(trained[a.name] > trained[b.name] for a, b in apart)
    row(f"{name}: pairs told apart that keep their order", f"{agreed} of {len(apart)}", "all", agreed == len(apart))


def field(path: Path, folder: Path) -> None:
    dataset = sasp_core.read_dataset(path)
    source, eighth = dataset.metadata["source"], np.random.default_rng(0).permutation(len(dataset)) < len(dataset) / 8
    fields = {str(name): source == name for name in np.unique(source) if name} | {"a random eighth": eighth}
    for name, is_field in fields.items():
        for at, image in enumerate(dataset.paths):
            link = folder / name / ("field" if is_field[at] else "rest") / Path(image).name
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(image)
        (folder / name / "rest" / "train.csv").symlink_to(next(path.glob("*.csv")))
        found = sasp_core.ladder(folder / name / "rest", field=folder / name / "field").field
        assert found
        is_new, should_be = found.match in ("domains", "beyond"), is_field is not eighth
        row(
            f"wheat, with {name} as the field",
            found.match,
            "domains or beyond" if should_be else "neither",
            is_new == should_be,
        )


def run(folder: Path) -> None:
    speed(folder)
    if path := real_data("wheat"):
        field(path, folder)
    for name in _SIDES:
        if path := real_data(name):
            order(name, path)
