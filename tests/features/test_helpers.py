"""Helper processes change no result, whatever becomes of them."""

import os
import subprocess
import sys
from concurrent.futures import wait

import psutil
import pytest

from sasp_core import read_dataset
from sasp_core.features import helpers
from sasp_core.features.extract import extract
from sasp_core.search.pixels import findings
from sasp_core.search.pixels.overlaps import find_overlaps
from sasp_core.settings import FeatureOptions
from sasp_core.storage import cache
from tests.builders import own_vectors, photo, write


@pytest.fixture
def root(tmp_path, own_cache):
    grounds = [photo(at, (480, 240)) for at in range(12)]
    views = {f"{at}-{x}.png": one.crop((x, 0, x + 320, 240)) for at, one in enumerate(grounds) for x in (0, 70, 140)}
    return write(tmp_path / "set", views)


def use_helpers(monkeypatch):
    """From the first pair on."""
    share = helpers.Helpers.share

    def once_started(self, items):
        share(self, items[:1])
        wait(self._started)
        return share(self, items)

    monkeypatch.setattr(helpers, "_WORTH_STARTING", 1)
    monkeypatch.setattr(helpers, "cores", lambda most: 2)
    monkeypatch.setattr(helpers, "_FEWEST", 2)
    monkeypatch.setattr(helpers.Helpers, "share", once_started)


def features_of(root):
    return extract(read_dataset(root), FeatureOptions(**own_vectors(root)))


def found_in(features):
    rows = features.contents
    found = find_overlaps(findings.Contents(features.sha256[rows], lambda some: features.sketches(rows[some])))
    return [one.to_bytes() for one in features.sketches(rows)], [column.tolist() for column in vars(found).values()]


@pytest.fixture
def expected(root):
    found = found_in(features_of(root))
    assert len(found[1][0]) >= 24
    cache.clear()
    return found


def test_helpers_find_the_same_overlaps(root, expected, monkeypatch):
    use_helpers(monkeypatch)
    monkeypatch.setattr(findings, "_examine", None)  # so that no work can be done here
    assert found_in(features_of(root)) == expected


def test_what_killed_helpers_leave_is_done_here(root, expected, monkeypatch):
    use_helpers(monkeypatch)
    monkeypatch.setattr(findings, "_examine_cached", lambda pairs: pairs and os._exit(1))
    assert found_in(features_of(root)) == expected


def test_a_system_that_refuses_processes_does_without(root, expected, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    use_helpers(monkeypatch)
    monkeypatch.setattr("joblib.externals.loky.ProcessPoolExecutor", refuse)
    assert found_in(features_of(root)) == expected


def test_sketches_that_the_cache_has_lost_are_made_again(root, expected, monkeypatch):
    features = features_of(root)
    use_helpers(monkeypatch)
    contents = findings.Contents(features.sha256, features.sketches)
    cache.clear()
    with contents.examining() as examine:
        assert examine([(0, 1, 0)])[0]


@pytest.mark.parametrize("ending", ["", "os._exit(0)"])
def test_helpers_run_no_script_again_import_nothing_from_the_working_folder_and_end_with_it(tmp_path, ending):
    script = f"""
import os
import time
from sasp_core.features import helpers
helpers.cores, helpers._FEWEST = lambda most: 2, 2
with helpers.Helpers(lambda _: os.getpid()) as some:
    while not (answers := some.share(range(1000))):
        time.sleep(0.1)
    print(answers[0], flush=True)
    {ending}
"""
    write(tmp_path, {"script.py": script, "set/joblib.py": "print('a dataset')", "set/multiprocessing.py": "print(1)"})
    command = [sys.executable, "../script.py"]
    done = subprocess.run(command, cwd=tmp_path / "set", capture_output=True, text=True, timeout=120)
    helper = int(done.stdout)  # the pipe closes only when all have ended
    assert ending or not (done.stderr or psutil.pid_exists(helper))
