"""Options that several commands share, declared once."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

DatasetArgument = Annotated[Path, typer.Argument(metavar="DATASET", help="A folder of images, with or without labels.")]
SplitArgument = Annotated[Path, typer.Argument(metavar="SPLIT", help="A folder written by sasp split.")]
RunArgument = Annotated[Path, typer.Argument(metavar="RUN", help="A folder written by sasp train.")]
Out = Annotated[Path, typer.Option(help="The folder to write.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an earlier result in that folder.")]
Moved = Annotated[Path | None, typer.Option("--dataset", help="Where the dataset is now, if it has moved.")]
AnySplit = Annotated[
    Path | None, typer.Option("--split", help="A SASP split, or a CSV of image and fold. Default: the dataset's own.")
]

_Option = tuple[type, str]
"""A type and a help text. Unset options are not passed on, so the library's defaults are the only ones."""

GROUPS: dict[str, dict[str, _Option]] = {
    "Reading": {
        "format": (str, "yolo, coco, voc, csv, visdrone, folders or unlabelled. Default: recognise it."),
        "images": (str, "Read only the images in this subfolder."),
        "labels": (str, "Read only the labels in this file or subfolder."),
    },
    "Evidence": {
        "groups": (str, "A CSV of image and group. A group is never divided."),
        "group_column": (str, "The column that holds groups, in that CSV or in the dataset's own labels."),
        "group_pattern": (str, "A regular expression that captures the group in a file name."),
        "overlap": (bool, "Link images that share pixels. Default: on."),
        "verdicts": (str, "Take same/different verdicts from this split or file, not from your own."),
        "embedder": (str, "A DINOv2 model's name or folder. Default: facebook/dinov2-small."),
        "embeddings": (str, "Your own vectors (.npy, .npz or Parquet), in place of DINOv2."),
        "search": (str, "auto, exact or approximate. Default: exact while that is practical."),
        "ray": (str, "Extract features on this Ray cluster, or on one started here with 'local'."),
    },
    "Folds": {
        "folds": (int, "The number of folds. Default: 5."),
        "ratios": (str, "Train, val and test shares instead of folds, such as 70,20,10."),
        "method": (str, "sasp, paper (Algorithm 1 as written) or random. Default: sasp."),
    },
    "Clusters": {
        "test": (float, "Also hold out this share as a test set, such as 0.2."),
        "resplit": (bool, "Ignore the existing split, even its test set."),
        "tau": (str, "Link images whose cosine is above this. Default: auto."),
        "whole_domains": (bool, "Keep each domain in one fold, to measure the move to new sites."),
        "cut": (str, "Cut clusters too large for a fold: by 'frames', or where the 'graph' is thinnest."),
        "allow_uneven": (bool, "Accept a fold under half its size."),
        "seed": (int, "Default: 0."),
    },
    "Training": {
        "quick": (bool, "A small model from scratch, for minutes on a CPU."),
        "model": (str, "An Ultralytics name, a checkpoint, or NAME.yaml for no pretraining. Default: yolov8n.pt."),
        "epochs": (int, "At most this many. Default: 200."),
        "patience": (int, "Enter the last phase after this many epochs without gain; 0 never. Default: 25."),
        "imgsz": (int, "Default: 640."),
        "batch": (int, "Default: 16."),
        "optimizer": (str, "SGD or AdamW. Default: SGD."),
        "mosaic": (bool, "Mosaic augmentation. Default: on."),
        "workers": (int, "Loader processes. Default: none on a CPU, 8 on a GPU."),
    },
    "CDRO": {
        "eta": (float, "Strength of the reweighting; 0 is plain training (ERM). Default: 1."),
        "phases": (int, "Curriculum phases before the stabilisation phase. Default: 4."),
        "floor": (float, "No group falls below this multiple of its natural share. Default: 0.25."),
        "reweight": (str, "groups, domains or folds. Default: groups if there are any, else domains."),
        "difficulty": (str, "measured (1 - mAP) or proxy (embedding distance). Default: measured."),
    },
    "Machine": {"device": (str, "auto, cpu, cuda, cuda:N or mps. Default: auto.")},
}
_ON_BY_DEFAULT = ("overlap", "mosaic")


def uses(*groups: str) -> Callable[[Any], Any]:
    """Mark a command whose `**options` take these groups."""

    def mark(command: Any) -> Any:
        command.option_groups = groups
        return command

    return mark


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command, with its groups' options spelled out in its signature for Typer to find."""
    signature = inspect.signature(command)
    own = [one for one in signature.parameters.values() if one.kind is not one.VAR_KEYWORD]
    shared = {
        name: (group, *option)
        for group in getattr(command, "option_groups", ())
        for name, option in GROUPS[group].items()
    }
    added = []
    for name, (group, kind, text) in shared.items():
        flag = name.replace("_", "-")
        spelling = f"--{flag}/--no-{flag}" if name in _ON_BY_DEFAULT else f"--{flag}"
        option = typer.Option(None, spelling, help=text, rich_help_panel=group, show_default=False)
        added.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=option, annotation=kind | None))

    @functools.wraps(command)
    def run(**values: Any) -> None:
        command(**{name: value for name, value in values.items() if value is not None or name not in shared})

    run.__signature__ = signature.replace(parameters=[*own, *added])  # type: ignore[attr-defined]
    run.__annotations__ = {one.name: one.annotation for one in (*own, *added)}
    return run
