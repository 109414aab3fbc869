"""DataFrames, CSVs of paths, arrays of vectors and columns of folds."""

import json
import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sasp_core as sasp
from sasp_core import SaspError
from sasp_core.links.analysis import Analysis
from tests import builders
from tests.builders import photo, snapshot, write
from tests.containers import archive, encoded, pan, video

COUNT = 48
QUICK = {"overlap": False}


def vectors_of(frame):
    """Each patient's images are alike."""
    return np.array(
        [
            np.random.default_rng(list(patient.encode())).standard_normal(32)
            + np.random.default_rng(list(Path(path).name.encode())).normal(0, 0.4, 32)
            for path, patient in zip(frame.path, frame.patient, strict=True)
        ]
    )


def table(root, numbers):
    """In folders whose names would be a split and classes, if folders counted."""
    names = [f"{['train/cat', 'test/dog', 'disk/a b'][at % 3]}/{'abcdefghij'[at % 10]}{at}x.png" for at in numbers]
    write(root, {name: photo(at, (32, 32)) for at, name in zip(numbers, names, strict=True)})
    columns = {"label": [["ill", "well"][at % 2] for at in numbers], "patient": [f"p{at // 4}" for at in numbers]}
    return pd.DataFrame({"path": [str(root / name) for name in names], **columns})


@pytest.fixture
def frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return table(tmp_path / "data", range(COUNT)).sample(frac=1, random_state=0)


def split_of(frame, out=None, **options):
    return sasp.split(frame, out, **{"folds": 3, "embeddings": vectors_of(frame), **QUICK, **options})


def test_the_columns_say_everything_and_the_folders_nothing(frame):
    dataset, before = sasp.read_dataset(frame), frame.copy()
    assert dataset.class_names == ("ill", "well") and not dataset.splits and not dataset.problems
    assert [dataset.paths[row] for row in dataset.row_of_entry] == frame.path.tolist()
    assert [dataset.class_names[one] for one in dataset.class_of_image[dataset.row_of_entry]] == frame.label.tolist()
    assert sasp.read_dataset(frame[["path"]]).task == "unlabelled" and frame.equals(before)


@pytest.mark.parametrize(
    "index",
    [
        lambda frame: frame.index,
        lambda frame: pd.RangeIndex(len(frame)),
        lambda frame: frame.index % 5,
        lambda frame: pd.Index([f"row {at}" for at in frame.index], name="key"),
        lambda frame: pd.MultiIndex.from_arrays([frame.patient, frame.index], names=["who", None]),
    ],
)
def test_results_come_back_on_the_frames_own_rows_even_once_saved(frame, index):
    frame = frame.set_axis(index(frame))
    made = split_of(frame, "split", group_column="patient", test=0.2)
    for split in (made, sasp.read_split("split"), sasp.read_split("split", frame)):
        folds = split.to_frame()
        pd.testing.assert_index_equal(folds.index, frame.index)
        assert folds.image.tolist() == frame.path.tolist() and {"scene", "domain"} < set(folds)
        assert folds.fold.tolist() == made.to_frame().fold.tolist() and split.status == "none_found"
        for at, (train, val) in enumerate(split.indices(), 1):
            assert set(frame.iloc[train].patient).isdisjoint(frame.iloc[val].patient)
            assert set(folds.iloc[val].fold) == {f"fold{at}"} and "test" not in set(folds.iloc[train].fold)


def test_the_order_of_the_rows_changes_no_fold(frame):
    assert split_of(frame).folds == split_of(frame.sort_index()).folds


def test_paths_may_be_relative_or_objects_or_anywhere(frame, tmp_path):
    folds = split_of(frame).to_frame().fold
    relative = frame.assign(path=[Path(path).relative_to(tmp_path) for path in frame.path])
    below = frame.assign(path=[str(path.relative_to("data")) for path in relative.path])
    assert split_of(relative).to_frame().fold.equals(folds)
    assert split_of(below, "below", images="data").to_frame().fold.equals(folds)
    assert sasp.read_split("below").to_frame().fold.equals(folds)
    far = next((builders.FIXTURES / "v1/dataset").rglob("*.jpg"))
    frame.loc[99] = [str(far), "ill", "p99"]
    split_of(frame, "far")
    assert sorted(sasp.read_split("far").dataset.paths) == sorted(frame.path)
    assert sasp.export_split(sasp.read_split("far"), "folders", "export").folders


def test_a_path_that_is_listed_twice_has_one_fold(frame):
    twice = pd.concat([frame, frame.iloc[:6]]).assign(row=range(COUNT + 6))
    split = split_of(twice, group_column="patient")
    assert len(split.dataset) == COUNT and split.dataset.has_one_class_each
    assert split.to_frame().fold.tolist()[COUNT:] == split.to_frame().fold.tolist()[:6]
    assert sorted(np.concatenate([val for _, val in split.indices()])) == list(range(COUNT + 6))
    found = sasp.audit(twice, ["train"] * COUNT + ["val"] * 6, embeddings=vectors_of(twice), **QUICK)
    assert found.status == "leaks" and found.to_frame().leaks.tolist()[COUNT:] == [True] * 6
    with pytest.raises(SaspError, match="listed twice"):
        split_of(twice, group_column="row")


def test_unreadable_images_keep_their_rows_and_get_no_fold(frame):
    Path(frame.path.iloc[3]).write_text("no picture")
    Path(frame.path.iloc[7]).write_bytes(Path(frame.path.iloc[7]).read_bytes()[:300])
    vectors = sasp.embed(frame)
    assert np.flatnonzero(np.isnan(vectors).any(axis=1)).tolist() == [3, 7]
    assert np.allclose(vectors[:3], sasp.embed(frame.iloc[:3]), atol=1e-4)
    made = sasp.split(frame, "split", folds=2, embeddings=vectors)
    for split in (made, sasp.read_split("split")):
        assert np.flatnonzero(split.to_frame().fold == "dropped").tolist() == [3, 7]
        assert {3, 7}.isdisjoint(np.concatenate(split.indices()[0]))
    assert len(made.dataset.problems) == 2


@pytest.mark.parametrize(
    ("change", "names", "dropped"),
    [
        (lambda ids: ids, ("0", "1"), 0),
        (lambda ids: ids.astype("category"), ("0", "1"), 0),
        (lambda ids: ids.astype(bool), ("False", "True"), 0),
        (lambda ids: ids.where(ids.index > 1), ("0", "1"), 2),
        (lambda ids: ids.where(ids.index > 1).astype("Int64"), ("0", "1"), 2),
        (lambda ids: ids.where(ids.index > 1).astype("category"), ("0", "1"), 2),
        (lambda ids: ids.map({0: "=a", 1: "b, c"}).where(ids.index > 1, None), ("=a", "b, c"), 2),
        (lambda ids: ids.map({0: ["é"], 1: ["é", "b"]}), ("b", "é"), 0),
    ],
)
def test_classes_of_any_type(frame, change, names, dropped):
    frame["kind"] = change(pd.Series(frame.index % 2, frame.index))
    made = split_of(frame, "split", class_column="kind")
    assert made.dataset.class_names == names and sasp.read_split("split").digest == made.digest
    assert sorted(frame.index[made.to_frame().fold == "dropped"]) == list(range(dropped))


def test_any_other_columns_change_nothing(frame):
    rng, folds = np.random.default_rng(0), split_of(frame).folds
    wide = frame.assign(
        taken=pd.date_range("2020-01-01", periods=COUNT, tz="UTC"),
        waited=pd.to_timedelta(range(COUNT), "s"),
        huge=[1e30, np.inf] * (COUNT // 2),
        vector=list(rng.random((COUNT, 300))),
        scalar=[np.array(1.5)] * COUNT,
        note=['a "b"\nc;d', None] * (COUNT // 2),
        raw=[b"\xff" * 500] * COUNT,
        record=[{"a": 1}] * COUNT,
        nothing=None,
        mask=frame.path,
    )
    wide[7], wide[""] = rng.random(COUNT), 1
    made = split_of(wide, "split", embeddings=wide.path.map(dict(zip(frame.path, vectors_of(frame), strict=True))))
    assert made.folds == folds == sasp.read_split("split").folds and made.dataset.class_names == ("ill", "well")


def test_a_number_may_be_the_target(frame):
    assert split_of(frame.assign(age=frame.index * 1.5), "split", class_column="age").dataset.task == "regress"
    assert sasp.read_split("split").dataset.task == "regress"


def test_videos_frames_and_members_may_be_listed(tmp_path):
    clips = [str(video(tmp_path / f"{name}.mp4", pan(at, 25))) for at, name in enumerate(["one", "two"])]
    packed = archive(tmp_path / "a.zip", {"b/c.jpg": encoded(5)})
    other = video(tmp_path / "other.mp4", pan(9, 25))
    frame = pd.DataFrame({"path": [*clips, f"{packed}#b/c.jpg", f"{other}#3"], "fold": ["train", "val"] * 2})
    found = sasp.audit(frame, frame.fold.to_numpy(), embeddings=np.eye(4), **QUICK)
    assert len(found.analysis.dataset) > 6 and found.partition.is_placed.all() and found.passes
    assert found.to_frame().fold.tolist() == frame.fold.tolist() and not found.analysis.dataset.problems


def test_folds_as_a_column_or_an_array_are_audited_and_repaired(frame):
    options = {"embeddings": vectors_of(frame), **QUICK}
    frame["split"] = np.where(frame.patient.isin(["p0", "p1", "p2"]), "val", "train")
    frame["cv"] = (frame.split == "val").astype(int)
    shutil.copy(frame.path[20], frame.path[2])
    Path("split").mkdir()
    analysis = sasp.analyse(frame, **options)
    for folds in (None, "split", frame.split, frame.split.tolist()):
        for found in (sasp.audit(frame, folds, **options), sasp.audit(analysis, folds)):
            assert found.status == "leaks" and frame.index[found.to_frame().leaks].tolist() == [2]
    assert sorted(frame.index[sasp.audit(analysis, "cv").to_frame().leaks]) == [2, 20]
    assert sasp.audit(analysis, [None, *frame.split[1:]]).partition.fold_names == ("train", "val")
    mended = sasp.repair(frame, "split", out="mended", **options)
    assert (mended.split.to_frame().fold != frame.split).any()
    assert (
        sasp.audit(frame, mended.split).status != "leaks" and sasp.audit(frame, "mended", out="audit").status != "leaks"
    )


def test_one_frame_is_audited_against_another(frame):
    frame = frame.rename(columns={"path": "scan"}).assign(other=frame.path)
    held_out, training = frame.iloc[:12], frame.iloc[10:]
    found = sasp.audit(held_out, against=training, image_column="scan", **QUICK)
    assert found.to_frame().index.equals(held_out.index)
    assert found.to_frame().leaks.tolist() == [False] * 10 + [True] * 2
    vectors = vectors_of(frame.assign(path=frame.scan))
    known = sasp.analyse(training, image_column="scan", embeddings=vectors[10:], **QUICK)
    own = sasp.audit(held_out, against=known, image_column="scan", embeddings=vectors[:12], out="audit", **QUICK)
    assert own.analysis.features.model_key == "own" and own.to_frame().leaks.sum() == 2
    with pytest.raises(SaspError, match="Give both theirs"):
        sasp.audit(held_out, against=training, image_column="scan", embeddings=vectors[:12])


@pytest.mark.parametrize("folder", ["data", "elsewhere"])
def test_a_frame_grows(frame, tmp_path, folder):
    made = split_of(frame, "split", group_column="patient")
    grown = pd.concat([frame, table(tmp_path / folder, range(COUNT, COUNT + 8))], ignore_index=True)
    grown.loc[COUNT, "patient"] = frame.patient.iloc[0]
    for old in (made, "split"):
        folds = sasp.extend(old, grown, out="grown", overwrite=True, embeddings=vectors_of(grown)).split.to_frame().fold
        assert folds.tolist()[:COUNT] == made.to_frame().fold.tolist() and folds[COUNT] == folds[0]
        assert "dropped" not in set(folds) and sasp.read_split("grown").to_frame().fold.equals(folds)
        with pytest.raises(SaspError, match="Pass embeddings for all"):
            sasp.extend(old, grown)
        assert not sasp.extend(old).changes


def test_a_frame_grows_without_vectors(frame):
    made = sasp.split(frame.iloc[:40], folds=2, **QUICK)
    assert len(sasp.extend(made, frame).changes) == 8


def test_one_analysis_serves_an_audit_a_split_and_a_ladder(frame, monkeypatch):
    analysis = sasp.analyse(frame, embeddings=vectors_of(frame), group_column="patient", **QUICK)
    expected = split_of(frame, group_column="patient").folds
    monkeypatch.setattr(Analysis, "of", lambda *_, **__: pytest.fail("analysed again"))
    split = sasp.split(analysis, "split", folds=3)
    assert split.folds == expected and sasp.ladder(analysis, folds=3).analysis is analysis
    for folds in (split, "split", frame.index % 2):
        assert sasp.audit(analysis, folds).analysis is analysis
    assert sasp.repair(analysis, frame.index % 2).changes
    with pytest.raises(SaspError, match="Give class_column= to analyse"):
        sasp.split(analysis, class_column="patient")


def test_the_ladder_takes_frames(frame):
    ladder = sasp.ladder(frame.iloc[:40], field=frame.iloc[40:], folds=2, **QUICK)
    assert len(ladder.field.rows) == 8 and ladder.has_labels
    with pytest.raises(SaspError, match="part of the dataset"):
        sasp.ladder(frame.iloc[:40], field=frame.iloc[38:], folds=2, **QUICK)


def test_a_saved_split_moves_with_its_images_and_exports(frame, tmp_path):
    before, made = snapshot(tmp_path / "data"), split_of(frame, "split")
    assert {one.name for one in Path("split").iterdir()} >= {"dataset.csv", "index.json", "vectors.npz"}
    assert snapshot(tmp_path / "data") == before
    Path("moved").mkdir()
    for name in ("data", "split"):
        shutil.move(name, "moved")
    split = sasp.read_split("moved/split")
    assert split.digest == made.digest
    assert builders.sasp("audit", split.dataset.root, "--split", "moved/split", "--out", "audit").returncode == 0
    exported = sasp.export_split(split, "folders", "export").folders[0]
    assert len(list(exported.glob("val/*/*.png"))) == len(split.indices()[0][1])
    for name in ("index.json", "vectors.npz"):
        Path("moved/split", name).write_text("{}")
        with pytest.raises(SaspError, match=name):
            sasp.read_split("moved/split")
        Path("moved/split", name).unlink()


def test_a_frames_split_trains(frame):
    run = sasp.train(split_of(frame), "run", folds=["fold1"], quick=True, imgsz=32, batch=8, epochs=1, phases=1)
    assert run.history("fold1") and (run.folder / "split/dataset.csv").is_file()


@pytest.mark.parametrize("where", ["lists/list.csv", "list.csv"])
def test_a_csv_of_paths_from_the_terminal(frame, tmp_path, where):
    Path("lists").mkdir()
    listed = frame.assign(path=[Path(path).relative_to(tmp_path) for path in frame.path], cv=frame.index % 2)
    listed.iloc[:40].to_csv(where, index=False)
    np.savez("vectors.npz", names=np.array([Path(path).name for path in frame.path]), vectors=vectors_of(frame))
    options = ["--embeddings", "vectors.npz", "--no-overlap", "--group-column", "patient"]
    assert builders.sasp("split", where, "--out", "split", "--folds", 2, *options).returncode == 0
    assert sasp.read_split("split").to_frame().image.tolist() == list(map(str, listed.path[:40]))
    assert (
        builders.sasp("audit", tmp_path / where, "--split", "../split", "--out", "../own", cwd="lists").returncode == 0
    )
    done = builders.sasp("audit", where, "--split", "cv", "--out", "audit", "--json", *options)
    assert done.returncode == 1 and json.loads(done.stdout)["status"] == "leaks"
    assert builders.sasp("export", "split", "--format", "folders", "--out", "export").returncode == 0
    assert len(list(Path("export/fold1").rglob("*.png"))) == 40
    listed.to_csv(where, index=False)
    assert len(sasp.extend("split").changes) == 8


def test_lists_as_other_systems_save_them(tmp_path):
    paths = [str(write(tmp_path / "data", {f"é{at}x.png": at}) / f"é{at}x.png") for at in range(3)]
    lists = {"bare.txt": paths, "titled.csv": ["sep=,", "My images", "", "path", *paths]}
    lists["mac.csv"] = ["file;label", *(f"{unicodedata.normalize('NFD', path)};a" for path in paths)]
    for name, lines in lists.items():
        write(tmp_path / "lists", {name: "\r\n".join(lines)})
        assert len(sasp.read_dataset(tmp_path / "lists" / name)) == 3
    write(tmp_path / "lists", {"moved.csv": "path,label\n/gone/a.png,a\n/gone/b.png,b", "empty.csv": "path,label"})
    with pytest.raises(SaspError, match="2 of the 2 files in 'path' cannot be found"):
        sasp.read_dataset(tmp_path / "lists/moved.csv")
    with pytest.raises(SaspError, match="no column of images' paths"):
        sasp.read_dataset(tmp_path / "lists/empty.csv")


def test_a_file_of_labels_still_opens_its_folder(frame, tmp_path):
    below = frame.assign(path=[Path(path).relative_to(tmp_path / "data") for path in frame.path])
    write(tmp_path, {"data/annotations/all.csv": below.rename(columns={"path": "image"}).to_csv(index=False)})
    below.to_csv("data/labels.csv", index=False)
    for file in ("data/labels.csv", "data/annotations/all.csv"):
        assert sasp.read_dataset(file).root == tmp_path / "data"
    assert sasp.read_dataset("data/labels.csv", image_column="path").listed


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda frame: split_of(frame, image_column="file"), "no column 'file'. It has: path, label.*image_column="),
        (lambda frame: split_of(frame, image_column="label"), "cannot be found.*image_column="),
        (lambda frame: split_of(frame, class_column="kind"), "'kind'.*path, label, patient"),
        (lambda frame: split_of(frame, group_column="site"), "no column 'site'. It has: path, label, patient"),
        (lambda frame: sasp.audit(frame, "cv"), "'cv' is none of the columns path, label"),
        (lambda frame: sasp.audit(frame), "has no split of its own"),
        (lambda frame: sasp.audit(frame, [0, 1]), "one fold for each of the 48 rows"),
        (lambda frame: sasp.audit(frame, [([0], [1, 2])]), "one fold for each of the 48 rows"),
        (lambda frame: sasp.audit(frame, frame.label.sort_index()), "another order"),
        (lambda frame: sasp.split(frame[["label"]]), "no column of images' paths.*image_column="),
        (lambda frame: sasp.split(frame.iloc[:0]), "is empty"),
        (lambda frame: sasp.split(frame.path.tolist()), "a pandas DataFrame, not a list"),
        (lambda frame: sasp.split(frame.replace(frame.path[1], "gone.png")), "1 of the 48.*gone.png. Correct"),
        (lambda frame: sasp.split(frame.replace(frame.path[1], None)), "no path in 1 row"),
        (lambda frame: sasp.split(frame.assign(path="s3://a/b.png")), "Download the images"),
        (lambda frame: split_of(frame, embeddings=np.ones((47, 8))), r"\(47, 8\).*48 rows. Give one vector"),
        (lambda frame: split_of(frame, embeddings=np.ones(48)), "Give one vector"),
        (lambda frame: split_of(frame, embeddings=[[1, 2]] * 47 + [[1]]), "not vectors of one length"),
        (lambda frame: split_of(frame, embeddings=np.full((48, 8), np.nan)), "holds NaN"),
        (lambda frame: split_of(frame, embeddings=pd.DataFrame(np.eye(48))), "another order"),
        (lambda frame: split_of(frame, "data"), "never writes to"),
    ],
)
def test_a_mistake_says_what_to_do(frame, call, words):
    with pytest.raises(SaspError, match=words):
        call(frame)


def test_no_result_may_lie_among_a_frames_images(tmp_path):
    root = write(tmp_path / "data", {f"{name}/{at}x.png": photo(at, (24, 24)) for at, name in enumerate("abababab")})
    frame, options = pd.DataFrame({"path": sorted(root.glob("*/*"))}), {"embeddings": np.eye(8), "overlap": False}
    with pytest.raises(SaspError, match="overlaps the dataset"):
        sasp.split(frame, root / "a/split", folds=2, **options)
    assert sasp.split(frame, root / "split", folds=2, **options).status == "none_found"
