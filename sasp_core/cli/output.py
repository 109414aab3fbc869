"""What commands print. Results go to standard output, progress to standard error."""

import json
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from sasp_core.progress import Progress
from sasp_core.settings import Settings
from sasp_core.splits.status import TITLES
from sasp_core.words import printable

if TYPE_CHECKING:
    from sasp_core.audits.ladder import Ladder
    from sasp_core.dataset.model import Dataset
    from sasp_core.dataset.structure.proposals import Proposal
    from sasp_core.splits.store.manifest import Split

_LOG_EVERY = 15
_PROBLEMS_SHOWN = 10


def say(*lines: str) -> None:
    for line in lines:
        print(printable(line))


def aside(line: str) -> None:
    """While the work goes on."""
    print(printable(line), file=sys.stderr, flush=True)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar with the time left on a terminal; elsewhere, a line now and then."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, TextColumn, TimeRemainingColumn
    from rich.progress import Progress as Bars

    console = Console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Bars(
        *columns, console=console, transient=True, speed_estimate_period=600, disable=not console.is_terminal
    ) as bars:
        task, logged = bars.add_task("Starting", total=None), time.monotonic()

        def report(stage: str, done: int, total: int) -> None:
            nonlocal logged
            if stage != bars.tasks[0].description or done < bars.tasks[0].completed:
                bars.reset(task, description=stage, completed=done)
            bars.update(task, completed=done, total=total)
            if not console.is_terminal and time.monotonic() > logged + _LOG_EVERY:
                logged, left = time.monotonic(), bars.tasks[0].time_remaining
                print(
                    f"{stage}: {done:,} of {total:,}" + (f", about {left:,.0f} s left" if left else ""), file=sys.stderr
                )

        yield report


def table(rows: Sequence[Mapping[str, Any]]) -> None:
    import pandas as pd

    say(pd.DataFrame(rows).to_string(index=False, float_format="{:.3f}".format, na_rep=""))


def as_json(document: Mapping[str, Any]) -> None:
    print(json.dumps(document, indent=2))


def ladder(found: "Ladder") -> None:
    rungs = found.rungs
    scores = [{f"Test model's {found.metric}": f"{one.score:.1%} ± {100 * one.spread:.1f}"} for one in rungs]
    rows = [
        {"Rung": one.name, **(score if found.has_labels else {}), "Distance to training": one.distance}
        for one, score in zip(rungs, scores, strict=True)
    ]
    table(rows)
    if found.chance:
        say(f"With the labels shuffled: {found.chance.score:.1%} ± {100 * found.chance.spread:.1f}")
    say("", found.conclusion, *found.notes)
    if found.field:
        summary = found.field.summary()
        problems(found.field.dataset)
        say("", found.field.conclusion, f"Their median distance is {summary['distance']:.3f}. The farthest:")
        say(*(f"  {one['distance']:.3f}  {one['image']}" for one in summary["farthest"]))


def counts(values: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in values.items()) or "none"


def problems(dataset: "Dataset") -> None:
    if dataset.problems:
        say(
            f"Problems: {len(dataset.problems):,}",
            *(f"  {one.file}: {one.worded()}" for one in dataset.problems[:_PROBLEMS_SHOWN]),
        )
    if len(dataset.problems) > _PROBLEMS_SHOWN:
        say("  … sasp inspect --json lists them all.")


def disputes(dataset: "Dataset", conflicts: Sequence[Iterable[int]]) -> None:
    from sasp_core.links.label_agreement import dispute

    if conflicts:
        say(
            "Copies whose labels disagree:",
            *(f"  {dispute(dataset, rows)}" for rows in conflicts[:_PROBLEMS_SHOWN]),
        )
    if len(conflicts) > _PROBLEMS_SHOWN:
        say(f"  … and {len(conflicts) - _PROBLEMS_SHOWN:,} more. --json lists them all.")


def proposals(found: Sequence["Proposal"]) -> None:
    from sasp_core.words import shell_command

    for one in found:
        say(
            f"Possible groups, by {one.title}: {one.counts}, such as {', '.join(one.examples)}.",
            f"  To use them: {shell_command(Settings.among(one.source.settings).flags())}",
        )


def split_summary(split: "Split") -> None:
    record, partition = split.record, split.partition
    culprit = record.imbalance_floor_cluster
    gathered = f", gathered into {record.scenes:,} {split.settings.strictness}" if record.scenes else ""
    say(
        f"τ = {split.tau:g}. {record.tau_reason}",
        f"{record.clusters:,} clusters, the largest of {record.largest_cluster:,} images{gathered}.",
        f"Imbalance {split.imbalance:.1%}; no assignment could beat {record.imbalance_floor:.1%}"
        + ("." if culprit is None else f", mostly because of cluster {culprit}."),
        f"Folds: {counts(partition.size_of_fold)}.",
        *(f"Dropped: {count:,} images {reason}." for reason, count in record.dropped.items()),
        *record.notes,
        *(f"\nWARNING: {warning}" for warning in split.warnings),
        f"\nStatus: {TITLES[split.status].lower()}.",
        *(f"  {gap}" for gap in record.not_checked),
    )
