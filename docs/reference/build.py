"""Writes the reference from the docstrings and the commands' help. `make docs` runs it."""

import html
import inspect
import re
import subprocess
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import griffe
from griffe2md import render_object_docs

import sasp_core
from sasp_core.keywords import type_of
from sasp_core.settings import SCHEMAS

FOLDER = Path(__file__).parent
ROOT = FOLDER.parents[1]

RESULTS = (
    "dataset.model.Dataset",
    "links.analysis.Analysis",
    "audits.findings.Audit",
    "splits.store.manifest.Split",
    "splits.revise.revision.Revision",
    "audits.ladder.Ladder",
    "links.duplicates.Duplicates",
    "export.writer.Export",
    "scores.scored.Scored",
    "training.runs.Run",
    "training.comparison.Comparison",
)
METHODS = {
    "CdroSampler": ("set_epoch", "update", "state_dict", "load_state_dict"),
    "Dataset": ("summary",),
    "Audit": ("to_frame",),
    "Split": ("indices", "to_frame", "torch_dataset", "write"),
    "Ladder": ("summary",),
    "Duplicates": ("to_frame", "summary"),
    "Scored": ("to_frame",),
    "Run": ("fold_folder", "stop"),
    "Comparison": ("table",),
}
"""The public ones. A class's public attributes are those that its docstring lists."""

_STAMP = "<!-- Written by `make docs`. Edit the docstrings and the options' help instead. -->"
_ABOUT_API = """# Python reference

The examples run in a folder where `sasp demo survey` has written the demo. `help()` shows the same text.
An option that is `None` counts as not given. See also [how the functions behave](../commands.md#python).
"""
_STYLE: Any = {
    "heading_level": 3,
    "show_root_full_path": False,
    "show_bases": False,
    "summary": False,
    "members": False,
    "line_length": 1000,  # a longer signature would be wrapped, by whichever formatter is installed
}


def public() -> Iterator[tuple[str, Any]]:
    """Each public function, class and method, under its name in the reference."""
    exported = [getattr(sasp_core, name) for name in sasp_core.__all__]
    places = (f"sasp_core.{one}".rsplit(".", 1) for one in RESULTS)
    results = [getattr(import_module(module), name) for module, name in places]
    for one in (*sorted(exported, key=inspect.isclass), *results):
        yield one.__name__, one
        for method in METHODS.get(one.__name__, ()):
            yield f"{one.__name__}.{method}", getattr(one, method)


def described() -> dict[str, Any]:
    """Griffe's view of each, with the docstring that Python shows: only that has the options."""
    package = griffe.load("sasp_core", search_paths=[ROOT], allow_inspection=False)
    found = {}
    for name, one in public():
        found[name] = package[f"{one.__module__}.{one.__qualname__}".removeprefix("sasp_core.")]
        found[name].docstring = griffe.Docstring(
            inspect.getdoc(one) or "",
            parent=found[name],
            parser="google",
            parser_options={"warnings": False, "returns_multiple_items": False, "returns_named_value": False},
        )
    return found


def _entry(name: str, one: Any) -> str:
    fields = {keyword: field for schema in SCHEMAS for keyword, field in schema.model_fields.items()}
    for section in one.docstring.parsed:
        if isinstance(section, griffe.DocstringSectionOtherParameters):
            section.title = "Options:"
            for option in section.value:
                option.annotation = type_of(fields[option.name]).removesuffix(" | None")
        if isinstance(section, griffe.DocstringSectionParameters):
            for argument in section.value:
                argument.description = argument.description.replace("\n", " ")
    if one.is_class and not any(isinstance(part, griffe.DocstringSectionParameters) for part in one.docstring.parsed):
        one.members.pop("__init__", None)  # users do not make results and errors themselves
    body = render_object_docs(one, _STYLE).strip().partition("\n")[2]
    body = re.sub(r"\[([^][]+)\]\(#[^)]*\)", r"\1", body)  # it links every type, to pages that do not exist
    body = re.sub(r"</?code>", "`", body)
    return f"{'###' if '.' in name else '##'} `{name}`\n{body}\n"


def api() -> str:
    found = described()
    contents = " · ".join(f"[`{name}`](#{anchor})" for name, anchor in _anchors(list(found)).items() if "." not in name)
    page = "\n".join([_STAMP, _ABOUT_API, contents + "\n", *(_entry(name, one) for name, one in found.items())])
    return re.sub(r"\n{3,}", "\n\n", page)


def _anchors(names: list[str]) -> dict[str, str]:
    """As GitHub makes them: `Split` comes after `split`, and so is #split-1."""
    lowered = [name.lower() for name in names]
    return {name: lowered[at] + "-1" * (lowered[at] in lowered[:at]) for at, name in enumerate(names)}


def commands() -> str:
    command = [sys.executable, "-X", "utf8", "-m", "typer", "sasp_core.cli.app", "utils", "docs", "--name", "sasp"]
    page = subprocess.check_output([*command, "--title", "Command reference"], cwd=ROOT, encoding="utf-8")
    # Typer cuts each command's summary short in its list, so that links to the whole help take its place.
    page = re.sub(r"^\* `([a-z]+)`: .*$", r"* [`\1`](#sasp-\1)", page, flags=re.MULTILINE)
    return f"{_STAMP}\n{html.unescape(page).strip()}\n"


PAGES = {"api.md": api, "commands.md": commands}

if __name__ == "__main__":
    for file, text in PAGES.items():
        (FOLDER / file).write_text(text(), encoding="utf-8", newline="\n")
