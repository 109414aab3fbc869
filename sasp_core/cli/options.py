"""The commands' shared options. Those that decide a result are views of `sasp_core.settings`."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic.fields import FieldInfo

from sasp_core.schema import help_of, is_repeatable, option_of
from sasp_core.settings import options_of

DatasetArgument = Annotated[
    Path,
    typer.Argument(
        metavar="DATASET", help="A folder or an archive of images, videos or scans; or a CSV of their paths."
    ),
]
SplitArgument = Annotated[Path, typer.Argument(metavar="SPLIT", help="A folder written by sasp split.")]
RunArgument = Annotated[Path, typer.Argument(metavar="RUN", help="A folder written by sasp train.")]
Out = Annotated[Path, typer.Option(help="The folder to write.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an earlier result in that folder.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else.")]
Moved = Annotated[Path | None, typer.Option("--dataset", help="Where the dataset is now, if it has moved.")]
AnySplit = Annotated[
    Path | None,
    typer.Option(
        "--split", help="A SASP split, a CSV of image and fold, or a column of folds. Default: the dataset's own."
    ),
]

_METAVARS: dict[object, str] = {int: "INTEGER", int | None: "INTEGER", float: "FLOAT", float | None: "FLOAT"}


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Spell out the command's options in its signature, for Typer to find.

    They reach its `**options` as text, and only if given: the schema alone holds defaults and checks.
    """
    shared = options_of(command.__name__)

    @functools.wraps(command)
    def run(**values: Any) -> None:
        command(**{name: value for name, value in values.items() if value not in (None, []) or name not in shared})

    signature = inspect.signature(command)
    parameters = [one for one in signature.parameters.values() if one.kind is not one.VAR_KEYWORD]
    parameters += [_parameter(name, field) for name, field in shared.items()]
    run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {one.name: one.annotation for one in parameters}
    return run


def _parameter(name: str, field: FieldInfo) -> inspect.Parameter:
    option, flag, is_switch = option_of(field), name.replace("_", "-"), field.annotation is bool
    spelling = f"--{flag}/--no-{flag}" if field.default is True else f"--{flag}"
    metavar = None if is_switch else _METAVARS.get(field.annotation, "TEXT")
    default = typer.Option(
        None, spelling, help=help_of(field), metavar=metavar, rich_help_panel=option.panel, show_default=False
    )
    annotation = bool | None if is_switch else list[str] | None if is_repeatable(field) else str | None
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
