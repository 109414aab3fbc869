"""What Windows and macOS do differently, acted out with fakes."""

import os
import shutil
from collections import Counter
from pathlib import Path

import psutil
import pytest

from sasp_core import SaspError
from sasp_core.storage.guard import check_apart
from sasp_core.storage.ledger import ResultKind
from sasp_core.storage.results import writing
from sasp_core.training.runs import History, Run
from tests.builders import write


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


@pytest.mark.parametrize("out", ["Wheat/x", "WHEAT", "Photos/x"])
def test_another_spelling_of_the_dataset_is_refused_only_where_it_is_the_same_folder(tmp_path, monkeypatch, out):
    dataset, stat = write(tmp_path, {"wheat/a.txt": "a", "photos/b.txt": "b"}) / "wheat", Path.stat
    if (tmp_path / "WHEAT").exists():
        pytest.skip("this file system ignores case")
    (dataset / "more").symlink_to(tmp_path / "photos")
    check_apart(tmp_path / out, dataset)

    def ignoring_case(path, **options):
        return stat(tmp_path / os.path.relpath(path, tmp_path).lower(), **options)

    monkeypatch.setattr(Path, "stat", ignoring_case)
    with pytest.raises(SaspError, match="overlaps the dataset"):
        check_apart(tmp_path / out, dataset)
    with pytest.raises(SaspError, match="which this command reads"):
        check_apart(tmp_path / "Photos", None, [tmp_path / "photos" / "b.txt"])
    check_apart(tmp_path / "Wheat2", dataset)


def test_a_result_is_published_and_replaced_although_a_scanner_holds_each_file_for_a_moment(tmp_path, monkeypatch):
    tries = Counter()

    def held(step):
        def second_time(path, *arguments):
            tries[step, path] += 1
            if tries[step, path] % 2:
                raise PermissionError(13, "The file is being used by another process")
            return step(path, *arguments)

        return second_time

    monkeypatch.setattr(Path, "rename", held(Path.rename))
    monkeypatch.setattr(shutil, "rmtree", held(shutil.rmtree))
    for text in ("first", "second"):
        with writing(tmp_path / "out", ResultKind("export", "data.yaml"), dataset=None, overwrite=True) as output:
            output.add({"data.yaml": text})
        assert (tmp_path / "out" / "data.yaml").read_text() == text
    assert sorted(path.name for path in tmp_path.rglob("*")) == [".sasp-export", "data.yaml", "out"]
