"""Training one fold of a run, from wherever it had got to."""

import contextlib
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from ultralytics.utils.downloads import attempt_download_asset
from ultralytics.utils.torch_utils import strip_optimizer

from sasp_core.errors import SaspError
from sasp_core.export.folders import write_folders
from sasp_core.export.images import ImagePlacer
from sasp_core.export.yolo import write_yolo
from sasp_core.features.devices import devices, fallbacks
from sasp_core.machine import free_memory
from sasp_core.splits.store.manifest import Split
from sasp_core.storage.files import read_stored
from sasp_core.storage.ledger import record_files
from sasp_core.training.backends.ultralytics.isolation import private_folder
from sasp_core.training.backends.ultralytics.trainer import Classifier, Detector, Job
from sasp_core.training.groups import TrainingGroups
from sasp_core.training.loaders import WORKERS
from sasp_core.training.ownership import DELIVERED, RUN, SCRATCH
from sasp_core.training.reweighting import first_probability
from sasp_core.training.runs import History, Run
from sasp_core.training.tasks import detection_limit

_FEW_IMAGES = 2000  # below this, gathering gradients over 64 images would leave too few steps


def train_fold(run: Run, split: Split, fold: str) -> dict[str, Any]:
    """Leaves weights.pt and the predictions in the fold's folder, and returns its scores."""
    job = prepare(run, split, fold)
    if len(job.history.epochs) < job.schedule.end:
        make_trainer(job).train()
    folder, delivered = run.fold_folder(fold), job.history.delivered
    assert delivered
    for name in DELIVERED:  # a fold may have no test images, or have been killed as it tidied up
        if (path := job.scratch(name, delivered)).exists():
            (strip_optimizer if path.suffix == ".pt" else shutil.copyfile)(path, str(folder / name))
    record_files(run.folder, RUN, [(folder / name).relative_to(run.folder).as_posix() for name in DELIVERED])
    for name in SCRATCH:
        shutil.rmtree(folder / name, ignore_errors=True)
    scores = {
        name: value for name, value in job.history.epochs[delivered - 1].items() if name.startswith(("val_", "test_"))
    }
    return {**scores, "delivered_epoch": delivered, "epochs": len(job.history.epochs)}


def prepare(run: Run, split: Split, fold: str) -> Job:
    """Ultralytics writes caches beside the images that it is given, so it is given a folder of its own."""
    dataset, data = split.dataset, run.fold_folder(fold) / "data"
    groups = read_stored(run.fold_folder(fold) / "groups.json", TrainingGroups)
    parts = {name: rows for name, rows in split.partition.round(fold).parts.items() if name in ("train", "val", "test")}
    if run.options.method == "CDRO" and run.options.difficulty == "measured":
        parts["sample"] = np.array(groups.sample)
    shutil.rmtree(data, ignore_errors=True)
    placer = ImagePlacer(dataset)
    if dataset.task == "classify":
        write_folders(placer, parts, data)
    else:
        write_yolo(placer, parts, data, boxes_only=True)
    return Job(
        run,
        fold,
        dataset,
        groups,
        run.history(fold) or History(first_probability(groups.sizes, run.options).tolist(), groups.names),
        {part: (data if dataset.task == "classify" else data / "images") / part for part in parts},
        {stem: row for row, stem in enumerate(placer.stems)},
    )


def make_trainer(job: Job) -> Detector | Classifier:
    task = job.dataset.task
    options, folder, count = job.run.options, job.run.fold_folder(job.fold), len(job.groups.rows)
    is_sgd, done = options.optimizer == "SGD", len(job.history.epochs)
    fits_in_memory = 2 * count * 3 * options.side**2 < free_memory() / 4
    overrides = {
        "data": str(folder / "data" / ("" if task == "classify" else "data.yaml")),
        "save_dir": str(folder / "work"),
        "device": devices(options.device)[0].removeprefix("cuda:"),
        **{name: getattr(options, name) for name in ("epochs", "seed", "optimizer")},
        "batch": job.history.epochs[-1].get("batch", options.batch)
        if done
        else options.batch,  # it may have been halved
        "imgsz": options.side,
        "workers": WORKERS,  # not the checkpoint's, which may come from a CPU
        "lr0": 0.01 if is_sgd else 0.002,
        "momentum": 0.937,
        "weight_decay": 5e-4,
        "warmup_epochs": min(3, options.epochs / 10),
        "warmup_bias_lr": 0.1 if is_sgd else 0.0,
        "nbs": options.batch if count < _FEW_IMAGES else 64,
        "mosaic": float(options.mosaic),
        "close_mosaic": 0,
        "cache": "ram" if fits_in_memory and task == "detect" else False,
        "plots": False,
        "max_det": detection_limit(job.dataset),
    }
    job.history.fallbacks = list(fallbacks)
    if not done:
        overrides["model"] = _fetched(options.model)
    elif (checkpoint := job.scratch("weights.pt", done)).exists():
        overrides |= {"model": str(checkpoint), "resume": str(checkpoint)}
    else:  # given a missing path, Ultralytics would resume some other run
        raise SaspError(f"The checkpoint {checkpoint} is gone, so this run cannot resume. Start a new one.")
    return (Classifier if task == "classify" else Detector)(job, overrides)


def _fetched(model: str) -> str:
    if model.endswith(".yaml") or Path(model).is_absolute():
        return model
    path = private_folder() / model
    try:
        with contextlib.chdir(private_folder()):  # given the whole path, it would drop any apostrophe from it
            path = Path(attempt_download_asset(model, progress=False)).absolute()
        cause = "Ultralytics publishes no such file"
    except Exception as error:  # it passes on the errors of urllib, requests and curl
        cause = str(error)
    if not path.is_file():
        raise SaspError(
            f"The pretrained weights {model} could not be downloaded ({cause}). Give the path of a local checkpoint "
            f"as the model, or train from scratch with the model {Path(model).stem}.yaml."
        )
    return str(path)
