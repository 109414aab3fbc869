"""What a CI job, a second dataset and the user's own code rely on."""

import json
import re

import numpy as np
import pytest

import sasp_core
from sasp_core import SaspError
from tests.builders import ROOT, own_vectors, photo, sasp, write
from tests.manual import python_of


def pets(root, numbers, folder=""):
    return write(root, {f"{folder}{('cat', 'dog')[at % 2]}/p{at}x.png": photo(at, (32, 24)) for at in numbers})


def test_a_stale_split_fails_and_names_the_files(tmp_path):
    root, split = pets(tmp_path / "set", range(12)), tmp_path / "split"
    options = ["--no-overlap", "--embeddings", own_vectors(root)["embeddings"]]
    made = json.loads(sasp("split", root, "--out", split, "--folds", 2, "--json", *options).stdout)
    assert made["folds"] == {"fold1": 6, "fold2": 6} and not sasp_core.audit(root, split, overlap=False).stale
    own_vectors(pets(root, [12]))
    for given in (split, write(tmp_path, {"table.csv": (split / "folds.csv").read_text()}) / "table.csv"):
        done = sasp("audit", root, "--split", given, "--json", *options)
        assert done.returncode == 2 and "cat/p12x.png" in done.stderr
        assert json.loads(done.stdout)["uncovered"] == ["./cat/p12x.png"]
    sasp_core.extend(split, out=split, overwrite=True)
    assert sasp("audit", root, "--split", split, *options).returncode == 0
    assert re.fullmatch(r"sasp \d+\.\d+\.\d+\n", sasp("--version").stdout)


@pytest.mark.parametrize("shape", [{"folds": 3, "test": 0.3}, {"ratios": (50, 20, 30)}])
def test_a_test_set_stays_frozen(tmp_path, shape):
    root = pets(tmp_path / "set", range(20))
    old = sasp_core.split(root, overlap=False, **shape, **own_vectors(root))
    test = [image for image, fold in old.folds.items() if fold == "test"]
    write(pets(root, range(20, 50)), {"cat/copyx.png": (root / test[0]).read_bytes(), test[1]: photo(99, (32, 24))})
    own_vectors(root)
    new = sasp_core.extend(old).split.folds
    assert [image for image, fold in new.items() if fold == "test"] == test
    assert [image for image, fold in new.items() if fold == "dropped"] == ["./cat/copyx.png"]


def test_two_datasets_are_linked_by_pixels_and_not_by_names(tmp_path):
    ground = photo(50, (400, 240))
    files = {f"{side}/data/frame_{at:03}.jpg": 20 * (side == "a") + at for side in "ab" for at in range(8)}
    files |= {"a/data/left.jpg": ground.crop((0, 0, 300, 240)), "b/data/x/right.jpg": ground.crop((100, 0, 400, 240))}
    write(tmp_path, files | {"b/data/labels.json": "not read"})
    found = sasp_core.audit(tmp_path / "a/data", against=tmp_path / "b/data", out=tmp_path / "out")
    assert [row[:5] for row in found.leak_rows()] == [("./left.jpg", "test", "./x/right.jpg", "train", "overlap")]
    assert (
        found.summary["held_out"] == 9 and "training images in pairs.csv" in (tmp_path / "out/report.html").read_text()
    )
    assert sasp_core.audit(tmp_path / "a/data", against=tmp_path / "a/..").summary["folds"] == {"train": 9, "test": 9}
    for mistake, cause in (
        ({"against": tmp_path / "a/data"}, "Both datasets"),
        ({"against": tmp_path / "b", "out": tmp_path / "b/out"}, "never writes"),
    ):
        with pytest.raises(SaspError, match=cause):
            sasp_core.audit(tmp_path / "a/data", **mistake)


def test_an_export_can_score_each_source_once(tmp_path):
    names = [f"{('cat', 'dog')[at % 2]}/s{at}_jpg.rf.{copy}{at}.jpg" for at in range(8) for copy in "abc"]
    root = write(tmp_path / "set", {name: photo(at, (32, 24)) for at, name in enumerate(names)})
    made = sasp_core.split(root, folds=2, overlap=False, **own_vectors(root))
    for folder in sasp_core.export_split(made, "folders", tmp_path / "out", one_per_source=True).folders:
        sources = {part: [path.name[:2] for path in folder.glob(f"{part}/*/*")] for part in ("train", "val")}
        assert (len(sources["train"]), len(sources["val"]), len({*sources["train"], *sources["val"]})) == (12, 4, 8)
    assert len(json.loads((tmp_path / "out/export.json").read_text())["copies_not_scored"]) == 16


def test_every_result_has_a_short_repr(tmp_path):
    root = pets(pets(tmp_path / "set", range(40), "train/"), range(40, 60), "val/")
    options = {"overlap": False, **own_vectors(root)}
    made, ladder = sasp_core.split(root, **options), sasp_core.ladder(root, **options)
    results = [made, made.dataset, ladder, ladder.rungs[0], sasp_core.audit(root, **options), sasp_core.extend(made)]
    assert all(len(repr(one)) < 250 for one in [*results, sasp_core.export_split(made, "folders", tmp_path / "out")])


def test_the_recipes_give_the_splits_own_folds(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    root = pets(tmp_path / "set", range(20))
    folds = sasp_core.split(root, "split", folds=2, test=0.2, overlap=False, **own_vectors(root)).folds
    exec(python_of(ROOT / "docs/recipes.md"), made := {})
    wanted = sorted(str(root / image) for image, fold in folds.items() if fold == "fold1")
    assert made["val_set"].paths == wanted and made["images"].shape == (8, 3, 224, 224)
    assert [row["image"].filename for row in made["parts"]["validation"]] == wanted and len(made["train_set"]) == 8
    assert len(made["scores"]) == 2 and np.isfinite(made["scores"]).all()
    assert dict(made["split"].to_frame()[["image", "fold"]].to_numpy()) == folds
