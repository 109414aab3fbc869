"""The examples of docs/commands.md run: today's, and those of every release."""

import re
import shlex
import subprocess
import sys

import pytest

from tests.builders import ROOT, sasp

MANUALS = [ROOT / "docs/commands.md", *sorted(ROOT.glob("tests/fixtures/*/commands.md"))]


def blocks(manual, language):
    return tuple(re.findall(rf"```{language}\n(.*?)```", manual.read_text("utf-8"), re.DOTALL))


@pytest.mark.parametrize(
    ("shell", "python"), list({(blocks(one, "sh"), blocks(one, "python")): 0 for one in MANUALS}), ids=lambda _: ""
)
def test_the_manuals_examples_run(tmp_path, shell, python):
    lines = "".join(shell).splitlines()
    assert len(lines) > 10 and python
    for line in lines:
        words = shlex.split(line, comments=True)[1:]
        shorter = ["--epochs", 2, "--imgsz", 64] if words[0] == "train" else []
        done = sasp(*words, *shorter, cwd=tmp_path)
        assert done.returncode == ("exits with 1" in line), f"{line}\n{done.stderr}"
    done = subprocess.run(
        [sys.executable, "-c", "".join(python)], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0 and "held-out images leak" in done.stdout, done.stderr
    assert (tmp_path / "coco-folds/train/_annotations.coco.json").exists()
