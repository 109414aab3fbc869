"""A run that was stopped and resumed ends as if it never had been."""

import subprocess
import sys

import pytest

from sasp_core import split
from sasp_core.settings import TrainOptions
from sasp_core.training.planning import create_run
from sasp_core.training.runs import Run
from tests.builders import shapes

CASES = {
    "plain": {"eta": 0, "mosaic": False, "optimizer": "AdamW"},
    "mosaic": {"eta": 0},
    "workers": {"eta": 1, "workers": 2},
    "classifier": {"eta": 1},
}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Each phase has two epochs, of three batches."""
    folder = tmp_path_factory.mktemp("resumed")
    detect, classify = (
        split(folder / name, ratios=(75, 25), **shapes(folder / name, 32, name == "folders"))
        for name in ("boxes", "folders")
    )
    for name, options in CASES.items():
        options = TrainOptions(model="yolov8n.yaml", imgsz=64, batch=8, epochs=5, phases=2, **options)
        create_run(classify if name == "classifier" else detect, folder / name, options)
    subprocess.run([sys.executable, "-m", "tests.inside_resume", *(folder / name for name in CASES)], check=True)
    return folder


@pytest.mark.parametrize("name", CASES)
def test_a_resumed_run_has_the_same_weights_and_history_to_the_bit(trained, name):
    whole, resumed = (Run(trained / one) for one in (name, f"{name}-resumed"))
    first, second = ([epoch | {"seconds": 0} for epoch in run.history("val").epochs] for run in (whole, resumed))
    assert len(first) == 5 and first == second and whole.remarks == resumed.remarks
    assert (whole.folder / "same").read_text() == "True"


def test_an_earlier_releases_checkpoint_resumes_and_says_that_it_is_rounded(trained):
    run = Run(trained / "classifier-earlier")
    assert len(run.history("val").epochs) == 5 and "resumed after epoch 1" in run.remarks[-1]
