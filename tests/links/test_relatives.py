"""Images of one subject that share no pixels."""

import csv
import json
import sqlite3

import numpy as np
import pytest
from PIL import Image

from sasp_core import audit, extend, split
from sasp_core.links.inputs import analyse
from sasp_core.links.verdicts import set_verdict
from sasp_core.search.vectors.whitening import whitening_of
from sasp_core.settings import Settings
from sasp_core.storage.folders import cache_folder
from tests.builders import own_vectors, photo, write


def patients(rng, count=120, each=3, fineness=0.3):
    """Vectors that a few broad factors rule, as pose and light do. Only their fine print tells the patient."""
    patient = np.repeat(np.arange(count), each)
    broad = rng.standard_normal((len(patient), 6)) @ rng.standard_normal((6, 256))
    fine = rng.standard_normal((count, 256))[patient] + 0.35 * rng.standard_normal((len(patient), 256))
    return broad + fineness * fine, patient


def dataset(root, vectors, folder=lambda at: "train"):
    names = [f"{folder(at)}/{np.random.default_rng(at).bytes(6).hex()}x.png" for at in range(len(vectors))]
    write(root, {name: photo(at, (12, 12)) for at, name in enumerate(names)})
    order = np.argsort(names)
    return own_vectors(root, vectors[order]) | {"overlap": False}, order


def divided(patient, fold):
    return sum(len(set(fold[patient == one]) - {-1}) > 1 for one in set(patient))


@pytest.mark.parametrize("seed", range(3))
def test_relatives_fail_the_gate_and_the_default_split_keeps_them_together(tmp_path, seed):
    vectors, patient = patients(np.random.default_rng(seed))
    options, order = dataset(root := tmp_path / "set", vectors, lambda at: "val" if at % 6 == 0 else "train")
    found, patient = audit(root, out=tmp_path / "out", **options), patient[order]
    assert found.status == "likely" and not found.passes and audit(root, proven_only=True, **options).passes
    assert len(found.likely) >= 57 and (patient[found.likely.a] == patient[found.likely.b]).all()
    assert (np.diff(found.likely.sureness) <= 0).all()
    assert {row["evidence"] for row in csv.DictReader((tmp_path / "out/likely.csv").open())} == {"relative"}
    assert "Perhaps one patient" in (tmp_path / "out/report.html").read_text()
    made = split(root, **options)
    assert made.status == "none_found" and divided(patient, made.partition.fold_of_image) <= 1
    loose = split(root, links_only=True, **options)
    assert loose.status == "likely" and divided(patient, loose.partition.fold_of_image) > 90


@pytest.mark.parametrize(("count", "width"), [(30, 8), (31, 64), (60, 3), (120, 16), (400, 64), (400, 600)])
def test_independent_vectors_have_no_relatives(tmp_path, count, width):
    dataset(root := tmp_path / "set", np.ones((count, 2)))
    for seed in range(4):
        vectors = np.random.default_rng(seed).standard_normal((count, width)) + seed
        assert not len(analyse(root, Settings(overlap=False, **own_vectors(root, vectors))).graph.relatives.edges())


def test_equal_vectors_and_too_few_images_are_no_trouble(tmp_path):
    options, _ = dataset(root := tmp_path / "set", np.ones((40, 8)))
    assert not len(analyse(root, Settings(**options)).graph.relatives.edges())
    options, _ = dataset(few := tmp_path / "few", patients(np.random.default_rng(0), 9)[0])
    assert "too few to tell which of them show one subject" in " ".join(split(few, **options).record.not_checked)


def test_a_verdict_parts_relatives_or_proves_them(tmp_path):
    options, _ = dataset(
        root := tmp_path / "set", patients(np.random.default_rng(0), 120, 2)[0], lambda at: "train" if at % 8 else "val"
    )
    before = audit(root, **options)
    digests = before.analysis.features.sha256.astype(str)
    for at, verdict in enumerate(("same", "different")):
        set_verdict(digests[before.likely.a[at]], digests[before.likely.b[at]], verdict)
    after = audit(root, **options)
    assert (len(after.leaks), len(after.likely)) == (1, len(before.likely) - 2)


def test_the_relatives_of_a_kept_test_set_are_not_trained_on(tmp_path):
    vectors, patient = patients(np.random.default_rng(0))
    options, order = dataset(root := tmp_path / "set", vectors, lambda at: "train" if at % 18 else "test")
    made = split(root, **options)
    fold = made.partition.name_of_image
    assert set(fold[patient[order] % 6 == 0]) == {"test", "dropped"} and (fold == "dropped").sum() == 40


@pytest.mark.parametrize("seed", range(3))
def test_new_images_follow_their_relatives_and_no_old_one_moves(tmp_path, seed):
    vectors, patient = patients(np.random.default_rng(seed), 125, each=4, fineness=1.6)  # no two are within τ
    is_old = (patient < 110) & (np.arange(500) % 4 > 0)
    arrival = np.append(np.flatnonzero(is_old), np.flatnonzero(~is_old & ((patient < 30) | (patient >= 110))))
    old = split(root := tmp_path / "set", **dataset(root, vectors[is_old])[0])
    order = dataset(root, vectors[arrival])[1]
    new = extend(old).split
    assert old.folds.items() <= new.folds.items() and new.status == "none_found"
    assert divided(patient[arrival][order], new.partition.fold_of_image) <= 3 and new.imbalance < 0.1


def stained(slide, field):
    """Fields of one slide share its stain and grain, and no pixel."""
    rng = np.random.default_rng(slide)
    grain = photo(1000 + 10 * slide + field, tuple(rng.integers(40, 260, 2).tolist())).convert("L").resize((128, 128))
    levels = np.asarray(grain, float)[..., None]
    pixels = rng.uniform(70, 190, 3) + (levels - levels.mean()) * rng.uniform(0.2, 1.3, 3)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def test_dinov2_finds_other_fields_of_a_slide_even_after_the_cache_has_lost_some(tmp_path, own_cache):
    files = {
        f"{'train' if field else 'val'}/{np.random.default_rng([slide, field]).bytes(6).hex()}x.png": (slide, field)
        for slide, field in np.ndindex(40, 3)
    }
    root = write(tmp_path / "set", {name: stained(*which) for name, which in files.items()})
    rows = (found := audit(root)).leak_rows(found.likely)
    right = [files[image[2:]][0] == files[partner[2:]][0] for image, _, partner, *_ in rows]
    assert found.status == "likely" and not len(found.leaks) and sum(right) >= 20 and np.mean(right) >= 0.85
    with sqlite3.connect(cache_folder() / "features-v1.sqlite") as database:
        database.execute("UPDATE features SET crc = 0 WHERE kind LIKE 'traits%' AND key < '4'")
    database.close()
    for file in (cache_folder() / "results").glob("relatives-*"):
        file.unlink()
    assert (again := audit(root)).leak_rows(again.likely) == rows


def test_a_split_keeps_its_image_size(tmp_path):
    root = write(tmp_path / "set", {f"{at}x.png": at for at in range(6)})
    split(root, tmp_path / "out", folds=2, image_size=56)
    assert json.loads((tmp_path / "out/split.json").read_text())["settings"]["image_size"] == 56
    write(root, {"new.png": 9})
    new = extend(tmp_path / "out").split
    assert new.settings.image_size == audit(root, new).analysis.features.options.image_size == 56
    assert (audit(root, new).cutoff, audit(root, new, image_size=224).cutoff) == (0.92, 0.95)


@pytest.mark.parametrize("shape", [(200, 20), (20, 200)])
def test_whitened_components_are_uncorrelated_and_nearly_even(shape):
    rng = np.random.default_rng(0)
    sample = (rng.standard_normal(shape) * np.geomspace(1, 30, shape[1])).astype(np.float32)
    fit = whitening_of(sample, 10, standardise=False)
    spread = np.cov(((sample - fit.centre) @ fit.matrix).T)
    assert spread == pytest.approx(np.diag(np.diag(spread)), abs=1e-4) and np.ptp(np.log(np.diag(spread))) < 0.5
