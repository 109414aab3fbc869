"""Commands that make and export splits."""

from typing import Annotated, Any

import typer

import sasp_core
from sasp_core.cli import output
from sasp_core.cli.gate import conclude
from sasp_core.cli.options import DatasetArgument, Json, Moved, Out, Overwrite, SplitArgument, with_options


@with_options
def split(
    dataset: DatasetArgument, out: Out, as_json: Json = False, overwrite: Overwrite = False, **options: Any
) -> None:
    """Make class-balanced folds that keep linked images together: folds.csv and split.json."""
    from sasp_core.dataset.structure.proposals import propose_groups

    with output.progress_bar() as progress:
        result = sasp_core.split(dataset, out, overwrite=overwrite, progress=progress, **options)
    if as_json:
        output.as_json(result.document | {"problems": result.dataset.summary()["problems"]})
    else:
        output.problems(result.dataset)
        if not result.settings.group_source:
            output.proposals(propose_groups(result.dataset, besides_hints=result.settings.hints))
        output.split_summary(result)
        output.say(f"Wrote folds.csv and split.json to {out}")
    conclude(bool(result.unasked_leaks), result.record.findings)


def export(
    split: SplitArgument,
    out: Out,
    format: Annotated[
        str, typer.Option(help="yolo, coco, voc, folders, or originals: whole videos and scans.")
    ] = "yolo",
    copy: Annotated[bool, typer.Option("--copy", help="Copy the images instead of linking to them.")] = False,
    one_per_source: Annotated[
        bool,
        typer.Option("--one-per-source", help="Score on one copy of each source image, not on its augmented copies."),
    ] = False,
    dataset: Moved = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a split as datasets that are ready to train on."""
    with output.progress_bar() as progress:
        opened = sasp_core.read_split(split, dataset, progress=progress)
        done = sasp_core.export_split(
            opened,
            format,
            out,
            copy=copy,
            one_per_source=one_per_source,
            overwrite=overwrite,
            progress=progress,
        )
    output.say(*(f"Wrote {folder}" for folder in done.folders), *done.notes)
    conclude(bool(opened.unasked_leaks))
