import errno
import json
import subprocess
import sys

import numpy as np
import pytest
import yaml
from PIL import Image

from sasp_core import SaspError, export_split, read_dataset, split
from sasp_core.export import formats
from tests.builders import coco, own_vectors, photo, snapshot, write

POLYGON = "0.25 0.25 0.75 0.25 0.5 0.75"


@pytest.fixture
def made(tmp_path):
    files = {f"{folder}/{at:03d}.jpg": at + 9 * ord(folder) for folder in "ab" for at in range(4)} | {
        "c.PNG": 1,
        "C.jpg": 2,
    }
    files |= {
        name.rpartition(".")[0] + ".txt": f"{seed % 2} 0.5 0.4 0.{seed % 7 + 1} 0.2"
        for name, seed in files.items()
        if name != "C.jpg"
    }
    root = write(tmp_path / "set", files | {"classes.txt": "cat\ndog"})
    return split(root, folds=3, test=0.2, **own_vectors(root))


def contents(dataset, rows):
    boxes = [dataset.boxes.of_image(row) for row in rows]
    labels = [
        [(dataset.class_names[one], *np.round(xyxy.tolist(), 4)) for one, xyxy in zip(b.class_id, b.xyxy, strict=True)]
        for b in boxes
    ]
    return sorted(zip((dataset.path(row).read_bytes() for row in rows), labels, strict=True))


@pytest.mark.parametrize("format", ["yolo", "coco"])
def test_an_export_reads_back_disjoint_complete_and_equal(made, tmp_path, format):
    before = snapshot(made.dataset.root)
    for one, folder in zip(made.partition.rounds(), export_split(made, format, tmp_path / "out").folders, strict=True):
        back = read_dataset(folder)
        assert (folder.name, len(back), back.problems) == (one.name, len(made.dataset), ())
        for part, rows in one.parts.items():
            assert contents(back, back.splits[part]) == contents(made.dataset, rows)
    assert snapshot(made.dataset.root) == before


def test_class_folders_read_back(tmp_path):
    root = write(
        tmp_path / "set", {f"{name}/{at}.jpg": at + 9 * len(name) for name in ("cat", "a:b?") for at in range(4)}
    )
    export_split(split(root, ratios=(50, 50), **own_vectors(root)), "folders", tmp_path / "out", copy=True)
    back = read_dataset(tmp_path / "out").summary()
    assert (back["classes"], back["splits"]) == ({"a_b_": 4, "cat": 4}, {"train": 4, "val": 4})
    assert not any(path.is_symlink() for path in (tmp_path / "out").rglob("*"))


def test_category_ids_and_coco_geometry_survive(tmp_path):
    extras = [
        {"segmentation": [[40, 30, 120, 30, 80, 90]]},
        {"keypoints": [50, 50, 2]},
        {"attributes": {"rotation": 30}},
    ]
    annotations = [
        (at, category, [40, 30, 80, 60], extra)
        for at in range(2)
        for category, extra in zip((0, 3, 17), extras, strict=True)
    ]
    annotations += [
        (at, 3, [1, 2, 30, 40], {"iscrowd": 1, "segmentation": {"counts": [5], "size": [120, 160]}}) for at in range(2)
    ]
    labels = coco([(0, "0.jpg"), (1, "1.jpg")], annotations, [(17, "c"), (0, "a"), (3, "b")])
    root = write(tmp_path / "set", {"0.jpg": 0, "1.jpg": 1, "labels.json": labels})
    made = split(root, folds=2, **own_vectors(root))
    export_split(made, "yolo", tmp_path / "yolo")
    settings = yaml.safe_load((tmp_path / "yolo/fold1/data.yaml").read_text())
    assert (settings["names"], settings["coco_category_ids"]) == ({0: "a", 1: "b", 2: "c"}, {0: 0, 1: 3, 2: 17})
    export_split(made, "coco", tmp_path / "coco")
    written = json.loads((tmp_path / "coco/fold1/val/_annotations.coco.json").read_text())["annotations"]
    for one, (_, category, box, extra) in zip(written, annotations[:3] + annotations[-1:], strict=True):
        assert one == one | {"category_id": category, "bbox": box, **extra}


@pytest.mark.parametrize("row", [POLYGON, "0.5 0.25 0.75 0.5 0.5 0.75 0.25 0.5", "0.5 0.5 0.5 0.5 0.3 0.3 2 0.6 0.6 1"])
def test_yolo_geometry_survives(tmp_path, row):
    root = write(tmp_path / "set", {"a.jpg": 0, "b.jpg": 1, "a.txt": f"0 {row}\n", "b.txt": f"0 {row}\n"})
    export_split(split(root, folds=2, **own_vectors(root)), "yolo", tmp_path / "out")
    assert {path.read_text() for path in (tmp_path / "out").glob("*/labels/*/*.txt")} == {f"0 {row}\n"}


def test_ultralytics_loads_every_image_and_leaves_the_source_alone(tmp_path):
    files = {f"{at}.txt": f"0 {POLYGON}\n0 0.2 0.2 0.1 0.1" for at in range(4)}
    root = write(tmp_path / "set", files | {"0.jpg": 0, "1.jpg": 1, "2.png": photo(2).convert("RGBA")})
    write(root, {"1.jpg": (root / "1.jpg").read_bytes() + b"a camera's trailer"})
    Image.fromarray(300 + np.asarray(photo(3).convert("L"), np.uint16) * 14).save(root / "3.tif")
    before = snapshot(root)
    export_split(split(root, folds=2, **own_vectors(root)), "yolo", tmp_path / "out")
    script = """
from sasp_core.training.backends.ultralytics.isolation import isolate; isolate()
from ultralytics.data import YOLODataset, utils
data = utils.check_det_dataset("out/fold1/data.yaml")
parts = [YOLODataset(data[part], data=data, augment=False, imgsz=160) for part in ("train", "val")]
samples = [sample for part in parts for sample in part]
assert [len(sample["cls"]) for sample in samples] == [2] * 4
assert all(sample["img"].float().std() > 15 and 80 < sample["img"].float().mean() < 170 for sample in samples)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert snapshot(root) == before


def test_nothing_is_overwritten_unasked_or_written_into_the_dataset(made, tmp_path):
    for out, cause in (
        (made.dataset.root / "x", "never writes"),
        (tmp_path, "never writes"),
        (write(tmp_path / "mine", {"a.txt": "x"}), "other files"),
    ):
        with pytest.raises(SaspError, match=cause):
            export_split(made, "yolo", out, overwrite=True)
    export_split(made, "yolo", out := tmp_path / "out")
    with pytest.raises(SaspError, match="--overwrite"):
        export_split(made, "coco", out)
    write(out, {"notes.txt": "mine", "fold1-results/best.pt": "mine"})
    export_split(split(made.dataset, folds=2, embeddings=made.settings.embeddings), "coco", out, overwrite=True)
    assert sorted(path.name for path in out.iterdir()) == [
        ".sasp-export",
        "export.json",
        "fold1",
        "fold1-results",
        "fold2",
        "notes.txt",
    ]


def test_a_full_disk_leaves_the_earlier_export_whole(made, tmp_path, monkeypatch):
    export_split(made, "yolo", tmp_path / "out")
    before = snapshot(tmp_path)

    def fill_disk(placer, parts, folder):
        formats.write_yolo(placer, parts, folder)
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setitem(formats.WRITERS, "coco", fill_disk)
    with pytest.raises(OSError, match="No space"):
        export_split(made, "coco", tmp_path / "out", overwrite=True)
    assert snapshot(tmp_path) == before


def test_a_killed_export_does_not_look_finished(made, tmp_path):
    script = (
        "import os, sasp_core as s; s.export_split(s.read_split('split'), 'yolo', 'out', progress=lambda _, "
        "done, n: done and os._exit(9))"
    )
    made.write(tmp_path / "split")
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=False).returncode == 9
    assert not (tmp_path / "out").exists()
    assert len(export_split(made, "yolo", tmp_path / "out").folders) == 3
