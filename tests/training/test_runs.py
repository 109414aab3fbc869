"""Stopping, naming and deleting runs. Nothing here has to finish an epoch."""

import json
import os
import time

import psutil
import pytest

from sasp_core import read_dataset
from sasp_core.settings import Settings, TrainOptions
from sasp_core.storage.files import write_json
from sasp_core.storage.folders import home_folder
from sasp_core.training.arms import create_comparison
from sasp_core.training.runs import identity, launch
from tests.builders import shapes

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
