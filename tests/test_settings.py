"""One schema, and its views: the functions' keywords, the flags, the address, and what is stored."""

import inspect
import random
from pathlib import Path

import numpy as np
import pytest
import typer.main

import sasp_core
from sasp_core import SaspError, keywords
from sasp_core.cli.app import app
from sasp_core.codes import Code
from sasp_core.fixes import Fix
from sasp_core.notices import RefusedError
from sasp_core.schema import option_of
from sasp_core.settings import SCHEMAS, Settings, TrainOptions
from tests.builders import own_vectors, photo, write

FIELDS = {name: field for schema in SCHEMAS for name, field in schema.model_fields.items() if option_of(field).panel}


@pytest.mark.parametrize("name", ["split", "audit", "repair", "extend", "train", "compare"])
def test_a_function_takes_its_commands_options_by_name_and_with_their_defaults(name):
    parameters = inspect.signature(getattr(sasp_core, name)).parameters
    flags = {one.name for one in typer.main.get_command(app).commands[name].params}
    own = {"train": {"folds"}, "extend": {"embeddings"}}.get(name, set())
    assert flags & FIELDS.keys() == (parameters.keys() & FIELDS.keys()) - own
    for one in parameters.values():
        assert one.kind is not one.VAR_KEYWORD and one.annotation is not one.empty
        if one.name in flags & FIELDS.keys():
            assert one.default in (None, FIELDS[one.name].default)


def test_type_checkers_and_help_know_every_keyword():
    assert Path(keywords.__file__).with_suffix(".pyi").read_text(encoding="utf-8") == keywords.stub()
    assert f"balance: {option_of(FIELDS['balance']).help}" in sasp_core.split.__doc__
    with pytest.raises(TypeError, match="unexpected keyword argument 'fold'"):
        sasp_core.split("anywhere", fold=3)


def test_every_setting_has_a_flag():
    commands = typer.main.get_command(app).commands.values()
    assert FIELDS.keys() <= {one.name for command in commands for one in command.params}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"overlap": "yes"}, "overlap must be True or False, not 'yes'"),
        ({"resplit": 2}, "resplit must be True or False"),
        ({"overwrite": "no"}, "overwrite must be True or False"),
        ({"folds": 2.5}, "folds must be a whole number from 2 to 100"),
        ({"tau": float("nan")}, "τ must be 'auto' or a number"),
        ({"test": "many%"}, "test must be a fraction below 1"),
        ({"ratios": (100,)}, "such as 70,20,10"),
        ({"ratios": (80, 0, 20)}, "needs validation images"),
        ({"ratios": (80, 20), "folds": 3}, "Ratios already say everything"),
        ({"links_only": True, "whole_domains": True}, "Choose either links only"),
        ({"method": "best"}, "'sasp', 'paper' or 'random'"),
        ({"device": "gpu"}, "auto, cpu, cuda"),
        ({"group_column": 3}, "group_column must be text"),
    ],
)
def test_a_wrong_value_is_refused_by_name(tmp_path, options, message):
    root = write(tmp_path / "set", {"a.png": photo(0, (24, 24))})
    with pytest.raises(SaspError, match=message):
        sasp_core.split(root, tmp_path / "out", **own_vectors(root), **options)


def test_values_may_be_spelled_as_people_and_numpy_do():
    typed = Settings(folds=np.int64(3), test="20%", tau="0,93", cut="Frames", overlap=np.False_, groups=Path("g.csv"))
    assert dict(typed) == dict(Settings(folds=3, test=0.2, tau=0.93, cut="frames", overlap=False, groups="g.csv"))
    assert TrainOptions.among({"quick": True, "epochs": "3", "optimizer": "sgd"}).as_text() == {
        "model": "yolov8n.yaml",
        "epochs": "3",
        "imgsz": "160",
        "mosaic": "False",
    }


@pytest.mark.parametrize("seed", range(20))
def test_settings_come_back_the_same_from_an_address_and_from_json(seed):
    rng = random.Random(seed)
    shape = rng.choice([{"folds": 7, "test": 0.25}, {"ratios": (70, 20, 10)}, {"ratios": (0.8, 0.2)}])
    others = {
        "tau": 0.912,
        "overlap": False,
        "group_pattern": "-(a|b),",
        "cut": "graph",
        "seed": 9,
        "whole_domains": True,
    }
    settings = Settings(**shape, **dict(rng.sample(sorted(others.items()), 3)))
    assert dict(Settings.among(settings.as_text())) == dict(Settings.among(settings.to_json())) == dict(settings)


def test_a_refusal_has_a_code_and_remedies_that_work(tmp_path):
    root = write(tmp_path / "set", {f"clip_{at:03d}.png": photo(at, (24, 24)) for at in range(100)})
    options = own_vectors(root) | {"overlap": False, "group_pattern": "_(0)(?!4[6-9])"}
    with pytest.raises(RefusedError) as refusal:
        sasp_core.split(root, **options)
    notice = refusal.value.notice
    assert (notice.code, notice.data["largest"], "--" in notice.statement) == (Code.CLUSTER_TOO_LARGE, 96, False)
    assert [remedy.fix for remedy in notice.remedies] == [
        Fix.FEWER_FOLDS,
        Fix.CUT_FRAMES,
        Fix.CUT_GRAPH,
        Fix.ALLOW_UNEVEN,
    ]
    for remedy in notice.remedies[1:]:
        assert len(sasp_core.split(root, **options | remedy.settings).partition.fold_names) == 5
