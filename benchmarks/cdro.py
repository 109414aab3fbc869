"""CDRO against plain training with paired seeds, on test images, and what it adds to the time."""

import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import sasp_core
from benchmarks import cdro_digits
from benchmarks.cdro_cases import Plan, demo_plan, make_hard, video_plan
from benchmarks.measure import real_data, row, seconds, shown, timed_row
from sasp_core.demo.survey import write_demo
from sasp_core.scores.measures.detection import headline
from sasp_core.scores.measures.intervals import Difference, paired_difference
from sasp_core.settings import Settings, TrainOptions
from sasp_core.splits.existing import find_existing
from sasp_core.splits.revise.adopting import adopted
from sasp_core.storage.tables import records_as_csv
from sasp_core.training.comparison import MIN_SLICE
from sasp_core.training.planning import create_run
from sasp_core.training.results import predictions_of
from sasp_core.training.runs import Run, follow, launch

SEEDS = range(5)
ARMS: dict[str, dict[str, Any]] = {"erm": {"eta": 0}, "cdro": {}}
RARE_TERRAIN, RARE_VIDEO = "forest", "WIN_20230117_17_31_11_Pro_mp4"
SIZES = {
    "demo": {"imgsz": 128, "epochs": 20, "batch": 8},
    "conecube": {"imgsz": 96, "epochs": 12, "batch": 8},
    "bccd": {"imgsz": 96, "epochs": 10, "batch": 8},
}


class Case:
    """A dataset with a given split. Without a plan it is the dataset's own, and CDRO reweights domains."""

    def __init__(self, root: Path, plan: Plan | None, folder: Path, **options: Any) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.options = folder, TrainOptions.among({"quick": True, **options})
        folds, groups = (folder / f"{name}.csv" if plan else None for name in ("fold", "group"))
        for at, table in enumerate((folds, groups)):
            if plan and table:
                table.write_text(records_as_csv([{"image": image, table.stem: one[at]} for image, one in plan.items()]))
        self.existing = find_existing(root, folds, Settings(groups=groups, overlap=False, hints=False)).analysed()
        self.split = adopted(self.existing)

    def run(self, arm: str, seed: int, **options: Any) -> Run:
        out = self.folder / f"seed{seed}-{arm}"
        if (out / "result.json").exists():
            return Run(out)
        return create_run(self.split, out, self.options.but(seed=seed, **options), analysis=self.existing.analysis)

    def by_group(self, run: Run, part: str) -> dict[str, float]:
        """mAP50 of each group with enough images."""
        found, names = predictions_of(run, part), self.existing.analysis.groups.name_of_image
        assert found
        parts = {str(name): found.on(np.flatnonzero(names == name)) for name in np.unique(names[found.images])}
        return {name: headline(one) or 0.0 for name, one in parts.items() if len(one.images) >= MIN_SLICE}


def train_all(runs: Sequence[Run], folder: Path) -> None:
    """Two at a time, on a thread each. Each lane has a home, and so a queue, of its own."""
    waiting, lanes = [run for run in runs if not run.result], dict[int, Run]()
    while waiting:
        for lane in (0, 1):
            if waiting and not (lane in lanes and lanes[lane].status.is_active):
                lanes[lane] = waiting.pop(0)
                with mock.patch.dict(os.environ, SASP_HOME=str(folder / f"lane{lane}"), OMP_NUM_THREADS="1"):
                    launch([lanes[lane]])
        time.sleep(0.5)
    follow(runs)


def gain(work: str, cdro: Sequence[float], erm: Sequence[float], target: str = "", test: Any = None) -> None:
    found = paired_difference(cdro, erm)
    result = found.in_points().removesuffix(", inconclusive")
    row(work, result, target, test and bool(test(found)), f"Ordinary training: {100 * np.mean(erm):.1f}")


def _within_one(found: Difference) -> bool:
    return abs(found.mean) <= 0.01


def digits(part: str = "test") -> None:
    arms = ARMS | {"paper": {"eta": 1, "phases": 4}}
    hard, rest = ({}, {})
    for arm, options in arms.items():
        hard[arm], rest[arm] = zip(*(cdro_digits.accuracies(seed, part, **options) for seed in range(10)), strict=True)
    gain("Digits: the hard 3%", hard["cdro"], hard["erm"], "+10", lambda found: found.mean >= 0.1)
    gain("Digits: the rest", rest["cdro"], rest["erm"], "within 1", _within_one)
    gain("Digits: the hard 3%, with `eta=1, phases=4`", hard["paper"], hard["erm"])


def paired(case: Case) -> dict[str, list[Run]]:
    runs = {arm: [case.run(arm, seed, **options) for seed in SEEDS] for arm, options in ARMS.items()}
    train_all([run for pair in zip(*runs.values(), strict=True) for run in pair], case.folder)
    return runs


def overall(name: str, runs: dict[str, list[Run]], *target: Any) -> None:
    erm, cdro = ([(run.result or {})["test_map50"] for run in runs[arm]] for arm in ARMS)
    gain(f"{name}: all test images", cdro, erm, *target)


def demo_case(folder: Path) -> Case:
    if not (root := folder / "survey").exists():
        make_hard(sasp_core.read_dataset(write_demo(root)), RARE_TERRAIN)
    return Case(root, demo_plan(sasp_core.read_dataset(root), RARE_TERRAIN), folder, **SIZES["demo"])


def demo(folder: Path) -> None:
    case = demo_case(folder)
    runs = paired(case)
    erm, cdro = ([case.by_group(run, "test")[RARE_TERRAIN] for run in runs[arm]] for arm in ARMS)
    gain(
        "Demo: the rare terrain", cdro, erm, "+5, above zero", lambda found: found.mean >= 0.05 and found.is_conclusive
    )
    overall("Demo", runs)


def conecube(root: Path, folder: Path) -> None:
    case = Case(root, video_plan(sasp_core.read_dataset(root), RARE_VIDEO), folder, **SIZES["conecube"])
    runs = paired(case)
    erm, cdro = ([min(case.by_group(run, "test").values()) for run in runs[arm]] for arm in ARMS)
    gain("conecube: the worst video", cdro, erm, "+3", lambda found: found.mean >= 0.03)
    overall("conecube", runs)


def bccd(root: Path, folder: Path) -> None:
    overall("BCCD", paired(Case(root, None, folder, **SIZES["bccd"])), "within 1", _within_one)


def quick(root: Path, folder: Path) -> None:
    split = sasp_core.split(root)
    plain, cdro = (
        seconds(lambda arm=arm: sasp_core.train(split, folder / arm, folds=["fold1"], quick=True, **ARMS[arm]))
        for arm in ARMS
    )
    row(
        "CDRO's wall time",
        shown(cdro),
        "ratio ≤ 1.15",
        cdro <= 1.15 * plain,
        f"Ordinary training: {shown(plain)}",
        cdro / plain,
    )
    score = (Run(folder / "cdro").result or {})["val_map50"]
    timed_row("The quick preset on the demo", cdro, 300, more=f", to mAP50 {score:.0%}")


def run(folder: Path) -> None:
    digits()
    demo(folder / "demo")
    for case in (conecube, bccd):
        if root := real_data(case.__name__):
            case(root, folder / case.__name__)
    quick(write_demo(folder / "survey"), folder / "quick")
