"""The paper's table 1 on any dataset: Random + ERM, SASP + ERM and SASP + CDRO against one untouched test set."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from sasp_core.dataset.model import Dataset
from sasp_core.dataset.names import folded
from sasp_core.errors import SaspError
from sasp_core.links.analysis import Analysis, Source, analyse, as_dataset
from sasp_core.paths import user_path
from sasp_core.progress import Progress, silent
from sasp_core.reports.html import render
from sasp_core.search.neighbours import Rows
from sasp_core.settings import Method, Settings, TrainOptions
from sasp_core.splits.manifest import Split
from sasp_core.splits.pool import GivenTest, make_pool
from sasp_core.splits.record import Caveat
from sasp_core.splits.splitter import Splitter
from sasp_core.storage.files import FORMAT_VERSION, read_stored, write_json
from sasp_core.storage.results import add_to_result, recover, writing
from sasp_core.storage.tables import records_as_csv
from sasp_core.training.measures.calibration import calibration
from sasp_core.training.measures.intervals import paired_difference
from sasp_core.training.models import model_file
from sasp_core.training.ownership import COMPARISON
from sasp_core.training.planning import draft_run, follow, relocated
from sasp_core.training.results import predictions_of, slices_by
from sasp_core.training.runs import Run, launch
from sasp_core.words import few

ARMS = {"random-erm": "Random + ERM", "sasp-erm": "SASP + ERM", "sasp-cdro": "SASP + CDRO"}
_CONTRASTS = (("sasp-erm", "random-erm"), ("sasp-cdro", "sasp-erm"))
_DEFAULT_TEST = 0.2
_MIN_SLICE = 5


@dataclass(frozen=True)
class ComparisonSpec:
    """What compare.json holds."""

    dataset: str
    request: dict[str, Any]
    seeds: list[int]
    test_set: str
    slice_kind: str
    test_slices: list[int]  # per test image, its slice or -1


@dataclass(frozen=True)
class Comparison:
    folder: Path

    @cached_property
    def spec(self) -> ComparisonSpec:
        return read_stored(self.folder / COMPARISON.marker, ComparisonSpec, versioned=True)

    def run(self, arm: str, seed: int) -> Run:
        return Run(self.folder / f"seed{seed}-{arm}")

    @property
    def runs(self) -> list[Run]:
        return [self.run(arm, seed) for seed in self.spec.seeds for arm in ARMS]

    @property
    def finished_seeds(self) -> list[int]:
        return [seed for seed in self.spec.seeds if all(self.run(arm, seed).result for arm in ARMS)]

    def _measures(self, run: Run) -> dict[str, float]:
        result, test = run.result, predictions_of(run, "test")
        assert result and test
        names = {"accuracy": "accuracy"} if test.is_classifier else {"map50": "mAP50", "map50_95": "mAP50-95"}
        measures = {
            f"{part.title()} {label}": result[f"{part}_{key}"]
            for key, label in names.items()
            for part in ("val", "test")
        }
        first = next(iter(names))
        measures["Val − test"] = result[f"val_{first}"] - result[f"test_{first}"]
        slice_of_image = np.full(test.images.max() + 1, -1)
        slice_of_image[np.sort(test.images)] = self.spec.test_slices
        slices = slices_by(test, slice_of_image, [""] * (slice_of_image.max() + 1))
        measures[f"Worst test {self.spec.slice_kind}"] = slices[0].score if slices else np.nan
        measures["Calibration error"] = np.nan if (error := calibration(test).error) is None else error
        return measures

    def table(self) -> list[dict[str, str]]:
        """In points: each arm's mean over the finished seeds, then paired differences with 95% intervals."""
        if not (seeds := self.finished_seeds):
            return []
        found = {arm: [self._measures(self.run(arm, seed)) for seed in seeds] for arm in ARMS}
        series = {arm: {name: [one[name] for one in some] for name in some[0]} for arm, some in found.items()}
        rows = [
            {"Arm": ARMS[arm], **{name: _mean(values) for name, values in one.items()}} for arm, one in series.items()
        ]
        for a, b in _CONTRASTS:
            gaps = {name: paired_difference(values, series[b][name]) for name, values in series[a].items()}
            cells = {name: "n/a" if np.isnan(gap.mean) else gap.in_points() for name, gap in gaps.items()}
            rows.append({"Arm": f"{ARMS[a]} less {ARMS[b]}", **cells})
        return rows

    @property
    def caption(self) -> str:
        seeds = len(self.finished_seeds)
        return (
            f"{self.spec.test_set} Means ± standard deviations over {seeds} seed{'s' * (seeds != 1)}, in points; "
            "differences are paired by seed, with 95% intervals. "
            "Calibration is of test predictions at confidence 0.1 and above."
        )

    def files(self) -> dict[str, str]:
        table = self.table()
        page = render(
            "compare.html",
            title="Does a leak-free split, or CDRO, change the result?",
            table=table,
            caption=self.caption,
            spec=self.spec,
        )
        return {"table.csv": records_as_csv(table), "report.html": page}


def _mean(values: list[float]) -> str:
    if np.isnan(values).any():
        return "n/a"
    return f"{100 * np.mean(values):.1f}" + (f" ± {100 * np.std(values, ddof=1):.1f}" if len(values) > 1 else "")


def choose_test(analysis: Analysis, settings: Settings, test_groups: Sequence[str], progress: Progress) -> GivenTest:
    if test_groups:
        number = {folded(name): at for at, name in enumerate(analysis.groups.names)}
        if unknown := [name for name in test_groups if folded(name) not in number]:
            known = (
                few(analysis.groups.names, 20) or "none; give groups with --group-pattern, --group-column or --groups"
            )
            raise SaspError(f"There is no group {unknown[0]!r}. The groups are: {known}.")
        rows = np.flatnonzero(np.isin(analysis.groups.group_of_image, [number[folded(name)] for name in test_groups]))
        return GivenTest(rows, f"the groups {', '.join(test_groups)}")
    pool = make_pool(analysis, settings.but(cut=None, resplit=settings.resplit or bool(settings.test)), progress)
    if pool.is_test.any():
        return GivenTest(np.flatnonzero(pool.is_test), "the dataset's own")
    share = settings.test or _DEFAULT_TEST
    ratios = ((1 - share) * 0.75, (1 - share) * 0.25, share)
    split = Splitter(
        analysis, settings.but(folds=None, test=None, ratios=ratios, resplit=True, method="sasp"), progress
    ).at()
    why = ", since the dataset's own is beyond saving" if pool.warnings else ""
    seam = split.partition.fold_of_image < 0 if Caveat.CUT in split.record.exceptions else None
    return GivenTest(
        split.partition.rows("test"), f"a share of {share:.0%} drawn by SASP at τ = {split.tau:g}{why}", seam
    )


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
    if not options.eta or seeds < 1:
        raise SaspError("A comparison needs at least one seed, and an η above 0 for its CDRO arm.")
    dataset = source if isinstance(source, Dataset) else source.dataset
    settings = settings.but(**asdict(dataset.options))
    request = {"settings": settings.as_text(), "options": options.model_dump(), "test_groups": list(test_groups)}
    numbers = list(range(settings.seed, settings.seed + seeds))
    existing = Comparison(user_path(out))
    recover(existing.folder, COMPARISON)
    if (existing.folder / COMPARISON.marker).exists():
        if not overwrite and (existing.spec.request, existing.spec.seeds) == (request, numbers):
            for run in existing.runs:
                relocated(run, dataset.root)
            return existing
        if any(run.status.is_active for run in existing.runs):
            raise SaspError(f"{existing.folder} is still training. Stop it first, or choose another folder.")
    checkpoint = Path(model_file(options.model, dataset.task))
    with writing(out, COMPARISON, dataset=dataset.root, inputs=[checkpoint], overwrite=overwrite) as output:
        analysis = analyse(source, settings, progress) if isinstance(source, Dataset) else source
        about_test = _draft_arms(output.draft, analysis, settings, options, numbers, test_groups, progress)
        spec = {"format_version": FORMAT_VERSION, "dataset": str(dataset.root), "request": request, "seeds": numbers}
        write_json(output.draft / COMPARISON.marker, spec | about_test)
    return Comparison(output.folder)


def _draft_arms(
    folder: Path,
    analysis: Analysis,
    settings: Settings,
    options: TrainOptions,
    seeds: Sequence[int],
    test_groups: Sequence[str],
    progress: Progress,
) -> dict[str, Any]:
    """Returns what compare.json says about the test set."""
    given = choose_test(analysis, settings, test_groups, progress)
    if not analysis.dataset.counts[given.rows].sum():
        raise SaspError(f"The test set ({given.description}) has no labels.")
    settings = settings.but(test=None, folds=None, ratios=(80, 20))
    methods: tuple[Method, ...] = ("random", "sasp")
    pools = {method: make_pool(analysis, settings.but(method=method), progress, given) for method in methods}
    pools["random"].drop("on the seam of a cut", ~pools["sasp"].is_free)
    test = np.flatnonzero(pools["sasp"].is_test)
    for seed in seeds:
        splits: dict[str, Split] = {
            method: Splitter(analysis, settings.but(method=method, seed=seed), progress, pool).at()
            for method, pool in pools.items()
        }
        for arm in ARMS:
            method, training = arm.split("-")
            arm_options = options.but(seed=seed, eta=options.eta if training == "cdro" else 0.0)
            draft_run(folder / f"seed{seed}-{arm}", splits[method], arm_options, (), analysis)
    dropped = len(pools["sasp"].dropped.get("linked to the kept test set", ()))
    description = (
        f"The test set is {given.description}: {len(test):,} images. The {dropped:,} images with a proven link to it "
        "are dropped from every arm."
    )
    return {"test_set": description, **_test_slices(analysis, test)}


def _test_slices(analysis: Analysis, test: Rows) -> dict[str, Any]:
    """Groups if the test set has several that are large enough to score, else domains."""
    for kind, labels in (("group", analysis.groups.group_of_image[test]), ("domain", analysis.domain_of_image[test])):
        labels = np.where(np.bincount(labels + 1)[labels + 1] >= _MIN_SLICE, labels, -1)
        found = {"slice_kind": kind, "test_slices": labels.tolist()}
        if len(set(labels.tolist()) - {-1}) > 1:
            break
    return found


def compare(
    dataset: Source,
    out: str | Path,
    *,
    seeds: int = 3,
    test_groups: Sequence[str] = (),
    overwrite: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> Comparison:
    """Train the three arms for each seed, and write table.csv and report.html. Called again, it resumes.

    The options are those of `split` and of `train`.
    """
    settings, training = Settings.among(options), TrainOptions.among(options)
    dataset = as_dataset(dataset, settings, progress)
    comparison = create_comparison(
        dataset, settings, training, out, seeds=seeds, test_groups=test_groups, overwrite=overwrite, progress=progress
    )
    launch(comparison.runs)
    follow(comparison.runs, progress)
    add_to_result(comparison.folder, COMPARISON, comparison.files())
    return comparison
