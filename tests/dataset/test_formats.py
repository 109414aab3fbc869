import contextlib
import json
import math
import random

import cv2
import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_mask

import sasp_core
from sasp_core import SaspError, export_split, read_dataset
from sasp_core.dataset.formats.registry import READERS
from sasp_core.dataset.geometry import clipped, points_of
from sasp_core.dataset.masks import rle
from sasp_core.dataset.structure.groups import from_values
from tests.builders import coco, mutated, own_vectors, photo, reasons, voc, write

IMAGES = {"images/a1.jpg": 0, "images/b2.jpg": 1}
MIDDLE = [0.25, 0.25, 0.75, 0.75]
BOX = "0 0.5 0.5 0.5 0.5"


def labelme(*shapes, **more):
    shapes = [{"label": "cat", "shape_type": kind, "points": points} for kind, points in shapes]
    return {"shapes": shapes, "imagePath": "..\\images\\a1.jpg", "imageWidth": 160, "imageHeight": 120, **more}


def cvat(inner):
    images = f'<image id="0" name="a1.jpg" width="160" height="120">{inner}</image><image id="1" name="b2.jpg"/>'
    return f"<annotations><version>1.1</version>{images}</annotations>"


def studio(*values, image="/data/upload/7/0a1b2c3d-a1.jpg"):
    result = [
        {"id": "r", "from_name": "label", "original_width": 160, "original_height": 120, "value": one} for one in values
    ]
    return [
        {"data": {"image": image}, "annotations": [{"result": result}], "predictions": [{"result": result * 2}]},
        {"data": {"image": "/data/local-files/?d=images/b2.jpg"}, "annotations": [{"result": []}]},
    ]


QUARTER = {"x": 25, "y": 25, "width": 50, "height": 50}
LAYOUTS = {
    "labelme": {"json/a1.json": labelme(("rectangle", [[120, 90], [40, 30]]))},
    "labelme polygon": {"images/a1.json": labelme(("polygon", [[40, 30], [120, 30], [80, 90]]))},
    "cvat": {"annotations.xml": cvat('<box label="cat" xtl="40" ytl="30" xbr="120" ybr="90"/>')},
    "cvat ellipse": {"annotations.xml": cvat('<ellipse label="cat" cx="80" cy="60" rx="40" ry="30"/>')},
    "cvat video": {
        "annotations.xml": '<annotations><version>1.1</version><track id="0" label="cat">'
        '<box frame="1" outside="0" xtl="40" ytl="30" xbr="120" ybr="90"/>'
        '<box frame="2" outside="1" xtl="40" ytl="30" xbr="120" ybr="90"/></track></annotations>'
    },
    "labelstudio": {"export.json": studio(QUARTER | {"rectanglelabels": ["cat"]})},
    "labelstudio pair": {"p.json": studio(QUARTER, QUARTER | {"labels": ["cat"]})},
    "labelstudio minimal": {
        "p.json": [
            {"image": "s3://bucket/a1.jpg", "annotation_id": 1, "label": [QUARTER | {"rectanglelabels": ["cat"]}]},
            {"image": "s3://bucket/b2.jpg", "annotation_id": 2},
        ]
    },
    "kitti": {
        "label_2/a1.txt": "cat 0.00 0 -1.5 40 30 120 90 1 1 3 0 1 46 -1.5\n"
        "DontCare -1 -1 -10 1 1 9 9 -1 -1 -1 -1 -1 -1 -10"
    },
    "dota": {"labelTxt/a1.txt": "imagesource:GoogleEarth\ngsd:null\n80 30 120 60 80 90 40 60 cat 0"},
    "mot": {"gt/gt.txt": "1,1,40,30,80,60,1,1,1.0\n2,2,1,1,9,9,0,1,1.0", "gt/labels.txt": "cat"},
    "openimages": {
        "boxes.csv": "ImageID,LabelName,XMin,XMax,YMin,YMax\na1,/m/01,0.25,0.75,0.25,0.75",
        "classes.csv": "/m/01,cat",
    },
    "huggingface": {
        "images/metadata.jsonl": '{"file_name": "a1.jpg", "objects": {"bbox": [[40, 30, 80, 60]], '
        '"category": ["cat"]}}\n'
        '{"file_name": "b2.jpg", "objects": {"bbox": [], "category": []}}'
    },
    "voc in full-width digits": {"xml/a1.xml": voc(("cat", "４０．０", 30, 120, 90))},
    "yolo in full-width digits": {"labels/a1.txt": "０\u3000０．５\xa00.5 0.5 0.5", "classes.txt": "cat"},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_format_gives_its_box(tmp_path, layout):
    dataset = read_dataset(write(tmp_path, IMAGES | LAYOUTS[layout]))
    assert (dataset.format, dataset.class_names, dataset.boxes.image_row.tolist()) == (layout.split()[0], ("cat",), [0])
    assert dataset.boxes.xyxy[0] == pytest.approx(MIDDLE)
    assert layout == "openimages" or (dataset.usable.all() and not dataset.problems)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_damage_gives_a_problem_or_a_clear_error(tmp_path, layout, own_cache):
    files, rng, opened = LAYOUTS[layout], random.Random(0), 0
    write(tmp_path, IMAGES)
    for _ in range(60):
        name = rng.choice(list(files))
        write(tmp_path, files | {name: mutated(files[name], rng)})
        with contextlib.suppress(SaspError):
            dataset = read_dataset(tmp_path)
            xyxy, opened = dataset.boxes.xyxy, opened + 1
            assert ((xyxy >= 0) & (xyxy <= 1)).all() and (xyxy[:, 2:] > xyxy[:, :2]).all()
    assert opened


@pytest.mark.parametrize(
    "files",
    [
        {"boxes.csv": "Label Name;Image ID;X Min;Y Min;X Max;Y Max\ncat;a1;0,25;0,25;0,75;0,75"},
        {"boxes.csv": "image_id,label_name,x_min,y_min,x_max,y_max\na1,cat,40,30,120,90"},
        {"gt/gt.txt": 'sep=;\nTracks\n\n"1";"7";"40";"30";"80";"60";"1";"1";"1"'},
    ],
)
def test_a_table_saved_from_a_spreadsheet_gives_the_same_box(tmp_path, files):
    assert read_dataset(write(tmp_path, IMAGES | files)).boxes.xyxy.tolist() == [pytest.approx(MIDDLE)]


def test_the_manual_lists_every_reader(pytestconfig):
    manual = (pytestconfig.rootpath / "docs/formats.md").read_text(encoding="utf-8")
    assert all(f"| `{name}` |" in manual for name in READERS)


@pytest.mark.parametrize(
    "files",
    [
        {"annotations.xml": cvat('<box label="cat" xtl="40" ytl="50" xbr="120" ybr="70" rotation="30"/>')},
        {
            "x/a1.xml": f"<annotation><object><name>cat</name><robndbox>"
            f"<cx>80</cx><cy>60</cy><w>80</w><h>20</h><angle>{math.pi / 6}</angle>"
            "</robndbox></object></annotation>"
        },
        {
            "x.json": coco(
                [(1, "a1.jpg"), (2, "b2.jpg")],
                [(1, 1, [40, 50, 80, 20], {"attributes": {"rotation": 30}})],
                [(1, "cat")],
            )
        },
        {
            "x.json": studio(
                {
                    "x": 50.359 / 1.6,
                    "y": 31.340 / 1.2,
                    "width": 50,
                    "height": 20 / 1.2,
                    "rotation": 30,
                    "rectanglelabels": ["cat"],
                }
            )
        },
    ],
)
@pytest.mark.parametrize("format", ["yolo", "coco"])
def test_a_rotation_is_read_and_exported(tmp_path, files, format):
    root = write(tmp_path / "set", IMAGES | files)
    made = sasp_core.split(root, folds=2, overlap=False, **own_vectors(root))
    corners = np.array([(50.359, 31.340), (119.641, 71.340), (109.641, 88.660), (40.359, 48.660)]) / (160, 120)
    assert points_of(made.dataset.boxes.outline[0]) == pytest.approx(corners, abs=1e-4)
    back = read_dataset(export_split(made, format, tmp_path / "out").folders[0])
    assert back.boxes.xyxy[0] == pytest.approx([*corners.min(axis=0), *corners.max(axis=0)], abs=1e-4)


@pytest.mark.parametrize(
    "files",
    [
        {
            "a1.json": labelme(flags={"cat": True, "dog": False}),
            "b2.json": labelme(flags={"dog": True}, imagePath="b2.jpg"),
        },
        {"annotations.xml": cvat('<tag label="cat"/>').replace('"b2.jpg"/>', '"b2.jpg"><tag label="dog"/></image>')},
        {
            "p.json": [
                {"image": f"{name}.jpg", "annotation_id": 1, "choice": one}
                for name, one in (("a1", "cat"), ("b2", "dog"))
            ]
        },
    ],
)
def test_labelling_tools_give_classes_too(tmp_path, files):
    dataset = read_dataset(write(tmp_path, IMAGES | files))
    assert (dataset.task, dataset.class_of_image.tolist(), dataset.class_names) == ("classify", [0, 1], ("cat", "dog"))


def test_mot_sequences_stay_whole_and_those_without_truth_are_unknown(tmp_path):
    files = {f"s{one}/img1/{frame:06}.jpg": photo(9 * one + frame, (32, 24)) for one in range(5) for frame in (1, 2, 3)}
    files |= {f"s{one}/gt/gt.txt": "1,1,2,2,9,9,1,-1,-1,-1" for one in range(4)}
    root = write(tmp_path / "set", files | {"s4/det/det.txt": "1,-1,2,2,9,9,0.5"})
    made = sasp_core.split(root, folds=2, overlap=False, **own_vectors(root))
    folds = {(image[2:4], fold) for image, fold in made.folds.items()}
    assert len(folds) == 5 and ("s4", "dropped") in folds and made.dataset.summary()["classes"] == {"pedestrian": 4}


@pytest.mark.parametrize(
    ("declared", "actual"), [("GBK", "gbk"), ("Shift_JIS", "shift_jis"), ("UTF-16", "utf-16"), ("UTF-16", "utf-8")]
)
def test_xml_is_read_in_its_declared_encoding(tmp_path, declared, actual):
    text = f'<?xml version="1.0" encoding="{declared}"?>' + voc(("行人", 1, 2, 30, 40))
    assert read_dataset(write(tmp_path, {"a.jpg": 0, "a.xml": text.encode(actual)})).class_names == ("行人",)


@pytest.mark.parametrize(
    "files",
    [
        {"a.xml": voc(("Oak tree", 1, 1, 9, 9)), "b.xml": voc(("Oak\xa0tree", 1, 1, 9, 9))},
        {"a.txt": BOX, "b.txt": "1" + BOX[1:], "classes.txt": "Oak tree\nOak\xa0tree"},
        {
            "x.json": coco(
                [(1, "a.jpg"), (2, "b.jpg")],
                [(at, at, [1, 1, 9, 9]) for at in (1, 2)],
                [(1, "Oak\u200b tree"), (2, "Oak tree")],
            )
        },
    ],
)
def test_names_that_look_the_same_are_one(tmp_path, files):
    assert read_dataset(write(tmp_path, {"a.jpg": 0, "b.jpg": 1} | files)).summary()["classes"]["Oak tree"] == 2
    assert len(from_values(["Plot 1", "Plot\xa0１", "Cafe\u0301", "Café", "007", "7"]).names) == 4


DEEP = "[" * 100_000
GOOD_COCO = [(1, "a1.jpg"), (2, "b2.jpg")], [(1, 1, [40, 30, 80, 60])], [(1, "cat")]


@pytest.mark.parametrize(
    "files",
    [
        LAYOUTS["labelme"] | {"json/b2.json": DEEP},
        LAYOUTS["labelme"] | {"json/b2.json": labelme(("point", [[1, 1]]), imagePath="b2.jpg")},
        {
            "x/a1.xml": voc(("cat", 1, 1, 9, 9)),
            "x/b2.xml": "<annotation>" + "<a>" * 5000 + "</a>" * 5000 + "</annotation>",
        },
        {"x/a1.xml": voc(("cat", 1, 1, 9, 9)), "x/b2.xml": voc(("cat", "?", 1, 9, 9))},
        {
            "x/a1.xml": voc(("cat", 1, 1, 9, 9)),
            "x/b2.xml": "<annotation><outputs><object><item/></object></outputs></annotation>",
        },
        {"x.json": coco(GOOD_COCO[0], [*GOOD_COCO[1], (2, 7, [1, 1, 9, 9])], GOOD_COCO[2])},
        {"labels/a1.txt": BOX, "labels/b_002.txt": BOX},
        {"labels/a1.txt": BOX, "labels/b2.json": {"objects": [{"bbox": [1, 1, 9, 9]}]}},
        {"labels/a1.txt": BOX, "labels/b2.txt": "0 0.5 0.5 0 0"},
        {"x.csv": "image,bbox\na1,40 30 80 60\nb2,none"},
        {
            "x.json": [
                studio(QUARTER | {"rectanglelabels": ["cat"]})[0],
                {"data": {"image": "b2.jpg"}, "annotations": []},
            ]
        },
    ],
)
def test_an_image_whose_labels_are_lost_is_never_background(tmp_path, files):
    dataset = read_dataset(write(tmp_path, IMAGES | files))
    assert [image for image, usable in zip(dataset.images, dataset.usable, strict=True) if usable] == [
        "./images/a1.jpg"
    ]
    assert dataset.problems


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"via.json": {"a1.jpg123": {"filename": "a1.jpg", "regions": []}}}, "via.json.*none of the formats"),
        ({"ann/a1.jpg.json": {"objects": [{"points": []}]}}, "a1.jpg.json.*none of the formats"),
        ({"gt/a1.txt": "377,117,463,117,465,130,378,130,Genaxis Theatre"}, "a1.txt.*none of the formats"),
        ({"train.csv": "ImageId,EncodedPixels\na1.jpg,1 3 9 2\nb2.jpg,4 4"}, "train.csv.*EncodedPixels"),
        ({"labels.csv": "image,label\nx.jpg,cat\ny.jpg,dog"}, "none of its rows"),
        ({"labels.xlsx": b"PK"}, "Save the sheet as CSV"),
        ({"annotations.xml": b""}, "annotations.xml.*not valid XML"),
        ({"images/metadata.jsonl": b""}, "metadata.jsonl"),
    ],
)
def test_labels_in_no_known_format_are_named_with_the_true_cause(tmp_path, files, cause):
    with pytest.raises(SaspError, match=cause) as raised:
        read_dataset(write(tmp_path, IMAGES | files))
    assert "yolo" not in str(raised.value).lower() and "coco" not in str(raised.value).lower()
    beside = read_dataset(write(tmp_path, {"images/a1.txt": BOX, "images/b2.txt": BOX}))
    assert beside.format == "yolo" and next(iter(files)) in reasons(beside)


@pytest.mark.parametrize(
    ("name", "advice"), [("a.7z", "Unpack"), ("a.NRRD", "Convert"), ("a.zip", "not a zip"), ("IM0001", "not DICOM")]
)
def test_archives_videos_and_dicom_get_advice(tmp_path, name, advice):
    write(tmp_path, {name: bytes(128) + b"DICM"})
    for path in (tmp_path, tmp_path / name):
        with pytest.raises(SaspError, match=advice):
            read_dataset(path)
    assert "." not in name or advice in reasons(read_dataset(write(tmp_path, IMAGES)))


def exported(tmp_path, files, format, **options):
    root = write(tmp_path / "set", files)
    made = sasp_core.split(root, ratios=(50, 50), overlap=False, **own_vectors(root))
    return export_split(made, format, tmp_path / "out", **options)


@pytest.mark.parametrize(
    "row", ["-0.2 0.2 0.6 0.2 0.6 1.4", "0.8 0.1 1.2 0.5 0.8 0.9 0.4 0.5", "0.9 0.5 0.4 0.4 0.8 0.5 2 1.05 0.5 2"]
)
def test_shapes_past_the_edge_are_clipped_in_an_export(tmp_path, row):
    exported(tmp_path, IMAGES | {"labels/a1.txt": f"0 {row}", "labels/b2.txt": f"0 {row}"}, "yolo")
    back = read_dataset(tmp_path / "out")
    assert not back.problems and back.boxes.xyxy == pytest.approx(read_dataset(tmp_path / "set").boxes.xyxy)
    values = np.loadtxt(next((tmp_path / "out").glob("labels/*/*.txt")))[1:]
    assert ((values >= 0) & (values <= 1) | (values == 2)).all() and (
        len(values) == len(row.split()) or len(row.split()) == 6
    )


def test_clipping_keeps_exactly_what_lies_inside():
    rng = np.random.default_rng(0)
    for _ in range(100):
        triangle, square = rng.uniform(-1, 2, (3, 2)).astype(np.float32), np.float32([(0, 0), (1, 0), (1, 1), (0, 1)])
        inside = clipped([tuple(point) for point in triangle.tolist()])
        area = cv2.contourArea(np.float32(inside)) if inside else 0
        assert area == pytest.approx(cv2.intersectConvexConvex(triangle, square)[0], abs=1e-4)


@pytest.mark.parametrize("compress", [True, False])
def test_run_length_masks_turn_with_their_images(tmp_path, compress):
    pixels, exif = np.zeros((120, 160), np.uint8), Image.Exif()
    pixels[10:40, 20:100] = pixels[10:90, 20:40] = 1
    (tmp_path / "set").mkdir()
    for orientation in range(1, 9):
        exif[274] = orientation
        Image.fromarray(pixels * (255 - orientation)).save(tmp_path / f"set/{orientation}x.jpg", exif=exif, quality=95)
    extra = {"segmentation": rle.encoded(pixels, compress=compress)}
    labels = coco(
        [(at, f"{at}x.jpg") for at in range(1, 9)], [(at, 1, [20, 10, 80, 80], extra) for at in range(1, 9)], [(1, "L")]
    )
    exported(tmp_path, {"x.json": labels}, "yolo")
    images = list((tmp_path / "out").glob("images/*/*"))
    assert len(images) == 8
    for image in images:
        shown = np.asarray(Image.open(image).convert("L")) > 128
        row = (tmp_path / "out/labels" / image.parent.name / f"{image.stem}.txt").read_text().split()
        polygon = np.array(row[1:], float).reshape(-1, 2) * shown.shape[::-1]
        drawn = coco_mask.decode(coco_mask.frPyObjects([polygon.ravel().tolist()], *shown.shape))[..., 0]
        assert (drawn == shown).all()


@pytest.mark.parametrize("format", ["voc", "coco", "yolo"])
def test_difficult_boxes_stay_marked(tmp_path, format):
    text = voc(("cat", 1, 2, 30, 40), ("dog", 50, 2, 90, 40)).replace(
        "dog</name>", "dog</name><difficult>1</difficult>"
    )
    exported(tmp_path, IMAGES | {"x/a1.xml": text, "x/b2.xml": text}, format)
    if format == "yolo":
        assert json.loads((tmp_path / "out/export.json").read_text())["difficult_lines"] == {
            "a1.txt": [2],
            "b2.txt": [2],
        }
    else:
        back = read_dataset(tmp_path / "out")
        assert back.boxes.is_difficult.tolist() == [False, True] * 2 and len(back.splits) == 2 and not back.problems


def test_very_long_names_stay_apart(tmp_path):
    long = "ü" * 124
    files = {f"{long}{one}/{long}{at}.jpg": photo(9 * one + at, (32, 24)) for one in range(2) for at in range(2)}
    exported(tmp_path, files, "folders")
    back = read_dataset(tmp_path / "out")
    assert (
        list(back.summary()["classes"].values()) == [2, 2] and len({image.split("/")[-1] for image in back.images}) == 4
    )
