import csv
import itertools
import json

import numpy as np
import pytest

from sasp_core import SaspError, audit, split
from sasp_core.reports.audit_report import audit_files
from sasp_core.storage.tables import as_csv
from sasp_core.training.scoring import score_model
from tests.builders import own_vectors, photo, sasp, write

BOX = "0 0.5 0.5 0.5 0.5"


@pytest.mark.parametrize("order", list(itertools.permutations("abc")))
def test_a_lookalike_is_flagged_in_any_row_order(tmp_path, order):
    root = write(tmp_path / "set", {f"{name}.jpg": at for at, name in enumerate("abc")})
    angles = np.radians([dict(zip(order, (0, 15, 40), strict=True))[name] for name in "abc"])
    write(tmp_path, {"folds.csv": f"image,fold\n{order[0]},train\n{order[1]},train\n{order[2]},val"})
    found = audit(
        root, tmp_path / "folds.csv", cutoff=0.8, **own_vectors(root, np.column_stack([np.cos(angles), np.sin(angles)]))
    )
    assert (found.summary["lookalikes"], found.summary["leaks"]) == (1, 0)
    assert found.closest.cosine == pytest.approx([np.cos(np.radians(25))])


def test_one_image_in_two_folds_is_a_leak(tmp_path):
    files = {"images/a.jpg": 0, "images/b.jpg": 1, "images/c.jpg": 2, "labels/a.txt": BOX, "labels/c.txt": BOX}
    root = write(
        tmp_path / "set", files | {"train.txt": "images/a.jpg\nimages/b.jpg", "val.txt": "images/a.jpg\nimages/c.jpg"}
    )
    found = audit(root, **own_vectors(root))
    assert len(found.analysis.dataset) == 3
    assert found.leak_rows() == [("./images/a.jpg", "val", "./images/a.jpg", "train", "identical", 1)]


def test_leaks_into_training_lead_and_each_kind_of_evidence_is_named(tmp_path):
    ground = photo(0, (400, 240))
    files = {"train/a.jpg": ground.crop((0, 0, 300, 240)), "val/a2.jpg": ground.crop((100, 0, 400, 240))}
    files |= {
        "train/b.jpg": 1,
        "test/b2.jpg": 1,
        "val/c.jpg": 2,
        "test/c2.jpg": 2,
        "train/p7-x.jpg": 3,
        "val/p7-y.jpg": 4,
        "val/clean.jpg": 5,
    }
    files |= {"train/b.txt": BOX, "test/b2.txt": f"{BOX}\n1 0.2 0.2 0.1 0.1", "val/clean.txt": BOX}
    root = write(tmp_path / "set", files)
    found = audit(root, group_pattern=r"(p\d)-", **own_vectors(root))
    assert [(row[0], row[2], row[4]) for row in found.leak_rows()] == [
        ("./test/b2.jpg", "./train/b.jpg", "identical"),
        ("./test/c2.jpg", "./val/c.jpg", "identical"),
        ("./val/a2.jpg", "./train/a.jpg", "overlap"),
        ("./val/c.jpg", "./test/c2.jpg", "identical"),
        ("./val/p7-y.jpg", "./train/p7-x.jpg", "group"),
    ]
    assert found.verdict[0] == "3 of 6 held-out images leak into training." and found.verdict[2].startswith("Another 2")
    assert found.summary["label_disagreements"] == [["./test/b2.jpg", "./train/b.jpg"]]
    assert {"kind": "class", "name": "1", "total": 1, "missing_from": ["train", "val"]} in found.summary["missing"]


def test_names_stay_text_in_reports_and_tables(tmp_path):
    names = ["=1+1", "<img src=x onerror=alert(1)>", "![a](b)", "é汉"]
    files = {f"{part}/{name}.jpg": at for part in ("train", "val") for at, name in enumerate(names)}
    root = write(
        tmp_path / "set", files | {"classes.txt": "</script><b>x</b>", "train/=1+1.txt": BOX, "val/=1+1.txt": BOX}
    )
    out = write(tmp_path / "audit", audit_files(audit(root, **own_vectors(root))))
    page = (out / "report.html").read_text("utf-8")
    assert "<img src=x" not in page and "<b>x</b>" not in page and "&lt;img src=x" in page and "é汉" in page
    rows = list(csv.DictReader((out / "leaks.csv").read_text("utf-8").splitlines()))
    assert {row["image"] for row in rows} == {f"./val/{name}.jpg" for name in names}
    assert as_csv(["name", "score"], [["=1+1", "-0.5"]]) == "name,score\n'=1+1,-0.5\n"


def test_the_demo_leaks_as_its_truth_says_and_a_split_of_it_does_not(demo, demo_split, tmp_path):
    assert sasp("audit", demo, "--out", tmp_path / "own").returncode == 1
    line_of = {f"./{row['image']}": row["flight_line"] for row in csv.DictReader((demo / "truth.csv").open())}
    leaks = list(csv.DictReader((tmp_path / "own" / "leaks.csv").open()))
    assert all(line_of[row["image"]] == line_of[row["partner"]] for row in leaks)
    assert len(leaks) >= 0.9 * json.loads((tmp_path / "own" / "audit.json").read_text())["held_out"]
    assert sasp("audit", demo, "--split", demo_split, "--out", tmp_path / "ours").returncode == 0
    folds = csv.DictReader((demo_split / "folds.csv").open())
    assert len({(line_of[row["image"]], row["fold"]) for row in folds}) == len(set(line_of.values()))


def test_an_approximate_split_says_so(tmp_path):
    root = write(tmp_path / "set", {f"{at}x.png": photo(at, (24, 24)) for at in range(60)})
    made = split(root, search="approximate", overlap=False, **own_vectors(root))
    assert "approximate search" in made.record.exceptions and "inverted file" in made.record.notes[0]
    assert audit(root, made).status == "none_found"


@pytest.mark.parametrize("kind", ["text", "json"])
def test_saved_predictions_are_scored_apart_on_leaked_and_clean_images(tmp_path, kind):
    files = {f"train/t{at}x.png": photo(at, (32, 32)) for at in range(12)} | {
        f"val/v{at}x.png": photo(at, (32, 32)) for at in range(24)
    }
    root = write(tmp_path / "set", files | {name.replace("png", "txt"): BOX for name in files})
    found = audit(root, overlap=False, **own_vectors(root))
    is_right = {f"v{at}x": at < 15 for at in range(24)}
    saved = {
        f"text/{name}.txt": f"0 {0.5 if right else 0.1} 0.5 0.5 0.5 {0.5 + 0.4 * right}"
        for name, right in is_right.items()
    }
    results = [
        {"image_id": name, "category_id": 1, "bbox": [8 if right else 22, 8, 16, 16], "score": 0.5 + 0.4 * right}
        for name, right in is_right.items()
    ]
    effect = score_model(found.existing, write(tmp_path, saved | {"json": results}) / kind).effect
    assert (effect.leaked.images, effect.leaked.score, effect.clean.score) == pytest.approx((12, 1, 0.25), abs=0.01)
    assert 0.3 < effect.difference.interval[0] < 0.75 < effect.difference.interval[1]
    with pytest.raises(SaspError, match="save_conf"):
        score_model(found.existing, write(tmp_path, {"text/v0x.txt": BOX}) / "text")
