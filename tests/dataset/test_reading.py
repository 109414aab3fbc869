import contextlib
import io
import json
import random

import numpy as np
import pytest
from PIL import Image

from sasp_core import SaspError, read_dataset
from sasp_core.dataset.drafts import classes
from sasp_core.dataset.files import text, walking
from sasp_core.features.decode import decode
from tests.builders import coco, mutated, photo, reasons, voc, write

BOX = "0 0.5 0.5 0.5 0.5"
MIDDLE = [0.25, 0.25, 0.75, 0.75]


@pytest.mark.parametrize(
    "settings",
    [
        "train: ../train/images\nval: ../valid/images",
        "path: ./\ntrain: train/images\nval: valid/images",
        "path: /content/elsewhere\ntrain: /content/elsewhere/train/images\nval: C:\\data\\valid\\images",
        "train: a.txt\nval: [b.txt]",
    ],
)
def test_yaml_paths_load_and_download_is_never_run(tmp_path, settings):
    files = {"train/images/a.jpg": 0, "train/labels/a.txt": BOX, "valid/images/b.jpg": 1, "valid/labels/b.txt": BOX}
    files |= {"a.txt": "./train/images/a.jpg", "b.txt": "data/valid/images/b.jpg"} if ".txt" in settings else {}
    yaml = f"{settings}\nnames: [no]\ndownload: open('{tmp_path}/ran', 'w')"
    summary = read_dataset(write(tmp_path, files | {"data.yaml": yaml})).summary()
    assert summary == {
        "format": "yolo",
        "images": 2,
        "classes": {"no": 2},
        "masks": 0,
        "splits": {"train": 1, "val": 1},
        "problems": [],
    }
    assert not (tmp_path / "ran").exists()


def test_a_wrong_path_lists_those_tried(tmp_path):
    write(tmp_path, {"images/a.jpg": 0, "labels/a.txt": BOX, "data.yaml": "train: ../gone/pictures\nnames: [a]"})
    with pytest.raises(SaspError, match=r"tried \.\./gone/pictures, gone/pictures"):
        read_dataset(tmp_path)


def test_images_are_keyed_by_path(tmp_path):
    files = {
        "a/001.jpg": 0,
        "a/001.txt": BOX,
        "b/001.jpg": 1,
        "b/001.txt": f"{BOX}\n{BOX}",
        "c.PNG": 2,
        "c.txt": BOX,
        "d.jpg": 3,
    }
    dataset = read_dataset(write(tmp_path, files))
    assert dataset.images == ("./a/001.jpg", "./b/001.jpg", "./c.PNG", "./d.jpg")
    assert dataset.counts.sum(axis=1).tolist() == [1, 2, 1, 0]
    assert dataset.usable.all()


@pytest.mark.parametrize(
    "row",
    [
        "0.0 0.5 0.5 0.5 0.5",
        "0 0.25 0.25 0.75 0.25 0.5 0.75",
        "0 0.5 0.25 0.75 0.5 0.5 0.75 0.25 0.5",
        "0 0.5 0.5 0.5 0.5 0.3 0.3 2 0.9 0.9 1",
        "0\t0,5\t0,5\t0,5\t0,5",
        "0, 0.5, 0.5, 0.5, 0.5",
    ],
)
def test_every_kind_of_row_gives_its_box(tmp_path, row):
    dataset = read_dataset(write(tmp_path, {"a.jpg": 0, "a.txt": f"\n{row}\r\n\n{BOX}"}))
    assert dataset.boxes.xyxy.tolist() == [MIDDLE, MIDDLE]
    assert not dataset.problems


def test_one_file_under_two_ids_is_one_image(tmp_path):
    box = [40, 30, 80, 60]
    dataset = read_dataset(
        write(
            tmp_path,
            {"a.jpg": 0, "x.json": coco([(1, "a.jpg"), (2, "a.jpg")], [(1, 1, box), (2, 1, box)], [(1, "cat")])},
        )
    )
    assert (len(dataset), len(dataset.boxes)) == (1, 1)
    assert "listed twice" in reasons(dataset)


def test_foreign_paths_are_found_by_name_and_never_lead_outside(tmp_path):
    names = [(1, "..\\..\\shots\\a.jpg"), (2, "..\\b.jpg"), (3, "../outside.jpg")]
    labels = coco(names, [(at, 1, [40, 30, 80, 60]) for at in (1, 2, 3)], [(1, "cat")])
    write(
        tmp_path,
        {"outside.jpg": 0, "set/images/a.jpg": 1, "set/x/b.jpg": 2, "set/y/b.jpg": 3, "set/labels.json": labels},
    )
    dataset = read_dataset(tmp_path / "set")
    assert dataset.images == ("./images/a.jpg",)
    assert "could be any of x/b.jpg, y/b.jpg" in reasons(dataset)
    assert "no image is called '../outside.jpg'" in reasons(dataset)


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("declares_stored_size", [True, False])
def test_boxes_follow_a_turned_image(tmp_path, orientation, declares_stored_size):
    pixels, exif = np.zeros((120, 160, 3), np.uint8), Image.Exif()
    pixels[10:40, 20:100], exif[274] = 255, orientation
    Image.fromarray(pixels).save(tmp_path / "a.jpg", exif=exif)
    upright = decode((tmp_path / "a.jpg").read_bytes())
    x1, y1, x2, y2 = upright.convert("L").point(lambda value: value > 128).getbbox()
    labels = coco(
        [(1, "a.jpg")], [(1, 1, [20, 10, 80, 30] if declares_stored_size else [x1, y1, x2 - x1, y2 - y1])], [(1, "cat")]
    )
    labels["images"][0] |= {} if declares_stored_size else {"width": 120, "height": 160}
    dataset = read_dataset(write(tmp_path, {"x.json": labels}))
    assert dataset.sizes.tolist() == [[120, 160]]
    assert dataset.boxes.xyxy[0] * [120, 160, 120, 160] == pytest.approx([x1, y1, x2, y2], abs=1)


def test_each_fault_is_listed_and_litter_is_not(tmp_path):
    whole = io.BytesIO()
    photo(0).save(whole, "JPEG")
    files = {f"images/{name}.jpg": at for at, name in enumerate(["flat", "past", "unknown", "fine"])}
    files |= {
        "labels/flat.txt": "0 0.5 0.5 0 0.2",
        "labels/past.txt": "0 0.9 0.5 0.4 0.2",
        "labels/unknown.txt": "9 0.5 0.5 0.2 0.2",
    }
    files |= {
        "labels/fine.txt": BOX,
        "labels/orphan.txt": BOX,
        "images/cut.jpg": whole.getvalue()[:2000],
        "images/empty.jpg": b"",
    }
    files |= {"images/._fine.jpg": b"x", "__MACOSX/images/fine.jpg": b"x", "data.yaml": "names: [a]"}
    dataset = read_dataset(write(tmp_path, files))
    assert (len(dataset), len(dataset.boxes), dataset.boxes.xyxy.max()) == (4, 2, 1)
    faulty = [
        "labels/flat.txt",
        "labels/past.txt",
        "labels/unknown.txt",
        "labels/orphan.txt",
        "images/cut.jpg",
        "images/empty.jpg",
    ]
    assert sorted(problem.file for problem in dataset.problems) == sorted(f"./{name}" for name in faulty)


LAYOUTS = {
    "gwhd 2021": {
        "competition_train.csv": "image_name,BoxesString,domain\na.jpg,40 30 120 90,Arvalis_1\nb.jpg,no_box,Inrae_1",
        "metadata_dataset.csv": "name;country\nArvalis_1;France",
    },
    "wheat 2020": {
        "train.csv": 'image_id,width,height,bbox,source\na,160,120,"[40, 30, 80, 60]",x',
        "sample_submission.csv": "image_id,PredictionString\nb,1 0 0 5 5",
    },
    "corner columns": {
        "boxes.csv": "My boxes;;\n\nFileName;Class;XMin;YMin;XMax;YMax\nimages\\A.JPG;cat;40,0;30;120;90\n;;;;;".encode(
            "utf-16"
        )
    },
    "cvat yolo": {
        "obj.names": "cat\n",
        "obj.data": "classes = 1",
        "train.txt": "data/images/a.jpg\ndata/images/b.jpg",
        "images/a.txt": BOX,
    },
    "label studio yolo": {
        "classes.txt": "cat",
        "notes.json": {"categories": [{"id": 0, "name": "cat"}]},
        "labels/a.txt": BOX,
    },
    "label studio coco": {
        "result.json": coco(
            [(0, "/data/upload/1/a.jpg"), (1, "images\\b.jpg")], [(0, 0, [40, 30, 80, 60])], [(0, "cat")]
        )
    },
    "cvat coco": {
        "annotations/instances_default.json": coco(
            [(1, "a.jpg"), (2, "b.jpg")], [(1, 1, [40, 30, 80, 60], {"segmentation": []})], [(1, "cat")]
        )
    },
    "visdrone": {"annotations/a.txt": "40,30,80,60,1,4,0,0,\n0,0,9,9,0,0,0,0", "annotations/b.txt": ""},
    "voc with its summary": {
        "Annotations/a.xml": voc(("cat", 40, 30, 120, 90)),
        "test.csv": "filename,cell_type,xmin,xmax,ymin,ymax\na.jpg,cat,40,120,30,90",
        "example.jpg": 5,
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_ordinary_exports_open_unaided(tmp_path, layout):
    dataset = read_dataset(write(tmp_path, {"images/a.jpg": 0, "images/b.jpg": 1} | LAYOUTS[layout]))
    assert dataset.images == ("./images/a.jpg", "./images/b.jpg")
    assert (dataset.boxes.image_row.tolist(), dataset.boxes.xyxy.tolist()) == ([0], [MIDDLE])
    assert not dataset.problems or layout == "voc with its summary"


def test_visdrone_as_downloaded_keeps_its_unlabelled_challenge_set_apart(tmp_path):
    files = {}
    for at, part in enumerate(["train", "val", "test-dev", "test-challenge"]):
        files[f"VisDrone2019-DET-{part}/images/00{at}_1_d_1.jpg"] = at
        files |= {f"VisDrone2019-DET-{part}/annotations/00{at}_1_d_1.txt": "4,3,8,6,1,4,0,0"} if at < 3 else {}
    dataset = read_dataset(write(tmp_path, files))
    assert list(dataset.splits) == ["train", "val", "test", "test-challenge"]
    assert [image for image, usable in zip(dataset.images, dataset.usable, strict=True) if not usable] == [
        "./VisDrone2019-DET-test-challenge/images/003_1_d_1.jpg"
    ]
    assert "no labels at all" in reasons(dataset)


def test_class_folders_and_plain_folders(tmp_path):
    split = read_dataset(
        write(tmp_path / "a", {"train/cat/1.jpg": 0, "train/dog/x/1.jpg": 1, "Valid/dog/1.jpg": 2})
    ).summary()
    assert (split["classes"], split["splits"]) == ({"cat": 1, "dog": 2}, {"train": 2, "val": 1})
    vehicles = read_dataset(write(tmp_path / "b", {"train/1.jpg": 0, "bus/1.jpg": 1})).summary()
    assert (vehicles["classes"], vehicles["splits"]) == ({"bus": 1, "train": 1}, {})
    assert read_dataset(write(tmp_path / "c", {"images/1.jpg": 0, "images/2.jpg": 1})).format == "unlabelled"


@pytest.mark.parametrize(
    "labels",
    [
        {"labels/zzz.txt": BOX},
        {"x/a.txt": "a photo of a cat"},
        {"x/a.txt": "0 40 30 80 60"},
        {"x/a.xml": "<annotation><object>"},
        {"annotations.json": '{"images": ['},
        {"x/a.json": {"shapes": []}},
        {"result.json": coco([(1, "other.jpg")], [], [(1, "cat")])},
        {"boxes.csv": "image,xmin,ymin,xmax,ymax\nother.jpg,1,2,30,40"},
        {"data.yaml": "names: [cat]"},
        {"x/a.mat": b"MATLAB"},
        {"masks/a.png": 3},
    ],
)
def test_unusable_labels_never_pass_for_none(tmp_path, labels):
    write(tmp_path, {"x/a.jpg": 0, "y/b.jpg": 1} | labels)
    with pytest.raises(SaspError, match="--format"):
        read_dataset(tmp_path)
    assert read_dataset(tmp_path, format="unlabelled").task == "unlabelled"


def test_labels_that_disagree_must_be_chosen_between(tmp_path):
    write(tmp_path, {"images/a.jpg": 0, "labels/a.txt": f"{BOX}\n{BOX}", "xml/a.xml": voc(("cat", 1, 2, 30, 40))})
    with pytest.raises(SaspError, match=r"yolo \(2 boxes.*voc \(1 boxes"):
        read_dataset(tmp_path)
    assert read_dataset(tmp_path, labels="xml").format == read_dataset(tmp_path, format="VOC").format == "voc"


def test_an_edit_is_seen_although_the_reading_is_cached(tmp_path):
    assert len(read_dataset(write(tmp_path, {"a.jpg": 0, "a.txt": BOX})).boxes) == 1
    assert len(read_dataset(write(tmp_path, {"a.txt": f"{BOX}\n{BOX}"})).boxes) == 2


def test_limits_are_refused(tmp_path):
    with pytest.raises(SaspError, match="folders deep"):
        read_dataset(write(tmp_path / "deep", {"d/" * walking.MAX_DEPTH + "a.jpg": 0}))
    with pytest.raises(SaspError, match="nested too deeply"):
        read_dataset(write(tmp_path / "nested", {"a.jpg": 0, "labels.json": "[" * 100_000}))
    with pytest.raises(SaspError, match=f"0 to {classes.MAX_CLASSES - 1}"):
        read_dataset(write(tmp_path / "classes", {"a.jpg": 0, "a.txt": "999999999 0.5 0.5 0.5 0.5"}))
    with (write(tmp_path / "large", {"a.jpg": 0}) / "labels.json").open("wb") as file:
        file.truncate(text.MAX_BYTES + 1)
    with pytest.raises(SaspError, match="larger than 1024 MB"):
        read_dataset(tmp_path / "large")
    huge = read_dataset(write(tmp_path / "huge", {"a.jpg": 0, "b.ppm": b"P6 20000 20000 255 " + bytes(99)}))
    assert "megapixels" in reasons(huge)


def test_a_link_to_a_parent_folder_is_not_followed_for_ever(tmp_path):
    write(tmp_path, {"images/a.jpg": 0})
    (tmp_path / "images" / "loop").symlink_to(tmp_path)
    assert len(read_dataset(tmp_path)) == 1


@pytest.mark.parametrize("layout", [*LAYOUTS, "yaml"])
def test_damaged_labels_give_a_problem_or_a_clear_error(tmp_path, layout, own_cache):
    files = LAYOUTS.get(layout) or {
        "data.yaml": "path: .\ntrain: images\nnames: {0: a}\nkpt_shape: [1, 3]",
        "labels/a.txt": f"{BOX} 0.5 0.5 2",
    }
    write(tmp_path, {"images/a.jpg": 0, "images/b.jpg": 1})
    rng, opened = random.Random(0), 0
    for _ in range(150):
        name = rng.choice([name for name, content in files.items() if not isinstance(content, int)])
        write(tmp_path, files | {name: mutated(files[name], rng)})
        with contextlib.suppress(SaspError):
            dataset = read_dataset(tmp_path)
            xyxy, opened = dataset.boxes.xyxy, opened + 1
            assert ((xyxy >= 0) & (xyxy <= 1)).all() and (xyxy[:, 2:] > xyxy[:, :2]).all()
            assert json.dumps(dataset.summary(), ensure_ascii=False).encode()
    assert opened


@pytest.mark.parametrize(
    ("files", "classes", "usable"),
    [
        (["seg_train/seg_train/a/1", "seg_train/seg_train/b/1", "seg_test/seg_test/a/1"], {"a": 2, "b": 1}, 3),
        (["train/a/1", "train/b/1", "val/images/1", "test/unknown/1"], {"a": 1, "b": 1}, 2),
        (["train/good/1", "train/good/2", "train/good/3", "test/good/1", "test/crack/1"], {"crack": 1, "good": 4}, 5),
        (["data/a/1", "data/a/2", "data/b/1", "data/b/2", "docs/cover"], {"a": 2, "b": 2}, 4),
        (["train/1", "test tube/1", "cat/1", "dog/1"], {"cat": 1, "dog": 1, "test tube": 1, "train": 1}, 4),
    ],
)
def test_class_folders_as_archives_unpack(tmp_path, files, classes, usable):
    dataset = read_dataset(write(tmp_path, {f"{name}.jpg": 0 for name in files}))
    assert (dataset.summary()["classes"], dataset.usable.sum()) == (classes, usable)


def test_tables_give_classes_and_splits(tmp_path):
    files = {f"part{at % 2}/{name}.jpg": 0 for at, name in enumerate("abcd")} | {"label_map.json": {"0": "x"}}
    tables = {"train.csv": "id_code,diagnosis\na,0\nb,0\nc,1", "test.csv": "id_code,diagnosis\nd,1"}
    found = read_dataset(write(tmp_path, files | tables)).summary()
    assert (found["classes"], found["splits"]) == ({"0": 2, "1": 2}, {"train": 3, "test": 1})


def test_an_orphan_label_never_passes_to_a_namesake(tmp_path):
    files = {"s1/images/4.jpg": 0, "s1/labels/4.txt": BOX, "s1/labels/5.txt": BOX, "s2/images/5.jpg": 1}
    assert len(read_dataset(write(tmp_path / "yolo", files)).boxes) == 1
    labels = coco([(1, "a/1.jpg"), (2, "b/1.jpg")], [(1, 1, [1, 1, 9, 9]), (2, 1, [40, 30, 80, 60])], [(1, "cat")])
    dataset = read_dataset(write(tmp_path / "coco", {"a/2.jpg": 0, "b/1.jpg": 1, "x.json": labels}))
    assert dataset.boxes.xyxy.tolist() == [MIDDLE]


def test_unknown_labels_and_predictions_are_not_taken_for_truth(tmp_path):
    files = {"a.jpg": 0, "a.txt": BOX, "b.jpg": 1, "b.txt": "0 40 30 80 60", "runs/detect/predict/c.jpg": 2}
    dataset = read_dataset(write(tmp_path / "yolo", files | {"runs/detect/predict/c.txt": BOX}))
    assert (dataset.images, dataset.usable.tolist()) == (("./a.jpg", "./b.jpg"), [True, False])
    table = "file,kind,xmin,ymin,width,height\na.jpg,cat,1,1,9,9\na.jpg,dog,2,2,9,9"
    dataset = read_dataset(
        write(tmp_path / "csv", {"images/a.jpg": 0, "images/b.jpg": 1, "new/c.jpg": 2, "x.csv": table})
    )
    assert (dataset.class_names, dataset.usable.tolist()) == (("cat", "dog"), [True, True, False])


def test_a_class_typed_in_another_case_is_the_same_class(tmp_path):
    labels = voc(("Cat", 1, 1, 9, 9), ("cat", 2, 2, 9, 9), ("cat", 3, 3, 9, 9))
    dataset = read_dataset(write(tmp_path, {"a.jpg": 0, "a.xml": labels}))
    assert dataset.summary()["classes"] == {"cat": 3} and "'Cat' is read as 'cat'" in reasons(dataset)


@pytest.mark.parametrize("classes", [(["ant"], ["elk"], ["gnu"]), (["ant", "bee"], ["elk", "fox"], ["gnu", "hen"])])
def test_classes_that_differ_by_split_are_read_as_they_are(tmp_path, classes):
    folders = [
        f"{part}/{name}" for part, names in zip(("train", "val", "test"), classes, strict=True) for name in names
    ]
    dataset = read_dataset(write(tmp_path, {f"{folder}/{at}x.png": at for folder in folders for at in range(3)}))
    assert dataset.class_names == tuple(name for names in classes for name in names)
    assert dataset.usable.all() and list(dataset.splits) == ["train", "val", "test"] and not dataset.problems


@pytest.mark.parametrize(
    ("folders", "classes"),
    [
        ([f"{8863 + 97 * p}/{k}" for p in range(9) for k in (0, 1)], ["0", "1"]),
        ([f"{p + 1}/{k}" for p in range(9) for k in (0, 1)], ["0", "1"]),
        ([f"data/patient_{p}/{('benign', 'malignant')[p % 2]}" for p in range(4)], ["benign", "malignant"]),
        ([f"{('train', 'test')[p > 6]}/P{p:02}/{k}" for p in range(9) for k in ("ill", "well")], ["ill", "well"]),
        ([f"subject{p}/visit{v}/{k}" for p in range(3) for v in (1, 2) for k in ("sad", "glad")], ["glad", "sad"]),
        ([f"{k}/patient_{p}" for p in range(9) for k in ("benign", "malignant")], ["benign", "malignant"]),
        ([f"{k}/{8863 + p}" for p in range(9) for k in (0, 1)], ["0", "1"]),
        ([f"{k}/{by}" for k in range(10) for by in ("printed", "written")], list("0123456789")),
        ([f"{k}/writer{by}" for k in range(1, 10) for by in (1, 2)], list("123456789")),
        ([f"{k}/{side}" for k in range(1, 10) for side in ("left", "right")], list("123456789")),
        ([f"{k}/{when}" for k in "abcdefghi" for when in ("day", "night")], list("abcdefghi")),
        ([f"{p:03}/{k}" for p in range(6) for k in ("benign", "malignant")], ["benign", "malignant"]),
        ([f"site{p % 2}/patient{p}/{k}" for p in range(4) for k in ("sad", "glad")], ["glad", "sad"]),
        ([f"A3{p}0/{k}" for p in range(9) for k in ("ground", "flying")], [f"A3{p}0" for p in range(9)]),
        ([f"person{p}" for p in range(3)], ["person0", "person1", "person2"]),
        ([f"patient{p:05}/study{k}" for p in range(9) for k in (1, 2)], []),
        ([f"sub-{p:02}" for p in range(4)], []),
    ],
)
def test_the_class_is_the_level_of_folders_that_is_no_patient(tmp_path, folders, classes):
    dataset = read_dataset(write(tmp_path, {f"{folder}/x{at}.jpg": 0 for at, folder in enumerate(folders)}))
    assert (list(dataset.class_names), dataset.usable.sum()) == (classes, len(folders))


def test_a_doubt_about_the_level_of_the_classes_is_said_and_a_level_without_any_is_refused(tmp_path):
    root = write(tmp_path, {f"{name}/{kind}/x.jpg": 0 for name in "abcdef" for kind in ("benign", "malignant")})
    assert len(read_dataset(root).class_names) == 6 and "from level 2" in read_dataset(root).problems[0].reason
    assert read_dataset(root, class_level=2).summary()["classes"] == {"benign": 6, "malignant": 6}
    with pytest.raises(SaspError, match="Level 3 of the folders"):
        read_dataset(root, class_level=3)


def test_a_folder_that_links_reach_is_read_once_and_never_the_datasets_neighbours(tmp_path):
    classes = ("cat", "dog", "fox")
    root = write(tmp_path / "set", {f"{name}/{at}.jpg": at for name in classes for at in range(2)})
    write(tmp_path, {"neighbour/a.jpg": 9})
    for one in classes:
        for other in {*classes, ".."} - {one}:
            (root / one / f"to-{other}").symlink_to(root / other)
    (root / "above").symlink_to("..")
    found = read_dataset(root)
    assert found.summary()["classes"] == dict.fromkeys(classes, 2)
    assert ("./cat/to-dog/", "not read again: it is the same folder as ./dog/") in {
        (one.file, one.reason) for one in found.problems
    }


def test_two_splits_that_link_to_one_folder_both_hold_it(tmp_path):
    root = write(tmp_path / "set", {f"train/{at}.jpg": at for at in range(3)})
    (root / "val").symlink_to("train")
    assert read_dataset(root).summary()["splits"] == {"train": 3, "val": 3}


def test_files_without_a_suffix_are_named_in_a_sentence(tmp_path):
    with pytest.raises(SaspError, match=r"Found: 2 files without a suffix, such as \.jpg or \.png\.$"):
        read_dataset(write(tmp_path, {"1.2.67e/im000014": "x", "1.2.67e/im000015": "y"}))


def test_a_linked_folder_of_labels_serves_twice_and_a_named_class_may_be_a_link(tmp_path):
    root = write(tmp_path / "pair", {"rgb/images/a.jpg": 0, "ir/images/a.jpg": 1, "rgb/labels/a.txt": BOX})
    (root / "ir/labels").symlink_to("../rgb/labels")
    assert read_dataset(root).summary()["classes"] == {"0": 2}
    (write(root := tmp_path / "pets", {"cat/a.jpg": 0, "dog/a.jpg": 1}) / "kitten").symlink_to("cat")
    assert (len(read_dataset(root)), len(read_dataset(root, class_level=1))) == (2, 3)
