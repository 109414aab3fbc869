"""The public functions. Their keywords are the commands' options, and `sasp_core.settings` checks them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from sasp_core.audits.findings import Audit
from sasp_core.audits.inquiry import audit_existing
from sasp_core.audits.ladder import Ladder, climb_anew, ladder_settings, with_field
from sasp_core.dataset.model import Dataset
from sasp_core.dataset.reader import read_dataset
from sasp_core.errors import SaspError
from sasp_core.features.extract import extract
from sasp_core.links.analysis import Source, analyse, as_dataset
from sasp_core.paths import user_path
from sasp_core.progress import Progress, silent
from sasp_core.schema import switch
from sasp_core.settings import (
    DEFAULT_EMBEDDER,
    FRAME_RATE,
    AuditOptions,
    Containers,
    CutKind,
    Difficulty,
    Method,
    Optimizer,
    Reweight,
    SearchKind,
    Settings,
    TrainOptions,
)
from sasp_core.splits.existing import find_against, find_existing
from sasp_core.splits.make.splitter import Splitter
from sasp_core.splits.revise.extend import extend_split
from sasp_core.splits.revise.repair import repair_existing
from sasp_core.splits.revise.revision import Revision
from sasp_core.splits.store.manifest import SPLIT, Split
from sasp_core.splits.store.opening import open_split, unchanged_split
from sasp_core.storage.guard import check_apart
from sasp_core.storage.results import add_to_result, writing
from sasp_core.thresholds import IMAGE_SIZE
from sasp_core.training.arms import create_comparison
from sasp_core.training.comparison import Comparison
from sasp_core.training.ownership import COMPARISON
from sasp_core.training.planning import create_run
from sasp_core.training.runs import Run, follow, launch


def embed(
    dataset: Source,
    *,
    format: str | None = None,
    images: str | None = None,
    labels: str | None = None,
    class_column: str | None = None,
    class_level: int | None = None,
    masks: bool = True,
    containers: Containers = "auto",
    frame_rate: float = FRAME_RATE,
    embedder: str | Path = DEFAULT_EMBEDDER,
    image_size: int = IMAGE_SIZE,
    embeddings: str | Path | None = None,
    device: str = "auto",
    ray: str | None = None,
    progress: Progress = silent,
) -> NDArray[np.float32]:
    """One unit-length DINOv2 vector for each of `dataset.images`, in order; NaN where an image will not decode."""
    settings = Settings.among(locals()).but(overlap=False)
    features = extract(as_dataset(dataset, settings, progress), settings.feature_options, progress)
    features.embeddings[~features.dataset.is_decodable] = np.nan
    return features.embeddings


def split(
    dataset: Source,
    out: str | Path | None = None,
    *,
    folds: int | None = None,
    ratios: Sequence[float] | str | None = None,
    test: float | None = None,
    method: Method = "sasp",
    resplit: bool = False,
    tau: float | Literal["auto"] = "auto",
    links_only: bool = False,
    whole_domains: bool = False,
    cut: CutKind | None = None,
    allow_uneven: bool = False,
    seed: int = 0,
    groups: str | Path | None = None,
    group_column: str | None = None,
    group_pattern: str | None = None,
    overlap: bool = True,
    hints: bool = True,
    verdicts: str | Path | None = None,
    embedder: str | Path = DEFAULT_EMBEDDER,
    image_size: int = IMAGE_SIZE,
    embeddings: str | Path | None = None,
    search: SearchKind = "auto",
    format: str | None = None,
    images: str | None = None,
    labels: str | None = None,
    class_column: str | None = None,
    class_level: int | None = None,
    masks: bool = True,
    containers: Containers = "auto",
    frame_rate: float = FRAME_RATE,
    device: str = "auto",
    ray: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Split:
    """Folds in which no two images of different folds have a proven link, or a cosine above τ.

    There are five unless `folds` or `ratios` says otherwise. `record.exceptions` lists the exceptions to the promise.
    """
    settings = Settings.among(locals())
    dataset = as_dataset(dataset, settings, progress)
    with _saving(out, dataset, overwrite) as save:
        return save(Splitter(analyse(dataset, settings, progress), settings, progress).at(progress=progress))


@contextmanager
def _saving(out: str | Path | None, dataset: Dataset, overwrite: bool) -> Iterator[Callable[[Split], Split]]:
    """Claims `out`, if there is one, before the slow work. Yields the function that puts a split there."""
    if out is None:
        yield lambda made: made
        return
    with writing(out, SPLIT, dataset=dataset.root, overwrite=overwrite) as output:

        def save(made: Split) -> Split:
            output.add(made.files(output.folder))
            return made

        yield save


def ladder(
    dataset: Source,
    *,
    field: str | Path | None = None,
    folds: int | None = None,
    ratios: Sequence[float] | str | None = None,
    test: float | None = None,
    method: Method = "sasp",
    resplit: bool = False,
    tau: float | Literal["auto"] = "auto",
    links_only: bool = False,
    whole_domains: bool = False,
    cut: CutKind | None = None,
    allow_uneven: bool = False,
    seed: int = 0,
    groups: str | Path | None = None,
    group_column: str | None = None,
    group_pattern: str | None = None,
    overlap: bool = True,
    hints: bool = True,
    verdicts: str | Path | None = None,
    embedder: str | Path = DEFAULT_EMBEDDER,
    image_size: int = IMAGE_SIZE,
    embeddings: str | Path | None = None,
    search: SearchKind = "auto",
    format: str | None = None,
    images: str | None = None,
    labels: str | None = None,
    class_column: str | None = None,
    class_level: int | None = None,
    masks: bool = True,
    containers: Containers = "auto",
    frame_rate: float = FRAME_RATE,
    device: str = "auto",
    ray: str | None = None,
    progress: Progress = silent,
) -> Ladder:
    """A stand-in model's score under ever stricter splits. It shows a range, and forecasts no mAP.

    The options are those of `split`, but every rung has its own `method` and strictness. With `field`, a folder of
    images from where the model will run, it also names the rung that fits them.
    """
    settings = ladder_settings(Settings.among(locals()))
    if field is not None:
        read_dataset(field, format="unlabelled")  # so that a mistake shows before the slow work
    found = climb_anew(analyse(dataset, settings, progress), settings, progress)
    return found if field is None else with_field(found, field, settings, progress)


def audit(
    dataset: Source,
    split: Split | str | Path | None = None,
    *,
    against: Source | None = None,
    out: str | Path | None = None,
    cutoff: float | None = None,
    proven_only: bool = False,
    groups: str | Path | None = None,
    group_column: str | None = None,
    group_pattern: str | None = None,
    overlap: bool = True,
    hints: bool = True,
    verdicts: str | Path | None = None,
    embedder: str | Path | None = None,
    image_size: int | None = None,
    embeddings: str | Path | None = None,
    search: SearchKind | None = None,
    format: str | None = None,
    images: str | None = None,
    labels: str | None = None,
    class_column: str | None = None,
    class_level: int | None = None,
    masks: bool | None = None,
    containers: Containers | None = None,
    frame_rate: float | None = None,
    device: str = "auto",
    ray: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Audit:
    """Find the leaks in the dataset's own split, or in `split`: one of ours, or a table of image and fold.

    With `against`, all of the dataset is held out, and that other one is the training data. For an option that is
    None, a split of ours brings its own. With `out`, the audit's files are written there.
    With `proven_only`, likely links do not count against `Audit.passes`.
    """
    settings, options = Settings.among(locals()), AuditOptions.among(locals())
    if against is None:
        found = find_existing(dataset, split, settings, progress)
    elif split is None:
        found = find_against(dataset, against, settings, progress)
    else:
        raise SaspError("Give a split, or another dataset to check against, but not both.")
    if out is None:
        return audit_existing(found.analysed(progress), options, progress)
    from sasp_core.reports.audit_report import AUDIT, audit_files  # Plotly takes a second to load

    for root in found.dataset.roots.values():
        check_apart(user_path(out), root)
    with writing(out, AUDIT, dataset=found.dataset.root, overwrite=overwrite) as output:
        result = audit_existing(found.analysed(progress), options, progress)
        output.add(audit_files(result, progress))
    return result


def repair(
    dataset: Source,
    split: Split | str | Path | None = None,
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    move_test: bool = False,
    allow_uneven: bool | None = None,
    groups: str | Path | None = None,
    group_column: str | None = None,
    group_pattern: str | None = None,
    overlap: bool = True,
    hints: bool = True,
    verdicts: str | Path | None = None,
    embedder: str | Path | None = None,
    image_size: int | None = None,
    embeddings: str | Path | None = None,
    search: SearchKind | None = None,
    format: str | None = None,
    images: str | None = None,
    labels: str | None = None,
    class_column: str | None = None,
    class_level: int | None = None,
    masks: bool | None = None,
    containers: Containers | None = None,
    frame_rate: float | None = None,
    device: str = "auto",
    ray: str | None = None,
    progress: Progress = silent,
) -> Revision:
    """Remove every proven leak from a split by moving as few images as possible. Only `out` saves the result.

    For an option that is None, a split of ours brings its own.
    """
    settings, move_test = Settings.among(locals()), switch("move_test", move_test)
    found = find_existing(dataset, split, settings, progress)
    with _saving(out, found.dataset, overwrite) as save:
        revision = repair_existing(found.analysed(progress), move_test=move_test, progress=progress)
        save(revision.split)
    return revision


def extend(
    split: Split | str | Path,
    dataset: Source | None = None,
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    device: str = "auto",
    progress: Progress = silent,
) -> Revision:
    """Place a dataset's new and changed images, by the split's own rules, without moving any old one.

    A new image goes to the fold that it is linked to. One that is linked to two is dropped. The rest go where the
    balance needs them, but never into the test set. Images in the dataset's own test set go there, and what is linked
    to them is dropped. An image that was renamed or saved again keeps its fold. Only `out` saves the result.
    """
    old, changes = open_split(split, dataset)
    with _saving(out, old.dataset, overwrite) as save:
        revision = extend_split(old, changes, device, progress)
        save(revision.split)
    return revision


def train(
    split: Split | str | Path,
    out: str | Path,
    *,
    folds: Sequence[str] = (),
    quick: bool = False,
    model: str | Path | None = None,
    epochs: int | None = None,
    patience: int | None = None,
    imgsz: int | None = None,
    batch: int | None = None,
    optimizer: Optimizer | None = None,
    mosaic: bool | None = None,
    workers: int | None = None,
    eta: float | Literal["auto"] | None = None,
    phases: int | None = None,
    floor: float | None = None,
    cap: float | None = None,
    equal: bool = False,
    reweight: Reweight | None = None,
    difficulty: Difficulty | None = None,
    seed: int = 0,
    device: str = "auto",
    dataset: str | Path | None = None,
    overwrite: bool = False,
    wait: bool = True,
    progress: Progress = silent,
) -> Run:
    """Train the named folds, or all. Called again, it resumes.

    An option that is None has its default, or with `quick` that preset's value.
    """
    options, wait = TrainOptions.among(locals()), switch("wait", wait)
    split = split if isinstance(split, Split) else unchanged_split(split, dataset)
    run = create_run(split, out, options, folds, overwrite=overwrite, progress=progress)
    launch([run])
    if wait:
        follow([run], progress)
    return run


def compare(
    dataset: Source,
    out: str | Path,
    *,
    seeds: int = 3,
    test_groups: Sequence[str] = (),
    quick: bool = False,
    model: str | Path | None = None,
    epochs: int | None = None,
    patience: int | None = None,
    imgsz: int | None = None,
    batch: int | None = None,
    optimizer: Optimizer | None = None,
    mosaic: bool | None = None,
    workers: int | None = None,
    eta: float | Literal["auto"] | None = None,
    phases: int | None = None,
    floor: float | None = None,
    cap: float | None = None,
    equal: bool = False,
    reweight: Reweight | None = None,
    difficulty: Difficulty | None = None,
    test: float | None = None,
    resplit: bool = False,
    tau: float | Literal["auto"] = "auto",
    links_only: bool = False,
    whole_domains: bool = False,
    cut: CutKind | None = None,
    allow_uneven: bool = False,
    seed: int = 0,
    groups: str | Path | None = None,
    group_column: str | None = None,
    group_pattern: str | None = None,
    overlap: bool = True,
    hints: bool = True,
    verdicts: str | Path | None = None,
    embedder: str | Path = DEFAULT_EMBEDDER,
    image_size: int = IMAGE_SIZE,
    embeddings: str | Path | None = None,
    search: SearchKind = "auto",
    format: str | None = None,
    images: str | None = None,
    labels: str | None = None,
    class_column: str | None = None,
    class_level: int | None = None,
    masks: bool = True,
    containers: Containers = "auto",
    frame_rate: float = FRAME_RATE,
    device: str = "auto",
    ray: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    tell: Callable[[str], object] = str,
) -> Comparison:
    """Train three arms a seed, or four with `equal`, and write table.csv and report.html. Called again, it resumes.

    The options are those of `split` and of `train`. `tell` gets the runs' warnings, and whether the groups differ.
    """
    settings, options = Settings.among(locals()), TrainOptions.among(locals())
    from sasp_core.reports.comparison_report import comparison_files

    dataset = as_dataset(dataset, settings, progress)
    comparison = create_comparison(
        dataset, settings, options, out, seeds=seeds, test_groups=test_groups, overwrite=overwrite, progress=progress
    )
    launch(comparison.runs)
    follow(comparison.runs, progress, tell)
    add_to_result(comparison.folder, COMPARISON, comparison_files(comparison))
    return comparison
