"""Tables of predictions, their intervals, and slices that must survive chance."""

import io
import json
import re
import shlex
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from PIL import Image

import sasp_core
from sasp_core import SaspError
from sasp_core.dataset.structure.groups import Groups
from sasp_core.reports.methods import methods
from sasp_core.scores.breakdown import by_group
from sasp_core.scores.measures.detection import Predictions, headline, over_folds, pooled
from sasp_core.scores.outcomes import Outcomes
from sasp_core.settings import TrainOptions
from sasp_core.training.planning import create_run
from tests.builders import flags, own_vectors, photo, sasp, write

COUNT, CLASSES = 300, np.array(["cat", "dog", "emu"])
ROWS = np.arange(COUNT)
TRUTH, IS_DARK, IS_YORK = ROWS % 3, ROWS // 3 % 5 == 0, ROWS // 15 % 4 == 1
NAMES = [f"p{at:03d}x.png" for at in ROWS]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A fifth of the pictures are dark, and their vectors show it. A quarter are from York, as only a column shows."""
    root = tmp_path_factory.mktemp("scores") / "set"
    pictures = [Image.fromarray(np.asarray(photo(at, (32, 32))) // (1 + 3 * int(IS_DARK[at]))) for at in range(COUNT)]
    write(root, dict(zip(NAMES, pictures, strict=True)))
    table = {"image": NAMES, "label": CLASSES[TRUTH], "origin": np.where(IS_YORK, "York", "Leeds")}
    pd.DataFrame(table).to_csv(root / "labels.csv", index=False)
    vectors = np.random.default_rng(0).standard_normal((COUNT, 64)) + 0.8 * IS_DARK[:, None]
    options = own_vectors(root, vectors) | {"overlap": False}
    analysis = sasp_core.analyse(root, **options)
    return analysis, sasp_core.split(analysis, root.parent / "split"), options


def predicted(chance, seed=0):
    is_wrong = np.random.default_rng(seed).random(COUNT) < chance
    return pd.DataFrame({"image": NAMES, "prediction": CLASSES[(TRUTH + is_wrong) % 3]}), is_wrong


def score(project, table, **options):
    return sasp_core.score(project[0], project[1], model=table, **options)


def test_a_hidden_subgroup_is_found_described_and_written(project, tmp_path):
    table, is_wrong = predicted(np.where(IS_DARK, 0.7, 0.1))
    table.to_csv(tmp_path / "said.csv", index=False, sep=";")
    root, model = project[0].dataset.root, ["--model", tmp_path / "said.csv", "--out", tmp_path / "out"]
    done = sasp("score", root, "--split", root.parent / "split", *model, "--json", *flags(project[2]))
    found = json.loads(done.stdout)
    assert found == json.loads((tmp_path / "out/score.json").read_bytes())
    assert found["interval"][0] < found["score"] == pytest.approx(1 - is_wrong.mean()) and len(found["slices"]) == 1
    assert "darker" in found["slices"][0]["name"] and found["slices"][0]["interval"][1] < found["score"]
    listed = np.isin(NAMES, pd.read_csv(tmp_path / "out/slices.csv")["image"].str[2:])
    assert IS_DARK[listed].mean() > 0.8 and listed[IS_DARK].mean() > 0.8
    assert (tmp_path / "out/report.html").read_text().count("<img") == 9


@pytest.mark.parametrize(("is_hard", "name"), [(IS_YORK, "origin = York"), (TRUTH == 2, "class emu")])
def test_a_column_or_a_class_is_named(project, is_hard, name, tmp_path):
    scored = score(project, predicted(np.where(is_hard, 0.6, 0.1))[0])
    assert [(one.name, len(one.rows)) for one in scored.slices] == [(name, is_hard.sum())]
    assert (scored.to_frame()["slice"] == name).tolist() == is_hard.tolist()
    (tmp_path / "groups.csv").write_text(scored.groups_csv())
    assert set(sasp_core.analyse(project[0], groups=tmp_path / "groups.csv").groups.names) == {name, "the rest"}


def test_every_form_of_table_gives_one_score(project):
    table, is_wrong = predicted(0.3)
    index = (TRUTH + is_wrong) % 3
    probabilities = {f"prob_{name.upper()}": np.where(index == at, 0.8, 0.1) for at, name in enumerate(CLASSES)}
    for columns in ({"prediction": index}, {"Pred": table["prediction"].str.title(), "conf": 0.9}, probabilities):
        shuffled = pd.DataFrame({"image": NAMES, **columns}).sample(frac=1, random_state=0)
        assert score(project, shuffled).score == pytest.approx(1 - is_wrong.mean())
    assert score(project, pd.DataFrame({"image": NAMES, "loss": 2.0 * is_wrong})).score == 2 * is_wrong.mean()
    rows = project[1].partition.rows("fold2")
    for scored in (score(project, table, fold="2"), score(project, table.iloc[rows])):
        assert scored.score == pytest.approx(1 - is_wrong[rows].mean())
    assert "no predictions for fold1, fold3" in scored.notes[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table[3:], r"no row for 3 of the 300 images to score: ./p000x.png, ./p001x.png"),
        (lambda table: table.replace("emu", "yak"), r"unknown class for 100 images: yak \(100\)"),
        (lambda table: pd.concat([table, table[:1].assign(prediction="dog")]), "different rows for 1 image: p000x"),
        (lambda table: table.rename(columns={"prediction": "x"}), "needs a column 'prediction', one for each class"),
        (lambda table: table[["image"]].assign(cat=0.5, dog=0.5), "no column for .*emu"),
        (lambda table: table[["image"]].assign(loss=[np.nan] + [1] * 299), r"no number for 1 image: p000x.png \(blank"),
        (lambda table: table[["image"]].assign(loss=["1,619", "950"] * 150), "1,619, which may be 1.619 or 1619"),
        (lambda table: table.assign(image="nobody.png"), "No row of .* names an image"),
    ],
)
def test_a_faulty_table_is_refused_with_its_faults_counted_and_named(project, change, message):
    with pytest.raises(SaspError, match=message):
        score(project, change(predicted(0)[0]))


def test_a_perfect_model_has_no_slice(project):
    scored = score(project, predicted(0)[0])
    assert (scored.score, scored.slices) == (1, []) and scored.interval == pytest.approx((0.025 ** (1 / COUNT), 1))


@pytest.mark.parametrize("leaks", [False, True])
def test_a_report_says_how_to_make_it_again_and_what_a_paper_may_claim(tmp_path, leaks):
    files = {f"{'val' if at < 4 else 'train'}/p{at}x.png": photo(at % (10 if leaks else 12)) for at in range(12)}
    root = write(tmp_path / "my set", files)
    sasp_core.audit(root, out=tmp_path / "audit", **own_vectors(root))
    page = BeautifulSoup((tmp_path / "audit/report.html").read_text(), "html.parser")
    command = shlex.split(page.find("th", string="Command").find_next("td").text)
    assert sasp(*command[1:]).returncode == leaks
    paragraph = page.find_all("p")[-1].text
    assert f"Of 4 held-out images, {'2 (50.0%)' if leaks else 'none'} had a proven link" in paragraph
    assert ("therefore leaks" in paragraph) == leaks != ("cannot rule out" in paragraph)
    assert "No patient, site or video ids are known" in paragraph


def test_the_methods_paragraph_counts_what_was_not_checked_and_names_nobody(tmp_path):
    root = write(tmp_path / "set", {f"{'val' if at < 4 else 'train'}/p{at}x.png": photo(at) for at in range(12)})
    table = write(tmp_path, {"groups.csv": "image,group\nval/p0x.png,Ada\ntrain/p5x.png,Ada\nval/p1x.png,Bo\n"})
    paragraph = methods(sasp_core.audit(root, groups=table / "groups.csv", overlap=False, **own_vectors(root)))
    assert "9 of 12 images are in no group." in paragraph and "Pixel overlap is switched off" in paragraph
    assert "The folds divide 1 group" in paragraph and "Ada" not in paragraph and ".png" not in paragraph


def test_one_frame_may_hold_the_images_the_folds_and_the_answers(project):
    table, is_wrong = predicted(0.3)
    frame = table.assign(image=project[0].dataset.paths, label=CLASSES[TRUTH], fold=ROWS % 4, correct=~is_wrong)
    vectors = project[0].features.embeddings
    scored = sasp_core.score(frame, "fold", model=frame, class_column="label", embeddings=vectors, overlap=False)
    assert scored.score == pytest.approx(1 - is_wrong.mean()) and not scored.slices


def test_a_slice_of_one_fold_is_a_group_among_the_training_images_too(project):
    held_out = project[1].partition.fold_of_image < 2
    for is_hard in (IS_DARK, IS_YORK):
        scored = score(project, predicted(np.where(is_hard, 0.9, 0.05))[0][held_out])
        is_listed = pd.read_csv(io.StringIO(scored.groups_csv(scored.slices[:1])))["group"] != "the rest"
        assert (is_listed == is_hard)[~held_out].mean() > 0.9 and is_listed[~held_out & is_hard].mean() > 0.7


def detections(rows, classes, confidence, is_right):
    """One label and one detection in each image."""
    rows, classes = np.asarray(rows, np.int32), np.asarray(classes, np.int32)
    correct = np.tile(np.asarray(is_right, bool)[:, None], 10)
    boxes = np.zeros((len(rows), 4), np.float32)
    return Predictions(rows.astype(np.intp), rows, classes, np.float32(confidence), boxes, correct, rows, classes)


def test_a_group_is_ranked_against_all_images_of_its_own_classes(project):
    """Emus are hard everywhere. The group that has only emus does best on them, and must not come first."""
    dataset, random = project[0].dataset, np.random.default_rng(0)
    group = np.where((TRUTH == 2) & (ROWS < 100), 0, 1 + ROWS // 3 % 2).astype(np.int32)
    is_right = random.random(COUNT) < np.where(TRUTH == 2, 0.3, 0.95) + np.array([0.3, 0, -0.2])[group]
    boxes = detections(ROWS, TRUTH, random.uniform(0.5, 1, COUNT), is_right)
    for predictions in (boxes, replace(boxes, correct=boxes.correct[:, :1])):
        parts = by_group(Outcomes.of(predictions), dataset, Groups(("emus", "fair", "poor"), group))
        assert [one.name for one in parts] == ["poor", "fair", "emus"] and parts[2].score < parts[1].score


@pytest.mark.parametrize("columns", [1, 10])
def test_the_score_of_several_folds_is_the_mean_of_theirs_however_sure_each_model_is(columns):
    random, parts = np.random.default_rng(0), []
    for rows, scale in ((ROWS[:200], 1), (ROWS[200:], 0.1)):
        sureness = random.random(len(rows))
        found = detections(rows, TRUTH[rows], scale * sureness, sureness > 0.6 * scale)
        parts.append(replace(found, correct=found.correct[:, :columns]))
    outcomes, mean = Outcomes.of(over_folds(parts)), np.mean([headline(one) for one in parts])
    estimate = outcomes.estimate(ROWS, ROWS)
    assert estimate.interval[0] < estimate.score == pytest.approx(mean) == headline(outcomes.predictions)
    assert abs(headline(pooled(parts)) - mean) > 0.05 and outcomes.error[200:].mean() < 0.2


def test_a_saved_slice_is_what_cdro_samples_by(project, tmp_path):
    scored = score(project, predicted(np.where(IS_YORK, 0.7, 0.05))[0], fold="fold1")
    (table := tmp_path / "Slices.CSV").write_text(scored.groups_csv())
    run = create_run(project[1], tmp_path / "run", TrainOptions(reweight=table), ["fold1"], analysis=project[0])
    groups = json.loads((run.fold_folder("fold1") / "groups.json").read_text())
    assert (
        groups["names"] == ["origin = York", "the rest"] and groups["group"] == (1 - IS_YORK[groups["rows"]]).tolist()
    )
    with pytest.raises(SaspError, match="or the path of a CSV"):
        TrainOptions(reweight="domain")


def test_hard_patients_are_no_slice_but_are_named(project, tmp_path):
    patient = np.random.default_rng(0).permutation(COUNT) // 12
    pd.DataFrame({"image": NAMES, "group": [f"P{at}" for at in patient]}).to_csv(tmp_path / "ids.csv", index=False)
    analysis = sasp_core.analyse(project[0], groups=tmp_path / "ids.csv")
    split = sasp_core.split(analysis)
    hard, even = (
        sasp_core.score(analysis, split, model=predicted(chance)[0])
        for chance in (np.where(patient < 3, 0.9, 0.03), 0.2)
    )
    assert "3 groups, with 12% of the images" in hard.about_slices and "clumps" not in even.about_slices
    assert {one.name for one in hard.parts("group")[:3]} == {"P0", "P1", "P2"}
    negative = pd.DataFrame({"image": NAMES, "loss": np.where(patient < 3, -0.2, -0.9)})
    assert "100% of them lie in" in sasp_core.score(analysis, split, model=negative).about_slices


def test_a_row_that_names_no_image_is_named(project):
    table = pd.concat([predicted(0)[0], pd.DataFrame({"image": ["nobody.png"], "prediction": ["cat"]})])
    assert (
        score(project, table).notes[0].startswith("1 row of The DataFrame matches no image: no image is called 'nobody")
    )


def test_an_accuracy_that_the_commonest_class_would_reach_is_called_so(project, tmp_path):
    frame = pd.DataFrame({"image": project[0].dataset.paths, "label": np.where(ROWS % 10, "well", "ill")})
    frame["fold"], vectors = ROWS // 10 % 3, project[0].features.embeddings
    lazy, skilled = (
        sasp_core.score(frame, "fold", model=frame.assign(prediction=said), out=out, embeddings=vectors, overlap=False)
        for said, out in (("well", tmp_path / "out"), (frame["label"], None))
    )
    warning = "Always answering “well” would score 90.0%"
    assert warning in lazy.lines[1] and not any("Always" in line for line in skilled.lines)
    assert all(warning in (tmp_path / "out" / name).read_text() for name in ("report.html", "score.json"))


def test_one_end_of_a_column_of_numbers_is_one_slice_whose_name_says_which_images(project):
    age, vectors = np.random.default_rng(1).uniform(20, 90, COUNT), project[0].features.embeddings
    table, _ = predicted(np.select([age > 80, age > 62], [1, 0.6], 0.03))
    frame = table.assign(image=project[0].dataset.paths, label=CLASSES[TRUTH], fold=ROWS % 4, age=age)
    scored = sasp_core.score(frame, "fold", model=frame, class_column="label", embeddings=vectors, overlap=False)
    (found,) = scored.slices
    bound = float(found.name.removeprefix("age ≥ "))
    assert 55 < bound < 70 and sorted(found.rows) == ROWS[age >= bound].tolist()


def test_a_model_that_never_says_one_class_gets_that_class_as_its_only_slice(project):
    scored = score(project, predicted(1.0 * (TRUTH == 0))[0])
    assert [(one.name, one.estimate.score) for one in scored.slices] == [("class cat", 0)]


def test_no_slice_is_better_than_the_whole(project):
    age, noise = np.random.default_rng(0).uniform(10, 90, (2, COUNT))
    frame = pd.DataFrame({"image": project[0].dataset.paths, "label": CLASSES[TRUTH], "fold": ROWS % 4, "age": age})
    model, vectors = frame[["image"]].assign(loss=age + noise / 4), project[0].features.embeddings
    scored = sasp_core.score(frame, "fold", model=model, class_column="label", embeddings=vectors, overlap=False)
    assert scored.slices and all(one.estimate.score > scored.score for one in scored.slices)


def test_the_interval_of_five_patients_is_that_of_five_cases_and_their_slices_say_so(project, tmp_path):
    pd.DataFrame({"image": NAMES, "group": ROWS // 60}).to_csv(tmp_path / "ids.csv", index=False)
    analysis = sasp_core.analyse(project[0], groups=tmp_path / "ids.csv")
    scored = sasp_core.score(analysis, sasp_core.split(analysis), model=predicted(np.where(ROWS < 60, 0.7, 0.05))[0])
    assert np.ptp(scored.interval) > 0.4
    assert [one.name for one in scored.slices] == ["group = 0"] and "one hard patient or site" in scored.about_slices


def in_frame(project, columns, model):
    frame = pd.DataFrame({"image": project[0].dataset.paths, "fold": ROWS % 4, **columns})
    options = {"class_column": "label", "embeddings": project[0].features.embeddings, "overlap": False}
    return sasp_core.score(frame, "fold", model=frame[["image"]].assign(**model), **options)


@pytest.mark.parametrize("names", [["1.1", "1.10", "2"], ["01", "1", "2"]])
def test_classes_that_are_one_number_in_two_spellings_stay_apart(project, names):
    labels = np.array(names)[TRUTH]
    assert in_frame(project, {"label": labels}, {"prediction": labels}).score == 1


@pytest.mark.parametrize("form", ["prob_{}", "{}_prob", "Predicted {}"])
def test_one_hot_truth_beside_the_probabilities_is_not_scored(project, form):
    said = {form.format(name): 1.0 * (at == 0) for at, name in enumerate(CLASSES)}
    truth = {name: 1 * (at == TRUTH) for at, name in enumerate(CLASSES)}
    scored = in_frame(project, {"label": CLASSES[TRUTH]}, said | truth)
    assert scored.score == pytest.approx(1 / 3) and f"read from {form.format('cat')}," in scored.notes[0]


def test_one_hot_truth_alone_and_two_models_in_one_table_are_refused(project):
    truth = pd.DataFrame({"image": NAMES} | {name: 1 * (at == TRUTH) for at, name in enumerate(CLASSES)})
    assert score(project, truth.assign(loss=0.25)).score == 0.25
    with pytest.raises(SaspError, match="cat, dog, emu hold the labels themselves"):
        score(project, truth.assign(other_cat=0.5, other_dog=0.3, other_emu=0.2))
    with pytest.raises(SaspError, match="answers that disagree"):
        score(project, truth.assign(p_cat=0.5, p_dog=0.3, p_emu=0.2, logit_cat=-1, logit_dog=3, logit_emu=2))


def test_columns_that_restate_the_errors_are_no_slice(project):
    table, is_wrong = predicted(0.2)
    columns = {"label": CLASSES[TRUTH], "is_wrong": is_wrong, "abs_error": is_wrong + ROWS / 1000}
    scored = in_frame(project, columns, {"prediction": table["prediction"]})
    assert not scored.slices and scored.about_slices.endswith("were not tried: abs_error, is_wrong.")


def test_images_without_a_value_are_a_slice(project):
    columns = {"label": CLASSES[TRUTH], "view": np.where(IS_YORK, None, np.where(ROWS % 2, "front", "side"))}
    scored = in_frame(project, columns, {"prediction": predicted(np.where(IS_YORK, 0.7, 0.05))[0]["prediction"]})
    assert [(one.name, len(one.rows)) for one in scored.slices] == [("view is blank", IS_YORK.sum())]


def test_a_slice_of_an_easy_class_is_shown_beside_that_class(project):
    is_bent = (TRUTH == 0) & (ROWS < 120)
    columns = {"label": CLASSES[TRUTH], "lens": np.where(is_bent, "bent", "true")}
    scored = in_frame(project, columns, {"loss": np.where(TRUTH, 3, 0.1 + 0.1 * is_bent)})
    bent = next(one for one in scored.slices if one.name == "lens = bent")
    assert scored.about(bent).endswith("against 0.14 for all images of its classes")


def test_empty_masks_and_small_masks_are_slices(tmp_path):
    files, sides = {}, np.random.default_rng(0).permutation(120) // 4
    for at, side in enumerate([*sides, 9, 9]):
        mask, part = np.zeros((32, 32), np.uint8), "val" if at < 120 else "train"
        mask[: side * (side > 6), :side] = 255
        files |= {f"{part}/images/p{at}x.png": photo(at, (32, 32)), f"{part}/masks/p{at}x.png": Image.fromarray(mask)}
    root = write(tmp_path / "set", files)
    analysis = sasp_core.analyse(root, overlap=False, **own_vectors(root))
    for is_hard, name in ((sides <= 6, "no label"), ((sides > 6) & (sides < 14), "object area (% of image) ≤")):
        model = pd.DataFrame({"image": [f"p{at}x.png" for at in range(120)], "loss": 0.1 + 0.8 * is_hard})
        assert sasp_core.score(analysis, model=model).slices[0].name.startswith(name)


def test_losses_with_ties_outliers_and_large_values_read_true(project):
    def scored(loss):
        return score(project, pd.DataFrame({"image": NAMES, "loss": loss}))

    chance = np.random.default_rng(0).random(COUNT)
    (mostly_wrong,) = scored(1.0 * (IS_YORK | (chance < 0.45))).slices
    assert len(mostly_wrong.failures) == IS_YORK.sum()
    outliers = scored(np.where(IS_YORK, 0.3, np.where(chance < 0.1, 8, 0.05)))
    assert outliers.about(outliers.slices[0]).endswith("with a median of 0.300 against 0.050 for all")
    assert scored(np.append(5000, chance[1:] / 3)).outcomes.shown(0.25) == "0.250"
    assert scored(0 * chance + 0.3).headline.startswith("Mean loss is 0.300 (")
    assert re.match(r"Mean loss is 1,50\d.\d \(1,50\d.\d to 1,50\d.\d\)", scored(1480 + 50 * chance).headline)
    assert scored(0 * chance).about_slices.endswith("could still be missed.")


def test_an_error_that_is_the_same_everywhere_gives_no_slice(project):
    age = np.random.default_rng(0).uniform(20, 80, COUNT).round(1)
    scored = in_frame(project, {"label": age}, {"prediction": age + 0.3})
    assert scored.score == pytest.approx(0.3) and not scored.slices


def test_losses_may_come_as_an_indexed_frame_as_text_or_as_parquet(project, tmp_path):
    losses = pd.Series(ROWS / 100, pd.Index(NAMES, name="image"), name="loss")
    losses.to_csv(tmp_path / "said.txt", sep="\t")
    losses.to_frame().to_parquet(tmp_path / "said.parquet")
    for model in (losses.to_frame(), tmp_path / "said.txt", tmp_path / "said.parquet"):
        assert score(project, model).score == pytest.approx(losses.mean())
    with pytest.raises(SaspError, match=r"are a Series\. Give a path, or a DataFrame"):
        score(project, losses)
    with pytest.raises(SaspError, match="not a readable Parquet file"):
        score(project, write(tmp_path, {"junk.parquet": b"junk"}) / "junk.parquet")
