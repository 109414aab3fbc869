"""In its own format an export changes only the membership. In another, it carries all that the format holds."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
import tifffile
import yaml
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

from sasp_core import SaspError, export_split, read_dataset, split
from sasp_core.dataset.masks import rle
from sasp_core.export.folders import write_folders
from sasp_core.export.images import ImagePlacer
from sasp_core.splits.store.migrations import as_checksums_of_today
from tests.builders import coco, own_vectors, photo, snapshot, voc, write

XMP = b'<x:xmpmeta><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'


def exported(root, format, **options):
    """The export's folder, and its notes."""
    made = split(root, ratios=(50, 50), resplit=True, overlap=False, **own_vectors(root))
    done = export_split(made, format, out := root.with_name(f"{root.name}-{format}"), **options)
    return out, " ".join(done.notes)


def odd_images(folder):
    """Turned, transparent, paletted and deep, all stored as 160×120."""
    folder.mkdir(parents=True, exist_ok=True)
    (exif := Image.Exif())[274] = 3
    photo(0).save(folder / "a.jpg", exif=exif)
    photo(1).convert("RGBA").save(folder / "b.png")
    photo(2).quantize(64).save(folder / "c.png")
    Image.fromarray(np.asarray(photo(3).convert("L"), np.uint16) * 9).save(folder / "d.png")
    return ["a.jpg", "b.png", "c.png", "d.png"]


def bytes_of(folder, *suffixes):
    return {path.name: path.read_bytes() for path in folder.rglob("*.*") if path.suffix in suffixes}


def documents(out):
    return [json.loads(file.read_text()) for file in sorted(out.glob("*/_annotations.coco.json"))]


def loaded(out, task):
    """Per image, what Ultralytics' own loader makes of its labels."""
    script = f"""
from sasp_core.training.backends.ultralytics.isolation import isolate; isolate()
import json
from ultralytics.data import YOLODataset, utils
data = utils.check_det_dataset("data.yaml")
parts = [YOLODataset(data[part], data=data, task={task!r}, augment=False, imgsz=160) for part in ("train", "val")]
assert all(sample["img"].shape[0] == 3 for part in parts for sample in part)
print(json.dumps({{one["im_file"][-5:]: {{
    "count": len(one["cls"]), "segments": [each.tolist() for each in one["segments"]],
    "keypoints": None if one["keypoints"] is None else one["keypoints"].tolist(),
}} for part in parts for one in part.labels}}))
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=out, check=True, capture_output=True, text=True)
    return json.loads(done.stdout.splitlines()[-1])


def test_coco_to_coco_keeps_every_entry_and_every_byte(tmp_path):
    names = odd_images(root := tmp_path / "set")
    extra = {"area": 7.5, "track_id": 3, "ignore": 1, "segmentation": [[-5, 2.25, 170, 3, 40, 90]]}
    annotations = [(40 - at, 9, box, extra) for at in range(4) for box in ([1.5, 2, 30, 40], [5, 5, 0, 0])]
    source = coco([(40 - at, name) for at, name in enumerate(names)], annotations, [(9, "x"), (2, "unused")])
    source |= {"licenses": [{"id": 1, "name": "CC BY"}], "info": {"year": 2020}, "videos": [{"id": 5}]}
    source["images"] = [image | {"video_id": 5 + image["id"], "license": 1} for image in source["images"]]
    out, notes = exported(write(root, {"labels.json": source}), "coco")
    train, val = documents(out)
    for key in ("images", "annotations"):
        assert sorted(train.pop(key) + val.pop(key), key=json.dumps) == sorted(source.pop(key), key=json.dumps)
    assert train == val == source and bytes_of(out, ".jpg", ".png") == bytes_of(root, ".jpg", ".png")
    assert "anew" not in notes and "left out" not in notes and len(COCO(out / "val/_annotations.coco.json").anns) == 4


def test_coco_files_that_each_count_from_zero_get_distinct_ids_and_one_list_of_classes(tmp_path):
    files = {f"{part}/{part}{at}.jpg": at + len(part) * 9 for part in ("train", "valid") for at in range(6)}
    for part, categories in (("train", [(1, "a"), (2, "b")]), ("valid", [(7, "b")])):
        annotations = [(at, categories[-1][0], [at + len(part), 2, 30, 40 + (part == "train")]) for at in range(6)]
        files[f"{part}/x.json"] = coco([(at, f"{part}{at}.jpg") for at in range(6)], annotations, categories)
    out, notes = exported(write(tmp_path / "set", files), "coco")
    assert "have new ids" in notes
    for part in ("train", "val"):
        found = COCO(out / part / "_annotations.coco.json")
        assert len(found.imgs) == len(found.anns) == 6
        for one in found.anns.values():
            name = found.imgs[one["image_id"]]["file_name"]
            assert one["bbox"] == [int(name[5]) + 5, 2, 30, 40 + name.startswith("train")]
            assert found.cats[one["category_id"]]["name"] == "b"


def test_voc_to_voc_keeps_every_file_and_another_format_gives_whole_pixels(tmp_path):
    more = "<pose>Left</pose><truncated>1</truncated><part><name>head</name></part></object>"
    text = voc(("cat", 0, 10.5, 50, 60)).replace("</object>", more)
    names = odd_images((root := tmp_path / "set") / "JPEGImages")
    out, _ = exported(write(root, {f"Annotations/{name[0]}.xml": text for name in names}), "voc")
    assert bytes_of(out, ".jpg", ".png", ".xml") == bytes_of(root, ".jpg", ".png", ".xml")
    files = {f"{at}.jpg": at for at in range(2)} | {f"{at}.txt": "0 0.1 0.503 0.2 0.4" for at in range(2)}
    one = ElementTree.parse(exported(write(tmp_path / "yolo", files), "voc")[0] / "Annotations/0.xml").find("object")
    assert [int(corner.text) for corner in one.find("bndbox")] == [1, 36, 32, 84]
    assert (one.findtext("pose"), one.findtext("truncated")) == ("Unspecified", "0")


def test_yolo_to_yolo_keeps_poses_and_settings_and_mends_only_what_ultralytics_refuses(tmp_path):
    settings = {"names": {0: "x"}, "kpt_shape": [2, 2], "kpt_names": {0: ["a", "b"]}, "kpt_oks_sigmas": [0.1, 0.25]}
    files = {f"{name}.txt": "0 .5 0.50 0.25 0.3 -0.005 -0.005 1.004 0.5\r\n" for name in "abc"}
    files |= {"d.txt": "0 0.5 0.5 0.25 0.3 -1 -1 0.5 0.5", "data.yaml": yaml.safe_dump(settings)}
    odd_images(root := tmp_path / "set")
    before, (out, notes) = snapshot(write(root, files)), exported(root, "yolo")
    ours, theirs = (bytes_of(folder, ".jpg", ".png", ".txt") for folder in (out, root))
    assert {name for name in theirs if ours[name] != theirs[name]} == {"d.png", "d.txt"}
    assert "1 label files were written anew" in notes and "more than 8 bits" in notes
    assert settings.items() <= yaml.safe_load((out / "data.yaml").read_text()).items()
    assert [[point[2] for point in one["keypoints"][0]] for one in loaded(out, "pose").values()] == [[0, 1]] * 4
    assert snapshot(root) == before


def test_deep_images_keep_their_levels_in_class_folders_and_in_training(tmp_path):
    for at in range(8):
        (folder := tmp_path / "set" / ("cold", "hot")[at % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray((3000, 40_000)[at % 2] + np.asarray(photo(at).convert("L"), np.uint16) * 4).save(
            folder / f"{at}.png"
        )
    assert bytes_of(exported(tmp_path / "set", "folders")[0], ".png") == bytes_of(tmp_path / "set", ".png")
    write_folders(ImagePlacer(read_dataset(tmp_path / "set")), {"train": np.arange(8)}, tmp_path / "training")
    for name, low, high in (("cold", 0, 10), ("hot", 245, 255)):
        assert all(low < np.mean(Image.open(path)) < high for path in (tmp_path / "training/train" / name).iterdir())


@pytest.mark.parametrize("format", ["folders", "yolo", "coco"])
def test_turns_that_libraries_disagree_on_are_made_upright(tmp_path, format):
    (root := tmp_path / "set").mkdir()
    (exif := Image.Exif())[274] = 6
    for at, (name, options) in enumerate(
        {"a.jpg": {"xmp": XMP}, "b.tif": {"exif": exif}, "c.webp": {"xmp": XMP}}.items()
    ):
        photo(at).transpose(Image.Transpose.ROTATE_90).save(root / name, **options)
    assert read_dataset(root).sizes.tolist() == [[160, 120]] * 3
    out = exported(root, format)[0]
    for at, name in enumerate("abc"):
        (path,) = (one for one in out.rglob(f"{name}.*") if one.suffix != ".txt")
        assert np.abs(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB) - np.asarray(photo(at), float)).mean() < 8


def test_coco_polygons_and_masks_become_yolo_polygons_and_come_back(tmp_path):
    ring = np.zeros((120, 160), np.uint8)
    ring[20:80, 30:110], ring[40:60, 50:90], ring[100:110, 140:150] = 1, 0, 1
    parts = [[10, 10, 60, 10, 60, 50, 10, 50], [90, 60, 150, 60, 150, 110, 90, 110]]
    wanted = {"0.jpg": ring, "1.jpg": coco_mask.decode(coco_mask.merge(coco_mask.frPyObjects(parts, 120, 160)))}
    annotations = [
        (0, 1, [30, 20, 120, 90], {"segmentation": rle.encoded(ring)}),
        (1, 1, [10, 10, 140, 100], {"segmentation": parts}),
    ]
    annotations += [(2, 1, [10, 10, 20, 20]), (2, 1, [1, 1, 9, 9], {"iscrowd": 1})]
    files = {f"{at}.jpg": at for at in range(3)}
    out, notes = exported(
        write(tmp_path / "set", files | {"x.json": coco(enumerate(files), annotations, [(1, "x")])}), "yolo"
    )
    assert "crowd regions" in notes and "polygons" not in notes
    assert [len(one["segments"]) for one in loaded(out, "segment").values()] == [1, 1, 1]
    for file in exported(out, "coco")[0].glob("*/*.json"):
        found = COCO(file)
        for one in found.anns.values():
            if (mask := wanted.pop(found.imgs[one["image_id"]]["file_name"], None)) is not None:
                assert np.count_nonzero(found.annToMask(one) != mask) <= 0.01 * mask.sum()
                assert one["area"] == pytest.approx(mask.sum(), rel=0.1)
    assert not wanted


def test_coco_keypoints_become_yolo_poses_and_come_back(tmp_path):
    points, files = [40, 30, 2, 0, 0, 0, 80, 90, 1], {f"{at}.jpg": at for at in range(2)}
    extra = {"keypoints": points, "segmentation": [[40, 30, 120, 30, 80, 90]]}
    labels = coco(enumerate(files), [(at, 1, [40, 30, 80, 60], extra) for at in range(2)], [(1, "x")])
    labels["categories"][0]["keypoints"] = ["nose", "left_ear", "right_ear"]
    out, notes = exported(write(tmp_path / "set", files | {"x.json": labels}), "yolo")
    assert "polygons" in notes and yaml.safe_load((out / "data.yaml").read_text())["flip_idx"] == [0, 2, 1]
    assert loaded(out, "pose")["0.jpg"]["keypoints"] == [[[0.25, 0.25, 2], [0, 0, 0], [0.5, 0.75, 1]]]
    for document in documents(exported(out, "coco")[0]):
        assert (document["annotations"][0]["keypoints"], document["annotations"][0]["num_keypoints"]) == (points, 2)
        assert document["categories"][0]["keypoints"] == labels["categories"][0]["keypoints"]


def test_rotated_and_plain_boxes_of_different_images_are_rows_of_one_kind(tmp_path):
    box = (
        '<image name="{}.jpg" width="160" height="120"><box label="x" xtl="40" ytl="30" xbr="90" ybr="70" {}/></image>'
    )
    images = "".join(box.format(at, 'rotation="20"' * (at == 0)) for at in range(4))
    files = {f"{at}.jpg": at for at in range(4)} | {"annotations.xml": f"<annotations>{images}</annotations>"}
    found = loaded(exported(write(tmp_path / "set", files), "yolo")[0], "obb")
    assert [np.shape(one["segments"]) for one in found.values()] == [(1, 4, 2)] * 4


@pytest.mark.parametrize("format", ["voc", "coco", "yolo"])
def test_names_with_spaces_around_them_read_back(tmp_path, format):
    names = (" a", "b ", "a", ".c")
    files = {f"{name}.jpg": at for at, name in enumerate(names)} | {
        f"{name}.txt": "0 0.5 0.5 0.2 0.2" for name in names
    }
    back = read_dataset(exported(write(tmp_path / "set", files), format)[0]).summary()
    assert (back["splits"], back["classes"], back["problems"]) == ({"train": 2, "val": 2}, {"0": 4}, [])


def test_an_image_that_changes_during_an_export_stops_it(tmp_path):
    root = write(tmp_path / "set", {f"{at}.jpg": at for at in range(4)})
    made = split(root, folds=2, **own_vectors(root))
    with pytest.raises(SaspError, match=r"have changed since the split: \./0\.jpg"):
        export_split(made, "folders", tmp_path / "out", copy=True, progress=lambda *_: write(root, {"0.jpg": 1}))
    assert not (tmp_path / "out").exists()


def test_camera_traps_have_classes_and_columns_and_export_as_they_came(tmp_path):
    images = [
        {"id": f"i{at}", "file_name": f"{at}.jpg", "location": at // 2, "seq_id": f"s{at // 2}"} for at in range(4)
    ]
    annotations = [{"id": f"a{at}", "image_id": f"i{at}", "category_id": at % 2} for at in range(4)]
    labels = {
        "images": images,
        "annotations": annotations,
        "categories": [{"id": 0, "name": "empty"}, {"id": 1, "name": "fox"}],
    }
    root = write(tmp_path / "set", {f"{at}.jpg": at for at in range(4)} | {"traps.json": labels})
    dataset = read_dataset(root)
    assert (dataset.task, dataset.summary()["classes"], dataset.problems) == ("classify", {"empty": 2, "fox": 2}, ())
    assert dataset.metadata.keys() == {"location", "seq_id"}
    found = [one for document in documents(exported(root, "coco")[0]) for one in document["annotations"]]
    assert sorted(found, key=json.dumps) == annotations


def test_a_painted_mask_of_cvat_is_an_object_and_an_earlier_split_that_took_it_for_a_crowd_opens(tmp_path):
    extra = {"segmentation": rle.encoded(np.tri(120, 160, dtype=np.uint8)), "iscrowd": 1}
    files = {f"{at}.jpg": at for at in range(2)}

    def read(name, **more):
        annotations = [
            one for at in range(2) for one in ((at, 1, [1, 1, 9, 9]), (at, 1, [0, 0, 120, 120], extra | more))
        ]
        return read_dataset(write(tmp_path / name, files | {"x.json": coco(enumerate(files), annotations, [(1, "x")])}))

    crowds, painted = read("coco"), read("cvat", attributes={"occluded": False})
    assert (len(crowds.boxes), len(painted.boxes)) == (2, 4)
    assert list(painted.first_checksums.values()) == crowds.label_checksums.tolist()


def test_a_tile_without_data_does_not_set_the_scale(tmp_path):
    (root := tmp_path / "set").mkdir()
    for at in range(4):
        tifffile.imwrite(
            root / f"{at}.tif",
            np.asarray(photo(at).convert("L"), np.float32) if at else np.full((9, 9), -9999, np.float32),
        )
    spreads = {path.stem: np.ptp(Image.open(path)) for path in exported(root, "yolo")[0].glob("images/*/*")}
    assert spreads.pop("0") == 0 and min(spreads.values()) > 150


def test_an_earlier_split_opens_although_xmp_now_turns_its_boxes(tmp_path):
    root = write(
        tmp_path / "set", {"a.jpg": 0, "b.jpg": 1} | dict.fromkeys(("a.xml", "b.xml"), voc(("x", 1, 1, 50, 60)))
    )
    earlier = read_dataset(root).label_checksums.tolist()
    photo(0).save(root / "a.jpg", xmp=XMP)
    dataset = read_dataset(root)
    assert dataset.label_checksums[0] != earlier[0]
    assert as_checksums_of_today(dataset, dataset.images, [earlier[0], 7]) == [dataset.label_checksums[0], 7]
    assert "1 images are turned by" in exported(root, "voc")[1]


@pytest.mark.parametrize(
    ("extra", "values", "is_damaged"),
    [
        ({"segmentation": [[1, 2, 3, 4, 5, 6, 7]]}, 9, True),
        ({"segmentation": {"counts": [], "size": [120, 160]}}, 9, True),
        ({"keypoints": [1, 2, 3, 4]}, 5, True),
        ({"keypoints": [0] * 6, "segmentation": [[40, 30, 120, 30, 80, 90]]}, 7, False),
        ({"segmentation": [[]]}, 5, False),
    ],
)
def test_a_damaged_or_empty_shape_costs_no_box_and_no_other_shape(tmp_path, extra, values, is_damaged):
    files = {f"{at}.jpg": at for at in range(2)}
    labels = coco(enumerate(files), [(at, 1, [40, 30, 80, 60], extra) for at in range(2)], [(1, "x")])
    out, notes = exported(write(tmp_path / "set", files | {"x.json": labels}), "yolo")
    assert [len(path.read_text().split()) for path in out.glob("labels/*/*.txt")] == [values] * 2
    assert ("2 polygons, masks or poses are damaged" in notes) == is_damaged


def test_a_data_yaml_with_odd_values_is_still_copied(tmp_path):
    text = "names: [x]\ndate: 0000-00-00\nyear: 2020\npath: !!python/object/apply:pathlib.PosixPath [a]"
    files = {"a.jpg": 0, "b.jpg": 1, "a.txt": "0 0.5 0.5 0.2 0.2", "b.txt": "", "data.yaml": text}
    settings = yaml.safe_load((exported(write(tmp_path / "set", files), "yolo")[0] / "data.yaml").read_text())
    assert (settings["date"], settings["year"], "path" in settings) == ("0000-00-00", 2020, False)


def test_videos_of_two_files_stay_apart_and_empty_frames_are_background(tmp_path):
    files = {f"{part}/{part}{at}.jpg": at + len(part) * 9 for part in ("train", "val") for at in range(2)}
    for part in ("train", "val"):
        labels = coco(
            [(at, f"{part}{at}.jpg") for at in range(2)],
            [(0, 1, [1, 2, 30, 40]), (1, 0, None)],
            enumerate(("empty", "fox")),
        )
        images = [image | {"video_id": 1} for image in labels["images"]]
        files[f"{part}/x.json"] = labels | {"images": images, "videos": [{"id": 1, "name": part}]}
    found = documents(exported(write(tmp_path / "set", files), "coco")[0])
    name_of = {video["id"]: video["name"] for video in found[0]["videos"]}
    assert [image["file_name"].startswith(name_of[image["video_id"]]) for one in found for image in one["images"]] == [
        True
    ] * 4
