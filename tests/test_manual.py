"""The manual's examples run: today's, and those of every release's commands.md."""

import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import sasp_core
from sasp_core.cli import LeaksFound
from sasp_core.cli.app import app
from tests.builders import ROOT, sasp
from tests.manual import blocks_of, commands_in, commands_of, python_of

MANUALS = [ROOT / "docs/commands.md", *sorted(ROOT.glob("tests/fixtures/*/commands.md"))]
GUIDES = [ROOT / name for name in ("README.md", "docs/check.md", "docs/folds.md", "docs/failures.md")]
OTHERS = [page for page in sorted(ROOT.glob("docs/*.md")) if page not in MANUALS + GUIDES]


@pytest.mark.parametrize(
    ("commands", "python"), list({(commands_of(one), python_of(one)): 0 for one in MANUALS}), ids=lambda _: ""
)
def test_the_manuals_examples_run(tmp_path, commands, python):
    assert len(commands) > 10 and python
    for line, words in commands:
        shorter = ["--epochs", 2, "--imgsz", 64] if words[0] == "train" else []
        done = sasp(*words, *shorter, cwd=tmp_path)
        assert done.returncode == ("exits with 1" in line), f"{line}\n{done.stderr}"
    done = subprocess.run([sys.executable, "-c", python], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0 and "held-out images leak" in done.stdout, done.stderr
    assert (tmp_path / "coco-folds/train/_annotations.coco.json").exists()


@pytest.fixture
def survey(demo, tmp_path, monkeypatch):
    """The demo as a DataFrame, in an empty working folder."""
    monkeypatch.chdir(tmp_path)
    dataset = sasp_core.read_dataset(demo)
    columns = {"label": dataset.metadata["terrain"], "patient": dataset.metadata["flight_line"]}
    return pd.DataFrame({"path": dataset.paths, **columns})


@pytest.mark.parametrize("page", [page for page in OTHERS if commands_of(page)], ids=lambda page: page.name)
def test_the_other_pages_commands_run(page, survey, demo, demo_split):
    survey.assign(fold=np.resize(["train", "val"], len(survey))).to_csv("list.csv", index=False)
    pd.DataFrame({"image": survey["path"], "loss": 0.5}).to_csv("predictions.csv", index=False)
    pd.DataFrame({"image": survey["path"].tail(1), "fold": "fold2"}).to_csv("pins.csv", index=False)
    meant = {"DATASET": str(demo), "survey": str(demo), "SPLIT": str(demo_split)}
    for line, words in commands_of(page):
        shorter = ["--quick", "--fold", "fold1", "--epochs", "1", "--imgsz", "32"] if words[0] == "train" else []
        done = CliRunner().invoke(app, [*(meant.get(word, word) for word in words), *shorter])
        has_found_leaks = words[0] == "audit" and isinstance(done.exception, LeaksFound)
        assert done.exit_code == 0 or has_found_leaks, f"{line}\n{done.output}{done.exception!r}"


@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.name)
def test_a_guide_can_be_followed_from_an_empty_folder(page, demo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(demo, "survey")  # what `sasp demo` writes
    for language, code in blocks_of(page):
        if language == "python":
            exec(code, {})
        for line, words in commands_in(code):
            done = words[0] != "demo" and CliRunner().invoke(app, words)
            expected = LeaksFound if "exits with 1" in line else type(None)
            assert not done or isinstance(done.exception, expected), f"{line}\n{done.output}{done.exception!r}"


@pytest.mark.parametrize("page", [*GUIDES, *OTHERS, MANUALS[0], ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings], (file, anchor)


def test_the_dataframe_examples_run(survey):
    vectors = sasp_core.embed(survey)
    made = {"frame": survey[:230].copy(), "vectors": vectors[:230], "grown_frame": survey, "grown_vectors": vectors}
    exec(python_of(ROOT / "docs/dataframes.md"), made)
    assert len(made["revision"].changes) == 10
    assert made["frame"].groupby("patient")["fold"].nunique().max() == 1


def test_the_samplers_example_samples_the_hard_group_more_often():
    seen = []
    made = {
        "groups": ["easy"] * 900 + ["hard"] * 100,
        "train_set": range(1000),
        "model": None,
        "train_one_epoch": lambda _, loader: seen.append(sum(int((batch >= 900).sum()) for batch in loader)),
        "error_rate_by_group": lambda _: {"easy": 0.1, "hard": 0.6},
    }
    exec(python_of(ROOT / "docs/training.md"), made)
    assert seen[0] == seen[-1] == 100 < max(seen)


def test_no_page_has_python_that_is_not_run():
    """The recipes are run in audits/test_gate.py."""
    assert {page.name for page in OTHERS if python_of(page)} == {"dataframes.md", "recipes.md", "training.md"}
