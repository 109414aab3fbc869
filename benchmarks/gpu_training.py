"""Short CDRO runs from scratch on a GPU, stopped and resumed, and their models' predictions."""

import shutil
import time
from pathlib import Path

import numpy as np
import psutil

import sasp_core
from benchmarks.measure import measured, row, shown
from sasp_core.dataset.files.text import read_json
from sasp_core.scores.measures.detection import headline
from sasp_core.training.results import predictions_of, score_name
from sasp_core.training.runs import Run, follow, launch
from sasp_core.training.scoring import score_model

_FLIGHT_LINE = r"([a-z]+-[a-g])_"
_LEARNT = 0.8
_SAME_SCORE = 0.02


def _by_terrain(demo: Path, folder: Path) -> Path:
    for path in demo.glob("images/*/*.jpg"):
        (terrain := folder / path.name.partition("-")[0]).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, terrain)
    return folder


def _stopped_after(run: Run, epochs: int) -> tuple[int, bool]:
    """How many processes it had started by then, and whether its checkpoint holds the state of AMP's loss scaling."""
    while run.status.is_active and run.progress()[0] < epochs:
        time.sleep(0.1)
    if not run.status.is_active:
        raise RuntimeError(f"The run ended before it could be stopped: {run.status.cause}\n{run.log_tail(30)}")
    workers = len(psutil.Process(int(read_json(run.folder / "status.json")["process"][0])).children(recursive=True))
    run.stop()
    while run.status.is_active:
        time.sleep(0.1)
    checkpoint = next(run.fold_folder("val").glob("work/epoch*-weights.pt"))
    return workers, b"growth_factor" in checkpoint.read_bytes()  # only Ultralytics could unpickle it


def _case(name: str, root: Path, out: Path, model: str, gpu: str, epochs: int) -> None:
    evidence = {"embedder": model, "device": gpu, "overlap": False, "group_pattern": _FLIGHT_LINE}
    made = sasp_core.split(root, ratios=(80, 20), resplit=True, **evidence)
    with measured() as cost:
        # With an η the weights move whatever the groups' spread, and the loader's workers must follow them.
        run = sasp_core.train(made, out, quick=True, epochs=epochs, eta=2, device=gpu, wait=False)
        workers, is_mixed = _stopped_after(run, epochs // 3)
        stopped_at, has_stopped = run.progress()[0], run.status.state == "stopped"
        launch([run])
        follow([run])
    history, found = run.history("val"), predictions_of(run, "val")
    assert history and found
    score, measure = headline(found) or 0, score_name(found)
    pace = float(np.median([epoch["seconds"] for epoch in history.epochs]))
    result = f"{shown(cost.seconds)}, {shown(pace)} an epoch, to {measure} {score:.0%}"
    row(f"{name}: {epochs} epochs of CDRO on the demo", result, f"{_LEARNT:.0%}", score >= _LEARNT)

    is_whole = [epoch["epoch"] for epoch in history.epochs] == list(range(1, epochs + 1))
    row(f"{name}: stopped and resumed", f"after epoch {stopped_at}", "each epoch once", has_stopped and is_whole)
    warned = history.fallbacks + history.warnings
    result = "; ".join([f"{'mixed' if is_mixed else 'single'} precision, {workers} processes", *warned])
    row(f"{name}: AMP and loader workers", result, "both, and no warning", is_mixed and workers > 0 and not warned)
    asked, drawn = (np.array([epoch[key] for epoch in history.epochs]) for key in ("probability", "drawn"))
    off, moved = (float(one.max()) * history.epochs[0]["tiles"] for one in (abs(asked - drawn), np.ptp(asked, axis=0)))
    result = f"{off:.1f} images off, as weights move by {moved:.1f}"
    row(f"{name}: a group's draws in an epoch", result, "1 image off", off <= 1.001 < moved)

    scores, weights = {}, run.fold_folder("val") / "weights.pt"
    for device in (gpu, "cpu"):
        audit = sasp_core.audit(root, made, **evidence | {"device": device})
        with measured() as cost:
            scored = score_model(audit.existing, weights)
        scores[device] = scored.score or 0, cost.seconds
    on_gpu, on_cpu = (f"{measure} {scores[one][0]:.1%} in {shown(scores[one][1])}" for one in (gpu, "cpu"))
    is_same = abs(scores[gpu][0] - scores["cpu"][0]) <= _SAME_SCORE
    row(f"{name}: prediction", on_gpu, f"within {_SAME_SCORE:.0%}", is_same, f"the CPU: {on_cpu}")


def run(folder: Path, model: str, demo: Path, gpu: str, epochs: int = 24) -> None:
    _case("Detector", demo, folder / "detector", model, gpu, epochs)
    _case("Classifier", _by_terrain(demo, folder / "terrains"), folder / "classifier", model, gpu, epochs)
