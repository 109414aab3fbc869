"""Commands for getting started, and for upkeep."""

from pathlib import Path
from typing import Annotated, Any

import typer

import sasp_core
from sasp_core.cli import output
from sasp_core.cli.options import DatasetArgument, Json, Overwrite, with_options


def app(
    dataset: Annotated[
        Path | None, typer.Argument(metavar="[DATASET]", help="The dataset to open. Default: choose one, or the demo.")
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="The port to listen on. Default: the first free one from 8501.")
    ] = None,
    address: Annotated[
        str, typer.Option(metavar="IP", help="Where to listen. In Docker, 0.0.0.0: every interface.")
    ] = "127.0.0.1",
    public_url: Annotated[
        str | None,
        typer.Option(metavar="URL", help="What you open, if a proxy is in between. {port} stands for the port."),
    ] = None,
    base_path: Annotated[
        str | None, typer.Option(metavar="PATH", help="The path to serve under. Default: that of --public-url.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open it in a browser, unless it has a --public-url.")] = True,
) -> None:
    """Serve the dashboard: by default on this machine only, and always behind a secret."""
    from sasp_core.dashboard.server.launcher import serve
    from sasp_core.dashboard.server.place import choose_place

    serve(dataset, choose_place(address, port, public_url, base_path), browser=browser)


def demo(folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")]) -> None:
    """Write a synthetic aerial survey with a leaky split."""
    from sasp_core.demo.survey import write_demo

    output.say(f"Wrote the synthetic demo to {write_demo(folder)}")


@with_options
def inspect(
    dataset: DatasetArgument,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Show what is read from a dataset. Loads no model."""
    from sasp_core.dataset.reader import read_dataset
    from sasp_core.dataset.structure.holders import read_holders
    from sasp_core.dataset.structure.proposals import propose_groups

    with output.progress_bar() as progress:
        found = read_dataset(dataset, progress=progress, **options)
    summary = found.summary()
    if as_json:
        output.as_json(summary)
        return
    output.say(
        f"{len(found):,} images{f', {len(found.masks):,} with masks' * bool(found.masks)}, format {found.format}.",
        *(f"Taken: {line}." for line in read_holders(found).described(found.options.frame_rate)),
        f"{'Ranges of the target' if found.task == 'regress' else 'Classes'}: {output.counts(summary['classes'])}.",
        f"Splits: {output.counts(summary['splits'])}.",
    )
    output.proposals(propose_groups(found))
    output.problems(found)


@with_options
def duplicates(
    dataset: DatasetArgument,
    out: Annotated[Path | None, typer.Option(help="The folder for duplicates.csv and report.html.")] = None,
    as_json: Json = False,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Find exact and near-exact copies, and those whose labels disagree. Loads no model, and deletes nothing."""
    with output.progress_bar() as progress:
        found = sasp_core.duplicates(dataset, out, overwrite=overwrite, progress=progress, **options)
    if as_json:
        output.as_json(found.summary())
        return
    output.problems(found.dataset)
    output.say(found.headline, *found.details)
    output.disputes(found.dataset, found.conflicts)
    if out:
        output.say(f"Wrote duplicates.csv and report.html to {out}")
    elif found.sets:
        output.say("Nothing was written. For the list and the pictures, add --out.")


def cache(
    clear: Annotated[bool, typer.Option("--clear", help="Empty it. Splits, verdicts and runs are not in it.")] = False,
) -> None:
    """Show the cache's place and size, or clear it."""
    from sasp_core.storage import cache
    from sasp_core.storage.folders import cache_folder

    size = cache.size()
    if clear:
        cache.clear()
    output.say(f"{'Cleared' if clear else 'The cache holds'} {size / 1e6:,.1f} MB in {cache_folder()}")
