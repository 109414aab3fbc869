"""What runs and comparisons are called, for people to read."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sasp_core.errors import SaspError
from sasp_core.settings import TrainOptions
from sasp_core.storage.files import write_whole
from sasp_core.storage.folders import home_folder
from sasp_core.training.ownership import NAME
from sasp_core.words import counted, printable

METHODS = {"CDRO": "CDRO", "ERM": "Ordinary training", "Equal groups": "Equal groups"}
ARMS = {
    "random-erm": "Random split, ordinary training",
    "sasp-erm": "SASP split, ordinary training",
    "sasp-equal": "SASP split, equal groups",
    "sasp-cdro": "SASP split, CDRO",
}
MAX_NAME = 80


def runs_folder() -> Path:
    """Where the dashboard puts its runs."""
    return home_folder() / "runs"


def run_name(options: TrainOptions, folds: Sequence[str]) -> str:
    on = folds[0] if len(folds) == 1 else counted(len(folds), "fold")
    return f"{METHODS[options.method]}, {Path(options.model).stem}, {on}"


def comparison_name(options: TrainOptions, seeds: int) -> str:
    return f"Comparison, {Path(options.model).stem}, {counted(seeds, 'seed')}"


def given_name(folder: Path) -> str:
    """The name that a user gave it, if only by choosing its folder; or ""."""
    with suppress(OSError):
        if name := _tidied((folder / NAME).read_text("utf-8", "replace"))[:MAX_NAME]:
            return name
    return "" if folder.parent == runs_folder() else folder.name


def rename(folder: Path, name: str) -> None:
    """The folder stays, so links and commands that name it keep working."""
    if not 0 < len(name := _tidied(name)) <= MAX_NAME:
        raise SaspError(f"A name needs 1 to {MAX_NAME} characters.")
    if not folder.is_dir():
        raise SaspError(f"{folder} is gone.")
    write_whole(folder / NAME, name)


def _tidied(name: str) -> str:
    return printable(" ".join(name.split())).encode(errors="replace").decode()
