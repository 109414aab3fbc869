"""The reference is up to date, explains every argument, and its examples run."""

import doctest
import inspect
import re

import pytest
import typer.main

import sasp_core
from docs.reference import build
from sasp_core.cli.app import app

PUBLIC = dict(build.public())
EXAMPLES = [name for name, one in PUBLIC.items() if ">>>" in (one.__doc__ or "")]


@pytest.fixture(scope="module")
def sections():
    return {
        name: {section.kind.value: section.value for section in one.docstring.parsed}
        for name, one in build.described().items()
    }


@pytest.mark.parametrize("file", build.PAGES)
def test_the_reference_is_up_to_date(file):
    assert (build.FOLDER / file).read_text("utf-8") == build.PAGES[file](), "Run `make docs`."


@pytest.mark.parametrize("name", [name for name in PUBLIC if name in sasp_core.__all__ or "." in name])
def test_every_argument_is_explained_once(name, sections):
    listed = [*sections[name].get("parameters", ()), *sections[name].get("other parameters", ())]
    taken = set() if name == "SaspError" else inspect.signature(PUBLIC[name]).parameters.keys() - {"self"}
    assert sorted(one.name for one in listed if one.description) == sorted(taken)
    assert sections[name]["text"]


@pytest.mark.parametrize("name", sasp_core.__all__)
def test_every_function_has_an_example_and_says_what_it_returns(name, sections):
    assert name in EXAMPLES
    assert inspect.isclass(PUBLIC[name]) or sections[name]["returns"]


def test_classes_have_the_attributes_that_they_list():
    for name, one in build.described().items():
        listed = [part.value for part in one.docstring.parsed if part.kind.value == "attributes"]
        present = {*one.all_members, *re.findall(r"self\.(\w+):", one.source)}
        assert {attribute.name for some in listed for attribute in some} <= present, name


def test_every_command_explains_its_arguments():
    commands = typer.main.get_command(app).commands.values()
    assert all(command.help for command in commands)
    assert not [(command.name, one.name) for command in commands for one in command.params if not one.help]


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_example_runs(name, demo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "survey").symlink_to(demo)
    example, report = doctest.DocTestParser().get_doctest(inspect.getdoc(PUBLIC[name]), {}, name, None, 0), []
    failed, tried = doctest.DocTestRunner(verbose=False).run(example, out=report.append)
    assert tried and not failed, "".join(report)
