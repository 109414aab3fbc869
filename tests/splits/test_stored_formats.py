"""What users stored with any format version must open whole in every later release. Never regenerate these fixtures.

They were made from 36 shrunken images of the demo. The run's weights are left out for their size.
"""

import json
import shutil

import pytest

from sasp_core import SaspError, export_split, extend, read_dataset, read_split, split
from sasp_core.links.verdicts import read_verdicts
from sasp_core.reports.run_report import report_files
from sasp_core.scores.measures.detection import scores
from sasp_core.training.results import open_results, predictions_of
from sasp_core.training.runs import Run
from tests.builders import FIXTURES, photo, write

V1 = FIXTURES / "v1"
V2 = V1.with_name("v2")  # only split.json changed, and its dataset is that of version 1


def test_a_split_opens_whole(tmp_path):
    split = read_split(V1 / "split", V1 / "dataset")
    assert split.partition.fold_names == ("fold1", "fold2", "test") and split.settings.test == 0.25
    assert split.files()["folds.csv"] == (V1 / "split" / "folds.csv").read_bytes()
    assert len(export_split(split, "yolo", tmp_path / "out").folders) == 2


def assert_whole(split, folder):
    """All that was stored is still there, and survives being written as today's version."""
    stored, files = json.loads((folder / "split.json").read_bytes()), split.files()
    written = json.loads(files["split.json"])
    assert files["folds.csv"] == (folder / "folds.csv").read_bytes()
    assert all(set(stored.pop(key)) <= set(written[key]) for key in ("warnings", "notes"))
    assert (stored.pop("cut", None) or {}).items() <= (written["cut"] or {}).items()
    settings, written["label_checksums"] = stored.pop("settings"), "".join(written["label_checksums"])
    assert all(written[key] == stored[key] for key in stored.keys() - {"format_version", "dataset"})
    paths, switches = {"groups", "embeddings"}, {"links_only": "links", "whole_domains": "domains"}
    assert all(written["settings"][key] == settings[key] for key in settings.keys() - {*paths, *switches})
    assert all(split.settings.strictness == switches[key] for key in switches if settings.get(key))


def test_a_split_of_version_1_keeps_its_record_and_its_rules():
    assert_whole(split := read_split(V1 / "split", V1 / "dataset"), V1 / "split")
    assert (split.settings.hints, split.settings.strictness, split.status) == (False, "links", "none_found")


def test_a_split_of_version_1_extends_without_hints(tmp_path):
    root = shutil.copytree(V1 / "dataset", tmp_path / "dataset")
    old = read_split(V1 / "split", root).folds
    write(root, {f"images/new_{x}_{y}.jpg": 9 * x + y for x in range(2) for y in range(2)})
    write(root, {f"images/other_{x}_{y}.jpg": 50 + 9 * x + y for x in range(2) for y in range(2)})
    new = extend(V1 / "split", root).split
    assert old.items() <= new.folds.items() and "dropped" not in new.folds.values()
    assert not new.settings.hints and not any("Found" in note for note in new.record.notes)


def test_a_mended_split_opens_and_extends_although_its_settings_name_five_folds():
    split = read_split(V1 / "mended", V1 / "dataset")
    assert split.partition.size_of_fold == {"train": 21, "val": 9, "test": 6} and split.record.exceptions == [
        "kept test set"
    ]
    assert extend(V1 / "mended", V1 / "dataset").split.folds == split.folds


def test_a_split_of_version_2_opens_whole():
    split = read_split(V2 / "split", V1 / "dataset")
    assert split.record.scenes and split.record.cut.divides_groups and split.settings.hints
    assert_whole(split, V2 / "split")
    assert split.status == "leaks" and not split.unasked_leaks


@pytest.mark.parametrize(
    ("name", "status"),
    [
        ("divided", "leaks"),
        ("replaced", "none_found"),
        ("drawn", "none_found"),
        ("domains", "none_found"),
        ("mended", "none_found"),
    ],
)
def test_version_2_opens_in_another_checkout_and_extends_to_todays_version(tmp_path, name, status):
    project = shutil.copytree(V2 / "project", tmp_path / "project")
    assert_whole(split := read_split(project / name, project / "data"), project / name)
    assert split.status == status and bool(split.unasked_leaks) == (name == "divided")
    assert any("own test images are trained" in one for one in split.warnings) == (name in ("replaced", "mended"))
    assert not extend(project / name, project / "data", out=project / name, overwrite=True).changes
    again = read_split(project.rename(tmp_path / "moved") / name)
    assert (again.folds, again.status) == (split.folds, status)


def test_an_edit_to_version_2_is_noticed_by_the_sizes_of_its_folds(tmp_path):
    table = shutil.copytree(V2 / "project/drawn", tmp_path / "split") / "folds.csv"
    table.write_text(table.read_text().replace(",test,", ",fold1,", 2))
    with pytest.raises(SaspError, match="fold1 has 17 images, not 15, test has 5 images, not 7"):
        read_split(table, V2 / "project/data")


def test_version_3_opens_whole(tmp_path):
    project = shutil.copytree(FIXTURES / "v3", tmp_path / "project")
    shutil.copytree(V2 / "project/data", project / "data")
    stored, split = json.loads((project / "split/split.json").read_bytes()), read_split(project / "split")
    written = json.loads(split.files(project / "split")["split.json"])
    written["rows"] = "".join(row[:20] for row in written["rows"])
    assert all(written[key] == stored[key] for key in ("notices", "cut", "relative", "rows", "folds"))
    assert all(one in written["findings"] for one in stored["findings"]) and written["status"] == stored["status"]


def test_verdicts_open_whole():
    verdicts = read_verdicts(V1 / "verdicts.json")
    assert sorted(verdicts.values()) == ["different", "same"] and read_verdicts(V1 / "split") == verdicts


def test_a_run_opens_whole():
    run = Run(V1 / "run")
    assert (run.status.state, run.options.method, run.progress()[:2]) == ("done", "CDRO", (4, 4))
    assert scores(predictions_of(run, "test"))["map50"] == pytest.approx(run.result["test_map50"])
    assert "class,vehicle" in report_files(open_results(run, V1 / "dataset"))["slices.csv"]


def test_a_newer_format_is_refused_in_words(tmp_path):
    path = shutil.copytree(V1 / "split", tmp_path / "split") / "split.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"format_version": 99}))
    with pytest.raises(SaspError, match="Upgrade SASP"):
        read_split(path, V1 / "dataset")


@pytest.mark.parametrize(
    ("name", "file", "edit"),
    [
        ("voc", "0x.xml", ("<xmax>16", "<xmax>18")),
        ("yolo", "0x.txt", ("0.5 0.5", "0.4 0.5")),
        ("coco", "instances.json", ("[4, 6", "[5, 6")),
        ("folders", None, None),
    ],
)
def test_version_1_opens_over_labels_that_are_read_otherwise_now_and_notices_an_edit(tmp_path, name, file, edit):
    root, split = shutil.copytree(V1 / "respelt" / name, tmp_path / name), V1 / "respelt" / f"{name}-split"
    assert read_split(split, root).dataset.first_checksums
    if file:
        write(root, {file: (root / file).read_text("utf-8").replace(*edit, 1)})
        with pytest.raises(SaspError, match=r"1 with other labels: \./0x\.png"):
            read_split(split, root)


def test_a_split_from_before_the_image_size_and_the_class_level_keeps_both(tmp_path):
    files = {f"patient_{at // 4}/{('ill', 'well')[at % 2]}/{at}x.png": photo(at, (24, 24)) for at in range(24)}
    made = split(
        root := write(tmp_path / "set", files), out := tmp_path / "out", folds=2, image_size=224, class_level=1
    )
    stored = json.loads((out / "split.json").read_bytes())
    del stored["settings"]["image_size"], stored["settings"]["class_level"]
    (out / "split.json").write_text(json.dumps(stored | {"verified_as": ""}))
    opened = read_split(out)
    assert opened.folds == made.folds and opened.settings == made.settings and len(opened.dataset.class_names) == 6
    assert read_dataset(root).class_names == read_dataset(root, class_level="2").class_names == ("ill", "well")
