"""The commands. They import their work when they run, so that help is instant."""

from typing import Annotated

import typer

from sasp_core.cli import auditing, datasets, splitting, training

app = typer.Typer(
    help="Find the leaks in an image dataset's split, make folds that avoid them, and train a model.",
    epilog="Exit status: 0 fine, 1 leaks found, 2 bad input, an impossible request or any other failure.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"sasp {version('sasp-audit')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    pass


_COMMANDS = {
    "Start here": (datasets.app, datasets.demo, datasets.inspect, datasets.duplicates),
    "Splits": (auditing.audit, auditing.ladder, splitting.split, splitting.export, auditing.repair, auditing.extend),
    "Models": (training.train, training.stop, training.resume, training.report, training.score, training.compare),
    "Upkeep": (datasets.cache,),
}
for panel, commands in _COMMANDS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)
