"""Commands that train and judge models."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import sasp_core
from sasp_core.cli import output
from sasp_core.cli.gate import conclude
from sasp_core.cli.options import (
    AnySplit,
    DatasetArgument,
    Json,
    Moved,
    Out,
    Overwrite,
    RunArgument,
    SplitArgument,
    with_options,
)
from sasp_core.errors import SaspError
from sasp_core.paths import user_path
from sasp_core.splits.status import faults

if TYPE_CHECKING:
    from sasp_core.training.runs import Run

Detach = Annotated[bool, typer.Option("--detach", help="Return at once, and leave it training.")]


@with_options
def train(
    split: SplitArgument,
    out: Out,
    fold: Annotated[
        list[str] | None, typer.Option(help="The fold to validate on; repeatable. Default: each in turn.")
    ] = None,
    detach: Detach = False,
    dataset: Moved = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Train YOLO on a split, with CDRO or ordinary training. Ctrl-C stops it; the same command resumes it."""
    folds = [name for name in fold or () if name != "all"]
    with output.progress_bar() as progress:
        run = sasp_core.train(
            split,
            out,
            folds=folds,
            dataset=dataset,
            overwrite=overwrite,
            wait=False,
            progress=progress,
            **options,
        )
    _watch(run, detach)


def resume(
    run: RunArgument,
    detach: Detach = False,
    dataset: Moved = None,
    device: Annotated[str | None, typer.Option(help="auto, cpu, cuda, cuda:N or mps. Default: the run's own.")] = None,
    workers: Annotated[int | None, typer.Option(help="Loader processes. Default: the run's own.")] = None,
) -> None:
    """Carry on a run that was stopped or killed, from its last whole epoch."""
    from sasp_core.training.planning import moved, relocated
    from sasp_core.training.runs import Run, launch

    machine = {name: value for name, value in (("device", device), ("workers", workers)) if value is not None}
    found = moved(relocated(Run(user_path(run)), dataset), **machine)
    launch([found])
    _watch(found, detach)


def _watch(run: "Run", detach: bool) -> None:
    from sasp_core.splits.store.opening import read_split
    from sasp_core.training.curriculum import notices_about
    from sasp_core.training.results import fold_rows, in_percent
    from sasp_core.training.runs import follow

    split = read_split(run.folder / "split", run.spec.dataset)
    output.say(*(f"WARNING: {one}" for one in faults(split.record.findings)), *map(str, notices_about(run.options)))
    if detach:
        output.say(f"Training in the background. To watch: sasp resume {run.folder}")
    else:
        with output.progress_bar() as progress:
            follow([run], progress, output.say)
        output.table(in_percent(fold_rows(run)))
        output.say(f"Wrote result.json, and each fold's weights.pt, to {run.folder}")
    conclude(bool(split.unasked_leaks))


def stop(run: Annotated[Path, typer.Argument(metavar="RUN", help="A run's or a comparison's folder.")]) -> None:
    """Stop a run at once. It can resume from its last whole epoch."""
    from sasp_core.training.runs import Run

    run = user_path(run)
    runs = [Run(path.parent) for path in (*run.glob("run.json"), *run.glob("*/run.json"))]
    if not (active := [one for one in runs if one.status.is_active]):
        raise SaspError(f"Nothing in {run} is training.")
    for one in active:
        one.stop()
        output.say(f"Stopping {one.folder}")


def report(
    run: RunArgument,
    out: Out,
    test: Annotated[bool, typer.Option("--test", help="Report on the test images, not the validation images.")] = False,
    dataset: Moved = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a finished run's confidence, calibration and worst slices: report.html and tables."""
    from sasp_core.reports.run_report import write_report
    from sasp_core.training.results import open_results
    from sasp_core.training.runs import Run

    with output.progress_bar() as progress:
        folder = write_report(
            open_results(Run(user_path(run)), dataset, progress),
            out,
            part="test" if test else "val",
            overwrite=overwrite,
        )
    output.say(f"Wrote {folder / 'report.html'}")


@with_options
def score(
    dataset: DatasetArgument,
    model: Annotated[
        Path,
        typer.Option(
            help="A CSV of image and prediction, probabilities or loss; a .pt checkpoint; a COCO results file; or a "
            "folder of YOLO text predictions."
        ),
    ],
    split: AnySplit = None,
    fold: Annotated[
        str | None, typer.Option(help="The fold to score. Default: each held-out fold that has predictions.")
    ] = None,
    first_class: Annotated[int | None, typer.Option(help="The first class's number in a COCO results file.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write report.html, score.json and slices.csv here.")] = None,
    as_json: Json = False,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Score your own model on leaked and on clean images, and find where it fails."""
    with output.progress_bar() as progress:
        asked: dict[str, Any] = {
            "model": model,
            "fold": fold,
            "first_class": first_class,
            "out": out,
            "overwrite": overwrite,
        }
        scored = sasp_core.score(dataset, split, progress=progress, **asked, **options)
        summary = scored.summary
    if as_json:
        output.as_json(summary)
    else:
        output.say(*scored.lines, *[f"Wrote report.html, score.json and slices.csv to {out}"] * bool(out))


@with_options
def compare(
    dataset: DatasetArgument,
    out: Out,
    seeds: Annotated[
        int, typer.Option(min=1, max=100, help="How many seeds. Each varies both split and training.")
    ] = 3,
    test_group: Annotated[
        list[str] | None, typer.Option(help="Hold out this group as the test set; repeatable.")
    ] = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Compare ordinary training on a random split, on SASP's, and CDRO, on one test set. Run it again to resume."""
    with output.progress_bar() as progress:
        found = sasp_core.compare(
            dataset,
            out,
            seeds=seeds,
            test_groups=test_group or (),
            overwrite=overwrite,
            progress=progress,
            tell=output.say,
            **options,
        )
    output.say(found.conclusion)
    output.table(found.table_by_measure())
    output.say(found.caption, f"Wrote table.csv and report.html to {found.folder}")
