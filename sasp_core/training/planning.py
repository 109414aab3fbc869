"""From a split to a run: make its folder, launch it, follow it."""

import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sasp_core.errors import SaspError
from sasp_core.links.analysis import Analysis, analyse
from sasp_core.paths import user_path
from sasp_core.progress import Progress, silent
from sasp_core.settings import TrainOptions
from sasp_core.splits.manifest import Split, read_split
from sasp_core.splits.partition import Round
from sasp_core.storage.files import write_json, write_whole
from sasp_core.storage.folders import home_folder
from sasp_core.storage.results import recover, writing
from sasp_core.training.groups import TrainingGroups, make_groups, one_group
from sasp_core.training.models import model_file
from sasp_core.training.ownership import RUN, fold_folder
from sasp_core.training.runs import Run, RunSpec, launch


def runs_folder() -> Path:
    """Where the dashboard puts its runs."""
    return home_folder() / "runs"


def create_run(
    split: Split,
    out: str | Path,
    options: TrainOptions,
    folds: Sequence[str] = (),
    *,
    analysis: Analysis | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Run:
    """Write all that the training process needs. The same run, if it is there unfinished, is returned as it is."""
    spec = _spec(split, options, folds)
    existing = Run(user_path(out))
    recover(existing.folder, RUN)
    if (existing.folder / RUN.marker).exists():
        if not overwrite and not existing.result and _is_same_run(existing, spec, split):
            return relocated(existing, split.dataset.root)
        if existing.status.is_active:
            raise SaspError(f"{existing.folder} is still training. Stop it first, or choose another folder.")
    checkpoint = Path(spec.options.model)
    with writing(out, RUN, dataset=split.dataset.root, inputs=[checkpoint], overwrite=overwrite) as output:
        if options.eta and analysis is None:
            settings = split.settings.but(overlap=False, verdicts=None, device=options.device)
            analysis = analyse(split.dataset, settings, progress)
        draft_run(output.draft, split, options, folds, analysis)
    return Run(output.folder)


def draft_run(
    folder: Path, split: Split, options: TrainOptions, folds: Sequence[str], analysis: Analysis | None
) -> None:
    spec = _spec(split, options, folds)
    for name, content in split.files().items():
        write_whole(folder / "split" / name, content)
    for one in map(split.partition.round, spec.folds):
        groups = _groups(split, one, options, analysis) if analysis and options.eta else one_group(one.train)
        write_json(fold_folder(folder, one.name) / "groups.json", asdict(groups))
    spec.write(folder)


def _spec(split: Split, options: TrainOptions, folds: Sequence[str]) -> RunSpec:
    """What run.json holds. Refuses folds that cannot be trained."""
    dataset = split.dataset
    if dataset.task == "unlabelled":
        raise SaspError("This dataset has no labels to train on.")
    options = options.but(model=model_file(options.model, dataset.task))
    rounds = [split.partition.round(name) for name in dict.fromkeys(folds)] or split.partition.rounds()
    for one in rounds:
        for purpose, rows in (("score", one.val), ("train", one.train)):
            if not dataset.counts[rows].sum():
                raise SaspError(f"Validating on {one.name} leaves no labels to {purpose} on.")
    return RunSpec(str(dataset.root), dataset.task, [one.name for one in rounds], options)


def _is_same_run(run: Run, spec: RunSpec, split: Split) -> bool:
    same_split = (run.folder / "split" / "folds.csv").read_bytes() == split.files()["folds.csv"]
    return same_split and (run.folds, run.options) == (spec.folds, spec.options)


def relocated(run: Run, dataset: str | Path | None) -> Run:
    """The run, told where its dataset is now. Refuses one that has changed."""
    root = read_split(run.folder / "split", dataset or run.spec.dataset).dataset.root
    if str(root) != run.spec.dataset:
        replace(run.spec, dataset=str(root)).write(run.folder)
    return Run(run.folder)


def rows_in(analysis: Analysis, split: Split) -> NDArray[np.intp]:
    """Each of the split's images as a row of the analysis, which lacks those that do not decode; 0 for those."""
    return np.array([analysis.dataset.row_of_image.get(image, 0) for image in split.dataset.images])


def _groups(split: Split, one: Round, options: TrainOptions, analysis: Analysis) -> TrainingGroups:
    rows, kind = rows_in(analysis, split), options.reweight
    domain, group = analysis.domain_of_image[rows], analysis.groups.name_of_image[rows]
    if kind == "auto":
        kind = "groups" if len(set(group[one.train]) - {""}) > 1 else "domains"
    if kind == "groups" and not analysis.groups.names:
        raise SaspError("This split has no groups to reweight. Make it with groups, or use --reweight domains.")
    names = {
        "groups": group,
        "domains": np.char.add("domain ", (domain + 1).astype(str)),
        "folds": split.partition.name_of_image,
    }
    return make_groups(kind, one.train, names[kind], domain, analysis.features.embeddings[rows], options.seed)


def follow(runs: Sequence[Run], progress: Progress = silent) -> None:
    """Wait for launched runs to finish. An interrupt stops them, and a run that ends otherwise raises its cause."""
    try:
        for run in runs:
            while (status := run.status).is_active:
                stage = "Waiting for an earlier run" if status.state == "queued" else "Training"
                progress(f"{stage}: {run.folder.name}", *run.progress()[:2])
                time.sleep(0.5)
            if status.state != "done":
                raise SaspError(status.cause or f"{run.folder} was stopped. Run the same command to resume it.")
    except (KeyboardInterrupt, SaspError):
        for run in runs:
            run.stop()
        raise


def train(
    split: Split | str | Path,
    out: str | Path,
    *,
    folds: Sequence[str] = (),
    dataset: str | Path | None = None,
    overwrite: bool = False,
    wait: bool = True,
    progress: Progress = silent,
    **options: Any,
) -> Run:
    """Train the named folds, or all, with the options of `sasp train`. Called again, it resumes."""
    train_options = TrainOptions.among(options)
    split = split if isinstance(split, Split) else read_split(split, dataset)
    run = create_run(split, out, train_options, folds, overwrite=overwrite, progress=progress)
    launch([run])
    if wait:
        follow([run], progress)
    return run
