import json
import subprocess
import sys

import pytest

from tests.builders import own_vectors, sasp, write


def test_importing_and_inspecting_load_no_heavy_library(tmp_path):
    script = (
        "import sys, sasp_core, sasp_core.cli; assert 'numpy' not in sys.modules; "
        "sasp_core.read_dataset(sys.argv[1]); sasp_core.split; print(*sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, write(tmp_path, {"a.jpg": 0})], capture_output=True, text=True, check=True
    )
    assert not {"torch", "streamlit", "transformers", "ultralytics"} & set(done.stdout.split())


def test_inspect_prints_json(demo):
    found = json.loads(sasp("inspect", demo, "--json").stdout)
    assert (found["format"], found["images"], found["problems"], list(found["splits"])) == (
        "yolo",
        240,
        [],
        ["train", "val"],
    )
    assert 0 < 5 * found["classes"]["helipad"] < found["classes"]["building"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("inspect nowhere", "is not a folder"),
        ("split set --out out --folds 1", "from 2 to 100"),
        ("split set --out out --ratios 70,20,20", "add up to 110"),
        ("split set --out out --tau high", "τ must be"),
        ("split set --out out --group-pattern (", "not a regular expression"),
        ("split set --out set/out", "never writes"),
        ("split set --out out --embeddings set-vectors.npz", "3 images cannot fill 5 folds"),
        ("audit set --out out", "no split of its own"),
        ("export set --out out", "is not a split"),
        ("resume set", "is not a run"),
        ("demo set", "is not empty"),
    ],
)
def test_bad_input_exits_with_2_and_names_the_cause(tmp_path, arguments, cause):
    own_vectors(write(tmp_path / "set", {f"{at}.jpg": at for at in range(3)}))
    done = sasp(*arguments.split(), cwd=tmp_path)
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
    assert not (tmp_path / "out").exists()


def test_repair_shows_its_cost_and_writes_only_when_asked(demo, tmp_path):
    done = sasp("repair", demo, "--allow-uneven", cwd=tmp_path)
    assert "val → train" in done.stdout and "Nothing was written" in done.stdout and not any(tmp_path.iterdir())


def test_the_cache_shows_its_size_and_clears(tmp_path, own_cache):
    sasp("inspect", write(tmp_path, {"a.jpg": 0}))
    assert str(own_cache) in sasp("cache").stdout and any(own_cache.rglob("*.npz"))
    assert sasp("cache", "--clear").returncode == 0 and not any(own_cache.rglob("*.npz"))
