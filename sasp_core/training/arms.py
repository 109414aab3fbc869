"""Setting up a comparison: one test set, and a run for each arm and seed."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from sasp_core.dataset.model import Dataset
from sasp_core.dataset.structure.columns import GROUP
from sasp_core.dataset.structure.pins import read_pins
from sasp_core.errors import SaspError
from sasp_core.fixes import Fix
from sasp_core.links.analysis import Analysis
from sasp_core.links.inputs import analyse
from sasp_core.paths import user_path
from sasp_core.progress import Progress, silent
from sasp_core.rows import Rows
from sasp_core.settings import Method, Settings, TrainOptions
from sasp_core.splits.demands import Demands
from sasp_core.splits.make.pool import ChosenTest, make_pool
from sasp_core.splits.make.splitter import Splitter
from sasp_core.splits.store.manifest import Split
from sasp_core.splits.store.record import Drop
from sasp_core.storage.files import FORMAT_VERSION, write_json
from sasp_core.storage.ledger import record_files
from sasp_core.storage.results import recover, writing
from sasp_core.training.comparison import MIN_SLICE, Comparison, arms_of
from sasp_core.training.installed import require_training
from sasp_core.training.models import model_file, settled
from sasp_core.training.names import ARMS
from sasp_core.training.ownership import COMPARISON, RUN
from sasp_core.training.planning import draft_run, relocated
from sasp_core.training.tasks import why_untrainable

_DEFAULT_TEST = 0.2


def choose_test(analysis: Analysis, settings: Settings, progress: Progress) -> tuple[ChosenTest | None, str]:
    """None for one that the rules or the dataset give; and a description."""
    if settings.test_where:
        return None, f"the images with {' or '.join(settings.test_where)}"
    demands = Demands(analysis, settings, read_pins(settings.pin, analysis.dataset)[0])
    if (demands.is_test & analysis.dataset.usable).any() and not settings.test:
        return None, "the pinned images" if demands.is_named.any() else "the dataset's own"
    share = settings.test or _DEFAULT_TEST
    ratios = ((1 - share) * 0.75, (1 - share) * 0.25, share)
    settings = settings.but(folds=None, test=None, ratios=ratios, method="sasp")
    pool = make_pool(analysis, settings, progress, ChosenTest(np.zeros(len(analysis.dataset), bool)))
    split = Splitter(analysis, settings, progress, pool).at(progress=progress)
    seam = ~split.partition.is_placed if split.record.cut else None
    return ChosenTest(
        split.partition.is_test | demands.is_named, seam
    ), f"a share of {share:.0%} chosen by SASP at τ = {split.tau:g}"


def create_comparison(
    source: Dataset | Analysis,
    settings: Settings,
    options: TrainOptions,
    out: str | Path,
    *,
    seeds: int = 3,
    test_groups: Sequence[str] = (),
    overwrite: bool = False,
    progress: Progress = silent,
) -> Comparison:
    """Write every arm's run. A comparison with the same request that is already there is returned as it is."""
    require_training()
    if not options.eta or seeds < 1:
        raise SaspError("A comparison needs at least one seed, and an η above 0 for its CDRO arm.")
    dataset = source if isinstance(source, Dataset) else source.dataset
    if reason := why_untrainable(dataset):
        raise SaspError(reason)
    settings = settings.but(**asdict(dataset.options))
    request = {
        "settings": settings.as_text(),
        "options": settled(options, dataset.task).model_dump(),
        "test_groups": list(test_groups),
    }
    numbers = list(range(settings.seed, settings.seed + seeds))
    existing = Comparison(user_path(out))
    recover(existing.folder, COMPARISON)
    if (existing.folder / COMPARISON.marker).exists():
        if not overwrite and existing.spec.seeds == numbers and _is_same(existing.spec.request, request, dataset.task):
            for run in existing.runs:
                relocated(run, dataset.root)
            return existing
        if any(run.status.is_active for run in existing.runs):
            raise SaspError(f"{existing.folder} is still training. Stop it first, or choose another folder.")
    checkpoint = Path(model_file(options.model, dataset.task))
    with writing(out, COMPARISON, dataset=dataset.places, inputs=[checkpoint], overwrite=overwrite) as output:
        analysis = analyse(source, settings, progress) if isinstance(source, Dataset) else source
        if test_groups and not analysis.groups.names:
            raise SaspError(f"There is no group {test_groups[0]!r}, as no groups are given.", Fix.GIVE_GROUPS)
        settings = settings.but(test_where=[*settings.test_where, *(f"{GROUP}={name}" for name in test_groups)])
        about_test = _draft_arms(output.draft, analysis, settings, options, numbers, progress)
        spec = {"format_version": FORMAT_VERSION, "dataset": str(dataset.root), "request": request, "seeds": numbers}
        write_json(output.draft / COMPARISON.marker, spec | about_test)
    return Comparison(output.folder)


def _is_same(one: dict[str, Any], other: dict[str, Any], task: str) -> bool:
    first, second = (
        request | {"options": settled(TrainOptions(**request["options"]), task)} for request in (one, other)
    )
    return first == second


def _draft_arms(
    folder: Path,
    analysis: Analysis,
    settings: Settings,
    options: TrainOptions,
    seeds: Sequence[int],
    progress: Progress,
) -> dict[str, Any]:
    """Returns what compare.json says about the test set."""
    chosen, origin = choose_test(analysis, settings, progress)
    settings = settings.but(test=None, folds=None, ratios=(80, 20))
    methods: tuple[Method, ...] = ("random", "sasp")
    pools = {method: make_pool(analysis, settings.but(method=method), progress, chosen) for method in methods}
    pools["random"].drop(Drop.SEAM, ~pools["sasp"].is_free)
    test = np.flatnonzero(pools["sasp"].is_test)
    if not analysis.dataset.counts[test].sum():
        raise SaspError(f"The test set ({origin}) has no labels.")
    for seed in seeds:
        splits: dict[str, Split] = {
            method: Splitter(analysis, settings.but(method=method, seed=seed), progress, pool).at()
            for method, pool in pools.items()
        }
        for arm in arms_of(options.equal):
            method, training = arm.split("-")
            arm_options = options.but(
                seed=seed, eta=options.eta if training == "cdro" else 0.0, equal=training == "equal"
            )
            draft_run(
                folder / f"seed{seed}-{arm}",
                splits[method],
                arm_options,
                (),
                analysis,
                f"{ARMS[arm].split()[0]}, 80 to 20",
            )
            record_files(folder / f"seed{seed}-{arm}", RUN, ())
    dropped = pools["sasp"].dropped.get(Drop.LINKED_TO_TEST, 0)
    description = f"The test set is {origin}: {len(test):,} images."
    description += f" The {dropped:,} images that are linked to it are dropped from every arm." * bool(dropped)
    own = pools["sasp"].dropped.get(Drop.OWN_TEST, 0)
    description += f" No arm uses the {own:,} images of the dataset's own test set." * bool(own)
    return {"test_set": description, **_test_slices(analysis, test)}


def _test_slices(analysis: Analysis, test: Rows) -> dict[str, Any]:
    """Groups if the test set has several that are large enough to score, else domains."""
    for kind, labels in (("group", analysis.groups.group_of_image[test]), ("domain", analysis.domain_of_image[test])):
        sizes = np.bincount(labels + 1)[1:]
        names = analysis.groups.names if kind == "group" else [f"domain {at + 1}" for at in range(len(sizes))]
        small = [f"{names[at]} ({sizes[at]})" for at in np.flatnonzero((sizes > 0) & (sizes < MIN_SLICE))]
        labels = np.where(np.append(sizes, 0)[labels] >= MIN_SLICE, labels, -1)
        found = {"slice_kind": kind, "test_slices": labels.tolist(), "small_slices": small}
        if len(set(labels.tolist()) - {-1}) > 1:
            break
    return found
