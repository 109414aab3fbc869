"""Real Ultralytics on tiny images."""

import json
import os
import subprocess
import sys
import time
from dataclasses import asdict

import numpy as np
import psutil
import pytest
from PIL import Image

from sasp_core import SaspError, audit, compare, read_dataset, split, train
from sasp_core.reports.run_report import report_files
from sasp_core.scores.measures.detection import scores
from sasp_core.settings import TrainOptions
from sasp_core.storage.files import write_json
from sasp_core.training.groups import make_groups
from sasp_core.training.models import model_file
from sasp_core.training.planning import create_run
from sasp_core.training.results import open_results, predictions_of
from sasp_core.training.runs import Run, follow, launch
from sasp_core.training.scoring import score_model
from tests.builders import sasp, shapes, snapshot, write

TINY = {"quick": True, "imgsz": 64, "batch": 8}


def wait_for(condition):
    while not condition():
        time.sleep(0.02)


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    """A run with loader workers and mosaic, on groups of 200 and 10 that start at equal probability."""
    folder = tmp_path_factory.mktemp("watched")
    made = split(folder / "set", ratios=(70, 20, 10), **shapes(folder / "set", 300))
    options = TrainOptions.among(TINY).but(batch=16, epochs=7, phases=2, mosaic=True, workers=2, eta=1)
    run, rows = create_run(made, folder / "run", options), made.partition.rows("train")
    names = np.where(np.isin(np.arange(300), rows[:10]), "small", "large")
    write_json(
        run.folder / "val" / "groups.json",
        asdict(make_groups("groups", rows, names, np.zeros(300, int), np.eye(300), 0)),
    )
    subprocess.run(
        [sys.executable, "-m", "tests.inside_trainer", run.folder],
        env=os.environ | {"ULTRALYTICS_API_KEY": "x"},
        check=True,
    )
    return made, run.history("val"), json.loads((run.folder / "seen.json").read_text())


def test_the_tiles_drawn_match_the_probabilities_from_the_first_epoch_of_a_phase(watched):
    made, history, seen = watched
    small = made.partition.rows("train")[:10]
    assert (
        seen["workers"] == 2
        and history.epochs[0]["probability"] == [0.5, 0.5]
        and history.epochs[3]["probability"][1] < 0.2
    )
    for epoch, loaded in zip(history.epochs[:-1], seen["loaded"], strict=False):
        assert len(loaded) == 4 * len(made.partition.rows("train"))
        assert (
            np.isin(loaded, small).mean()
            == pytest.approx(epoch["probability"][1], abs=0.05)
            == pytest.approx(epoch["drawn"][1], abs=0.05)
        )


def test_the_last_phase_draws_each_image_once_and_unaugmented(watched):
    made, history, seen = watched
    assert [epoch["phase"] for epoch in history.epochs] == [1, 1, 1, 2, 2, 2, None]
    assert seen["untouched"] == [False] * 6 + [True]
    assert sorted(seen["loaded"][-1]) == made.partition.rows("train").tolist()
    assert history.epochs[-1]["rate"] < history.epochs[-2]["rate"] and history.delivered == 7


def test_no_held_out_image_is_drawn_or_scored_for_difficulty(watched):
    made, _, seen = watched
    assert seen["scored"] and set(seen["scored"]).union(*seen["loaded"]) <= set(made.partition.rows("train").tolist())


def test_our_map_is_ultralytics_own(watched):
    seen = watched[2]
    assert seen["theirs"][-1][0] > 0.3
    assert np.array(seen["ours"]) == pytest.approx(np.array(seen["theirs"]), abs=1e-5)


def test_training_makes_no_network_request(watched):
    assert watched[2]["requests"] == []


def test_two_folds_train_and_report_without_touching_a_read_only_source(tmp_path):
    root = tmp_path / "set"
    options = shapes(root, 64)
    for at, path in enumerate(sorted(root.glob("images/*"))):  # a batch is padded to its images' shapes
        Image.open(path).resize([(64, 64), (96, 48), (60, 90)][at % 3]).save(path)
    for path in root.glob("labels/*1x.txt"):
        path.write_text(f"{path.read_text()}\n" * 2)
    made = split(root, tmp_path / "split", folds=2, **options)
    before = snapshot(root)
    for path in (root, *root.rglob("*")):
        path.chmod(0o555)
    done = sasp(
        "train", tmp_path / "split", "--out", tmp_path / "run", "--quick", "--imgsz", 64, "--batch", 4, "--epochs", 12
    )
    assert done.returncode == 0 and "spread" in done.stdout, done.stderr
    run = Run(tmp_path / "run")
    by_fold = [run.result["folds"][fold]["val_map50"] for fold in run.folds]
    assert min(by_fold) > 0.3 and run.result["val_map50"] == pytest.approx(np.mean(by_fold))
    for one in made.partition.rounds():
        assert json.loads((run.folder / one.name / "groups.json").read_text())["rows"] == one.train.tolist()
    assert sorted(predictions_of(run, "val").images) == list(range(64))
    assert snapshot(root) == before
    files = report_files(open_results(run))
    assert "class,red" in files["slices.csv"] and "No scored image has a proven link" in files["report.html"]
    scored = score_model(audit(root, made).existing, run.folder / "fold1" / "weights.pt", fold="fold1")
    assert scored.effect.clean.images == 32 and scored.outcomes.predictions.correct[:, 0].sum() > 16
    assert "did not train on these" in scored.notes[-1]
    assert scores(scored.outcomes.predictions) == pytest.approx(
        {name: run.result["folds"]["fold1"][f"val_{name}"] for name in ("map50", "map50_95")}, abs=1e-4
    )
    assert (
        "trained on 32 of the 32"
        in score_model(audit(root, made).existing, run.folder / "fold1/weights.pt", fold="fold2").notes[-1]
    )


def test_a_run_resumes_after_a_stop_and_a_kill_and_an_early_stop_enters_the_last_phase(tmp_path):
    root = tmp_path / "set"
    made = split(root, folds=2, **shapes(root, 48, classify=True))
    out = tmp_path / "Ana's run"
    run = train(made, out, folds=["fold1"], wait=False, **TINY, epochs=100, patience=12, phases=20)
    wait_for(lambda: run.progress()[0] >= 2 or not run.status.is_active)
    run.stop()
    wait_for(lambda: not run.status.is_active)
    assert run.status.state == "stopped" and not run.result
    launch([run])
    wait_for(lambda: run.history("fold1").epochs[-1]["phase"] is None or not run.status.is_active)
    psutil.Process(json.loads((run.folder / "status.json").read_text())["process"][0]).kill()
    wait_for(lambda: not run.status.is_active)
    assert run.status.state == "failed" and "killed" in run.status.cause
    earlier = run.history("fold1")
    history = train(made, out, folds=["fold1"], **TINY, epochs=100, patience=12, phases=20).history("fold1")
    assert history.epochs[: len(earlier.epochs)] == earlier.epochs
    assert [epoch["phase"] for epoch in history.epochs[history.stopped_at :]] == [None] * 15 and history.stopped_at < 85
    assert [epoch["epoch"] for epoch in history.epochs] == list(range(1, history.stopped_at + 16))
    assert run.result["val_accuracy"] > 0.7 and history.delivered > history.stopped_at
    scored = score_model(audit(root, made).existing, out / "fold1" / "weights.pt", fold="fold1")
    ours, again = (
        one.confidence[np.argsort(one.row)] for one in (predictions_of(run, "val"), scored.outcomes.predictions)
    )
    assert scored.score == run.result["val_accuracy"] and again == pytest.approx(ours, abs=1e-5)


def test_a_run_refuses_a_changed_dataset_and_shows_why(tmp_path):
    root = tmp_path / "set"
    run = create_run(split(root, **shapes(root)), tmp_path / "run", TrainOptions.among(TINY).but(eta=0))
    write(root, {"labels/dark-0x.txt": "1 0.5 0.5 0.1 0.1"})
    launch([run])
    with pytest.raises(SaspError, match=r"with other labels: \./images/dark-0x\.png"):
        follow([run])


def test_weights_that_cannot_be_fetched_fail_the_run_with_the_alternatives(tmp_path, offline):
    root = tmp_path / "set"
    made = split(root, **shapes(root))
    with pytest.raises(SaspError, match=r"yolov8n\.pt could not be downloaded.*local checkpoint.*yolov8n\.yaml"):
        train(made, tmp_path / "run", eta=0)


def test_model_names(tmp_path):
    assert [model_file(name, "detect") for name in ("YOLOv10x", "yolov5xu.pt", "yolov5xu.yaml")] == [
        "yolov10x.pt",
        "yolov5xu.pt",
        "yolov5x.yaml",
    ]
    assert model_file("yolov8n.pt", "classify") == "yolov8n-cls.pt"
    with pytest.raises(SaspError, match="neither a file"):
        model_file(str(tmp_path / "gone.pt"), "detect")


def test_compare_shares_one_test_set_and_resumes(tmp_path):
    root = tmp_path / "set"
    options = (
        shapes(root, 60)
        | TINY
        | {
            "epochs": 3,
            "mosaic": True,
            "equal": True,
            "seeds": 1,
            "group_pattern": r"(light-1)\dx",
            "test_groups": ["light-1"],
        }
    )
    found = compare(root, tmp_path / "out", **options)
    tests = [sorted(predictions_of(run, "test").images) for run in found.runs]
    assert tests[0] == tests[1] == tests[2] and all("light-1" in read_dataset(root).images[row] for row in tests[0])
    assert [run.options.method for run in found.runs] == ["ERM", "ERM", "Equal groups", "CDRO"]
    plain, equal, weighted = (run.history("val") for run in found.runs[1:])
    assert [epoch["loss"] for epoch in plain.epochs] == [epoch["loss"] for epoch in weighted.epochs]
    assert weighted.verdict.startswith("After epoch 1") and "changed nothing" in found.conclusion
    assert equal.epochs[0]["probability"] == [0.5, 0.5] != weighted.epochs[0]["probability"]
    assert all("inconclusive" in row["Test mAP50"] for row in found.table()[4:]) and "group=light-1" in found.caption
    before = snapshot(tmp_path / "out")
    compare(root, tmp_path / "out", **options)
    assert snapshot(tmp_path / "out") == before
