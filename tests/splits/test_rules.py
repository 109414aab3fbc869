"""Rules are stored with a split, bind `extend` and `repair`, and are checked by `verify`."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from sasp_core import SaspError, audit, extend, read_split, repair, split
from sasp_core.codes import Code
from sasp_core.splits.model import Partition
from tests.builders import bursts, flags, own_vectors, photo, sasp, write

SITES = ("Leeds", "York", "Hull", "Bath")


def site_of(image):
    return SITES[int(image.rpartition("p")[0].rpartition("p")[2][:3]) % 4]


def name(at):
    return f"./p{at:03d}x.png"


def grow(root, count, vectors=None, more=None):
    """Unrelated pictures, with a table that gives each a class, a site and an age."""
    write(root, {name(at): photo(at, (48, 48)) for at in range(count)} | (more or {}))
    images = sorted(path.name for path in root.glob("*.*") if path.suffix != ".csv")
    numbers = [int(image[1:4]) for image in images]
    rows = [
        f"{one},{'ab'[at // 4 % 2]},{SITES[at % 4]},{at * 37 % 71}" for one, at in zip(images, numbers, strict=True)
    ]
    (root / "labels.csv").write_text("\n".join(["image,label,origin,years", *rows]))
    return own_vectors(root, vectors) | {"overlap": False, "class_column": "label"}


def pin_file(folder, pins):
    (path := folder / "pins.csv").write_text("\n".join(["image,fold", *(f"{a},{b}" for a, b in pins.items())]))
    return path


def codes(made):
    return {one.code for one in made.notices}


def test_rules_hold_as_the_dataset_grows_and_the_diff_is_the_new_rows(tmp_path):
    options, pins = grow(root := tmp_path / "set", 120), {name(at): f"fold{at % 3 + 1}" for at in (1, 2, 3, 5, 6, 125)}
    rules = ["--test-where", "Origin=leeds", "--balance", "origin", "--pin", pin_file(tmp_path, pins)]
    done = sasp("split", root, "--out", out := tmp_path / "split", *rules, *flags(options))
    assert done.returncode == 0 and "p125x" in done.stdout + done.stderr
    (tmp_path / "pins.csv").unlink()
    old, files = read_split(out).folds, {file: (out / file).read_text() for file in ("folds.csv", "split.json")}
    grow(root, 132)
    assert sasp(*(gate := ("audit", root, "--split", out, "--no-overlap"))).returncode == 2
    assert sasp("extend", out, "--out", out, "--overwrite").returncode == 0 == sasp(*gate).returncode
    new = read_split(out).folds
    assert old.items() <= new.items() and pins.items() <= new.items()
    assert all((fold == "test") == (site_of(image) == "Leeds") for image, fold in new.items())
    for site in SITES[1:]:
        sizes = np.unique([fold for image, fold in new.items() if site_of(image) == site], return_counts=True)[1]
        assert len(sizes) == 5 and np.ptp(sizes) <= 2
    assert (out / "folds.csv").read_text().startswith(files["folds.csv"])
    before, after = json.loads(files["split.json"]), json.loads((out / "split.json").read_bytes())
    assert all(after[key][:120] == before[key] and len(after[key]) == 132 for key in ("rows", "label_checksums"))


def test_a_number_is_balanced_by_its_quantiles(tmp_path):
    made = split(root := tmp_path / "set", balance="years", **grow(root, 200))
    years = np.arange(200) * 37 % 71
    means = [years[made.partition.rows(fold)].mean() for fold in made.partition.fold_names]
    assert np.ptp(means) < 2 and Code.COLUMN_UNEVEN not in codes(made)


def test_a_balanced_number_may_have_commas_between_its_thousands_unless_they_are_in_doubt(tmp_path):
    options = grow(root := tmp_path / "set", 60)

    def folds(spelling):
        rows = (f'{name(at)},{"ab"[at % 2]},"{spelling.format(at * 37 % 71 * 40)}"' for at in range(60))
        (root / "labels.csv").write_text("\n".join(["image,label,metres", *rows]))
        return split(root, balance="metres", **options).partition.fold_of_image.tolist()

    assert folds("{:,.1f}") == folds("{}")
    with pytest.raises(SaspError, match=r"metres holds \d,\d{3}, which may be"):
        folds("{:,}")


def test_a_column_that_cannot_be_balanced_is_said(tmp_path):
    options = grow(root := tmp_path / "set", 80) | {"folds": 2, "group_column": "origin"}
    (root / "labels.csv").write_text(
        "\n".join(["image,label,origin,kind", *(f"{name(at)},a,{SITES[at % 4]},k{at % 4 == 0}" for at in range(80))])
    )
    assert Code.COLUMN_UNEVEN in codes(split(root, balance="kind", **options))
    with pytest.raises(SaspError, match="origin cannot be both"):
        split(root, balance="origin", **options)


def test_a_copy_follows_its_pin_or_is_dropped_for_the_test_set(tmp_path):
    copies = {f"p{at:03d}copy.png": photo(at, (48, 48)) for at in (1, 2)}
    options = grow(root := tmp_path / "set", 60, more=copies)
    folds = split(root, pin={"p001x.png": "3", "p002x.png": "Test", "p003x": "dropped"}, test=0.2, **options).folds
    assert [folds[image] for image in ("./p001copy.png", "./p002copy.png", name(3))] == ["fold3", "dropped", "dropped"]
    assert folds[name(2)] == "test" and list(folds.values()).count("test") > 10


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"pin": {"p001x": "fold1", "p001copy": "fold2"}}, r"proven link.*p001copy.png \(fold2\).*p001x.png \(fold1\)"),
        ({"pin": {"p001x": "test", "p001copy": "fold2"}}, r"proven link.*p001copy.png \(fold2\).*p001x.png \(test\)"),
        ({"pin": {"p001x": "fold1", "p001copy": "fold1"}, "dedupe": True}, "Only one of each.*p001copy.*p001x"),
        ({"pin": {"p004x": "fold1"}, "test_where": "origin=Leeds"}, r"test set are pinned.*p004x.png \(fold1\)"),
        ({"pin": {"p004x": "fold1", "p004x.png": "fold2"}}, "p004x.png is pinned to both"),
        ({"pin": {"p004x": "fold9"}}, "pinned to fold9, and the folds are fold1"),
        ({"pin": {"nobody": "fold1"}}, "no image is called 'nobody'"),
        ({"pin": {name(at): "fold1" for at in range(58)}}, "leave nothing for fold"),
        ({"test_where": "origin=Leds"}, "No image has origin=Leds. Its values are: Bath, Hull"),
        ({"test_where": "place=Leeds"}, "no column 'place'. It has: .*origin"),
        ({"test_where": "Leeds"}, "COLUMN=VALUE"),
        ({"balance": "place"}, "no column 'place'"),
    ],
)
def test_a_contradiction_is_refused_with_the_images_named(tmp_path, rules, message):
    options = grow(root := tmp_path / "set", 60, more={"p001copy.png": photo(1, (48, 48))})
    with pytest.raises(SaspError, match=message):
        split(root, **options, **rules)


def test_new_images_must_say_whether_they_are_of_the_test_site(tmp_path):
    made = split(root := tmp_path / "set", test_where={"origin": ["Leeds"]}, **grow(root, 40))
    grow(root, 41)
    (table := root / "labels.csv").write_text(table.read_text().replace("p040x.png,a,Leeds", "p040x.png,a,"))
    with pytest.raises(SaspError, match=r"no value in a column that names the test set.*p040x"):
        extend(made)


def test_broken_rules_are_found_and_repaired(tmp_path):
    options = grow(root := tmp_path / "set", 60, more={"p001copy.png": photo(1, (48, 48))})
    made = split(root, test_where="origin=Leeds", pin={"p002x": "fold1"}, dedupe=True, **options)
    folds, row = made.partition.fold_of_image.copy(), made.dataset.row_of_image
    folds[[row[image] for image in (name(2), name(4), name(1), "./p001copy.png")]] = 1
    broken = replace(made, partition=Partition(made.partition.fold_names, folds))
    found = audit(root, broken, overlap=False)
    assert {Code.PINS_BROKEN, Code.TEST_NOT_KEPT, Code.NOT_DROPPED} <= {one.code for one in found.findings}
    assert not found.passes
    for move_test in (False, True):
        mended = repair(root, broken, overlap=False, move_test=move_test).split
        assert (mended.folds[name(2)], mended.folds[name(4)], mended.status) == ("fold1", "test", "none_found")
        assert sorted([mended.folds[name(1)], mended.folds["./p001copy.png"]]) == ["dropped", "fold2"]


def test_of_copies_the_test_sets_stays_and_later_the_old_one(tmp_path):
    more = {"p000copy.png": photo(1, (48, 48)), "p006copy.png": photo(2, (48, 48))}
    made = split(root := tmp_path / "set", test_where="origin=Leeds", dedupe=True, **grow(root, 60, more=more))
    assert (made.folds["./p000copy.png"], made.folds[name(1)]) == ("test", "dropped")
    assert "conflicting labels" in " ".join(made.warnings) and "p006copy" in " ".join(made.warnings)
    shutil.copy(root / name(3), root / "p003again.png")
    grow(root, 60)
    assert extend(made).split.folds == made.folds | {"./p003again.png": "dropped"}


def test_a_named_test_set_replaces_the_datasets_own_which_is_never_trained_on(tmp_path):
    options = grow(root := tmp_path / "set", 60)
    header, *rows = (root / "labels.csv").read_text().splitlines()
    rows = [f"{row},{'test' if at < 8 else 'train'}" for at, row in enumerate(rows)]
    (root / "labels.csv").write_text("\n".join([f"{header},split", *rows]))
    folds = split(root, test_where="origin=Leeds", **options).folds
    assert [folds[name(at)] for at in (0, 1, 8)] == ["test", "dropped", "test"]


@pytest.mark.parametrize("seed", range(6))
def test_pins_hold_at_any_tau_and_strictness_among_similar_images(tmp_path, seed):
    rng = np.random.default_rng(seed)
    vectors = rng.standard_normal((30, 24))[np.arange(150) // 5] + rng.standard_normal((150, 24)) * 0.2
    options = grow(root := tmp_path / "set", 150, vectors) | {"seed": seed, "balance": ["origin"]}
    pins = {name(at): f"fold{rng.integers(1, 6)}" for at in rng.choice(150, 20, replace=False)}
    options |= [{}, {"links_only": True}, {"whole_domains": True}, {"method": "paper"}, {"method": "random"}, {}][seed]
    for tau in ("auto", 1, 0.97, 0.8):
        made = split(root, pin=pins, tau=tau, **options)
        assert pins.items() <= made.folds.items() and not made.unasked_leaks
    assert Code.PINS_PART_SIMILAR in codes(made) or seed == 4


def test_the_test_site_is_known_in_another_spelling_and_missed_under_another_name(tmp_path):
    options, table = grow(root := tmp_path / "set", 40), tmp_path / "set/labels.csv"
    table.write_text(table.read_text().replace("Leeds", "3"))
    made = split(root, test_where={"origin": np.array([3])}, **options)
    grow(root, 41)
    with pytest.raises(SaspError, match="No image has origin=3 any more"):
        extend(made)
    table.write_text(table.read_text().replace("Leeds", "3", 10).replace("Leeds", "3.0"))
    assert extend(made).changes == [(name(40), "new", "test")]


def test_a_pin_follows_its_image_and_no_namesake(tmp_path):
    root = write(
        tmp_path / "set", {f"{folder}{at}x.png": photo([at, len(folder)]) for at in range(9) for folder in ("", "b/")}
    )
    options = own_vectors(root) | {"overlap": False, "format": "unlabelled", "folds": 2, "tau": 1}
    made = split(root, pin={"./1x.png": "test", "./2x.png": "test", "./3x.png": "dropped"}, **options)
    (root / "1x.png").unlink()
    for old, new in (("2x", "spare"), ("4x", "2x"), ("spare", "4x")):
        (root / f"{old}.png").rename(root / f"{new}.png")
    own_vectors(root)
    after = extend(made)
    assert not after.changes and after.split.record.pins == {"./3x.png": "dropped", "./4x.png": "test"}


def test_pins_that_agree_with_the_folds_leave_tau_alone(tmp_path):
    options = grow(root := tmp_path / "set", 150, bursts(np.random.default_rng(0), 150))
    made = split(root, **options)
    frozen = split(root, pin=made.folds, **options)
    assert (frozen.tau, frozen.folds) == (made.tau, made.folds) and Code.PINS_PART_SIMILAR not in codes(frozen)


def test_a_spare_copy_takes_over_when_the_one_that_stayed_is_deleted(tmp_path):
    options = grow(root := tmp_path / "set", 40, more={"p001copy.png": photo(1, (48, 48))})
    made = split(root, dedupe=True, **options)
    spare, kept = sorted((name(1), "./p001copy.png"), key=lambda image: made.folds[image])
    (root / kept).unlink()
    after = extend(made).split
    assert after.folds[spare] != "dropped" and not after.record.dropped


def test_a_pinned_copy_never_takes_a_picture_from_the_test_set(tmp_path):
    made = split(root := tmp_path / "set", test=0.2, dedupe=True, pin={"p099x": "1", "p000x": "1"}, **grow(root, 40))
    shutil.copy(root / made.dataset.names_in(made.partition.is_test)[0], root / name(99))
    grow(root, 40)
    with pytest.raises(SaspError, match=r"Only one of each.*\(fold1\)"):
        extend(made)


def test_a_copy_of_a_test_image_without_labels_is_not_the_one_that_stays(tmp_path):
    files = {f"train/{'ab'[at % 2]}/p{at}x.png": photo(at) for at in range(20)}
    root = write(tmp_path / "set", files | {"test/t0x.png": photo(0), "test/t1x.png": photo(99)})
    assert split(root, dedupe=True, overlap=False, **own_vectors(root)).folds["./train/a/p0x.png"] == "dropped"


def test_a_pin_that_is_edited_in_the_split_takes_effect_by_repair(tmp_path):
    split(root := tmp_path / "set", out := tmp_path / "split", pin={"p001x": "fold1"}, **grow(root, 40))
    stored = json.loads((out / "split.json").read_bytes())
    (out / "split.json").write_text(json.dumps(stored | {"pins": {name(1): "fold2"}}))
    assert not audit(root, out, overlap=False).passes
    assert repair(root, out, overlap=False).changes == [(name(1), "fold1", "fold2")]
