"""Stopping, naming and deleting runs. Nothing here has to finish an epoch."""

import json
import os
import shutil
import time

import psutil
import pytest

from sasp_core import SaspError, read_dataset, split
from sasp_core.cli import training as commands
from sasp_core.settings import Settings, TrainOptions
from sasp_core.storage.files import write_json
from sasp_core.storage.folders import home_folder
from sasp_core.training.arms import create_comparison
from sasp_core.training.deleting import delete
from sasp_core.training.liveness import identity
from sasp_core.training.names import rename, runs_folder
from sasp_core.training.planning import create_run
from sasp_core.training.runs import Run, launch
from tests.builders import FIXTURES, shapes, snapshot, tree, write

TINY = TrainOptions(model="yolov8n.yaml", imgsz=64, batch=8, epochs=2)


def wait_for(condition):
    while not condition():
        time.sleep(0.02)


def process_of(run):
    return psutil.Process(json.loads((run.folder / "status.json").read_text())["process"][0])


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs") / "set"
    return root, shapes(root, 60)


@pytest.fixture
def comparison(source, tmp_path):
    root, options = source
    return create_comparison(read_dataset(root), Settings(**options), TINY.but(equal=True), tmp_path / "out", seeds=1)


def test_a_stop_shows_at_once_needs_no_batch_and_leaves_the_other_arms_going(comparison):
    first, second, third, fourth = comparison.runs
    write_json(ticket := home_folder() / "queue" / "0.json", identity(os.getpid()))  # which holds up the queue
    launch(comparison.runs)
    process = process_of(first)
    third.stop()
    wait_for(lambda: third.status.state == "stopped")
    assert first.status.state == "queued" and process_of(first) == process
    ticket.unlink()
    wait_for(lambda: first.status.state == "running")
    process.suspend()
    first.stop()
    assert first.status.state == "stopping" and first.status.is_active
    process.resume()
    wait_for(lambda: second.status.state == "running")
    assert [run.status.state for run in (first, third, fourth)] == ["stopped", "stopped", "queued"]
    for run in (second, fourth):
        run.stop()
    wait_for(lambda: not any(run.status.is_active for run in comparison.runs))
    assert {run.status.state for run in comparison.runs} == {"stopped"} and not first.history("val")


def test_a_run_resumes_with_another_device_and_other_workers(source, tmp_path, monkeypatch):
    made, spawned = split(source[0], folds=2, **source[1]), []
    run = create_run(made, tmp_path / "run", TINY.but(eta=0, device="cuda:3"))
    monkeypatch.setattr("sasp_core.training.runs.spawn", spawned.extend)
    monkeypatch.setattr(commands, "_watch", lambda run, detach: None)
    commands.resume(run.folder, device="cpu", workers=0)
    commands.resume(run.folder)
    assert [(one.options.device, one.options.workers) for one in spawned] == [("cpu", 0)] * 2
    assert create_run(made, run.folder, TINY.but(eta=0, workers=3)).options == run.options.but(device="auto", workers=3)
    with pytest.raises(SaspError, match="from 0 to 128"):
        commands.resume(run.folder, workers=-1)
    run.set_state("running")
    with pytest.raises(SaspError, match="Stop it first"):
        commands.resume(run.folder, workers=1)


def test_a_run_has_a_readable_name_that_can_change(source, tmp_path):
    made = split(source[0], folds=2, **source[1])
    run = create_run(made, runs_folder() / "2026-01-01_ERM", TINY.but(eta=0), ["fold1"])
    assert run.title == "Ordinary training, yolov8n, fold1" and run.about["Method"] == "Ordinary training"
    assert create_run(made, tmp_path / "baseline", TINY.but(eta=0)).title == "baseline"
    rename(run.folder, " ../<b>é汉\n 2 ")
    for name in ("", " \n", "x" * 81):
        with pytest.raises(SaspError, match="1 to 80 characters"):
            rename(run.folder, name)
    assert Run(run.folder).title == "../<b>é汉 2"


def test_deleting_refuses_an_active_run_and_an_arm_and_spares_what_is_not_ours(comparison, source):
    arm, before = comparison.runs[2], snapshot(source[0])
    rename(comparison.folder, "Mine")
    assert arm.title == "Mine: SASP split, equal groups, seed 0"
    with pytest.raises(SaspError, match="whole comparison"):
        delete(arm)
    arm.set_state("running")
    with pytest.raises(SaspError, match="Stop it first"):
        delete(comparison)
    arm.set_state("stopped")
    (arm.folder / "val" / "data").mkdir()
    (arm.folder / "val" / "data" / "images").symlink_to(source[0] / "images")
    mine = {"notes.txt": "mine", "seed0-sasp-erm/val/plot.txt": "mine", "seed0-sasp-cdro/split/folds.csv": "edited"}
    write(comparison.folder, mine)
    assert delete(comparison) == sorted(mine)
    assert {name for name, content in tree(comparison.folder).items() if content is not None} == set(mine)
    assert snapshot(source[0]) == before and not arm.folder.exists()


def test_a_run_of_the_first_release_is_named_and_deleted():
    run = Run(shutil.copytree(FIXTURES / "v1" / "run", runs_folder() / "old"))
    assert run.title == "CDRO, yolov8n, fold1"
    assert delete(run) == [] and not run.folder.exists()
