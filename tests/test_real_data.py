"""The public datasets under SASP_TEST_DATA, with real DINOv2, scored against truth that the split never sees."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sasp_core import SaspKFold, audit, embed, read_dataset, split
from sasp_core.dataset.proposals import propose_groups
from sasp_core.links.analysis import analyse
from sasp_core.settings import Settings


@pytest.mark.parametrize(
    ("name", "format", "images", "splits", "classes"),
    [
        ("bccd", "voc", 364, [205, 87, 72], {"RBC": 4153, "WBC": 372, "Platelets": 361}),
        ("conecube", "yolo", 1462, [1275, 124, 63], {"cone": 2205, "cube": 1217}),
        ("wheat", "csv", 1200, [], {"object": 51920}),
        ("porong", "coco", 589, [515, 49, 25], {"person": 589}),
        ("raccoon", "voc", 20, [], {"raccoon": 21}),
    ],
)
def test_the_right_values_are_read(data, name, format, images, splits, classes):
    found = read_dataset(data / name).summary()
    assert (found["format"], found["images"], list(found["splits"].values()), found["classes"]) == (
        format,
        images,
        splits,
        classes,
    )
    assert len(found["problems"]) == (2 if name == "bccd" else 0)


def test_visdrone_is_read_and_its_sequence_proposed(data):
    dataset = read_dataset(data / "visdrone-native")
    assert (len(dataset.boxes), dataset.summary()["classes"]["car"]) == (163, 119)
    assert propose_groups(dataset)[0].source.column == "sequence"


def imbalance(counts, fold):
    loads = pd.DataFrame(np.column_stack([np.ones(len(fold)), counts])).groupby(fold).sum()
    return np.sqrt(((loads / loads.mean() - 1) ** 2).to_numpy().mean())


def lookalikes(made):
    vectors, fold = embed(made.dataset), made.partition.fold_of_image
    return ((vectors @ vectors.T > 0.95) & (fold[:, None] != fold)).any(axis=1).sum()


def beside_another_fold(made):
    video, frame = np.array([re.search(r"([^/]+)-(\d+)_jpg", image).groups() for image in made.dataset.images]).T
    fold, frame = made.partition.fold_of_image, frame.astype(int)
    near = (video[:, None] == video) & (np.abs(frame[:, None] - frame) <= 2)
    return (near & (fold[:, None] != fold) & (fold >= 0)).any(axis=1)[fold >= 0].mean()


def test_visdrone_sequences_are_balanced(data):
    table = pd.read_csv(data / "visdrone-train-counts.csv")
    counts, fold = table.iloc[:, 2:].to_numpy(), np.zeros(len(table), int)
    for at, (_, rows) in enumerate(SaspKFold(tau=1).split(counts, counts, table.sequence)):
        fold[rows] = at
    assert imbalance(counts, fold) <= 0.195


def test_bccd_has_19_leaks_and_a_split_parts_no_overlapping_pair(data):
    truth = {frozenset(pair) for pair in pd.read_csv(data / "bccd-overlaps.csv")[["a", "b"]].to_numpy()}
    found = audit(data / "bccd")
    names, overlaps = [Path(image).name for image in found.analysis.dataset.images], found.analysis.graph.edges()
    assert {frozenset((names[a], names[b])) for a, b in zip(overlaps.a, overlaps.b, strict=True)} == truth
    assert (found.summary["leaks_into_training"], found.summary["leaks"], found.summary["cutoff_says_nothing"]) == (
        19,
        28,
        True,
    )
    for resplit in (False, True):
        made = split(data / "bccd", resplit=resplit)
        assert all(len({made.folds[f"./JPEGImages/{name}"] for name in pair} - {"dropped"}) <= 1 for pair in truth)
        assert not made.warnings
    assert imbalance(made.dataset.counts.toarray(), made.partition.fold_of_image) <= 0.06 and made.record.clusters > 100


def test_unrelated_photos_are_not_linked(data):
    assert split(data / "raccoon").record.clusters == 20


def test_wheat_splits_evenly_and_its_sources_are_recovered(data):
    made = split(data / "wheat", resplit=True)
    assert lookalikes(made) == 0
    assert imbalance(made.dataset.counts.toarray(), made.partition.fold_of_image) == pytest.approx(
        made.imbalance, abs=1e-5
    )
    assert made.imbalance <= 0.06
    source, domain = made.dataset.metadata["source"], analyse(made.dataset, Settings()).domain_of_image

    def purity(labels, which):
        return (
            pd.crosstab(labels[which & (source != "")], source[which & (source != "")]).max(axis=1).sum()
            / (which & (source != "")).sum()
        )

    together = np.bincount(made.cluster_of_image)[made.cluster_of_image] > 1
    assert together.mean() >= 0.25 and purity(made.cluster_of_image, together) >= 0.95
    assert domain.max() < 20 and purity(domain, True) >= 0.85
    assert made.folds["./train/43cf9ed10.jpg"] == made.folds["./train/79c8a1627.jpg"]


def test_conecube_has_no_lookalike_and_warns_of_its_frames(data):
    made = split(data / "conecube", resplit=True)
    assert lookalikes(made) == 0 and imbalance(made.dataset.counts.toarray(), made.partition.fold_of_image) <= 0.06
    assert (share := beside_another_fold(made)) < 0.35
    assert f"frames in sequence, and {share:.0%}" in made.warnings[0]


@pytest.mark.parametrize("name", ["conecube", "porong"])
def test_the_proposed_sequences_and_a_cut_part_no_neighbouring_frames(data, name, tmp_path):
    dataset = read_dataset(data / name)
    np.savez(
        vectors := tmp_path / "v.npz", np.array(dataset.images), np.eye(len(dataset))
    )  # a cut goes by pixels alone
    made = split(
        dataset, resplit=True, group_pattern=propose_groups(dataset)[0].source.pattern, cut="frames", embeddings=vectors
    )
    assert beside_another_fold(made) == 0
    assert 0 < np.mean(made.partition.fold_of_image < 0) <= 0.05
