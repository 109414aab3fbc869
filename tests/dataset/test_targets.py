"""A continuous target."""

import re

import numpy as np
import pytest

import sasp_core
from sasp_core import read_dataset
from sasp_core.errors import SaspError
from tests.builders import own_vectors, photo, write

VALUES = np.sort(np.random.default_rng(0).lognormal(3, 1, 100)).round(3)
NAMES = [f"{name}.png" for name in np.random.default_rng(0).bytes(400).hex(" ", 4).split()]


def with_table(root, header, cells, separator=",", file="train.csv"):
    rows = "".join(f"{name}{separator}{cell}\n" for name, cell in zip(NAMES, cells, strict=False))
    pictures = {name: photo(at, (24, 24)) for at, name in enumerate(NAMES[: len(cells)])}
    return write(root, pictures | {file: f"image{separator}{header}\n{rows}"})


def test_each_fold_gets_the_whole_range_and_an_export_keeps_each_value(tmp_path):
    root = with_table(tmp_path / "set", "biomass", VALUES)
    split = sasp_core.split(root, tmp_path / "split", overlap=False, **own_vectors(root))
    rank = np.array([NAMES.index(image[2:]) for image in split.dataset.images])
    for fold in range(5):
        assert np.bincount(rank[split.partition.fold_of_image == fold] // 10).tolist() == [2] * 10
    again = read_dataset(sasp_core.export_split(split, "yolo", tmp_path / "out").folders[0])
    pairs = zip((image.rpartition("/")[2] for image in again.images), again.labels.texts(()), strict=True)
    assert {name: float(text) for name, text in pairs} == dict(zip(NAMES, VALUES, strict=True))
    assert sasp_core.ladder(root, overlap=False, **own_vectors(root)).metric == "F1 of the target's ranges"
    with pytest.raises(SaspError, match="a continuous target"):
        sasp_core.train(tmp_path / "split", tmp_path / "run")


def test_growth_moves_the_ranges_but_relabels_no_image(tmp_path):
    before = read_dataset(with_table(tmp_path, "target", VALUES[:50]))
    after = read_dataset(with_table(tmp_path, "target", VALUES))
    assert before.class_names != after.class_names[:5] or len(before.class_names) < len(after.class_names)
    assert set(before.label_checksums) < set(after.label_checksums)


@pytest.mark.parametrize(
    ("header", "cells", "separator", "options", "task"),
    [
        ("Target", [str(value).replace(".", ",") for value in VALUES], ";", {}, "regress"),
        ("label", np.tile(np.arange(20) / 4, 5), ",", {}, "regress"),
        ("count", np.arange(100) % 30, ",", {}, "regress"),
        ("target", np.arange(100) % 30, ",", {}, "classify"),
        ("target", np.arange(100) % 30, ",", {"format": "targets"}, "regress"),
        ("target", ["NA", "<0.1", *VALUES[2:]], ",", {}, "regress"),
        ("labels", [f"{at % 7},{at % 9}" for at in range(100)], ";", {}, "classify"),
        ("label,score", [f"c{at % 2},{value}" for at, value in enumerate(VALUES)], ",", {}, "classify"),
        (
            "label,score",
            [f"c{at % 2},{value}" for at, value in enumerate(VALUES)],
            ",",
            {"class_column": "score"},
            "regress",
        ),
        ("label", np.tile(np.arange(20) / 4, 5), ",", {"format": "folders"}, "classify"),
    ],
)
def test_numbers_are_told_from_classes(tmp_path, header, cells, separator, options, task):
    assert read_dataset(with_table(tmp_path, header, cells, separator), **options).task == task


def test_coordinates_are_no_target_and_a_blank_one_is_unknown(tmp_path):
    root = with_table(tmp_path / "a", "x,y", [f"{value},{value}" for value in VALUES], file="places.csv")
    assert read_dataset(root).task == "unlabelled"
    assert (
        read_dataset(
            with_table(tmp_path / "b", "target,site", [",a", "NaN,a", *(f"{one},b" for one in VALUES[2:])])
        ).usable.sum()
        == 98
    )


@pytest.mark.parametrize(("step", "spelling"), [(25_000, "{:,}"), (25.25, "{:,.2f}")])
def test_commas_between_thousands_give_the_same_targets_as_plain_numbers(tmp_path, step, spelling):
    values = [step * at for at in range(1, 101)]
    found = read_dataset(with_table(tmp_path / "a", "price", [f'"{spelling.format(one)}"' for one in values]))
    clean = read_dataset(with_table(tmp_path / "b", "price", values))
    assert (found.task, found.class_names, found.problems) == ("regress", clean.class_names, ())
    assert list(map(float, found.labels.texts(()))) == list(map(float, clean.labels.texts(())))


def test_a_target_whose_commas_have_two_readings_is_not_guessed(tmp_path):
    root, cause = with_table(tmp_path, "count", [f'"{25 * at:,}"' for at in range(100)]), r"which may be \d\.\d{3} or"
    found = read_dataset(root)
    assert found.task == "unlabelled" and re.search(cause, found.problems[0].reason)
    for options in ({"class_column": "count"}, {"format": "targets"}):
        with pytest.raises(SaspError, match=cause):
            read_dataset(root, **options)
