"""The paper's table 1 on any dataset: random and SASP splits, with and without CDRO, on one untouched test set."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from sasp_core.scores.measures.calibration import calibration
from sasp_core.scores.measures.intervals import Difference, paired_difference
from sasp_core.storage.files import FORMAT_VERSION, read_stored
from sasp_core.training.names import ARMS, comparison_name, given_name
from sasp_core.training.ownership import COMPARISON
from sasp_core.training.results import predictions_of, worst_score
from sasp_core.training.runs import Run
from sasp_core.words import few

MIN_SLICE = 5
_CONTRASTS = {
    "SASP against random": ("sasp-erm", "random-erm"),
    "CDRO against ordinary training": ("sasp-cdro", "sasp-erm"),
    "CDRO against equal groups": ("sasp-cdro", "sasp-equal"),
}
LEARNT = 0.01


def arms_of(equal: bool) -> list[str]:
    return [arm for arm in ARMS if equal or arm != "sasp-equal"]


@dataclass(frozen=True)
class ComparisonSpec:
    """What compare.json holds."""

    dataset: str
    request: dict[str, Any]
    seeds: list[int]
    test_set: str
    slice_kind: str
    test_slices: list[int]  # per test image, its slice or -1
    small_slices: list[str] = field(default_factory=list)  # those that are too small to score


@dataclass(frozen=True)
class Comparison:
    """The runs of `compare`, and their scores.

    Attributes:
        folder: Where it is stored.
        runs: A run for each arm and seed.
        conclusion: What the scores show, in plain words.
    """

    folder: Path

    @cached_property
    def spec(self) -> ComparisonSpec:
        return read_stored(self.folder / COMPARISON.marker, ComparisonSpec, newest=FORMAT_VERSION)

    @property
    def title(self) -> str:
        return given_name(self.folder) or comparison_name(self.runs[0].options, len(self.spec.seeds))

    @property
    def arms(self) -> list[str]:
        return arms_of(self.spec.request["options"].get("equal", False))

    def run(self, arm: str, seed: int) -> Run:
        return Run(self.folder / f"seed{seed}-{arm}")

    @property
    def runs(self) -> list[Run]:
        return [self.run(arm, seed) for seed in self.spec.seeds for arm in self.arms]

    @property
    def finished_seeds(self) -> list[int]:
        return [seed for seed in self.spec.seeds if all(self.run(arm, seed).result for arm in self.arms)]

    @property
    def remarks(self) -> list[str]:
        return [f"{run.arm}. {remark}" for run in self.runs for remark in run.remarks]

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
        measures[f"Worst test {self.spec.slice_kind}"] = worst_score(test, slice_of_image)
        measures["Calibration error"] = np.nan if (error := calibration(test).error) is None else error
        return measures

    def _series(self) -> dict[str, dict[str, list[float]]]:
        """By arm and measure, a value for each finished seed."""
        found = {arm: [self._measures(self.run(arm, seed)) for seed in self.finished_seeds] for arm in self.arms}
        return {arm: {name: [one[name] for one in some] for name in some[0]} for arm, some in found.items()}

    @property
    def conclusion(self) -> str:
        if not self.finished_seeds:
            return "No seed has finished all its arms yet."
        series = self._series()
        score = next(name for name in series["sasp-erm"] if name.startswith("Test"))
        gaps = [series[arm]["Val − test"] for arm in ("random-erm", "sasp-erm")]
        gain = paired_difference(series["sasp-cdro"][score], series["sasp-erm"][score])

        def told(difference: Difference, change: str) -> str:
            return change if difference.is_conclusive else f"{change}, which these seeds cannot tell from chance"

        by_split = (
            f"{100 * np.mean(gaps[0]):+.1f} points under a random split and {100 * np.mean(gaps[1]):+.1f} under SASP's"
        )
        by_cdro = f"changes the test {score.removeprefix('Test ')} by {100 * gain.mean:+.1f} points"
        first, second = told(paired_difference(*gaps), by_split), told(gain, by_cdro)
        histories = [self.run("sasp-cdro", seed).history("val") for seed in self.finished_seeds]
        if gain.mean == 0 and all(one and one.verdict and not one.differ_from for one in histories):
            second = "found no difference between the groups, and changed nothing"
        if "sasp-equal" in series:
            rival = paired_difference(series["sasp-cdro"][score], series["sasp-equal"][score])
            second += "; against equal groups it scores " + told(rival, f"{100 * rival.mean:+.1f}")
        is_blank = max(max(one[score]) for one in series.values()) < LEARNT
        caveat = "No arm has learnt anything, so train for longer or on larger images. " * is_blank
        return f"{caveat}Validation is off from the test score by {first}; CDRO {second}."

    def table(self) -> list[dict[str, str]]:
        """In percent: each arm's mean over the finished seeds, then paired differences with 95% intervals."""
        if not self.finished_seeds:
            return []
        series = self._series()
        rows = [
            {"Arm": ARMS[arm], **{name: _mean(values) for name, values in one.items()}} for arm, one in series.items()
        ]
        for title, (a, b) in _CONTRASTS.items():
            if b not in series:
                continue
            gaps = {name: paired_difference(values, series[b][name]) for name, values in series[a].items()}
            cells = {name: "n/a" if np.isnan(gap.mean) else gap.in_points() for name, gap in gaps.items()}
            rows.append({"Arm": title, **cells})
        return rows

    @property
    def caption(self) -> str:
        seeds, spec = len(self.finished_seeds), self.spec
        skipped = (
            f" The worst {spec.slice_kind} skips those with under {MIN_SLICE} test images: {few(spec.small_slices, 8)}."
        )
        return (
            f"{self.spec.test_set} Means ± standard deviations over {seeds} seed{'s' * (seeds != 1)}, in percent; "
            "one arm against another is their difference in points, paired by seed, with 95% intervals. "
            "Calibration error is how far the confidence of test predictions, from 0.1 up, is from the share that "
            "are right."
        ) + skipped * bool(spec.small_slices)

    def table_by_measure(self) -> list[dict[str, str]]:
        """`table`, turned so that it fits a narrow screen."""
        rows = self.table()
        measures = list(rows[0])[1:] if rows else []
        return [{"": name, **{row["Arm"]: row[name] for row in rows}} for name in measures]


def _mean(values: list[float]) -> str:
    if np.isnan(values).any():
        return "n/a"
    return f"{100 * np.mean(values):.1f}" + (f" ± {100 * np.std(values, ddof=1):.1f}" if len(values) > 1 else "")
