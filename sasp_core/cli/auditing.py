"""Commands that look at an existing split, and change it as little as they can."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import sasp_core
from sasp_core.cli import LeaksFound, output
from sasp_core.cli.options import AnySplit, DatasetArgument, Moved, Out, Overwrite, SplitArgument, uses
from sasp_core.paths import user_path

if TYPE_CHECKING:
    from sasp_core.splits.repair import Repair

OptionalOut = Annotated[Path | None, typer.Option(help="The folder to write. Without it, only the cost is shown.")]


@uses("Evidence", "Reading", "Machine")
def audit(
    dataset: DatasetArgument,
    out: Out,
    split: AnySplit = None,
    cutoff: Annotated[float, typer.Option(help="The cosine above which an image is a lookalike.")] = 0.95,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Find and prove a split's leaks: report.html, audit.json and leaks.csv. Exits with 1 if there are any."""
    from sasp_core.dataset.reader import read_dataset
    from sasp_core.reports.audit_report import AUDIT, audit_files
    from sasp_core.storage.results import writing

    with output.progress_bar() as progress:
        reading = {name: options[name] for name in ("format", "images", "labels") if name in options}
        root = user_path(dataset) if dataset.is_dir() else read_dataset(dataset, **reading).root
        with writing(out, AUDIT, dataset=root, overwrite=overwrite) as result:
            found = sasp_core.audit(dataset, split, cutoff=cutoff, progress=progress, **options)
            result.add(audit_files(found))
    output.problems(found.analysis.dataset)
    if not found.analysis.groups.names:
        output.proposals(found.analysis.proposals)
    output.say(*found.verdict, *found.notes, f"The evidence is in {out / 'report.html'}")
    if len(found.leaks):
        raise LeaksFound


@uses("Evidence", "Reading", "Machine")
def repair(
    dataset: DatasetArgument,
    split: AnySplit = None,
    out: OptionalOut = None,
    move_test: Annotated[
        bool, typer.Option("--move-test", help="Let images move into and out of the test set.")
    ] = False,
    allow_uneven: Annotated[bool, typer.Option("--allow-uneven", help="Accept a fold under half its size.")] = False,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Remove a split's proven leaks by moving as few images as possible."""
    with output.progress_bar() as progress:
        found = sasp_core.repair(
            dataset, split, move_test=move_test, allow_uneven=allow_uneven, progress=progress, **options
        )
    _finish(found, out, overwrite)


@uses("Machine")
def extend(
    split: SplitArgument, out: OptionalOut = None, dataset: Moved = None, overwrite: Overwrite = False, **options: Any
) -> None:
    """Add a dataset's new images to an earlier split, without moving old ones."""
    with output.progress_bar() as progress:
        found = sasp_core.extend(split, dataset, progress=progress, **options)
    _finish(found, out, overwrite)


def _finish(found: "Repair", out: Path | None, overwrite: bool) -> None:
    output.say(*[f"{old} → {new}: {count:,} images" for old, new, count in found.cost] or ["No image changes fold."])
    output.split_summary(found.split)
    output.say(
        f"Wrote {found.split.write(out, overwrite=overwrite)}"
        if out
        else "Nothing was written. To keep this split, add --out."
    )
