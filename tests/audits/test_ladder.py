import json

import numpy as np
import pytest

import sasp_core
from sasp_core import SaspError
from sasp_core.audits.stand_in import QuickStandIn, StandIn
from tests.builders import mask, own_vectors, photo, sasp, write

SITES, THINGS, VIEWS = 5, 6, 6
COUNT = SITES * THINGS * VIEWS


def views(rng, sites):
    """Views of things at sites. Only its other views tell a thing's class."""
    things = sites[:, None] + 0.55 * rng.standard_normal((len(sites), THINGS, 64))
    return (things[:, :, None] + 0.3 * rng.standard_normal((len(sites), THINGS, VIEWS, 64))).reshape(-1, 64)


def survey(root, labels="classes", *, are_related=True):
    rng, files = np.random.default_rng(0), {}
    for at in range(COUNT):
        name, label = f"{at:03}-{rng.integers(1 << 30):x}x", at // VIEWS % 3
        files[f"images/{name}.png"] = photo(at, (24, 24))
        if labels == "boxes":
            files[f"labels/{name}.txt"] = f"{label} 0.5 0.5 0.3 0.3"
        elif labels == "masks":
            files[f"masks/{name}.png"] = mask([label + 1], size=(48, 48))
        row = f"{name},s{at // (THINGS * VIEWS)}" + f",c{label}" * (labels == "classes")
        files["table.csv"] = files.get("table.csv", "image,site" + ",label" * (labels == "classes")) + f"\n{row}"
    vectors = views(rng, rng.standard_normal((SITES, 64))) if are_related else rng.standard_normal((COUNT, 64))
    return write(root, files), own_vectors(root, vectors) | {"overlap": False, "tau": 0.99}


@pytest.mark.parametrize("labels", ["classes", "boxes", "masks"])
def test_the_score_falls_where_a_random_split_leaks(tmp_path, labels):
    root, options = survey(tmp_path / "set", labels)
    ladder = sasp_core.ladder(root, **options)
    assert [rung.name for rung in ladder.rungs] == ["random", "links", "scenes", "domains", "site"]
    assert ladder["random"].score > 0.85 and ladder["scenes"].score < 0.5 and ladder["site"].score < 0.5
    assert ladder.conclusion.endswith("illusion. Use the default split, which keeps scenes whole.")
    assert ladder.summary()["beats_chance"] is True and ladder.summary()["chance"] == pytest.approx(1 / 3, abs=0.04)


def test_a_test_model_at_chance_says_nothing(tmp_path):
    root, options = survey(tmp_path / "set", are_related=False)
    found = sasp_core.ladder(root, **options).summary()
    assert found["beats_chance"] is False and "at chance" in found["conclusion"] and "Use" not in found["conclusion"]


def test_few_images_are_too_few_to_tell(tmp_path):
    root = write(tmp_path / "set", {f"c{at % 2}/{at}x.png": photo(at, (24, 24)) for at in range(20)})
    assert "too few images to tell" in sasp_core.ladder(root, overlap=False, **own_vectors(root)).conclusion


def test_no_rung_holds_out_a_class(tmp_path):
    root, options = survey(tmp_path / "set")
    header, *rows = (root / "table.csv").read_text().splitlines()
    write(root, {"table.csv": "\n".join([header, *(f"{row[:-1]}{int(row[-4]) % 4}" for row in rows)])})
    ladder = sasp_core.ladder(root, **options)
    assert min(rung.score for rung in ladder.rungs) > 0.6 and "hold out whole classes: " in ladder.notes[0]
    assert "By site" in ladder.notes[0] and "new sites" not in ladder.conclusion


def test_the_demo_shows_the_illusion(demo):
    ladder = sasp_core.ladder(demo)
    assert ladder.start.name == "own" and ladder.has_illusion and "Use the default split" in ladder.conclusion


def test_without_labels_there_are_distances(tmp_path):
    root, options = survey(tmp_path / "b", "none")
    ladder = sasp_core.ladder(root, **options)
    assert not ladder.has_labels and ladder["random"].distance < ladder["scenes"].distance < ladder["site"].distance


def test_given_groups_bind_every_rung_but_random(tmp_path):
    root, options = survey(tmp_path / "set")
    ladder = sasp_core.ladder(root, group_column="site", **options)
    assert [rung.score > 0.6 for rung in ladder.rungs] == [True, False, False, False]


@pytest.mark.parametrize("shape", [{}, {"ratios": (70, 20, 10)}])
def test_the_sliders_score_is_the_ladders(tmp_path, shape):
    root, options = survey(tmp_path / "set")
    stand_in = StandIn(sasp_core.ladder(root, **options).analysis)
    near, *others = (
        sasp_core.split(root, **options, **shape, **one).partition
        for one in ({}, {"method": "random"}, {"whole_domains": True})
    )
    quick = QuickStandIn(stand_in, near)
    for partition in (near, *others):
        assert quick.score(partition) == pytest.approx(stand_in.score([partition])[0], abs=0.02)


def test_the_field_check_tells_more_of_the_same_from_a_new_site(tmp_path):
    root, options = survey(tmp_path / "set")
    known, rng = dict(np.load(options["embeddings"])), np.random.default_rng(1)
    fields = {
        "same": known["vectors"][::5] + 0.2 * rng.standard_normal((36, 64)),
        "new": views(rng, 3 * rng.standard_normal((1, 64))),
    }
    names = [f"{field}{at}x.png" for field in fields for at in range(36)]
    np.savez(
        options["embeddings"], names=[*known["names"], *names], vectors=np.vstack([known["vectors"], *fields.values()])
    )
    write(
        tmp_path,
        {f"{name.rstrip('0123456789x.png')}/{name}": photo(900 + at, (24, 24)) for at, name in enumerate(names)},
    )
    assert sasp_core.ladder(root, field=tmp_path / "same", **options).field.match == "random"
    done = sasp(
        "ladder", root, "--field", tmp_path / "new", "--json", "--no-overlap", "--embeddings", options["embeddings"]
    )
    found = json.loads(done.stdout)
    assert found["field"]["match"] in ("domains", "beyond") and found["field"]["farthest"][0]["image"].startswith(
        "./new"
    )
    assert found["metric"] == "F1" and {"rung", "score", "spread"} <= found["rungs"][0].keys()
    with pytest.raises(SaspError, match="part of the dataset"):
        sasp_core.ladder(root, field=root / "images", **options)
