"""CDRO as it comes, on real subgroups that it cannot see: it reweights its own domains, and true groups judge it."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold

from benchmarks.cdro import ARMS, gain, train_all
from benchmarks.measure import real_data, row
from sasp_core.settings import Settings, TrainOptions
from sasp_core.splits.existing import find_existing
from sasp_core.splits.revise.adopting import adopted
from sasp_core.training.planning import create_run
from sasp_core.training.results import predictions_of
from sasp_core.training.runs import Run

SETS = ("gtsrb", "lc25000", "malaria", "mri_lgg")
"""Those whose true groups are large enough to have a score each."""

SEEDS = range(6)
SIZES = {"imgsz": 64, "epochs": 12}
_PARTS = np.array(["test", "test", "val", "train", "train", "train"])


def paired_runs(root: Path, truth: pd.DataFrame, seed: int, model: Path, folder: Path) -> dict[str, Run]:
    """The seed also deals the true groups into parts. SASP is given the parts, and never the groups."""
    part = np.empty(len(truth), object)
    dealer = StratifiedGroupKFold(len(_PARTS), shuffle=True, random_state=seed)
    for name, (_, rows) in zip(_PARTS, dealer.split(truth, truth["class"], truth["group"]), strict=True):
        part[rows] = name
    folder.mkdir(parents=True, exist_ok=True)
    truth.assign(fold=part)[["image", "fold"]].to_csv(table := folder / f"seed{seed}.csv", index=False)
    existing = find_existing(root / "data", table, Settings()).analysed()
    split, runs = adopted(existing), {}
    for arm, changes in ARMS.items():
        options = TrainOptions(model=str(model), seed=seed, **SIZES, **changes)
        out = Run(folder / f"seed{seed}-{arm}")
        runs[arm] = out if out.result else create_run(split, out.folder, options, analysis=existing.analysis)
    return runs


def accuracies(run: Run, group_of_row: pd.Series) -> tuple[float, float]:
    """On the worst third of the test's true groups, and on all test images."""
    found = predictions_of(run, "test")
    assert found
    by_group = pd.Series(found.correct[:, 0]).groupby(group_of_row.to_numpy()[found.row]).mean()
    return float(by_group.nsmallest(round(len(by_group) / 3)).mean()), float(found.correct.mean())


def run(folder: Path) -> None:
    subprocess.run([sys.executable, "-m", "benchmarks.resnet_checkpoint", model := folder / "resnet18.pt"], check=True)
    for name in SETS:
        if not (root := real_data(f"truth/{name}")):
            continue
        truth = pd.read_csv(root / "truth.csv")
        pairs = [paired_runs(root, truth, seed, model, folder / name) for seed in SEEDS]
        train_all([one for pair in pairs for one in pair.values()], folder)
        images = pd.read_csv(pairs[0]["erm"].folder / "split" / "folds.csv")["image"].str.removeprefix("./")
        group_of_row = truth.set_index("image")["group"][images]
        erm, cdro = (np.array([accuracies(pair[arm], group_of_row) for pair in pairs]).T.tolist() for arm in ARMS)
        gain(f"{name}: the worst third of the true groups", cdro[0], erm[0])
        gain(f"{name}: all test images", cdro[1], erm[1])
        changed = sum(bool((history := pair["cdro"].history("val")) and history.differ_from) for pair in pairs)
        row(f"{name}: seeds in which CDRO changed a weight", f"{changed} of {len(pairs)}")
