import json
import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter

import sasp_core
from sasp_core import SaspError, export_split, read_dataset
from sasp_core.dataset.masks import rle
from sasp_core.reports.charts.pictures import picture, with_labels
from tests.builders import classes_of, mask, own_vectors, photo, reasons, snapshot, voc, write

COUNT = 6
BOX = "0 0.5 0.5 0.5 0.5"
RED, BLUE = (200, 0, 0), (0, 0, 142)


def values_of(at):
    return [1, 2] if at % 3 == 0 else [1]


def pairs(image, label, make=lambda at: mask([255], at)):
    return {name.format(at): one for at in range(COUNT) for name, one in ((image, at), (label, make(at)))}


@pytest.mark.parametrize(
    ("image", "label"),
    [
        ("images/{}.jpg", "masks/{}.png"),
        ("x/{}.png", "y/{}.png"),
        ("bilder/a{}.jpg", "ziel/a{}.bmp"),
        ("{}.jpg", "{}.png"),
        ("train/car{}_01.jpg", "train_masks/car{}_01_mask.gif"),
        ("{}_sat.jpg", "{}_gt.png"),
        ("img_00{}.jpg", "mask_{}.png"),
        ("data/image{}.tif", "data/label{}.tif"),
        ("in/ISIC_000{}.jpg", "out/ISIC_000{}_segmentation.png"),
        ("images/2{}_training.tif", "1st_manual/2{}_manual1.gif"),
        ("image_2/um_00000{}.png", "gt_image_2/um_road_00000{}.png"),
        ("case{}/img.png", "case{}/label.png"),
        ("id{}/images/scan.png", "id{}/masks/f00dfeed.png"),
        ("JPEGImages/clip{}/00000.jpg", "Annotations/clip{}/00000.png"),
        ("patient{0}/p{0}_1.tif", "patient{0}/p{0}_1_mask.tif"),
        ("images/{}.jpg", "masks/{}.jpg"),
        ("photos/{}.JPG", "other/{}.JPG.png"),
    ],
)
def test_masks_are_told_by_pairing_and_content(tmp_path, image, label):
    dataset = read_dataset(write(tmp_path, pairs(image, label)))
    assert {one: [m.file for m in masks] for one, masks in dataset.masks.items()} == {
        f"./{image.format(at)}": [f"./{label.format(at)}"] for at in range(COUNT)
    }
    assert (len(dataset), dataset.task, list(dataset.summary()["classes"].values())) == (COUNT, "segment", [COUNT])
    assert not dataset.problems


def test_flat_pictures_keep_their_place_beside_their_masks(tmp_path):
    files = pairs("images/{}.png", "masks/{}.png") | {f"images/{at}.png": mask([RED], at) for at in range(COUNT)}
    assert read_dataset(write(tmp_path, files)).images == tuple(f"./images/{at}.png" for at in range(COUNT))


@pytest.mark.parametrize(
    "folders",
    [
        {"masks": photo, "bare_faces": photo},
        {"circles": lambda at: mask([255], at), "squares": lambda at: mask([255, 255], at)},
        {"drawn": lambda at: mask([255], at), "cats": photo, "dogs": lambda at: photo(at + 50)},
        {
            "thin": lambda at: mask([255], at).filter(ImageFilter.GaussianBlur(4)),
            "bold": lambda at: mask([255], at).filter(ImageFilter.GaussianBlur(1)),
        },
    ],
)
def test_class_folders_with_the_same_names_stay_pictures(tmp_path, folders):
    files = {f"{name}/{at}.png": make(at) for name, make in folders.items() for at in range(COUNT)}
    summary = read_dataset(write(tmp_path, files)).summary()
    assert (summary["classes"], summary["masks"]) == (dict.fromkeys(folders, COUNT), 0)


def test_the_user_can_overrule_either_way(tmp_path):
    root = write(tmp_path / "a", pairs("photo/{}.png", "sketch/{}.png"))
    assert read_dataset(root, masks=False).summary()["classes"] == {"photo": COUNT, "sketch": COUNT}
    root = write(
        tmp_path / "b",
        pairs("a/{}.jpg", "b/{}.png", lambda at: photo(at + 9).convert("L").point([0] * 128 + [1] * 128)),
    )
    assert read_dataset(root, format="masks", labels="b").summary()["classes"] == {"1": COUNT}


def with_palette(image, colours):
    image.putpalette([part for colour in colours for part in colour])
    return image


def coloured(at):
    return mask([RED, BLUE][: len(values_of(at))], at)


@pytest.mark.parametrize(
    ("make", "extra", "names"),
    [
        (lambda at: mask(values_of(at), at), {}, ["1", "2"]),
        (lambda at: mask(values_of(at), at).convert("RGB"), {}, ["1", "2"]),
        (lambda at: mask([*values_of(at), 255], at), {}, ["1", "2"]),
        (lambda at: mask([500 * v for v in values_of(at)], at, dtype=np.uint16), {}, ["500", "1000"]),
        (lambda at: mask(values_of(at), at, size=(80, 60)), {}, ["1", "2"]),
        (coloured, {}, ["#c80000", "#00008e"]),
        (lambda at: coloured(at).quantize(), {}, ["#c80000", "#00008e"]),
        (lambda at: coloured(at).filter(ImageFilter.GaussianBlur(0.6)), {}, ["#c80000", "#00008e"]),
        (coloured, {"class_dict.csv": "name,r,g,b\nRoad,200,0,0\nCar,0,0,142\nVoid,0,0,0"}, ["Road", "Car"]),
        (coloured, {"label_colors.txt": "200 0 0\tRoad\n0 0 142\t\tCar"}, ["Road", "Car"]),
        (
            lambda at: with_palette(mask(values_of(at), at), [(0, 0, 0), RED, BLUE]),
            {"labelmap.txt": "# label:color_rgb:parts:actions\nbackground:0,0,0::\nRoad:200,0,0::\nCar:0,0,142::"},
            ["Road", "Car"],
        ),
        (lambda at: mask(values_of(at), at), {"class_names.txt": "_background_\nRoad\nCar"}, ["Road", "Car"]),
        (lambda at: mask(values_of(at), at), {"id2label.json": {"1": "Road", "2": "Car"}}, ["Road", "Car"]),
        (
            lambda at: mask(values_of(at), at),
            {"_classes.csv": "Pixel Value; Class\n0; background\n1; Road\n2; Car"},
            ["Road", "Car"],
        ),
    ],
)
def test_classes_count_the_images_that_hold_them_and_survive_an_export(tmp_path, make, extra, names):
    root = write(tmp_path / "set", pairs("images/{}.jpg", "masks/{}.png", make) | extra)
    dataset = read_dataset(root)
    assert classes_of(dataset).keys() == {f"images/{at}.jpg" for at in range(COUNT)}
    assert dataset.summary()["classes"] == dict(zip(names, (COUNT, 2), strict=True)) and not dataset.problems
    made = sasp_core.split(root, folds=2, overlap=False, **own_vectors(root))
    assert made.folds["./images/0.jpg"] != made.folds["./images/3.jpg"]
    back = read_dataset(export_split(made, "folders", tmp_path / "out").folders[0])
    assert (back.summary()["classes"], back.problems) == (dataset.summary()["classes"], ())


def test_layers_are_classes_if_each_is_binary_and_else_one_is_chosen(tmp_path):
    files = pairs("images/{}.jpg", "truth/exudates/{}_EX.png") | {
        "truth/bleeds/0_HE.png": mask([76]),
        "truth/bleeds/3_HE.png": mask([76]),
    }
    assert sorted(read_dataset(write(tmp_path / "a", files)).summary()["classes"].values()) == [2, COUNT]
    files = pairs("img/{}.jpg", "gt/{}_ids.png", lambda at: mask([7 * v for v in values_of(at)], at))
    files |= pairs("img/{}.jpg", "gt/{}_color.png", coloured) | pairs(
        "img/{}.jpg", "gt/{}_inst.png", lambda at: mask([1, 2, 3], at)
    )
    root = write(tmp_path / "b", files)
    assert read_dataset(root).summary()["classes"] == {"7": COUNT, "14": 2}
    folder = export_split(
        sasp_core.split(root, folds=2, overlap=False, **own_vectors(root)), "yolo", tmp_path / "out"
    ).folders[0]
    back = read_dataset(folder)
    assert back.summary()["classes"] == {"7": COUNT, "14": 2} and {len(some) for some in back.masks.values()} == {3}


def test_numbered_instances_are_one_class(tmp_path):
    files = pairs("{}_img.png", "{}_masks.png", lambda at: mask(list(range(1, 6 + at)), at, dtype=np.uint16))
    assert read_dataset(write(tmp_path, files)).summary()["classes"] == {"object": COUNT}


def test_a_missing_damaged_or_misfitting_mask_is_never_background(tmp_path):
    files = pairs("images/{}.jpg", "masks/{}.png") | {"masks/0.png": mask([]), "masks/1.png": b"junk"}
    files |= {"masks/2.png": mask([255], size=(60, 120)), "images/9.jpg": 9, "masks/8.png": mask([255])}
    dataset = read_dataset(write(tmp_path, files))
    assert dataset.usable.tolist() == [True, False, False, True, True, True, False]
    assert all(f"masks/{at}.png" in reasons(dataset) for at in (1, 2, 8)) and "images/9.jpg" in reasons(dataset)


def test_a_mask_never_passes_to_another_sequences_frame(tmp_path):
    files = pairs("rgb/a/{}.jpg", "masks/a/{}.png") | pairs("rgb/b/{}.jpg", "masks/b/{}.png", lambda at: mask([9, 3]))
    del files["rgb/a/5.jpg"]
    dataset = read_dataset(write(tmp_path, files))
    assert [one.file for one in dataset.masks["./rgb/b/5.jpg"]] == ["./masks/b/5.png"] and len(dataset) == 11


@pytest.mark.parametrize(
    ("labels", "format"), [("boxes", "yolo"), ("boxes", "coco"), ("boxes", "voc"), ("classes", "folders")]
)
def test_every_export_carries_masks_beside_other_labels(tmp_path, labels, format):
    if labels == "boxes":
        files = pairs("JPEGImages/{}.jpg", "Segmentation/{}.png") | {
            f"Annotations/{at}.xml": voc(("cat", 1, 2, 30, 40)) for at in range(COUNT)
        }
    else:
        files = pairs("benign/b{}.png", "benign/b{}_mask.png") | {"benign/b0_mask_1.png": mask([255], 9)}
        files |= {
            name: 20 + one if isinstance(one, int) else one
            for name, one in pairs("normal/n{}.png", "normal/n{}_mask.png").items()
        }
    dataset = read_dataset(root := write(tmp_path / "set", files))
    before = snapshot(root)
    made = sasp_core.split(root, folds=2, overlap=False, **own_vectors(root))

    def contents(one):
        return {
            (one.root / image).read_bytes(): sorted((one.root / m.file).read_bytes() for m in masks)
            for image, masks in one.masks.items()
        }

    for folder in export_split(made, format, tmp_path / "out").folders:
        back = read_dataset(folder)
        assert contents(back) == contents(dataset) and len(back.masks) == len(dataset) == len(back)
        assert back.summary()["classes"] == dataset.summary()["classes"]
    assert snapshot(root) == before


def test_masks_become_run_lengths_in_coco_and_turn_with_their_picture(tmp_path):
    exif = Image.Exif()
    root = write(tmp_path / "set", pairs("images/{}.jpg", "masks/{}.png"))
    for at, orientation in ((0, 6), (1, 3)):
        exif[274] = orientation
        photo(at).save(root / f"images/{at}.jpg", exif=exif)
    made = sasp_core.split(root, ratios=(50, 50), overlap=False, **own_vectors(root))
    export_split(made, "coco", out := tmp_path / "out")
    found = {}
    for file in out.glob("*/_annotations.coco.json"):
        document = json.loads(file.read_text())
        found |= {one["image_id"] - 1: rle.decoded(one["segmentation"]) for one in document["annotations"]}
    for at, turns in ((0, -1), (1, 2), (2, 0)):
        upright = np.rot90(np.asarray(mask([255], at)), turns)
        assert (found[at] * 255 == upright).all()
        assert (np.asarray(Image.open(next(out.glob(f"masks/*/{at}.png")))) == upright).all()


def test_samples_show_masks_training_refuses_them_and_an_edit_is_noticed(tmp_path):
    root = write(tmp_path / "set", pairs("images/{}.jpg", "masks/{}.png"))
    made = sasp_core.split(root, tmp_path / "split", folds=2, overlap=False, **own_vectors(root))
    differs = (np.asarray(with_labels(made.dataset, 0, 160)) != np.asarray(picture(made.dataset, 0, 160))).any(axis=2)
    assert (differs == (np.asarray(mask([255])) > 0)).all()
    for start in (lambda: sasp_core.train(made, tmp_path / "run"), lambda: sasp_core.compare(root, tmp_path / "run")):
        with pytest.raises(SaspError, match="labels are masks"):
            start()
    write(root, {"masks/0.png": mask([255], 5)})
    with pytest.raises(SaspError, match="1 with other labels"):
        sasp_core.read_split(tmp_path / "split")


def boxed(at):
    image = photo(at)
    ImageDraw.Draw(image).rectangle((40, 30, 120, 90), outline="lime", width=3)
    return image


def tinted(at):
    return Image.blend(photo(at).convert("L").convert("RGB"), mask([RED], at), 0.5)


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("vis/{}.jpg", tinted),
        ("check/{}.jpg", boxed),
        ("Annotations/{}.jpg", boxed),
        ("JPEGImages/{}_boxes.jpg", boxed),
        ("thumbnails/{}.png", lambda at: photo(at).resize((80, 60))),
    ],
)
def test_a_preview_is_no_image_and_never_wins_a_name(tmp_path, name, make):
    files = pairs("JPEGImages/{}.jpg", name, make) | {
        f"Annotations/{at}.xml": voc(("cat", 40, 30, 120, 90)) for at in range(COUNT)
    }
    dataset = read_dataset(write(tmp_path, files | {"train.txt": "0\n1\n2\n3", "val.txt": "4\n5"}))
    assert classes_of(dataset) == {f"JPEGImages/{at}.jpg": ["cat"] for at in range(COUNT)}
    assert dataset.summary()["splits"] == {"train": 4, "val": 2} and "a preview" in reasons(dataset)


def test_copies_with_labels_of_their_own_or_in_another_split_are_no_previews(tmp_path):
    files = pairs("images/{}.jpg", "images/{}_aug.jpg", boxed)
    files |= {name.replace("images", "labels")[:-3] + "txt": BOX for name in files}
    assert len(read_dataset(write(tmp_path / "a", files))) == 2 * COUNT
    files = pairs("train/{}.jpg", "val/{}.jpg", boxed) | {f"train/{at}.txt": BOX for at in range(COUNT)}
    assert len(read_dataset(write(tmp_path / "b", files))) == 2 * COUNT


@pytest.mark.parametrize("earlier", [{"masks": False}, {"format": "unlabelled"}])
def test_a_split_from_before_masks_were_read_opens_whole(tmp_path, earlier):
    root = write(tmp_path / "set", pairs("a/{}.png", "b/{}.png"))
    dataset = read_dataset(root, **earlier)
    np.savez(vectors := tmp_path / "v.npz", names=dataset.images, vectors=np.eye(len(dataset)))
    made = sasp_core.split(dataset, tmp_path / "split", folds=2, overlap=False, embeddings=vectors)
    stored = json.loads((tmp_path / "split/split.json").read_text())
    stored["settings"] = {
        key: value for key, value in stored["settings"].items() if key not in ("masks", "class_column")
    } | {"format": None}
    write(tmp_path / "old", {"split.json": stored})
    shutil.copy(tmp_path / "split/folds.csv", tmp_path / "old")
    assert sasp_core.read_split(tmp_path / "old").folds == made.folds


def test_pictures_that_share_a_mask_stay_together(tmp_path):
    files = pairs("before/{}.png", "label/{}.png") | {f"after/{at}.png": 20 + at for at in range(COUNT)}
    root = write(tmp_path / "set", files)
    made = sasp_core.split(root, folds=2, overlap=False, **own_vectors(root))
    assert made.dataset.summary()["classes"] == {"255": 2 * COUNT}
    assert all(made.folds[f"./before/{at}.png"] == made.folds[f"./after/{at}.png"] for at in range(COUNT))
    assert len(read_dataset(root, images="after").masks) == COUNT


def test_masks_that_fit_no_name_stop_the_run(tmp_path):
    with pytest.raises(SaspError, match="look like masks, but are named after no image"):
        read_dataset(write(tmp_path, pairs("images/a{}x.jpg", "masks/b9{}9.png")))


def test_lossy_masks_keep_their_values(tmp_path):
    files = pairs("images/{}.jpg", "masks/{}.jpg", lambda at: mask([38, 113][: len(values_of(at))], at))
    assert read_dataset(write(tmp_path, files)).summary()["classes"] == {"38": COUNT, "113": 2}


def test_another_band_or_a_painted_class_is_no_preview(tmp_path):
    files = pairs("rgb/{}.png", "masks/{}.png") | {f"nir/{at}.png": photo(at).convert("L") for at in range(COUNT)}
    assert len(read_dataset(write(tmp_path / "a", files))) == 2 * COUNT
    files = pairs("bare/{}.jpg", "marked/{}.jpg", boxed) | {"README.txt": "Two classes."}
    assert read_dataset(write(tmp_path / "b", files)).class_names == ("bare", "marked")
