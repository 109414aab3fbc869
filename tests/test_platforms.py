"""What Windows and macOS do differently, acted out with fakes."""

from pathlib import Path

import psutil
import pytest

from sasp_core import SaspError
from sasp_core.training.runs import History, Run


@pytest.mark.parametrize("refusals", [2, 99])
def test_a_history_that_is_being_replaced_is_read_a_moment_later(tmp_path, monkeypatch, refusals):
    run, history, read, calls = Run(tmp_path), History([1.0], ["all"]), Path.read_bytes, []
    run.save_history("val", history)

    def locked(path):
        calls.append(path)
        if len(calls) <= refusals:
            raise PermissionError(13, "Permission denied")
        return read(path)

    monkeypatch.setattr(Path, "read_bytes", locked)
    if refusals == 2:
        assert run.history("val") == history
    else:
        with pytest.raises(SaspError, match="Permission denied"):
            run.history("val")


def test_a_run_stays_alive_while_the_boot_time_drifts(tmp_path, monkeypatch):
    monkeypatch.setattr(psutil, "LINUX", False)
    run, boot = Run(tmp_path), psutil.boot_time()
    run.set_state("running")
    monkeypatch.setattr(psutil, "boot_time", lambda: boot + 3600)
    assert run.status.state == "running"
    monkeypatch.setattr(psutil.Process, "create_time", lambda _: boot)  # its number has gone to another process
    assert run.status.state == "failed"
