"""Pixel overlap: its cost, and what it finds among planted copies, beside the cosine rule and a perceptual hash."""

from pathlib import Path

import numpy as np

import sasp_core
from benchmarks.copies import perceptual_hashes, plant, plant_tiles
from benchmarks.measure import real_data, row, seconds, timed_row
from sasp_core.dataset.structure.groups import read_groups
from sasp_core.features.extract import Features, extract
from sasp_core.links.analysis import Analysis
from sasp_core.links.edges import Edges
from sasp_core.search.vectors.similarity import search
from sasp_core.settings import FeatureOptions, GroupSource

_HASH_BITS = 10
_PER_CHANGE = 40
_PHOTOS = 600


def _overlaps(features: Features) -> Edges:
    """Those that count as proof, by pixels alone."""
    groups = read_groups(features.dataset, GroupSource())
    return Analysis.of(features, search(features.embeddings), groups, {}, uses_hints=False).graph.edges()


def _planted(folder: Path, photos: list[Path], about: str) -> None:
    planted = plant(photos, folder, _PER_CHANGE)
    features = extract(sasp_core.read_dataset(folder), FeatureOptions())
    names, overlaps = [image[2:] for image in features.dataset.images], _overlaps(features)
    hashes = perceptual_hashes([folder / name for name in names])
    pairs = {
        "overlap": (overlaps.a, overlaps.b),
        f"cosine above {features.cutoff}": np.nonzero(
            np.triu(features.embeddings @ features.embeddings.T > features.cutoff, 1)
        ),
        f"pHash within {_HASH_BITS} bits": np.nonzero(
            np.triu((hashes[:, None] != hashes).sum(axis=2) <= _HASH_BITS, 1)
        ),
    }
    found = {
        rule: {frozenset((names[a], names[b])) for a, b in zip(*ends, strict=True)} for rule, ends in pairs.items()
    }
    truth = {change: set(map(frozenset, some)) for change, some in planted.items()}
    everything = set().union(*truth.values())
    shares = {
        f"Recall, {change}": {rule: len(true & got) / len(true) for rule, got in found.items()}
        for change, true in truth.items()
    }
    shares["Recall"] = {rule: len(everything & got) / len(everything) for rule, got in found.items()}
    shares["Precision"] = {rule: len(everything & got) / max(1, len(got)) for rule, got in found.items()}
    for name, by_rule in shares.items():
        ours, least = by_rule.pop("overlap"), 0.99 if name in ("Precision", "Recall") else 0.95
        row(
            f"{name}, {about}",
            f"{ours:.1%}",
            f"{least:.0%}",
            ours >= least,
            "; ".join(f"{rule}: {share:.1%}" for rule, share in by_rule.items()),
        )


def _tiles(folder: Path, photos: list[Path]) -> None:
    planted = set(map(frozenset, plant_tiles(photos, folder, [5] * 6 + [6, 7, 8, 10])))
    features = extract(sasp_core.read_dataset(folder), FeatureOptions())
    names, overlaps = [image[2:] for image in features.dataset.images], _overlaps(features)
    found = {frozenset((names[a], names[b])) for a, b in zip(overlaps.a, overlaps.b, strict=True)}
    result = f"{len(found & planted)} of {len(planted)}, and {len(found - planted)} false"
    row("640 px tiles of images of 3,200 to 6,400 px", result, "9", len(found & planted) >= 9 and found <= planted)


def _cost(folder: Path, root: Path) -> None:
    dataset = sasp_core.read_dataset(root)
    np.savez(folder / "none.npz", np.array(dataset.images), np.eye(len(dataset)))
    taken = seconds(lambda: _overlaps(extract(dataset, FeatureOptions(embeddings=str(folder / "none.npz")))))
    timed_row(f"Overlap per image on {root.name}, with decoding and keypoints", taken / len(dataset), 0.06)


def run(folder: Path) -> None:
    for name in ("bccd", "conecube"):
        if root := real_data(name):
            _cost(folder, root)
    if wheat := real_data("wheat"):
        photos = sorted(wheat.glob("train/*.jpg"))
        _planted(folder / "tuned", photos[:_PHOTOS], "on the photos that chose the thresholds")
        _planted(folder / "other", photos[_PHOTOS:], "on other photos")
        _tiles(folder / "tiles", photos)
