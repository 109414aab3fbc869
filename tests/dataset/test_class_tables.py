import json

import pytest

import sasp_core
from sasp_core import SaspError, export_split, read_dataset
from tests.builders import classes_of, own_vectors, photo, reasons, sasp, write

NAMES = [f"p{letter}" for letter in "abcdefgh"]
ONE = ["snake weed", "siam weed", "snake weed", "lantana"] * 2
SEVERAL = [
    ["haze"],
    ["haze", "water"],
    ["water"],
    ["haze", "road", "water"],
    ["road"],
    ["haze"],
    ["haze", "road"],
    ["haze"],
]
CLASSES = ["haze", "road", "water"]


def with_images(root, files, folder=lambda at: "images"):
    return write(root, {f"{folder(at)}/{name}.jpg": photo(at, (32, 24)) for at, name in enumerate(NAMES)} | files)


def lines(header, row, values):
    return "\n".join([header, *(row(name, value) for name, value in zip(NAMES, values, strict=True))])


def flags(names, yes="1", no="0", gap=","):
    return gap.join(yes if one in names else no for one in CLASSES)


@pytest.mark.parametrize(
    "files",
    [
        {"meta.csv": lines("image,sex,diagnosis", "{},f,{}".format, ONE)},
        {"meta.csv": lines("Weed Label;Image", lambda name, one: f"{one};{name}.jpg", ONE)},
        {"train_labels.csv": lines("id,plant", "{},{}".format, ONE)},
        {"labels.csv": lines("", "{}.jpg,{}".format, ONE)},
        {"list.txt": lines("", "images/{}.jpg {}".format, ONE)},
        {"list.txt": lines("", "{}\t{}\t0\t3\t20\t20".format, ONE)},
        {
            "metadata.jsonl": lines(
                "", lambda name, one: json.dumps({"file_name": f"images/{name}.jpg", "label": one}), ONE
            )
        },
        {
            "x.csv": lines(
                "image,lantana,siam weed,snake weed",
                lambda name, one: ",".join([name, *(str(float(one == c)) for c in sorted(set(ONE)))]),
                ONE,
            )
        },
        {"gt.csv": lines("Filename;Roi.X1;Roi.Y1;Roi.X2;Roi.Y2;ClassId", "{}.jpg;1;1;20;20;{}".format, ONE)},
        {"x.csv": lines("image,label", "{},{}".format, [ONE[0].replace(" ", "\xa0"), *ONE[1:-1], "ｌａｎｔａｎａ"])},
    ],
)
def test_a_plain_class_column_is_found(tmp_path, files):
    dataset = read_dataset(
        with_images(
            tmp_path,
            files,
            lambda at: "images" if "list.txt" in files or "metadata.jsonl" in files else f"part_{at // 4}",
        )
    )
    assert list(classes_of(dataset).values()) == [[one] for one in ONE]


@pytest.mark.parametrize(
    "text",
    [
        *(
            lines("image,labels", lambda name, some, gap=gap: f'{name},"{gap.join(some)}"', SEVERAL)
            for gap in (" ", "|", "; ", ", ")
        ),
        lines("image,label", lambda name, some: f'{name},"{some}"', SEVERAL),
        lines("image,class", lambda name, some: "\n".join(f"{name},{one}" for one in some), SEVERAL),
        lines("image,age,haze,road,water", lambda name, some: f"{name},40,{flags(some)}", SEVERAL),
        lines("Path,haze,road,water", lambda name, some: f"{name},{flags(some, '1.0', '')}", SEVERAL),
        lines("Path;haze;road;water", lambda name, some: f"{name};{flags(some, 'TRUE', 'FALSE', ';')}", SEVERAL),
        lines("Path;haze;road;water", lambda name, some: f"{name};{flags(some, '1,0', '0,0', ';')}", SEVERAL),
        lines("Path,haze,road,water", lambda name, some: f"{name},{flags(some, '1.0E+00', '0.0E+00')}", SEVERAL),
    ],
)
def test_several_classes_are_read_however_they_are_written(tmp_path, text):
    dataset = read_dataset(with_images(tmp_path, {"table.csv": text}))
    assert list(classes_of(dataset).values()) == SEVERAL and not dataset.problems


def test_several_classes_are_balanced_and_exported_as_a_table(tmp_path):
    truth = [["=1+1"], ["=1+1", "a,b"], [], ["=1+1", "a,b"], ["=1+1"], [], ["=1+1"], ["=1+1"]]
    records = lines("", lambda name, some: json.dumps({"file_name": f"{name}.jpg", "labels": some}), truth)
    root = with_images(tmp_path / "set", {"images/metadata.jsonl": records})
    made = sasp_core.split(root, folds=2, overlap=False, **own_vectors(root))
    assert made.imbalance == 0 and "dropped" not in made.folds.values()
    folder = export_split(made, "folders", tmp_path / "out").folders[0]
    back = read_dataset(folder)
    assert [some for _, some in sorted((name[-6:], some) for name, some in classes_of(back).items())] == truth
    assert back.summary()["splits"] == {"train": 4, "val": 4} and not back.problems and back.usable.all()
    assert (folder / "val/_classes.csv").read_text().startswith("filename,'=1+1")
    with pytest.raises(SaspError, match="several classes to an image"):
        sasp_core.train(made, tmp_path / "run")


def test_an_unclear_column_is_asked_for_and_the_split_remembers_it(tmp_path):
    table = lines("image,patient_id,grade,stain", lambda name, at: f"{name},{at // 2},g{at % 2},s{at % 3}", range(8))
    root = with_images(tmp_path / "set", {"train.csv": table})
    refused = sasp("inspect", root)
    assert refused.returncode == 2 and all(word in refused.stderr for word in ("'grade'", "'stain'", "--class-column"))
    assert "patient_id" not in refused.stderr
    with pytest.raises(SaspError, match=r"no column.*grade, stain|column 'nope'.*grade, stain"):
        read_dataset(root, class_column="nope")
    dataset = read_dataset(root, class_column="Grade")
    sasp_core.split(
        dataset,
        tmp_path / "split",
        folds=2,
        overlap=False,
        embeddings=own_vectors(with_images(tmp_path / "bare", {}))["embeddings"],
    )
    assert sasp_core.read_split(tmp_path / "split").dataset.summary()["classes"] == {"g0": 4, "g1": 4}


def test_metadata_and_measures_are_not_classes(tmp_path):
    table = lines(
        "image,source,target,caption", lambda name, at: f"{name},s{at % 2},{at / 3:.2f},photo {name}", range(8)
    )
    dataset = read_dataset(with_images(tmp_path / "a", {"meta.csv": table}))
    assert (dataset.task, dataset.class_columns) == ("unlabelled", ("",))
    table = lines("image,weather", lambda name, at: f"{name},w{at % 3}", range(8))
    dataset = read_dataset(with_images(tmp_path / "b", {"meta.csv": table}, lambda at: ("cat", "dog")[at % 2]))
    assert dataset.class_names == ("cat", "dog") and "'weather'. Name the column with --class-column" in reasons(
        dataset
    )


def test_a_table_adds_the_classes_that_folders_lack(tmp_path):
    files = {"val/val_annotations.txt": "pg.jpg\tcat\t0\t0\t9\t9\nph.jpg\tdog\t0\t0\t9\t9"}
    files |= {"train/cat/cat_boxes.txt": "pa.jpg\t0\t1\t9\t9\npc.jpg\t3\t1\t9\t9"}
    dataset = read_dataset(
        with_images(tmp_path, files, lambda at: f"train/{('cat', 'dog')[at % 2]}/images" if at < 6 else "val/images")
    )
    assert dataset.summary()["classes"] == {"cat": 4, "dog": 4} and "cat_boxes.txt: it looks like labels" in reasons(
        dataset
    )


def fold_files(write_one, name):
    return {
        name.format(split=split, fold=fold): write_one(
            [one for at, one in enumerate(NAMES) if (at % 4 == fold) == (split == "val")]
        )
        for fold in range(4)
        for split in ("train", "val")
    }


def as_coco(names):
    return {
        "images": [{"id": name, "file_name": f"{name}.jpg"} for name in names],
        "annotations": [{"image_id": name, "category_id": 1, "bbox": [1, 1, 9, 9]} for name in names],
        "categories": [{"id": 1, "name": "cat"}],
    }


@pytest.mark.parametrize(
    ("write_one", "name"),
    [
        (
            lambda names: "\n".join(["image,label", *(f"{one},c{ord(one[1]) % 2}" for one in names)]),
            "{split}_fold{fold}.csv",
        ),
        (lambda names: "\n".join(f"{one}.jpg {ord(one[1]) % 2}" for one in names), "lists/{split}{fold}.txt"),
        ("\n".join, "splits/fold_{fold}/{split}.txt"),
        ("\n".join, "splits/{split}_{fold}.txt"),
        (as_coco, "annotations/{split}_fold{fold}.json"),
        (
            lambda names: "\n".join(["image,xmin,ymin,xmax,ymax", *(f"{one},1,1,9,9" for one in names)]),
            "{fold}/{split}.csv",
        ),
    ],
)
def test_one_of_several_sets_of_splits_is_chosen_and_named(tmp_path, write_one, name):
    root = with_images(tmp_path, fold_files(write_one, name))
    dataset = read_dataset(root)
    assert {split: rows.tolist() for split, rows in dataset.splits.items()} == {
        "train": [1, 2, 3, 5, 6, 7],
        "val": [0, 4],
    }
    assert len(dataset.problems) == 1 and name.format(split="train", fold=0) in reasons(dataset)
    assert read_dataset(root, labels=name.format(split="val", fold=2)).splits["val"].tolist() == [2, 6]


def test_tables_with_a_split_column_each_are_alternatives_too(tmp_path):
    files = {
        f"cv{fold}.csv": lines(
            "image,split", lambda name, at, fold=fold: f"{name},{'val' if at % 2 == fold else 'train'}", range(8)
        )
        for fold in range(2)
    }
    assert read_dataset(with_images(tmp_path, files)).summary()["splits"] == {"train": 4, "val": 4}


@pytest.mark.parametrize("tables", [("train.csv", "val.csv"), ("train_a.csv", "val_b.csv")])
def test_an_image_in_two_tables_of_one_split_still_leaks(tmp_path, tables):
    parts = (NAMES[:6], NAMES[5:])
    files = {
        file: "\n".join(["image,label", *(f"{one},c{ord(one[1]) % 2}" for one in some)])
        for file, some in zip(tables, parts, strict=True)
    }
    root = with_images(tmp_path / "set", files)
    assert len(sasp_core.audit(root, overlap=False, **own_vectors(root)).leaks) == 1


def test_a_dataset_that_is_there_once_for_each_fold_is_read_once(tmp_path):
    root = with_images(tmp_path / "set", {}, lambda at: ("cat", "dog")[at % 2])
    export_split(sasp_core.split(root, folds=2, overlap=False, **own_vectors(root)), "folders", tmp_path / "out")
    dataset = read_dataset(tmp_path / "out")
    assert (len(dataset), dataset.class_names) == (8, ("cat", "dog")) and "--images" in reasons(dataset)
    assert read_dataset(tmp_path / "out", images="fold2").images[0].startswith("./fold2/")


@pytest.mark.parametrize("classes", [["field", "label", "person"], ["C", "C++", "box"]])
def test_any_name_can_be_one_of_several_classes(tmp_path, classes):
    truth = [[classes[CLASSES.index(one)] for one in some] for some in SEVERAL]
    root = with_images(
        tmp_path / "set", {"x.csv": lines("image,labels", lambda name, some: f"{name},{'|'.join(some)}", truth)}
    )
    made = sasp_core.split(root, ratios=(50, 50), overlap=False, **own_vectors(root))
    assert (
        read_dataset(export_split(made, "folders", tmp_path / "out").folders[0]).summary()["classes"]
        == made.dataset.summary()["classes"]
    )


@pytest.mark.parametrize(
    "files",
    [
        {"predictions.csv": lines("image,predicted_label", "{},{}".format, ONE)},
        {"sources.txt": lines("", "{}.jpg from {}".format, NAMES)},
        {"train.csv": lines("image,rle_mask", lambda name, at: f"{name},{at} 3 40 {at}", range(8))},
    ],
)
def test_other_tables_leave_class_folders_alone(tmp_path, files):
    assert read_dataset(with_images(tmp_path, files, lambda at: ("cat", "dog")[at % 2])).class_names == ("cat", "dog")
