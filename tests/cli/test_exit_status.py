"""Exit status 1 means leaks. Everything else that goes wrong gives 2, with the cause and the next step."""

import json
import os
import random
import shutil
import sqlite3
import subprocess
import sys

import numpy as np
import pytest

from sasp_core import SaspError, audit, read_split
from sasp_core.scores.measures.detection import Predictions
from sasp_core.storage import cache
from sasp_core.training.runs import Run
from tests.builders import FIXTURES, own_vectors, photo, sasp, write

V1 = FIXTURES / "v1"
AUDIT = "audit set --no-overlap --embeddings set-vectors.npz --out out"


@pytest.fixture
def here(tmp_path, monkeypatch):
    """A working folder with a dataset that does not leak."""
    files = {f"{part}/{at}x.png": photo(at, (24, 24)) for at, part in enumerate(["train", "train", "val"])}
    own_vectors(write(tmp_path / "set", files))
    monkeypatch.chdir(tmp_path)
    return tmp_path


def after(preparation, arguments, **options):
    """The command, in a process that runs some Python first."""
    script = f"import sys, os\n{preparation}\nfrom sasp_core.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments.split()], text=True, stderr=subprocess.PIPE, check=False, **options
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def test_only_a_leak_exits_with_1(here):
    assert sasp(*AUDIT.split()).returncode == 0
    shutil.copy(here / "set/train/0x.png", here / "set/val/2x.png")
    assert sasp(*AUDIT.split(), "--overwrite").returncode == 1


@pytest.mark.parametrize(
    ("path", "advice"), [("loop", "Correct the link"), ("~nobody-such/x", "Write the path in full")]
)
@pytest.mark.parametrize(
    "arguments",
    [
        "inspect {}",
        "inspect set --labels {}",
        "split set --out {}",
        "split set --out out --groups {}",
        "split set --out out --embedder {}",
        "audit set --out out --split {}",
        "export {} --out out",
        "stop {}",
    ],
)
def test_a_path_that_leads_nowhere_is_explained(here, arguments, path, advice):
    (here / "loop").symlink_to("loop")
    done = sasp(*arguments.format(path).split())
    assert (done.returncode, advice in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize("fault", ["1 / 0", "sys.exit(1)", "sys.exit('why')", "input()", "import missing_library"])
def test_a_bug_of_ours_does_not_pass_for_a_leak(here, fault):
    preparation = f"import sasp_core.dataset.reader as r\ndef fail(*_): {fault}\nr.list_files = fail"
    done = after(preparation, AUDIT, stdin=subprocess.DEVNULL)
    assert done.returncode == 2 and "Error: " in done.stderr


@pytest.mark.parametrize("arguments", [AUDIT, "inspect set --json", "--help"])
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_closed_pipe_exits_with_2(here, arguments, unbuffered):
    reading, writing = os.pipe()
    os.close(reading)
    done = after("", arguments, stdout=writing, env=os.environ | {"PYTHONUNBUFFERED": unbuffered})
    os.close(writing)
    assert done.returncode == 2 and "closed it early" in done.stderr


def test_every_missing_key_of_a_stored_split_is_named(tmp_path):
    path = shutil.copytree(V1 / "split", tmp_path / "split") / "split.json"
    document = json.loads(path.read_bytes())
    for key in document.keys() - {"group_tau", "imbalance_floor_cluster"}:  # a mended split of version 1 lacks these
        path.write_text(json.dumps({name: value for name, value in document.items() if name != key}))
        with pytest.raises(SaspError, match=rf"split\.json.*{key}.*Restore it"):
            read_split(path, V1 / "dataset")
    assert sasp("audit", V1 / "dataset", "--split", path, "--out", tmp_path / "out").returncode == 2


@pytest.mark.parametrize("name", ["run.json", "result.json", "fold1/history.json", "status.json"])
def test_a_damaged_file_of_a_run_is_named(tmp_path, name):
    run = Run(write(shutil.copytree(V1 / "run", tmp_path / "run"), {name: {"format_version": 1}}))
    with pytest.raises(SaspError, match=f"{name} is damaged"):
        _ = run.status, run.result, run.progress()


def flipped(content, count):
    rng = random.Random(0)
    for _ in range(count):
        damaged = bytearray(content)
        damaged[rng.randrange(len(content))] ^= 1 << rng.randrange(8)
        yield bytes(damaged)


def test_a_flipped_bit_in_stored_predictions_is_reported_or_harmless(tmp_path):
    expected, reported = Predictions.load(V1 / "run/fold1/val.npz"), 0
    for content in flipped((V1 / "run/fold1/val.npz").read_bytes(), 200):
        try:
            found = Predictions.load(write(tmp_path, {"val.npz": content}) / "val.npz")
        except SaspError as error:
            reported += "val.npz is damaged" in str(error)
        else:
            assert all(np.array_equal(vars(found)[name], values) for name, values in vars(expected).items())
    assert reported > 100


def test_a_flipped_bit_in_own_embeddings_is_reported_or_harmless(here):
    options = {"embeddings": "set-vectors.npz", "overlap": False}
    expected, reported = audit("set", **options).closest.cosine, 0
    for content in flipped((here / "set-vectors.npz").read_bytes(), 150):
        write(here, {"set-vectors.npz": content})
        try:
            assert audit("set", **options).closest.cosine == expected
        except SaspError:
            reported += 1
    assert reported > 100


def test_a_flipped_bit_in_the_cache_counts_as_absence(own_cache):
    cache.remembered("test", "key", lambda: {"a": np.arange(99), "b": np.ones(3)})
    path = cache.result_path("test", "key")
    assert cache.recall("test", "key")["a"].tolist() == list(range(99))
    for content in flipped(path.read_bytes(), 300):
        path.write_bytes(content)
        assert cache.recall("test", "key") is None


def test_a_damaged_cache_mends_itself_or_gives_advice_that_works(here, own_cache):
    with sqlite3.connect(own_cache / "features-v1.sqlite") as database:
        database.execute("CREATE TABLE features (other)")
    database.close()
    assert sasp(*AUDIT.split()).returncode == 0
    cache.clear()
    (own_cache / "features-v1.sqlite").mkdir()
    done = sasp(*AUDIT.split(), "--overwrite")
    assert done.returncode == 2 and "sasp cache --clear" in done.stderr
    assert [sasp("cache", "--clear").returncode, sasp(*AUDIT.split(), "--overwrite").returncode] == [0, 0]


def test_read_only_folders_get_advice_that_works(here, monkeypatch):
    """Permissions do not bind root, so the refusal is made by a hook."""
    hook = (
        "def refuse(event, args):\n"
        "    if event == 'os.mkdir' and '/locked' in str(args[0]): raise OSError(30, 'Read-only', args[0])\n"
        "sys.addaudithook(refuse)"
    )
    done = after(hook, AUDIT.replace("--out out", "--out locked/out"))
    assert done.returncode == 2 and "Choose a folder that you can write to" in done.stderr
    monkeypatch.setenv("SASP_CACHE", str(here / "locked"))
    done = after(hook, AUDIT)
    assert done.returncode == 2 and "Set SASP_CACHE" in done.stderr and "--clear" not in done.stderr
    monkeypatch.setenv("SASP_CACHE", str(here / "open"))
    assert after(hook, AUDIT).returncode == 0
