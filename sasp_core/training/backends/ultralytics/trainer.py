"""Ultralytics' trainers under the CDRO curriculum. The hooks are private, hence the narrow version range."""

import time
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from ultralytics.data.augment import classify_transforms
from ultralytics.data.build import InfiniteDataLoader, build_dataloader
from ultralytics.models.yolo.classify import ClassificationTrainer, ClassificationValidator
from ultralytics.models.yolo.detect import DetectionTrainer, DetectionValidator

from sasp_core.codes import Code
from sasp_core.dataset.model import Dataset
from sasp_core.errors import SaspError
from sasp_core.export.folders import folder_names
from sasp_core.machine import free_shared_memory, usable_cores
from sasp_core.scores.measures.detection import Predictions, scores
from sasp_core.scores.measures.intervals import standard_error
from sasp_core.scores.predicted import judged
from sasp_core.training.backends.ultralytics import corrections
from sasp_core.training.backends.ultralytics.sampling import Sampler, Tracked, reseed
from sasp_core.training.backends.ultralytics.validators import keeping
from sasp_core.training.curriculum import Schedule
from sasp_core.training.groups import TrainingGroups
from sasp_core.training.loaders import SHORTAGE, workers_that_fit
from sasp_core.training.reweighting import Difficulties, reweighted
from sasp_core.training.runs import History, Run


@dataclass(frozen=True, eq=False)
class Job:
    run: Run
    fold: str
    dataset: Dataset
    groups: TrainingGroups
    history: History
    parts: Mapping[str, Path]  # image folders: train and val, and perhaps test and sample
    row_of_stem: Mapping[str, int]

    @property
    def schedule(self) -> Schedule:
        return self.history.schedule(self.run.options)

    def scratch(self, name: str, epoch: int) -> Path:
        return self.run.fold_folder(self.fold) / "work" / f"epoch{epoch}-{name}"

    def judged(self, validator: Any) -> Predictions:
        table = validator.table
        if self.dataset.task == "classify":  # Ultralytics numbers classes by their folders' order
            table[:, 1] = np.argsort(folder_names(self.dataset))[table[:, 1].astype(int)]
        return judged(table, np.array(validator.rows), self.dataset)


def last_score(predictions: Predictions) -> float | None:
    """mAP50-95, or accuracy: what steers training."""
    return list(scores(predictions).values())[-1]


class _Curriculum:
    """Mixed into an Ultralytics trainer. Every hook may be repeated for an epoch, as after a retry."""

    validator_class: type
    validators: dict[str, Any]

    def __init__(self: Any, job: Job, overrides: dict[str, Any]) -> None:
        self.job, self.options = job, job.run.options
        self.loader_state, self.shared_memory = None, free_shared_memory()
        super().__init__(overrides=overrides)  # type: ignore[call-arg]
        if self.options.workers is not None:  # Ultralytics forces 0 on a CPU
            self.args.workers = self.options.workers
        self.add_callback("on_pretrain_routine_end", type(self)._prepare)
        self.add_callback("on_train_epoch_start", type(self)._begin_epoch)
        self.add_callback("on_train_batch_end", type(self)._step)

    def get_dataloader(self: Any, dataset_path: str, batch_size: int = 16, rank: int = 0, mode: str = "train") -> Any:
        dataset = self.build_dataset(dataset_path, mode, batch_size)
        if mode != "train":
            workers = self._workers(min(self.args.workers, 4), batch_size, 0.5 / (len(self.job.parts) - 1))
            return build_dataloader(dataset, batch_size, workers, shuffle=False, device=self.device)
        group_of_row = dict(zip(self.job.groups.rows, self.job.groups.group, strict=True))
        rows = [self.job.row_of_stem[Path(file).stem] for file in self._files(dataset)]
        if len(rows) != len(group_of_row):
            raise SaspError(f"Ultralytics could read only {len(rows)} of the {len(group_of_row)} training images.")
        self.sampler = Sampler(np.array([group_of_row[row] for row in rows]), self.options.seed)
        self.loader_state = None
        batch_size = min(batch_size, len(rows))
        while len(rows) % batch_size == 1 and batch_size < len(rows):  # batch normalisation fails on a batch of one
            batch_size += 1
        wanted = min(self.args.workers, usable_cores())
        if (workers := self._workers(wanted, batch_size, 0.5)) < wanted:
            shortage = SHORTAGE.format(workers=workers, wanted=wanted, megabytes=self.shared_memory / 2**20)
            self.job.history.fallbacks.append(shortage)
        return InfiniteDataLoader(
            dataset=Tracked(dataset),
            batch_size=batch_size,
            sampler=self.sampler,
            num_workers=workers,
            pin_memory=self.device.type == "cuda",
            collate_fn=getattr(dataset, "collate_fn", None),
            generator=torch.Generator(),
        )

    def _workers(self: Any, wanted: int, batch: int, share: float) -> int:
        """Every loader keeps its batches ready at once, so each has a share of the shared memory."""
        return workers_that_fit(wanted, share * self.shared_memory, batch, self.options.side, self.job.dataset.task)

    def _validator(self: Any, loader: Any) -> Any:
        validator = self.validator_class(loader, save_dir=self.save_dir, args=copy(self.args))
        validator.row_of_stem = self.job.row_of_stem
        return validator

    def get_validator(self: Any) -> Any:
        return self._validator(self.test_loader)

    def _predict(self: Any, part: str) -> Predictions:
        if part not in self.validators:
            loader = self.get_dataloader(str(self.job.parts[part]), 2 * self.batch_size, mode="val")
            self.validators[part] = self._validator(loader)
        self.validators[part](self)
        return self.job.judged(self.validators[part])

    def _setup_scheduler(self: Any) -> None:
        self.lf = lambda epoch: self.job.schedule.rate(epoch)
        self.scheduler = torch.optim.lr_scheduler.LambdaLR(self.optimizer, lr_lambda=self.lf)

    def _prepare(self: Any) -> None:
        self.validators, self.epochs = {}, self.job.schedule.end
        self.stopper.patience = float("inf")  # it would skip the last phase; `_is_stale` enters that phase instead

    def _begin_epoch(self: Any) -> None:
        phase, sizes = self.job.schedule.phase(self.epoch), self.job.groups.sizes
        self.started, self.tiles = time.perf_counter(), np.zeros(len(self.sampler), int)
        self.batches = 0
        # Scoring difficulty uses random numbers too, which would part the arms of a comparison before any weight does.
        reseed(self.options.seed, self.epoch)
        if self.loader_state != (phase, self.epoch):
            self.sampler.probability = np.array(self.job.history.probability) if phase else sizes / sizes.sum()
            self.sampler.epoch = self.epoch
            if phase is None:
                self._stop_augmenting(self.train_loader.dataset.dataset)
            self.train_loader.reset()
        self.loader_state = (phase, self.epoch + 1)

    def preprocess_batch(self: Any, batch: dict[str, Any]) -> dict[str, Any]:
        tiles = np.concatenate([np.asarray(sample) for sample in batch.pop("tiles")])
        np.add.at(self.tiles, tiles[tiles >= 0], 1)
        return super().preprocess_batch(batch)  # type: ignore[misc]

    def optimizer_step(self: Any) -> None:
        """Left to `_step`: Ultralytics' count of batches runs across epochs, and a resumed run cannot restore it."""

    def _step(self: Any) -> None:
        self.batches += 1
        if self.batches % self.accumulate == 0 or self.batches == len(self.train_loader):
            super().optimizer_step()  # type: ignore[misc]

    def _stateful(self: Any) -> dict[str, Any]:
        """Ultralytics' checkpoint has the average in place of the model, and all of these in half precision."""
        return {"model": self.model, "average": self.ema.ema, "optimizer": self.optimizer}

    def resume_training(self: Any, ckpt: dict[str, Any] | None) -> None:
        super().resume_training(ckpt)  # type: ignore[misc]
        if (path := self.job.scratch("state.pt", self.start_epoch)).exists():
            state = torch.load(path, map_location="cpu", weights_only=True)
            # The device picks the optimiser's kernel, and may be another one now.
            for saved, group in zip(state["optimizer"]["param_groups"], self.optimizer.param_groups, strict=True):
                saved["fused"] = group.get("fused")
            for name, part in self._stateful().items():
                part.load_state_dict(state[name])
        elif self.start_epoch:
            self.job.history.rounded_after = self.start_epoch

    def save_model(self: Any) -> bool:
        """Close the epoch. The history is saved last, so that after a kill it points at whole files."""
        job, history, number = self.job, self.job.history, self.epoch + 1
        phase = job.schedule.phase(self.epoch)
        predictions = {"val": job.judged(self.validator)} | {
            part: self._predict(part) for part in {"test"} & job.parts.keys()
        }
        record = {
            "epoch": number,
            "phase": phase,
            "rate": self.optimizer.param_groups[0]["lr"],
            "loss": float(sum(self.tloss.values())),
            "fitness": last_score(predictions["val"]) or 0.0,
            **{f"{part}_{name}": value for part, one in predictions.items() for name, value in scores(one).items()},
            "probability": self.sampler.probability.tolist(),
            "drawn": (np.bincount(self.sampler.group_of_index, self.tiles) / self.tiles.sum()).tolist(),
            "images_seen": int(np.count_nonzero(self.tiles)),
            "tiles": int(self.tiles.sum()),
            "batch": self.batch_size,
        }
        history.epochs.append(record)
        history.warnings = list(dict.fromkeys(history.warnings + corrections.warnings))
        corrections.warnings.clear()
        if phase and self._is_stale():
            history.stopped_at = number
            self.epochs = job.schedule.end
        if phase and self.options.method == "CDRO" and job.schedule.phase(number) not in (phase, None):
            found = self._difficulties()
            record |= {"difficulty": found.filled.tolist(), "error": np.nan_to_num(found.errors).tolist()}
            history.probability = reweighted(self.sampler.probability, found, self.options).tolist()
            verdict = found.verdict(job.groups.names, self.options)
            print(f"After epoch {number}: {verdict}")
            if history.differ_from is None:
                history.verdict = f"After epoch {number}: {verdict}"
                history.differ_from = number if verdict.code is Code.GROUPS_DIFFER else None
        if phase is None and (
            not history.delivered or record["fitness"] >= history.epochs[history.delivered - 1]["fitness"]
        ):
            history.delivered = number
            for part, one in predictions.items():
                one.save(job.scratch(f"{part}.npz", number))
        self.last = self.best = job.scratch("weights.pt", number)
        super().save_model()  # type: ignore[misc]
        torch.save(
            {name: part.state_dict() for name, part in self._stateful().items()}, job.scratch("state.pt", number)
        )
        record["seconds"] = time.perf_counter() - self.started
        job.run.save_history(job.fold, history)
        print(
            f"{job.fold}, epoch {number} of {self.epochs}: loss {record['loss']:.3f}, fitness {record['fitness']:.3f}"
        )
        for path in self.last.parent.glob("epoch*-*"):
            if not path.name.startswith((f"epoch{number}-", f"epoch{history.delivered}-")):
                path.unlink()
        return True

    def _is_stale(self: Any) -> bool:
        """Has validation gone `patience` epochs without a new best? A model still at zero has not yet begun."""
        fitness = [epoch["fitness"] for epoch in self.job.history.epochs]
        return max(fitness) > 0 and 0 < self.options.patience <= len(fitness) - 1 - int(np.argmax(fitness))

    def _difficulties(self: Any) -> Difficulties:
        groups = self.job.groups
        share = groups.sizes / len(groups.rows)
        if self.options.difficulty == "proxy":
            return Difficulties(np.minimum(groups.proxy, 1), np.array(groups.proxy_error or 0 * share), share)
        predictions, rows, group = self._predict("sample"), np.array(groups.rows), np.array(groups.group)
        parts = [predictions.on(rows[group == at]) for at in range(len(share))]
        values = 1 - np.array([last_score(part) for part in parts], float)
        return Difficulties(values, np.array([standard_error(part) for part in parts]), share)

    def read_results_csv(self: Any) -> dict[str, Any]:
        """The history is ours; a copy in every checkpoint would only grow."""
        return {}

    def final_eval(self: Any) -> None:
        """Nothing to do: the delivered checkpoint was scored when it was made."""


class Detector(_Curriculum, DetectionTrainer):
    validator_class = keeping(DetectionValidator)

    def _files(self, dataset: Any) -> list[str]:
        return dataset.im_files

    def _stop_augmenting(self, dataset: Any) -> None:
        dataset.augment = False  # `close_mosaic` alone would leave colour, flips, scale and shift on
        dataset.transforms = dataset.build_transforms(copy(self.args))


class Classifier(_Curriculum, ClassificationTrainer):
    validator_class = keeping(ClassificationValidator)

    def _files(self, dataset: Any) -> list[str]:
        self.model.transforms = classify_transforms(self.args.imgsz)  # saved with the model, for prediction
        return [sample[0] for sample in dataset.samples]

    def _stop_augmenting(self, dataset: Any) -> None:
        dataset.torch_transforms = classify_transforms(self.args.imgsz)
