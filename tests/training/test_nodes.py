"""A run's folder and the queue, shared with another machine."""

import json
import os
import time

import psutil
import pytest

from sasp_core.storage.files import write_json
from sasp_core.storage.folders import home_folder
from sasp_core.training import runner, runs
from sasp_core.training.liveness import SILENCE_SECONDS, identity, this_machine
from sasp_core.training.runs import Run, launch

ELSEWHERE = {"state": "running", "cause": "", "process": [2**22 + 1, 1.0], "machine": "another"}


def silence(path):
    os.utime(path, (time.time() - SILENCE_SECONDS - 1,) * 2)


@pytest.mark.parametrize(
    ("news", "state"), [(lambda path: os.utime(path, (time.time() + 1,) * 2), "running"), (silence, "failed")]
)
def test_a_run_on_another_node_is_resumed_only_once_it_has_fallen_silent(tmp_path, monkeypatch, news, state):
    run, spawned = Run(tmp_path), []
    write_json(tmp_path / "status.json", ELSEWHERE)
    assert run.status.state == "running"
    monkeypatch.setattr(runs, "spawn", spawned.extend)
    monkeypatch.setattr(time, "sleep", lambda _: news(tmp_path / "status.json"))
    launch([run])
    assert run.status.state == state and spawned == [run] * (state == "failed")


def test_a_status_that_names_no_machine_is_judged_by_its_process(tmp_path):
    for process, state in ((identity(os.getpid()), "running"), (ELSEWHERE["process"], "failed")):
        write_json(tmp_path / "status.json", {"state": "running", "cause": "", "process": process})
        assert Run(tmp_path).status.state == state


def test_another_nodes_ticket_holds_nobody_up_and_stays_while_it_is_touched():
    queue = home_folder() / "queue"
    for name, machine in (("0-live", "another"), ("0-silent", "another"), ("0-dead", this_machine())):
        write_json(queue / f"{name}.json", [*ELSEWHERE["process"], machine])
    silence(queue / "0-silent.json")
    with runner._turn():
        assert len(list(queue.iterdir())) == 2
    assert [path.stem for path in queue.iterdir()] == ["0-live"]


@pytest.mark.parametrize("end", ["stopped", "taken over"])
def test_a_training_process_beats_until_it_is_stopped_or_its_run_is_taken_over(tmp_path, end):
    run, path = Run(tmp_path), tmp_path / "status.json"
    write_json(home_folder() / "queue" / "0.json", identity(os.getpid()))  # which holds up the queue
    launch([run])
    process = psutil.Process(json.loads(path.read_text())["process"][0])
    try:
        silence(path)
        while time.time() - path.stat().st_mtime > SILENCE_SECONDS:
            assert run.status.is_active
            time.sleep(0.05)
        run.stop() if end == "stopped" else write_json(path, ELSEWHERE)
        process.wait(120)
    finally:
        if process.is_running():
            process.kill()
    assert json.loads(path.read_text())["state"] == ("stopped" if end == "stopped" else "running")
