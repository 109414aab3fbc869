"""Given groups and given test images are hard constraints, and τ is a promise."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import yaml

from sasp_core import SaspError, audit, export_split, extend, ladder, read_split, repair, split
from sasp_core.codes import Code
from sasp_core.links.inputs import analyse
from sasp_core.links.verdicts import set_verdict
from sasp_core.settings import Settings, TrainOptions
from sasp_core.splits.make.splitter import Splitter
from sasp_core.splits.model import Partition
from sasp_core.training.arms import create_comparison
from tests.builders import bursts, flags, own_vectors, sasp, tiny, write

BOX = "0 0.5 0.5 0.2 0.2"


def with_test(root, copies=0):
    tiny(root, [f"{'test' if at < 10 else 'train'}/p{at:02d}x" for at in range(40)])
    for at in range(copies):
        shutil.copy(root / f"test/p{at % 10:02d}x.png", root / f"train/copy{at}x.png")
    return own_vectors(root) | {"overlap": False}


def test_a_video_that_overfills_a_fold_stays_whole_unless_a_cut_is_asked_for(tmp_path):
    names = [f"long_{at:03d}" for at in range(70)] + [f"v{video}_{at:03d}" for video in range(10) for at in range(6)]
    options = tiny(root := tmp_path / "set", names, 1 + np.eye(130)[np.arange(130) // 3] * 6) | {
        "group_pattern": "(.+)_"
    }
    whole = split(root, **options)
    assert len({fold for image, fold in whole.folds.items() if "long" in image}) == 1 and whole.status == "none_found"
    assert sasp("split", root, "--out", tmp_path / "cut", "--cut", "frames", *flags(options)).returncode == 0
    found = audit(root, tmp_path / "cut", overlap=False)
    assert found.status == "leaks" and "divide 1 group, so scores say less about new groups: long." in " ".join(
        found.verdict
    )


def test_a_test_set_stays_although_a_fifth_of_train_are_its_copies(tmp_path):
    folds = split(tmp_path / "set", **with_test(tmp_path / "set", 8)).folds
    assert all(
        (fold == "test") == ("/test/" in image) and (fold == "dropped") == ("copy" in image)
        for image, fold in folds.items()
    )


def test_a_test_set_that_costs_over_half_is_refused_but_has_a_ladder(tmp_path):
    options = with_test(root := tmp_path / "set", 31)
    with pytest.raises(SaspError, match=r"31 or more of your 61 .* --resplit"):
        split(root, **options)
    assert split(root, resplit=True, **options).status == "none_found"
    assert "draw on it too" in ladder(root, **options).notes[-1]


@pytest.mark.parametrize("had_test", [True, False])
def test_images_that_are_moved_into_the_test_set_leave_training(tmp_path, had_test):
    root, out = tmp_path / "set", tmp_path / "split"
    options = with_test(root) if had_test else tiny(root, [f"train/p{at:02d}x" for at in range(10, 40)])
    split(root, out, group_pattern=r"p(1[01]|\d\d)x", **options)
    (root / "test").mkdir(exist_ok=True)
    for at in range(20, 24):
        (root / f"train/p{at}x.png").rename(root / f"test/p{at}x.png")
    shutil.copy(root / "train/p30x.png", root / "test/late.png")
    own_vectors(root)
    assert Code.TEST_NOT_KEPT in [one.code for one in audit(root, out, overlap=False).findings]
    new = extend(out).split
    assert all((fold == "test") == ("/test/" in image) for image, fold in new.folds.items())
    assert new.folds["./train/p30x.png"] == "dropped" and new.status == "none_found"


def test_a_comparison_on_other_test_images_does_not_train_on_the_datasets_own(tmp_path):
    with_test(root := tmp_path / "set")
    write(root, {str(path.relative_to(root).with_suffix(".txt")): BOX for path in root.rglob("*.png")})
    settings = Settings(test=0.2, overlap=False, **own_vectors(root))
    for run in create_comparison(analyse(root, settings), settings, TrainOptions(), tmp_path / "out", seeds=1).runs:
        made = read_split(run.folder / "split")
        assert {fold for image, fold in made.folds.items() if "/test/" in image} == {
            "dropped"
        } and made.partition.is_test.sum() == 6


@pytest.mark.parametrize("other", ["holdout", "test_ood", "exclude", "names"])
def test_each_held_out_fold_is_its_own_part_of_an_export(tmp_path, other):
    names, folds = [f"p{at:02d}x" for at in range(30)], ["train"] * 18 + ["val"] * 7 + [other] * 5
    root = write(tmp_path / "set", {f"{name}.txt": BOX for name in names})
    table = write(tmp_path, {"t.csv": "\n".join(["image,fold", *map(",".join, zip(names, folds, strict=True))])})
    export_split(repair(root, table / "t.csv", **tiny(root, names)).split, "yolo", out := tmp_path / "out")
    config = yaml.safe_load((out / "data.yaml").read_text())
    parts = {key: len(list((out / path).iterdir())) for key, path in config.items() if "images" in str(path)}
    assert list(parts.values()) == [18, 7, 5] and list(parts)[2].startswith(other) and len(config["names"]) == 1


def test_scenes_that_fit_no_fold_are_not_divided_in_silence(tmp_path):
    turn, vectors = np.linspace(0, 2 * np.pi, 40, endpoint=False), np.zeros((4, 40, 12))
    for thing in range(4):
        vectors[thing, :, 3 * thing : 3 * thing + 3] = np.column_stack([np.full(40, 2.0), np.cos(turn), np.sin(turn)])
    noise = np.random.default_rng(0).normal(0, 0.06, (160, 64))
    options = tiny(
        tmp_path / "set",
        [f"p{at:03d}x" for at in range(160)],
        np.pad(vectors.reshape(160, 12), ((0, 0), (0, 52))) + noise,
    )
    assert "spread over several folds" in " ".join(split(tmp_path / "set", **options).warnings)


def test_a_new_image_like_a_drawn_test_image_is_not_trained_on(tmp_path):
    root, names, eye = tmp_path / "set", [f"p{at:02d}x" for at in range(31)], np.eye(31)
    old = split(root, folds=2, test=0.2, tau=0.9, **tiny(root, names[:30], eye[:30]))
    tiny(root, names, [*eye[:30], eye[old.partition.rows("test")[0]] + 0.1 * eye[30]])
    assert extend(old).cost == [("new", "dropped", 1)]


def test_what_a_search_misses_is_dropped_and_a_broken_promise_is_a_leak(tmp_path):
    root, vectors = tmp_path / "set", bursts(np.random.default_rng(1), 120)
    settings = Settings(tau=0.97, folds=3, **tiny(root, [f"p{at:03d}x" for at in range(120)], vectors))
    splitter = Splitter(analyse(root, settings), settings)
    splitter.plan_at = lambda tau: splitter.planner.at(1.0)  # as if the search had found nothing
    made = splitter.at()
    fold = made.partition.fold_of_image
    is_apart = (fold[:, None] != fold) & (fold[:, None] >= 0) & (fold >= 0)
    assert made.record.dropped and made.status == "none_found" and (vectors @ vectors.T)[is_apart].max() < 0.971
    broken = replace(made, partition=splitter.draft().partition)
    assert "promises no similarity above τ = 0.97" in audit(root, broken, overlap=False).verdict[0]


@pytest.mark.parametrize("tau", ["auto", 0.99, 1])
def test_a_verdict_moves_only_what_it_joins(tmp_path, tau):
    root = tmp_path / "set"
    options = tiny(root, [f"c{at % 3}/p{at:03d}x" for at in range(200)], bursts(np.random.default_rng(2), 200, 64))
    before = split(root, tau=tau, **options)
    sizes = np.bincount(before.cluster_of_image)[before.cluster_of_image]
    one, other = (
        rows[np.argsort(sizes[rows], kind="stable")] for rows in map(before.partition.rows, ("fold1", "fold2"))
    )
    set_verdict(*before.sha256[one[[0, -1]]].astype(str), "same")
    assert split(root, tau=tau, **options).folds == before.folds
    set_verdict(*before.sha256[[one[0], other[0]]].astype(str), "same")
    moved = split(root, tau=tau, **options).partition.fold_of_image != before.partition.fold_of_image
    assert 0 < moved.sum() <= sizes[other[0]]


@pytest.mark.parametrize(
    ("names", "parts"),
    [
        ("a b holdout", [["b", "a", "holdout"], ["a", "b", "holdout"]]),
        ("fold0 fold1 val", [["fold1", "fold0", "val"], ["fold0", "fold1", "val"]]),
        ("trainval test", [["trainval", "test"]]),
        ("train holdout", [["train", "holdout"]]),
        ("test_a test_b", [["test_b", "test_a"], ["test_a", "test_b"]]),
    ],
)
def test_folds_of_any_names_make_sound_rounds(names, parts):
    names = names.split()
    rounds = Partition(tuple(names), np.arange(len(names), dtype=np.int32)).rounds()
    assert [[names[row] for rows in one.parts.values() for row in rows] for one in rounds] == parts


def test_a_cut_answers_only_for_the_groups_that_it_divided(tmp_path):
    names = [f"long_{at:03d}" for at in range(40)] + [f"p{at:02d}x" for at in range(30)]

    def table(other):
        rows = [f"{name},{'long' if 'long' in name else other or name}" for name in names]
        return write(tmp_path, {"g.csv": "\n".join(["image,group", *rows])}) / "g.csv"

    made = split(tmp_path / "set", tmp_path / "split", cut="frames", groups=table(""), **tiny(tmp_path / "set", names))
    assert made.status == "leaks" and not made.unasked_leaks
    table("one patient")
    assert "one patient" in str(read_split(tmp_path / "split").unasked_leaks[0])


def test_a_table_that_trains_on_test_images_is_told_so_and_frees_only_those(tmp_path):
    options = with_test(root := tmp_path / "set")
    rows = [f"p{at:02d}x,{'test' if at < 8 else 'val' if at > 30 else 'train'}" for at in range(40)]
    table = write(tmp_path, {"t.csv": "\n".join(["image,fold", *rows])}) / "t.csv"
    mended = repair(root, table, **options).split
    assert all(
        "2 of the dataset's own test images" in one
        for one in (audit(root, table, **options).notes[0], mended.warnings[0])
    )
    tiny(root, ["test/late"])
    assert extend(mended).changes == [("./test/late.png", "new", "test")]


def test_a_table_need_not_list_an_unlabelled_test_set_for_it_to_count(tmp_path):
    with_test(root := tmp_path / "set", 2)
    names = sorted(path.stem for path in root.glob("train/*"))
    options = own_vectors(write(root, {f"train/{name}.txt": BOX for name in names})) | {"overlap": False}
    table = write(
        tmp_path, {"t.csv": "\n".join(["image,fold", *(f"{name},{at % 2}" for at, name in enumerate(names))])}
    )
    assert audit(root, table / "t.csv", **options).status == "leaks"
    assert repair(root, table / "t.csv", **options).split.status == "none_found"
    with pytest.raises(SaspError, match="Only one fold"):
        repair(root, **options)
