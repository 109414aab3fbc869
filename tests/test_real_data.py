"""The public datasets under SASP_TEST_DATA, with real DINOv2, scored against truth that the split never sees."""

import re
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sasp_core
from benchmarks import judges
from benchmarks.subjects import audited
from sasp_core import SaspError, SaspKFold, audit, embed, extend, ladder, read_dataset, split
from sasp_core.dataset.structure.proposals import propose_groups
from sasp_core.links.inputs import analyse
from sasp_core.links.verdicts import set_verdict
from sasp_core.settings import Settings
from tests.builders import own_vectors, write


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
    return ((vectors @ vectors.T > 0.92) & (fold[:, None] != fold)).any(axis=1).sum()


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
    side = found.partition.name_of_image
    crossing = {pair for pair in truth if len({side[names.index(name)] for name in pair}) > 1}
    assert {frozenset(Path(row[at]).name for at in (0, 2)) for row in found.leak_rows(found.pairs)} == crossing
    for resplit in (False, True):
        made = split(data / "bccd", resplit=resplit)
        assert all(len({made.folds[f"./JPEGImages/{name}"] for name in pair} - {"dropped"}) <= 1 for pair in truth)
        assert made.status == "none_found" and not made.warnings
    assert imbalance(made.dataset.counts.toarray(), made.partition.fold_of_image) <= 0.06 and made.record.clusters > 100


def test_a_verdict_within_one_fold_of_bccd_moves_nothing(data):
    before = split(data / "bccd")
    rows = before.partition.rows("fold2")
    other = rows[before.cluster_of_image[rows] != before.cluster_of_image[rows[0]]][-1]
    set_verdict(*before.sha256[[rows[0], other]].astype(str), "same")
    after = split(data / "bccd")
    assert after.folds == before.folds and after.record.clusters == before.record.clusters - 1


def test_bccd_with_shuffled_labels_has_a_ladder_that_says_nothing(data, tmp_path):
    root = shutil.copytree(data / "bccd", tmp_path / "set", copy_function=shutil.copyfile)
    files = sorted(root.glob("Annotations/*.xml"))
    objects = [re.sub("<filename>.*?</filename>|<path>.*?</path>", "", file.read_text()) for file in files]
    for file, at in zip(files, np.random.default_rng(0).permutation(len(files)), strict=True):
        file.write_text(objects[at])
    found = ladder(root)
    assert found.beats_chance is False and "says nothing" in found.conclusion


def test_bccd_as_two_plain_folders_has_the_same_19_leaks(data, tmp_path):
    dataset = read_dataset(data / "bccd")
    for name, rows in dataset.splits.items():
        side = tmp_path / ("training" if name == "train" else "benchmark")
        write(side, {dataset.path(row).name: dataset.path(row).read_bytes() for row in rows})
    found = audit(tmp_path / "benchmark", against=tmp_path / "training")
    assert sorted(Path(row[0]).name for row in found.leak_rows()) == sorted(
        dataset.path(row).name for row in audit(dataset).leaked_rows
    )


def test_a_source_that_wheat_has_not_seen_is_a_new_domain(data, tmp_path):
    dataset = read_dataset(data / "wheat")
    eighth = np.random.default_rng(0).permutation(len(dataset)) < len(dataset) / 8
    for name, is_field in (("source", dataset.metadata["source"] == "usask_1"), ("eighth", eighth)):
        folder = write(
            tmp_path / name,
            {
                f"{'field' if is_field[row] else 'rest'}/{row}x.jpg": dataset.path(row).read_bytes()
                for row in range(len(dataset))
            },
        )
        match = ladder(folder / "rest", field=folder / "field", overlap=False).field.match
        assert (match in ("domains", "beyond")) == (name == "source")


def test_unrelated_photos_are_not_linked(data):
    assert split(data / "raccoon").record.scenes == 20


def test_wheat_splits_evenly_and_its_sources_are_recovered(data):
    made = split(data / "wheat", resplit=True)
    assert lookalikes(made) == 0
    assert imbalance(made.dataset.counts.toarray(), made.partition.fold_of_image) == pytest.approx(
        made.imbalance, abs=1e-5
    )
    assert made.imbalance <= 0.06
    assert made.folds["./train/43cf9ed10.jpg"] == made.folds["./train/79c8a1627.jpg"]
    blind, source = replace(made.dataset, metadata={}), made.dataset.metadata["source"]
    whole = split(blind, whole_domains=True).partition
    assert judges.in_main_fold(source, whole.fold_of_image) >= 0.8 and whole.sizes.min() >= 100
    for tau in (made.tau - 0.002, made.tau + 0.002):
        assert np.mean(split(blind, tau=tau).partition.fold_of_image != made.partition.fold_of_image) <= 0.1


def test_scenes_remove_most_of_the_optimism_on_objects(data, tmp_path):
    """On three of its classes. The truth benchmark takes them all, and compares pixels."""
    for name in ("cow", "dog", "horse"):
        shutil.copytree(data / "objects" / name, tmp_path / "set" / name)
    made = split(tmp_path / "set", overlap=False)
    truth = judges.true_objects(data, made.dataset).tolist()
    removed = judges.optimism_removed(judges.pixel_accuracy(made.dataset), truth, made.dataset.class_of_image)
    assert removed(made.partition.fold_of_image) >= 0.75 and made.imbalance <= 0.06
    assert ladder(tmp_path / "set", overlap=False).has_illusion


def test_four_objects_that_each_overfill_a_fold_are_not_divided_in_silence(data, tmp_path):
    truth = pd.read_csv(data / "objects-truth.csv")
    images = truth.image[truth.object.isin(["cow1", "cow2", "dog1", "dog2"])]
    root = write(tmp_path / "set", {image: (data / "objects" / image).read_bytes() for image in images})
    assert "spread over several folds" in split(root, overlap=False).warnings[0]


def test_one_cloth_behind_different_objects_is_a_backdrop(data, tmp_path):
    dataset = read_dataset(data / "objects")
    cars = [row for row, image in enumerate(dataset.images) if image.startswith("./car/")]
    root = write(tmp_path / "set", {f"{row:04d}x.jpg": dataset.path(row).read_bytes() for row in cars})
    truth, graph = judges.true_objects(data, dataset)[cars], analyse(root, Settings(**own_vectors(root))).graph
    proven, backdrops = graph.edges(), graph.soft.edges()
    assert (truth[proven.a] == truth[proven.b]).all() and (truth[backdrops.a] != truth[backdrops.b]).sum() > 10


def test_no_neighbouring_frames_are_parted(data):
    made = split(data / "porong", resplit=True, overlap=False)  # the truth benchmark compares pixels too
    fold = made.partition.fold_of_image
    assert judges.beside_another_fold(made.dataset.images, fold) == 0 and 0 < np.mean(fold < 0) <= 0.05
    assert imbalance(made.dataset.counts.toarray()[fold >= 0], fold[fold >= 0]) <= 0.12


@pytest.mark.parametrize(
    ("name", "least_found", "most_alarm"), [("gtsrb", 85, 2), ("mri_lgg", 80, 7), ("control_pets", None, 3)]
)
def test_relatives_are_found_and_no_design_is_taken_for_proof(data, name, least_found, most_alarm):
    analysis = analyse(root := data / "truth" / name / "data", Settings())
    groups = pd.read_csv(root.parent / "truth.csv", index_col="image").group
    found = audited(analysis, groups[[image[2:] for image in analysis.dataset.images]].to_numpy(str), seed=0)
    assert found["false proofs"] == 0 and found["alarm"] <= most_alarm
    assert least_found is None or (found["found"] >= least_found and found["right"] >= 90)
    made = split(root)
    assert made.status == "none_found" and made.imbalance <= 0.2


def test_real_geotiffs_are_split_by_their_four_places(data):
    made = split(data / "media/geotiff", folds=4)
    place = [
        (int(east) > 733_800, int(north) > 3_725_000)
        for east, north in re.findall(r"_(\d+)_(\d+)", " ".join(made.folds))
    ]
    assert len(place) == 16 and len(set(zip(place, made.folds.values(), strict=True))) == 4


@pytest.mark.parametrize(
    ("name", "groups"),
    [
        ("videos", ["fi015|fi016|nofi017", "fi019|fi020|nofi045|nofi046", "fi018|nofi043"]),
        ("dicom", ["A002304", "A027284", "A046441", "A048383", "A056642", "A058062"]),
        ("nifti", ["chris", "pcasl"]),
    ],
)
def test_media_are_split_by_their_true_groups(data, name, groups):
    split = sasp_core.split(data / "media" / name, folds=min(len(groups), 5))
    truth = [next(group for group in groups if re.search(group, image)) for image in split.dataset.images]
    assert len(set(zip(truth, split.partition.fold_of_image.tolist(), strict=True))) == len(groups)
    assert (split.status, split.partition.is_placed.all(), split.dataset.problems) == ("none_found", True, ())


def test_rules_hold_on_wheat_as_it_grows(data, tmp_path):
    rng, root = np.random.default_rng(0), tmp_path / "wheat"
    header, *rows = (data / "wheat/train.csv").read_text().splitlines()
    source_of = {f"./train/{row.partition(',')[0]}.jpg": row.rpartition(",")[2] for row in rows}
    files = rng.permutation(sorted(path.name for path in (data / "wheat/train").iterdir())).tolist()

    def grow(count):
        (root / "train").mkdir(parents=True, exist_ok=True)
        for name in files[:count]:
            shutil.copy(data / "wheat/train" / name, root / "train")
        present = {Path(name).stem for name in files[:count]}
        (root / "train.csv").write_text("\n".join([header, *(row for row in rows if row.partition(",")[0] in present)]))

    grow(1090)
    others = [image for name in files[:1090] if source_of.get(image := f"./train/{name}", "usask_1") != "usask_1"]
    pins = {image: f"fold{at % 5 + 1}" for at, image in enumerate(others[:30])}
    old = split(root, tmp_path / "split", test_where="source=usask_1", balance="source", pin=pins)
    grow(1200)
    new = extend(tmp_path / "split").split
    assert old.folds.items() <= new.folds.items() and pins.items() <= new.folds.items()
    assert all((new.folds[image] == "test") == (source == "usask_1") for image, source in source_of.items())
    for source in set(source_of.values()) - {"usask_1"}:
        sizes = Counter(new.folds[image] for image in source_of if source_of[image] == source)
        assert all(0.14 <= sizes[f"fold{at + 1}"] / sizes.total() <= 0.26 for at in range(5))
    assert old.status == new.status == "none_found"
    assert set(old.files()["folds.csv"].splitlines()) < set(new.files()["folds.csv"].splitlines())


def test_a_video_is_cut_between_its_pins(data):
    analysis = sasp_core.analyse(data / "porong")
    frame = {int(re.search(r"-(\d+)_jpg", image)[1]): image for image in analysis.dataset.images}
    made = split(analysis, resplit=True, ratios=(70, 15, 15), pin=(pins := {frame[130]: "val", frame[200]: "train"}))
    assert pins.items() <= made.folds.items() and made.imbalance < 0.1 and made.status == "none_found"
    with pytest.raises(SaspError, match="no cut that balances the folds runs between them"):
        split(analysis, resplit=True, pin={frame[108]: "fold1", frame[109]: "fold2"})
