import csv
import json
import shlex
import shutil

import numpy as np
import pytest

from sasp_core import SaspError, audit, extend, read_dataset, read_split, repair, split
from sasp_core.audits.tuning import Tuner
from sasp_core.links.inputs import analyse
from sasp_core.links.verdicts import set_verdict
from sasp_core.settings import Settings, TrainOptions
from sasp_core.splits.make.splitter import Splitter
from sasp_core.training.arms import create_comparison
from tests.builders import bursts, own_vectors, photo, sasp, write


def plain(root, count, vectors=None, folder=lambda at: "."):
    write(root, {f"{folder(at)}/{at:03d}x.png": photo(at, (24, 24)) for at in range(count)})
    return own_vectors(root, vectors) | {"overlap": False}


def test_the_same_data_gives_the_same_bytes_in_any_file_order(tmp_path):
    root, outputs = tmp_path / "set", []
    for order in (range(40), range(39, -1, -1)):
        shutil.rmtree(root, ignore_errors=True)
        write(root, {f"{at % 3}/{at}.png": photo(at, (24, 24)) for at in order})
        options = own_vectors(root, bursts(np.random.default_rng(0), 40))
        outputs.append(split(root, **options).files())
    assert outputs[0] == outputs[1] != split(root, seed=1, **options).files()


@pytest.mark.parametrize(
    ("options", "sizes"),
    [
        ({"ratios": "70/20/10"}, {"train": 70, "val": 20, "test": 10}),
        ({"folds": 4, "test": 0.2}, dict.fromkeys(["fold1", "fold2", "fold3", "fold4", "test"], 20)),
        ({"folds": 2, "method": "paper"}, {"fold1": 50, "fold2": 50}),
        ({"ratios": (0.8, 0.2), "method": "random"}, {"train": 80, "val": 20}),
    ],
)
def test_shapes_of_split_and_the_command_that_repeats_them(tmp_path, options, sizes):
    made = split(tmp_path / "set", **plain(tmp_path / "set", 100), **options)
    assert json.loads(made.files()["split.json"])["folds"] == sizes
    assert sasp(*shlex.split(made.command(str(tmp_path / "again")))[1:]).returncode == 0
    assert {path.name: path.read_bytes() for path in (tmp_path / "again").glob("[!.]*")} == made.files(
        tmp_path / "again"
    )
    assert read_split(tmp_path / "again").files() == made.files()


def test_a_chain_is_one_cluster_whose_weakest_link_is_shown(tmp_path):
    angles = np.cumsum([0] + [np.arccos(0.98)] * 9 + [np.arccos(0.975)] + [np.arccos(0.98)] * 9)
    vectors = np.eye(120)
    vectors[:20] = np.pad(np.column_stack([np.cos(angles), np.sin(angles)]), ((0, 0), (0, 118)))
    settings = Settings(**plain(tmp_path / "set", 120, vectors))
    tuner = Tuner(Splitter(analyse(tmp_path / "set", settings), settings))
    made = tuner.view(None).split
    chain = tuner.chain(made, made.cluster_of_image[0])
    assert len(chain) == 19
    assert ({chain[0].a, chain[0].b}, round(chain[0].cosine, 3)) == ({9, 10}, 0.975)
    above, below = tuner.pairs_around(0.978, 1)
    assert (round(above[0].cosine, 3), round(below[0].cosine, 3)) == (0.98, 0.975)


def test_the_live_histogram_is_a_bound_and_then_exact(tmp_path):
    vectors = bursts(np.random.default_rng(3), 600)
    settings = Settings(folds=3, **plain(tmp_path / "set", 600, vectors))
    tuner = Tuner(Splitter(analyse(tmp_path / "set", settings), settings))
    view = tuner.view(0.96)
    fold = view.split.partition.fold_of_image
    truth = np.where(fold[:, None] != fold, vectors @ vectors.T, -1).max(axis=1)
    assert view.closest.bounded.any() and (view.closest.cosine >= truth - 1e-5).all()
    assert tuner.exact(view).closest.cosine == pytest.approx(truth, abs=1e-5)


def test_a_tau_below_the_forests_floor_keeps_the_promise(tmp_path):
    vectors = np.eye(40)
    vectors[1::2] += vectors[::2]  # pairs at a cosine of 0.71
    settings = Settings(**plain(tmp_path / "set", 40, vectors))
    made = Splitter(analyse(tmp_path / "set", settings), settings).at(0.6)
    assert (
        made.record.clusters == 20 and (made.partition.fold_of_image[::2] == made.partition.fold_of_image[1::2]).all()
    )


def test_whole_domains_stay_in_one_fold(tmp_path):
    vectors = np.repeat(np.eye(6, 64), 12, axis=0) * 8 + np.random.default_rng(0).standard_normal((72, 64))
    made = split(tmp_path / "set", folds=3, whole_domains=True, **plain(tmp_path / "set", 72, vectors))
    assert (np.ptp(made.partition.fold_of_image.reshape(6, 12), axis=1) == 0).all()


def with_copies_of_test_images(root, copies):
    plain(root, 50, folder=lambda at: "test" if at < 10 else "train" if at < 40 else "val")
    for at in range(copies):
        shutil.copy(root / f"test/{at:03d}x.png", root / f"train/copy{at}x.png")
    return own_vectors(root) | {"overlap": False}


def test_a_test_set_is_kept_and_sheds_its_copies(tmp_path):
    options = with_copies_of_test_images(tmp_path / "set", 2)
    folds = split(tmp_path / "set", **options).folds
    assert all(
        (fold == "test") == image.startswith("./test") and (fold == "dropped") == ("copy" in image)
        for image, fold in folds.items()
    )
    assert not {"test", "dropped"} & set(split(tmp_path / "set", resplit=True, **options).folds.values())


def test_a_group_of_unrelated_pictures_is_never_cut_unasked(tmp_path):
    options = plain(root := tmp_path / "set", 100)
    made = split(root, group_pattern="^(0)[0-6]", **options)
    assert made.partition.sizes.max() == 70 and "lopsided" in made.warnings[0] and "--cut" in made.warnings[0]
    table = write(tmp_path, {"g.csv": "\n".join(["image,group", *(f"{at:03d}x,{at % 4}" for at in range(100))])})
    with pytest.raises(SaspError, match="4 groups cannot fill 5 folds"):
        split(root, groups=table / "g.csv", **options)


def test_verdicts_change_the_clusters_and_travel_with_the_split(tmp_path, monkeypatch):
    vectors = np.eye(30)
    vectors[1] += 9 * vectors[0]
    root, options = tmp_path / "set", plain(tmp_path / "set", 30, vectors)
    before = split(root, **options)
    digests = before.sha256.astype(str)
    set_verdict(digests[0], digests[1], "different")
    set_verdict(digests[3], digests[2], "same")
    after = split(root, tmp_path / "split", **options)
    together = [(one.cluster_of_image[[0, 2]] == one.cluster_of_image[[1, 3]]).tolist() for one in (before, after)]
    assert together == [[True, False], [False, True]]
    assert after.record.exceptions == ["different verdicts"]
    monkeypatch.setenv("SASP_HOME", str(tmp_path / "a colleague"))
    assert split(root, verdicts=tmp_path / "split", **options).folds == after.folds != split(root, **options).folds


def test_mending_moves_the_fewest_images(tmp_path):
    root = tmp_path / "set"
    plain(root, 30, folder=lambda at: "train" if at < 20 else "val")
    for source, target in (
        ("train/000", "train/a"),
        ("train/000", "val/b"),
        ("val/020", "val/c"),
        ("val/020", "train/d"),
    ):
        shutil.copy(root / f"{source}x.png", root / f"{target}.png")
    mended = repair(root, overlap=False, **own_vectors(root))
    assert mended.changes == [("./train/d.png", "train", "val"), ("./val/b.png", "val", "train")]
    assert not len(audit(root, mended.split.write(tmp_path / "mended")).leaks)


def test_new_images_join_their_folds_and_a_bridge_is_dropped(tmp_path):
    root, eye = tmp_path / "set", np.eye(40)
    old = split(root, tmp_path / "split", folds=3, tau=0.7, **plain(root, 30, eye[:30]))
    fold = old.partition.fold_of_image
    a, b = 0, int(np.flatnonzero(fold != fold[0])[0])
    near, chained = eye[a] + 0.9 * eye[30], 0.3 * eye[a] + eye[30]
    plain(root, 39, [*eye[:30], near, chained, eye[a] + eye[b], *eye[31:37]])
    with pytest.raises(SaspError, match="9 new"):
        read_split(tmp_path / "split")
    new = extend(tmp_path / "split").split
    assert new.partition.fold_of_image[:33].tolist() == [*fold, fold[a], fold[a], -1]
    assert new.cluster_of_image[30] == new.cluster_of_image[31] == new.cluster_of_image[a]
    assert new.partition.sizes.min() >= 12 and "032x.png" in new.record.notes[1]
    assert read_split(new.write(tmp_path / "new")).folds == new.folds


def test_a_changed_dataset_is_refused_by_name_and_a_moved_one_is_found(tmp_path):
    root = write(
        tmp_path / "set",
        {f"{at}.{kind}": at if kind == "jpg" else "0 0.5 0.5 0.2 0.2" for at in range(8) for kind in ("jpg", "txt")},
    )
    made = split(root, tmp_path / "split", folds=2, **own_vectors(root))
    moved = shutil.move(root, tmp_path / "moved")
    with pytest.raises(SaspError, match="--dataset"):
        read_split(tmp_path / "split")
    assert read_split(tmp_path / "split", moved).folds == made.folds
    (write(moved, {"1.jpg": 99, "2.txt": "0 0.5 0.5 0.3 0.2"}) / "3.jpg").unlink()
    with pytest.raises(SaspError, match=r"1 missing: \./3\.jpg; 1 changed: \./1\.jpg; 1 with other labels: \./2\.jpg"):
        read_split(tmp_path / "split", moved)


def test_a_manifest_that_a_spreadsheet_saved_again_still_opens(tmp_path):
    made = split(tmp_path / "set", tmp_path / "split", **plain(tmp_path / "set", 20))
    header, *rows = made.files()["folds.csv"].decode().replace(",", ";").splitlines()
    write(tmp_path, {"split/folds.csv": "\ufeff" + "\r\n".join([header.upper(), *reversed(rows), ";;;"])})
    assert read_split(tmp_path / "split").folds == made.folds


def test_formulas_and_carriage_returns_stay_text_in_a_manifest(tmp_path):
    names = ["a\rb.png", "c\nd.png", 'e";=1+1.png', "f.png", "g.png", "h.png"]
    root = write(tmp_path / "set", {name: photo(at, (24, 24)) for at, name in enumerate(names)})
    folds = ["=sum(1)", "@x", "-1+1"] * 2
    with (table := tmp_path / "table.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("image", "fold"), *zip(names, folds, strict=True)])
    options = own_vectors(root) | {"overlap": False}
    out = repair(root, table, **options).split.write(tmp_path / "out")
    with (out / "folds.csv").open(newline="") as file:
        rows = [(row["image"], row["fold"]) for row in csv.DictReader(file)]
    assert rows == [(f"./{name}", f"'{fold}") for name, fold in zip(names, folds, strict=True)]
    assert list(read_split(out).folds.values()) == folds
    alone = shutil.copy(out / "folds.csv", tmp_path / "alone.csv")
    assert list(repair(root, alone, **options).split.folds.values()) == folds


def test_an_unlabelled_split_is_left_out(tmp_path):
    files = {
        f"train/{at}.{kind}": at if kind == "jpg" else "0 0.5 0.5 0.2 0.2" for at in range(6) for kind in ("jpg", "txt")
    }
    root = write(tmp_path / "set", files | {"test/a.jpg": 9})
    assert split(read_dataset(root), folds=2, **own_vectors(root)).folds["./test/a.jpg"] == "dropped"


def test_extending_never_trains_on_a_test_image(tmp_path):
    root = tmp_path / "set"
    split(root, tmp_path / "split", **with_copies_of_test_images(root, 0))
    (root / "test/000x.png").rename(root / "train/renamed.png")
    own_vectors(write(root, {"test/new.png": 70, "train/copy.png": 70, "test/leak.png": photo(20, (24, 24))}))
    folds = extend(tmp_path / "split").split.folds
    names = ("train/renamed", "test/new", "train/copy", "test/leak")
    assert [folds[f"./{name}.png"] for name in names] == ["test", "test", "dropped", "test"] and folds[
        "./train/020x.png"
    ] == "dropped"


def test_a_group_that_is_cut_can_be_compared(tmp_path):
    files = {f"clip_{at:03d}.png": photo(at, (24, 24)) for at in range(60)}
    root = write(tmp_path / "set", files | {name.replace("png", "txt"): "0 0.5 0.5 0.2 0.2" for name in files})
    options = own_vectors(root) | {"overlap": False, "group_pattern": "clip", "cut": "frames"}
    settings = Settings(**options)
    comparison = create_comparison(analyse(root, settings), settings, TrainOptions(), tmp_path / "out", seeds=1)
    for run in comparison.runs:
        folds = read_split(run.folder / "split").partition
        assert len(folds.rows("train")) > 25 and np.abs(folds.rows("test")[:, None] - folds.rows("train")).min() > 2
