"""The results of `sasp duplicates`, and the other places that tell of copies whose labels disagree."""

import csv
import json

import pandas as pd
import pytest

import sasp_core
from tests.builders import own_vectors, photo, sasp, snapshot, write


@pytest.fixture
def pets(tmp_path):
    files = {
        f"{part}/{kind}/{at}.jpg": 10 * at + len(part) + 100 * (kind == "cat")
        for part in ("train", "test")
        for kind in ("cat", "dog")
        for at in range(4)
    }
    copies = {"train/cat/a&b.jpg": 1, "train/dog/b.jpg": 1, "train/dog/c.jpg": 1}
    return write(
        tmp_path / "pets", files | copies | {"train/cat/big.png": 2, "test/cat/small.png": photo(2).resize((80, 60))}
    )


def test_the_command_writes_the_sets_and_says_the_conflicts(pets, tmp_path):
    before, out = snapshot(pets), tmp_path / "out"
    done = sasp("duplicates", pets, "--out", out)
    assert done.returncode == 0 and "3 of 21 images are spare copies" in done.stdout
    assert "./train/cat/a&b.jpg (cat) against ./train/dog/b.jpg (dog)" in done.stdout
    header, *rows = csv.reader((out / "duplicates.csv").read_text().splitlines())
    assert header == ["image", "set", "keep", "labels_agree"] and len({row[1] for row in rows}) == 2
    assert sorted((image, keep, agree) for image, _, keep, agree in rows) == [
        ("./test/cat/small.png", "true", "true"),
        ("./train/cat/a&b.jpg", "false", "false"),
        ("./train/cat/big.png", "false", "true"),
        ("./train/dog/b.jpg", "true", "false"),
        ("./train/dog/c.jpg", "false", "false"),
    ]
    report = (out / "report.html").read_text(encoding="utf-8")
    assert report.count("<img") == 5 and report.index("a&amp;b.jpg") < report.index("small.png")
    assert snapshot(pets) == before and "--overwrite" in sasp("duplicates", pets, "--out", out).stderr
    again = sasp("duplicates", pets, "--out", out, "--overwrite", "--json")
    assert json.loads(again.stdout) == json.loads((out / "duplicates.json").read_text())


def test_no_copies_is_a_result_too_and_none_goes_into_the_dataset(tmp_path):
    root = write(tmp_path / "set", {"a.jpg": 0})
    assert sasp_core.duplicates(root, tmp_path / "out").headline == "No copies were found among 1 image."
    assert (tmp_path / "out/duplicates.csv").read_text() == "image,set,keep,labels_agree\n"
    with pytest.raises(sasp_core.SaspError, match="never writes"):
        sasp_core.duplicates(root, root / "out")


def test_a_frame_gets_its_own_rows_back(tmp_path):
    root = write(tmp_path / "set", {"a.jpg": 0, "b.jpg": 1, "c.png": photo(0).resize((80, 60))})
    paths = [str(root / name) for name in ("c.png", "b.jpg", "a.jpg")]
    frame = pd.DataFrame({"path": paths, "kind": ["cat", "cat", "dog"]}, index=[7, 8, 9])
    found = sasp_core.duplicates(frame, image_column="path", class_column="kind")
    assert "1 set, 1 with labels that disagree; 1 spare" in repr(found)
    expected = {"image": paths, "set": [0, -1, 0], "keep": [False, True, True], "labels_agree": [False, True, False]}
    pd.testing.assert_frame_equal(found.to_frame(), pd.DataFrame(expected, frame.index), check_dtype=False)


def test_an_audit_says_and_draws_the_conflicts(pets, tmp_path):
    done = sasp(
        "audit", pets, "--no-overlap", "--embeddings", own_vectors(pets)["embeddings"], "--out", tmp_path / "out"
    )
    assert "Copies whose labels disagree" in done.stdout and "a&b.jpg (cat) against" in done.stdout
    section = (tmp_path / "out/report.html").read_text(encoding="utf-8").partition("Copies whose labels disagree")[2]
    assert "<img" in section and "a&amp;b.jpg (cat)" in section


def test_an_export_keeps_the_commonest_label_and_says_so(pets, tmp_path):
    made = sasp_core.split(pets / "train", folds=2, overlap=False, **own_vectors(pets / "train"))
    done = sasp_core.export_split(made, "folders", tmp_path / "out", one_per_source=True)
    assert any("./dog/b.jpg (dog) against ./cat/a&b.jpg (cat)" in note for note in done.notes)
    document = json.loads((tmp_path / "out/export.json").read_text())
    assert document["copies_not_scored"] == ["./cat/a&b.jpg", "./dog/c.jpg"] and len(document["label_conflicts"]) == 1
