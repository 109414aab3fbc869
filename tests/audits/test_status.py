"""An all-clear must be earned: the four statuses, their exit statuses, and what an audit says of itself."""

import csv
import json
import shutil

import pytest

from sasp_core import SaspError, audit, export_split, extend, read_split, repair, split
from sasp_core.reports.audit_report import report_html
from tests.builders import flags, own_vectors, photo, sasp, tiny, voc, write

NAMES = [f"{'val' if at < 10 else 'train'}/p{at:02d}x" for at in range(40)]


def test_an_all_clear_says_what_was_looked_for_and_that_patients_were_not(tmp_path):
    options = tiny(root := tmp_path / "set", NAMES)
    done = sasp("audit", root, "--out", tmp_path / "out", *flags(options))
    stored, report = json.loads((tmp_path / "out/audit.json").read_text()), (tmp_path / "out/report.html").read_text()
    assert done.returncode == 0 and done.stdout.startswith("No leak found: set, the dataset's own split.")
    assert stored["status"] == "none_found" and "Looked for: copies;" in stored["verdict"]
    assert all(words in " ".join(stored["not_checked"]) for words in ("No patient", "Pixel overlap is switched off"))
    assert all("could not be checked" in text and "Keep this" not in text for text in (done.stdout, report))
    with_ids = audit(root, group_pattern=r"p(\d)", **options)
    assert "any of 4 groups" in with_ids.verdict[-1] and "patient" not in " ".join(with_ids.not_checked)


@pytest.mark.parametrize(("folder", "label"), [("test", None), ("val", "<annotation><object>")])
def test_an_image_needs_no_label_to_leak(tmp_path, folder, label):
    files = {f"{name}.xml": voc(("cell", 1, 1, 20, 20)) for name in NAMES} | {
        f"{name}.jpg": at for at, name in enumerate(NAMES)
    }
    root = write(tmp_path / "set", files)
    for at in range(3):
        write(root, {f"{folder}/copy{at}x.jpg": (root / f"train/p2{at}x.jpg").read_bytes()})
        write(root, {f"{folder}/copy{at}x.xml": label} if label else {})
    options = own_vectors(root) | {"overlap": False}
    found = audit(root, **options)
    assert found.status == "leaks" and found.verdict[0] == "3 of 13 held-out images leak into training."
    if folder == "test":
        for made in (split(root, **options), repair(root, **options).split):
            assert made.status == "none_found" and {made.folds[f"./train/p2{at}x.jpg"] for at in range(3)} == {
                "dropped"
            }


def test_shared_sources_without_proof_are_likely_and_fail_unless_only_proof_counts(tmp_path):
    names = [f"{side}/s{at}_jpg.rf.{side[0]}{at}" for side in ("train", "val") for at in range(10)]
    command = ("audit", root := tmp_path / "set", "--json", *flags(tiny(root, names)))
    runs = [sasp(*command, *flag) for flag in ([], ["--proven-only"])]
    assert [(done.returncode, json.loads(done.stdout)["status"]) for done in runs] == [(1, "likely"), (0, "likely")]


@pytest.mark.parametrize("fault", ["other names", "an unclosed quote"])
def test_a_table_of_groups_that_does_not_fit_is_incomplete(tmp_path, fault):
    options = tiny(root := tmp_path / "set", NAMES)
    rows = [f"{'p' if at < 4 or 'quote' in fault else 'q'}{at:02d}x,g{at // 10}" for at in range(40)]
    rows[3] = rows[3].replace(",", ',"') if "quote" in fault else rows[3]
    table = write(tmp_path, {"g.csv": "\n".join(["image,group", *rows])}) / "g.csv"
    done = sasp("audit", root, "--groups", table, *flags(options))
    assert done.returncode == 2 and done.stdout.startswith("Incomplete check")
    assert ("quote" if "quote" in fault else "q04x") in done.stderr
    assert sasp("split", root, "--groups", table, "--out", tmp_path / "split", *flags(options)).returncode == 2


def test_images_that_cannot_be_read_are_named_and_many_are_incomplete(tmp_path):
    options = tiny(root := tmp_path / "set", NAMES)
    write(root, {"val/bad0.png": b"no picture"})
    found = audit(root, **options)
    assert found.status == "none_found" and "bad0.png" in " ".join(found.not_checked)
    write(root, {f"val/bad{at}.png": b"no picture" for at in range(6)})
    assert audit(root, **options).status == "incomplete"


def test_an_edit_is_named_and_only_a_repair_adopts_it(tmp_path):
    options, out = tiny(root := tmp_path / "set", NAMES), tmp_path / "split"
    moved = [image for image, fold in split(root, out, folds=2, test=0.3, **options).folds.items() if fold == "test"][
        :10
    ]
    (out / "folds.csv").write_text((out / "folds.csv").read_text().replace(",test,", ",fold1,", 10))
    done = sasp("audit", root, "--split", out, "--no-overlap")
    assert done.returncode == 2 and all(f"{image} from test to fold1" in done.stdout for image in moved)
    for refusing in (read_split, extend):
        with pytest.raises(SaspError, match="was edited"):
            refusing(out)
    repair(root, out, out=(out := tmp_path / "repaired"), overlap=False)
    assert read_split(out).folds[moved[0]] == "fold1" and audit(root, out, overlap=False).passes


def test_a_report_names_its_split_and_what_that_dropped_and_every_pair_is_listed(tmp_path):
    options = tiny(root := tmp_path / "set", [*NAMES, "test/a", "test/b"])
    for copy in ("train/c", "train/d", "train/e"):
        shutil.copy(root / "test/a.png", root / f"{copy}.png")
    options |= own_vectors(root)
    assert audit(root, out=tmp_path / "out", **options).summary["leaks"] == 1
    with (tmp_path / "out/pairs.csv").open() as file:
        assert sorted(row["partner"] for row in csv.DictReader(file)) == [f"./train/{name}.png" for name in "cde"]
    repair(root, out=tmp_path / "mended", **options)
    report = report_html(audit(root, tmp_path / "mended", overlap=False))
    assert "set, the split in mended. Images left out of it: 3 linked to the kept test set." in report


def test_groups_that_change_after_a_split_reach_its_export(tmp_path):
    options, out = tiny(root := tmp_path / "set", [f"c{at % 2}/p{at:02d}x" for at in range(20)]), tmp_path / "split"

    def table(size):
        return (
            write(tmp_path, {"g.csv": "\n".join(["image,group", *(f"p{at:02d}x,{at // size}" for at in range(20))])})
            / "g.csv"
        )

    made = split(root, out, folds=2, groups=table(1), **options)
    table(20)
    assert "divide 1 group" in export_split(made, "folders", tmp_path / "a").notes[0]
    done = sasp("export", out, "--format", "folders", "--out", tmp_path / "b")
    assert done.returncode == 1 and "divide 1 group" in done.stdout
    table(1).unlink()
    assert read_split(out).status == "incomplete" and "g.csv" in read_split(out).warnings[0]


def test_a_cut_that_leaves_proven_links_is_a_leak(tmp_path):
    frames = {f"cam_{at:03d}.jpg": photo(0, (320, 240)).point(lambda level, at=at: level + at) for at in range(18)}
    root = write(tmp_path / "set", frames)
    done = sasp("split", root, "--folds", 2, "--out", tmp_path / "split", *flags(own_vectors(root)))
    assert done.returncode == 1 and "have a proven link to another fold" in done.stdout
    assert read_split(tmp_path / "split").status == "leaks"


def test_a_folder_beside_the_datasets_own_split_is_not_passed_in_silence(tmp_path):
    names = [f"{part}/c{at % 2}/{part}{at}x" for part in ("train", "val", "spare") for at in range(10)]
    found = audit(tmp_path / "set", **tiny(tmp_path / "set", names))
    assert found.status == "incomplete" and "./spare/" in " ".join(found.not_checked)


@pytest.mark.parametrize("fault", ["unreadable", "in no group"])
def test_a_small_validation_set_that_was_hardly_checked_is_incomplete(tmp_path, fault):
    names = [f"{'val' if at < 6 else 'train'}/p{at:02d}x" for at in range(70)]
    options = tiny(root := tmp_path / "set", names)
    if fault == "unreadable":
        options |= own_vectors(write(root, {f"{name}.png": "a pointer" for name in names[:5]}))
    else:
        rows = [f"{'q' if at < 6 else 'p'}{at:02d}x,{at % 7}" for at in range(70)]
        options["groups"] = write(tmp_path, {"g.csv": "\n".join(["image,group", *rows])}) / "g.csv"
    assert audit(root, **options).status == "incomplete"
