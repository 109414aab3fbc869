"""What Ultralytics would get wrong if left to itself."""

import json
import subprocess
import sys

import numpy as np
import pytest

from sasp_core import audit, split, train
from sasp_core.settings import TrainOptions
from sasp_core.storage.folders import home_folder
from sasp_core.training.models import model_file, settled
from sasp_core.training.planning import create_run
from sasp_core.training.scoring import score_model
from tests.builders import shapes, write
from tests.weights_server import serving


@pytest.fixture(scope="module")
def strained(tmp_path_factory):
    """A run with mosaic, no room to cache its images, and memory for half a batch."""
    folder = tmp_path_factory.mktemp("strained")
    made = split(folder / "set", ratios=(90, 10), **shapes(folder / "set", 160))
    options = TrainOptions(model="yolov8n.yaml", imgsz=64, batch=8, epochs=2, eta=0)
    run = create_run(made, folder / "run", options)
    subprocess.run([sys.executable, "-m", "tests.inside_ultralytics", run.folder], check=True)
    return run, json.loads((run.folder / "seen.json").read_text())


def test_a_halved_batch_and_a_faulty_gpu_are_reported(strained):
    run, seen = strained
    history = run.history("val")
    assert seen["amp"] == [True, False] and history.epochs[0]["batch"] == 4
    assert len(history.warnings) == 2 and "1660" in history.warnings[0] and "batch=4" in history.warnings[1]


def test_a_slow_machine_loses_no_detections(strained):
    assert strained[1]["answered"] == 4


def test_a_mosaic_takes_its_other_tiles_from_images_that_are_still_decoded(strained):
    run, seen = strained
    first = run.history("val").epochs[0]
    assert first["tiles"] == 4 * first["images_seen"] and seen["decoded"] <= 1.1 * first["images_seen"]


def test_weights_are_downloaded_and_dense_scenes_keep_their_detections(strained, tmp_path, monkeypatch):
    root, checkpoint = tmp_path / "set", next(strained[0].folder.glob("val/work/epoch2-weights.pt"))
    options = shapes(root, 24)
    crowd = [f"0 {x / 20:.3f} {y / 20:.3f} 0.04 0.04" for x in range(1, 20) for y in range(1, 20)]
    made = split(write(root, {"labels/dark-0x.txt": "\n".join(crowd)}), ratios=(70, 30), **options)
    monkeypatch.setenv("SASP_HOME", str(tmp_path / "Ana's home"))
    with serving(checkpoint.read_bytes(), tmp_path, monkeypatch) as asked:
        run = train(made, tmp_path / "run", epochs=1, imgsz=64, eta=0)
    assert [path.rpartition("/")[2] for path in asked] == ["yolov8n.pt"] and run.result
    assert (tmp_path / "Ana's home" / "ultralytics" / "yolov8n.pt").read_bytes() == checkpoint.read_bytes()
    assert not (tmp_path / "Anas home").exists()

    scored = score_model(audit(root, made, overlap=False).existing, strained[0].folder / "eager.pt")
    assert (
        np.bincount(scored.outcomes.predictions.row).max() == 3 * len(crowd)
        and "limit of 1,083 detections" in scored.notes[0]
    )


FETCH = """
import time
from sasp_core.training.backends.ultralytics.isolation import isolate
isolate()
from sasp_core.training.backends.ultralytics import corrections, fold
time.sleep = lambda seconds: None
try:
    fold._fetched("yolov8s.pt")
except fold.SaspError as error:
    print(error)
print(fold._fetched("yolov8n.pt"), corrections.warnings)
"""


def test_a_download_is_repeated_after_a_503_and_not_after_a_404(tmp_path, monkeypatch):
    with serving(content := b"weights" * 20_000, tmp_path, monkeypatch, failures=(404, 503)) as asked:
        said = subprocess.run([sys.executable, "-c", FETCH], capture_output=True, encoding="utf-8", check=True).stdout
    assert [path.rpartition("/")[2] for path in asked] == ["yolov8s.pt", "yolov8n.pt", "yolov8n.pt"]
    assert "404" in said and said.endswith("yolov8n.pt []\n")
    assert (home_folder() / "ultralytics" / "yolov8n.pt").read_bytes() == content


def test_names_and_sizes_are_settled_for_the_task():
    names = ("yolov5x.pt", "yolov5n6", "yolov3-tiny.pt", "yolov5xu.yaml")
    assert [model_file(name, "detect") for name in names] == [
        "yolov5xu.pt",
        "yolov5n6u.pt",
        "yolov3-tinyu.pt",
        "yolov5x.yaml",
    ]
    assert [settled(TrainOptions(), task).imgsz for task in ("detect", "classify")] == [640, 224]
    assert settled(TrainOptions(imgsz=640), "classify").imgsz == 640
