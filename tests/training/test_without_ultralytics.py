"""Without Ultralytics, or with another release of it, all else works, and what needs it says so."""

import os
import subprocess
import sys

import pytest
from playwright.sync_api import expect

import sasp_core
from sasp_core import SaspError
from sasp_core.settings import TrainOptions
from sasp_core.training.installed import TESTED
from sasp_core.training.planning import create_run
from sasp_core.training.runs import launch
from tests.browser import dashboard, url
from tests.builders import ROOT
from tests.pages import SLOW, needs_chromium

HOW = f"not installed. Install it with: pip install ultralytics-opencv-headless=={TESTED}"
ALL_ELSE = """
import sys
from pathlib import Path

sys.modules.update(dict.fromkeys(["ultralytics", "thop", "matplotlib"]))  # the extra brings all these
import pandas as pd
import sasp_core as sasp
from sasp_core.dashboard.views import results, run_details, run_form, run_status

dataset = sasp.read_dataset(sys.argv[1])
sasp.audit(dataset, out="audit")
sasp.export_split(sasp.split(dataset, "split"), "yolo", "folds")
sasp.score(dataset, model=pd.DataFrame({"image": dataset.images, "loss": 0.5}), out="losses")
Path("boxes").mkdir()
for labels in (dataset.root / "labels/val").glob("*.txt"):
    Path("boxes", labels.name).write_text("".join(f"{row} 0.9\\n" for row in labels.read_text().splitlines()))
print(sasp.score(dataset, model="boxes", out="detections").score)
"""


@pytest.fixture
def missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "ultralytics", None)


@pytest.fixture
def another_release(tmp_path_factory, monkeypatch):
    (package := tmp_path_factory.mktemp("site") / "ultralytics").mkdir()
    (package / "__init__.py").write_text('__version__ = "8.0.1"\n')
    monkeypatch.delitem(sys.modules, "ultralytics", raising=False)
    monkeypatch.syspath_prepend(package.parent)
    monkeypatch.setenv("PYTHONPATH", str(package.parent), prepend=os.pathsep)


def test_only_the_train_extra_installs_it_at_the_tested_release():
    assert "ultralytics" not in (ROOT / "requirements.txt").read_text("utf-8")
    assert f"ultralytics-opencv-headless=={TESTED}\n" in (ROOT / "requirements-train.txt").read_text("utf-8")


def test_auditing_splitting_exporting_and_scoring_work_without_it(demo, tmp_path):
    done = subprocess.run([sys.executable, "-c", ALL_ELSE, demo], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert float(done.stdout) > 0.99


@pytest.mark.parametrize(("state", "message"), [("missing", HOW), ("another_release", "has Ultralytics 8.0.1")])
def test_training_is_refused_before_anything_is_written(state, message, request, demo, demo_split, tmp_path):
    request.getfixturevalue(state)
    with pytest.raises(SaspError, match=message):
        sasp_core.train(demo_split, tmp_path / "runs/one", quick=True)
    with pytest.raises(SaspError, match=message):
        sasp_core.compare(demo, tmp_path / "runs/all", quick=True)
    assert not list(tmp_path.iterdir())


def test_a_run_is_not_resumed_without_it(request, demo_split, tmp_path):
    run = create_run(sasp_core.read_split(demo_split), tmp_path / "run", TrainOptions(eta=0))
    request.getfixturevalue("missing")
    with pytest.raises(SaspError, match=HOW):
        launch([run])
    assert run.status.state == "new"


def test_a_checkpoint_is_refused_before_anything_is_written(missing, demo, tmp_path):
    with pytest.raises(SaspError, match=HOW):
        sasp_core.score(demo, model=tmp_path / "best.pt", out=tmp_path / "scores/one")
    assert not list(tmp_path.iterdir())


def test_a_checkpoint_that_another_release_cannot_run_names_that_release(another_release, demo, tmp_path):
    (tmp_path / "best.pt").touch()
    with pytest.raises(SaspError, match=r"(?s)could not be run.*has Ultralytics 8\.0\.1"):
        sasp_core.score(demo, model=tmp_path / "best.pt")


@needs_chromium
def test_the_train_page_says_how_to_install_it(page, demo, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['ultralytics'] = None\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    with dashboard(cwd=tmp_path) as address:
        page.goto(url(address, "Train", dataset=demo, use="own"))
        expect(page.get_by_text(HOW)).to_be_visible(timeout=SLOW)
        expect(page.get_by_role("link", name="Export the folds")).to_be_visible()
