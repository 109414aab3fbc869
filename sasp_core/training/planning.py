"""From a split to a run's folder, which holds all that the training process needs."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from sasp_core.codes import Level
from sasp_core.dataset.files.text import read_json
from sasp_core.dataset.structure.groups import read_groups
from sasp_core.errors import SaspError
from sasp_core.fixes import Fix
from sasp_core.links.analysis import Analysis
from sasp_core.links.inputs import analyse
from sasp_core.paths import user_path
from sasp_core.progress import Progress, silent
from sasp_core.settings import GroupSource, TrainOptions
from sasp_core.splits.model import Round
from sasp_core.splits.status import at_level
from sasp_core.splits.store.manifest import Split
from sasp_core.splits.store.opening import unchanged_split
from sasp_core.splits.store.sealing import checked
from sasp_core.storage.files import write_json, write_whole
from sasp_core.storage.ledger import record_files
from sasp_core.storage.results import recover, writing
from sasp_core.training.comparison import Comparison
from sasp_core.training.groups import TrainingGroups, make_groups, one_group
from sasp_core.training.installed import require_training
from sasp_core.training.models import settled
from sasp_core.training.ownership import COMPARISON, RUN, fold_folder
from sasp_core.training.runs import Run, RunSpec, lacks_weights
from sasp_core.training.tasks import why_untrainable


def create_run(
    split: Split,
    out: str | Path,
    options: TrainOptions,
    folds: Sequence[str] = (),
    *,
    analysis: Analysis | None = None,
    split_name: str = "",
    overwrite: bool = False,
    progress: Progress = silent,
) -> Run:
    """Write all that the training process needs. The same run, if it is there unfinished, is returned as it is."""
    require_training()
    spec = _spec(split, options, folds)
    existing = Run(user_path(out))
    recover(existing.folder, RUN)
    if (existing.folder / RUN.marker).exists():
        if not overwrite and not existing.result and _is_same_run(existing, spec, split):
            return relocated(moved(existing, device=options.device, workers=options.workers), split.dataset.root)
        if existing.status.is_active:
            raise SaspError(f"{existing.folder} is still training. Stop it first, or choose another folder.")
    checkpoint = Path(spec.options.model)
    with writing(out, RUN, dataset=split.dataset.places, inputs=[checkpoint], overwrite=overwrite) as output:
        split = checked(split, progress, options.device)
        if options.method != "ERM" and analysis is None:
            analysis = analyse(split.dataset, split.settings.but(overlap=False, device=options.device), progress, {})
        draft_run(output.draft, split, options, folds, analysis, split_name)
    return Run(output.folder)


def draft_run(
    folder: Path,
    split: Split,
    options: TrainOptions,
    folds: Sequence[str],
    analysis: Analysis | None,
    split_name: str = "",
) -> None:
    spec = replace(_spec(split, options, folds), split_name=split_name)
    for name, content in split.files().items():
        write_whole(folder / "split" / name, content)
    for one in map(split.partition.round, spec.folds):
        is_grouped = options.method != "ERM"
        groups = _groups(split, one, options, analysis) if analysis and is_grouped else one_group(one.train)
        write_json(fold_folder(folder, one.name) / "groups.json", asdict(groups))
    spec.write(folder)


def _spec(split: Split, options: TrainOptions, folds: Sequence[str]) -> RunSpec:
    """What run.json holds. Refuses folds that cannot be trained."""
    dataset = split.dataset
    if reason := why_untrainable(dataset):
        raise SaspError(reason)
    options = settled(options, dataset.task)
    rounds = [split.partition.round(name) for name in dict.fromkeys(folds)] or split.partition.rounds()
    for one in rounds:
        for purpose, rows in (("score", one.val), ("train", one.train)):
            if not dataset.counts[rows].sum():
                raise SaspError(f"Validating on {one.name} leaves no labels to {purpose} on.")
    return RunSpec(str(dataset.root), dataset.task, [one.name for one in rounds], options)


def from_scratch(stored: Run | Comparison) -> None:
    """Give up the pretrained weights that it failed to get. No epoch has been trained, so it keeps its folder."""
    if not lacks_weights(stored.runs):
        raise SaspError(f"“{stored.title}” has begun with its model, and cannot change it. Start a new run.")
    model = str(Path(stored.runs[0].options.model).with_suffix(".yaml"))
    for run in stored.runs:
        replace(run.spec, options=run.options.but(model=model)).write(run.folder)
    if isinstance(stored, Comparison):
        spec = read_json(stored.folder / COMPARISON.marker)
        spec["request"]["options"]["model"] = model
        write_json(stored.folder / COMPARISON.marker, spec)
        record_files(stored.folder, COMPARISON, [COMPARISON.marker])


def _is_same_run(run: Run, spec: RunSpec, split: Split) -> bool:
    same_split = (run.folder / "split" / "folds.csv").read_bytes() == split.files()["folds.csv"]
    options = settled(run.options, spec.task).but(device=spec.options.device, workers=spec.options.workers)
    return same_split and (run.folds, options) == (spec.folds, spec.options)


def moved(run: Run, **machine: object) -> Run:
    """The run, with another `device` or other `workers` for the epochs that are left."""
    options = run.options.but(**machine)
    if options != run.options and not run.result:
        if run.confirmed_status().is_active:
            raise SaspError(f"{run.folder} is still training. Stop it first, to change its device or its workers.")
        replace(run.spec, options=options).write(run.folder)
    return Run(run.folder)


def relocated(run: Run, dataset: str | Path | None) -> Run:
    """The run, told where its dataset is now. Refuses one that has changed."""
    root = unchanged_split(run.folder / "split", dataset or run.spec.dataset).dataset.root
    if str(root) != run.spec.dataset:
        replace(run.spec, dataset=str(root)).write(run.folder)
    return Run(run.folder)


def _groups(split: Split, one: Round, options: TrainOptions, analysis: Analysis) -> TrainingGroups:
    kind = options.reweight
    domain, group = analysis.domain_of_image, analysis.groups.name_of_image
    if kind == "auto":
        kind = "groups" if len(set(group[one.train]) - {""}) > 1 else "domains"
    if kind == "groups" and not analysis.groups.names:
        raise SaspError("This split has no groups to sample by.", Fix.GIVE_GROUPS, Fix.REWEIGHT)
    names = {
        "groups": group,
        "domains": np.char.add("domain ", (domain + 1).astype(str)),
        "folds": split.partition.name_of_image,
    }
    if kind not in names:
        table, kind = read_groups(split.dataset, GroupSource(kind)), "table's groups"
        if unfit := at_level(table.notices, Level.INCOMPLETE):
            raise SaspError(unfit[0].statement)
        names[kind] = table.name_of_image
    return make_groups(kind, one.train, names[kind], domain, analysis.features.embeddings, options.seed)
