"""Default splits and audits against the true patients, lesions, tracks and slides of nine sets, and `objects`."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchmarks import judges
from benchmarks.measure import real_data, row
from sasp_core.audits.findings import Audit
from sasp_core.audits.inquiry import audit_existing
from sasp_core.links.analysis import Analysis
from sasp_core.links.edges import Strength
from sasp_core.links.inputs import analyse
from sasp_core.settings import Settings
from sasp_core.splits.existing import Existing, Given
from sasp_core.splits.make.splitter import Splitter
from sasp_core.splits.model import Partition

_SEEDS = range(5)
_FOLDS = tuple(f"fold{number}" for number in range(1, 6))


def _audit(analysis: Analysis, fold: judges.Folds) -> Audit:
    return audit_existing(Existing(analysis, Given(Partition(_FOLDS, fold.astype(np.int32)), "drawn"), Settings()))


def _listed(audit: Audit) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The images of leaks.csv and likely.csv, and their partners. Backdrops are no leaks."""
    likely = audit.likely.only(audit.analysis.graph.kinds, lambda kind: kind.strength is Strength.HINT)
    return np.append(audit.leaks.a, likely.a), np.append(audit.leaks.b, likely.b)


def audited(analysis: Analysis, truth: NDArray[np.str_], seed: int) -> dict[str, float]:
    """In percent: what audits list under a random split, and under one by the true groups."""
    classes, count = analysis.dataset.class_of_image, len(truth)
    drawn, true = judges.by_groups(np.arange(count), classes, seed), judges.by_groups(truth, classes, seed)
    exposed = np.count_nonzero(pd.Series(drawn).groupby(truth).transform("nunique") > 1)
    (a, b), clean = _listed(_audit(analysis, drawn)), _audit(analysis, true)
    right = len(set(a[truth[a] == truth[b]]))
    return {
        "found": 100 * right / exposed if exposed else np.nan,
        "right": 100 * right / len(set(a)) if exposed and len(a) else np.nan,
        "alarm": 100 * len(set(_listed(clean)[0])) / count,
        "false proofs": 100 * len(set(clean.leaks.a)) / count,
    }


def measures(root: Path, table: Path, column: str) -> pd.Series:
    """Means over the seeds, but for the imbalance, which is the worst."""
    analysis = analyse(root, Settings())
    dataset, classes = analysis.dataset, analysis.dataset.class_of_image
    truth = pd.read_csv(table, index_col="image")[column][[one[2:] for one in dataset.images]].to_numpy(str)
    models = (judges.pixel_accuracy(dataset), judges.resnet_accuracy(dataset))

    def score(fold: judges.Folds) -> float:
        return 100 * float(np.mean([model(fold) for model in models]))

    true = np.mean([score(judges.by_groups(truth, classes, seed)) for seed in range(20)])
    splits = [Splitter(analysis, Settings(seed=seed)).at() for seed in _SEEDS]
    of_splits = {
        "random": judges.at_random(score, len(truth)) - true,
        "ours": np.mean([score(one.partition.fold_of_image) for one in splits]) - true,
        "imbalance": 100 * max(one.imbalance for one in splits),
    }
    return pd.concat([pd.Series(of_splits), pd.DataFrame(audited(analysis, truth, seed) for seed in _SEEDS).mean()])


def _shown(values: pd.Series) -> str:
    return ", ".join(f"{name} {value:.1f}" for name, value in values.dropna().items())


def run(_: Path) -> None:
    if sets := real_data("truth"):
        found = {}
        for folder in sorted(sets.iterdir()):
            found[folder.name] = measures(folder / "data", folder / "truth.csv", "group")
            row(folder.name, _shown(found[folder.name]))
        table = pd.DataFrame(found).T.abs()
        mean, worst, control = table.mean(), table.max(), table.alarm[table.found.isna()].max()
        for work, value, limit in (
            ("Mean points by which a random split misses the true score", mean.random, None),
            ("The same for the default split", mean.ours, 2.4),
            ("Worst imbalance", worst.imbalance, 20),
            ("Mean alarm", mean.alarm, 4),
            ("Alarm on unrelated photos", control, 3),
            ("Most false proofs", worst["false proofs"], 1),
        ):
            row(work, f"{value:.1f}", *((f"≤ {limit}", value <= limit) if limit else ()))
        for name, limit in (("found", 55), ("right", 88)):
            row(f"Mean {name}", f"{mean[name]:.1f}", f"≥ {limit}", mean[name] >= limit)
    if root := real_data("objects"):
        row("objects", _shown(measures(root, root.parent / "objects-truth.csv", "object")))
