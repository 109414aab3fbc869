"""Commands that look at an existing split, and change it as little as they can."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import sasp_core
from sasp_core.cli import output
from sasp_core.cli.gate import conclude
from sasp_core.cli.options import AnySplit, DatasetArgument, Json, Moved, Overwrite, SplitArgument, with_options
from sasp_core.notices import texts
from sasp_core.paths import user_path

if TYPE_CHECKING:
    from sasp_core.splits.revise.revision import Revision

OptionalOut = Annotated[Path | None, typer.Option(help="The folder to write. Without it, only the cost is shown.")]


@with_options
def audit(
    dataset: DatasetArgument,
    out: Annotated[
        Path | None, typer.Option(help="The folder for report.html, audit.json and the tables of leaks.")
    ] = None,
    split: AnySplit = None,
    against: Annotated[
        Path | None, typer.Option(help="Hold out all of DATASET, and take this other folder for the training data.")
    ] = None,
    as_json: Json = False,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Find and prove a split's leaks. Exits with 1 for proven or likely ones, and with 2 if the check is incomplete."""
    with output.progress_bar() as progress:
        found = sasp_core.audit(
            dataset,
            split,
            against=against,
            out=out,
            overwrite=overwrite,
            progress=progress,
            tell=output.aside,
            **options,
        )
    if as_json:
        output.as_json(found.document)
    else:
        output.say(found.heading, *found.verdict, "", "Not checked:", *(f"  {gap}" for gap in found.not_checked), "")
        output.problems(found.analysis.dataset)
        output.disputes(found.analysis.dataset, found.disagreements)
        output.proposals([] if found.analysis.groups.names or against else found.analysis.proposals)
        output.say(*texts(found.notices), *[f"The evidence is in {out / 'report.html'}"] if out else [])
    conclude(found.fails, found.findings)


@with_options
def ladder(
    dataset: DatasetArgument,
    field: Annotated[Path | None, typer.Option(help="Unlabelled images from where the model will run.")] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Show how a quick test model's score falls as the split gets stricter. Needs no training."""
    with output.progress_bar() as progress:
        found = sasp_core.ladder(dataset, field=field, progress=progress, **options)
    if as_json:
        output.as_json(found.summary())
        return
    output.problems(found.analysis.dataset)
    output.ladder(found)


@with_options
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
            dataset,
            split,
            out=out,
            overwrite=overwrite,
            move_test=move_test,
            allow_uneven=allow_uneven or None,
            progress=progress,
            **options,
        )
    _finish(found, out)


@with_options
def extend(
    split: SplitArgument, out: OptionalOut = None, dataset: Moved = None, overwrite: Overwrite = False, **options: Any
) -> None:
    """Add a dataset's new images to an earlier split, without moving old ones."""
    with output.progress_bar() as progress:
        found = sasp_core.extend(split, dataset, out=out, overwrite=overwrite, progress=progress, **options)
    _finish(found, out)


def _finish(found: "Revision", out: Path | None) -> None:
    moves = [f"{old} → {new}: {count:,} images" for old, new, count in found.cost]
    output.say(*moves or ["No image changes fold."])
    output.split_summary(found.split)
    output.say(f"Wrote {user_path(out)}" if out else "Nothing was written. To keep this split, add --out.")
    conclude(bool(found.split.unasked_leaks), found.split.record.findings)
