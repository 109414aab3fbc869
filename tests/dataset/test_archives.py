"""Zip and tar files, WebDataset's shards, parquet and npz."""

import gzip
import io
import json
import tarfile
import zipfile

import datasets
import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
from PIL import Image

import sasp_core
from sasp_core import read_dataset
from sasp_core.dataset.files.members import read_picture
from sasp_core.errors import DatasetError
from sasp_core.features.hashing import hash_files
from sasp_core.storage import cache
from tests.builders import classes_of, coco, mask, own_vectors, photo, reasons, snapshot, voc, write
from tests.containers import archive, dicom, encoded, grey, packed, pan, video

LAYOUTS = {
    "folders": {
        f"{part}/{name}/{part}{name}{at}x.jpg": at + 9 * len(name) + 99 * len(part)
        for part in ("train", "val")
        for name in ("ant", "wasp")
        for at in range(3)
    },
    "yolo": {"set/data.yaml": "names: [a, b]\ntrain: images/train\nval: images/val"}
    | {f"set/images/{('train', 'val')[at % 2]}/{at}x.png": at for at in range(6)}
    | {f"set/labels/{('train', 'val')[at % 2]}/{at}x.txt": f"{at % 2} 0.5 0.5 0.2 0.2" for at in range(6)},
    "coco": {f"{at}x.jpg": at for at in range(6)}
    | {
        "a.json": coco(
            [(at, f"{at}x.jpg") for at in range(6)], [(at, 1, [5, 5, 20, 20]) for at in range(6)], [(1, "a")]
        )
    },
    "voc": {f"JPEGImages/{at}x.jpg": at for at in range(6)}
    | {f"Annotations/{at}x.xml": voc(("a", 5, 5, 30, 30)) for at in range(6)},
    "masks": {f"images/{at}x.jpg": at for at in range(6)} | {f"masks/{at}x.png": mask([1, 2], at) for at in range(6)},
}


def contents(folder):
    return {
        path.relative_to(folder): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and "fold" in str(path.relative_to(folder))
    }


@pytest.mark.parametrize(
    ("layout", "suffix"),
    [*((one, "zip") for one in LAYOUTS), ("yolo", "tar"), ("masks", "tar.gz"), ("coco", "tar.xz"), ("voc", "tar.bz2")],
)
def test_an_archive_gives_the_folds_and_the_export_of_its_unpacked_folder(tmp_path, layout, suffix):
    folder = write(tmp_path / "set", LAYOUTS[layout])
    file = packed(folder, tmp_path / "download" / f"set.{suffix}")
    before, one, other = snapshot(file.parent), read_dataset(folder), read_dataset(file)
    assert other.images == tuple(f"./set.{suffix}#{image[2:]}" for image in one.images)
    assert other.summary() == one.summary()
    options = own_vectors(folder) | {"overlap": False, "folds": 2}
    splits = [sasp_core.split(source, tmp_path / f"split{at}", **options) for at, source in enumerate((folder, file))]
    assert splits[0].partition.fold_of_image.tolist() == splits[1].partition.fold_of_image.tolist()
    for at in range(2):
        format = "folders" if layout == "masks" else layout
        sasp_core.export_split(sasp_core.read_split(tmp_path / f"split{at}"), format, tmp_path / f"export{at}")
    assert contents(tmp_path / "export0") == contents(tmp_path / "export1") != {}
    assert snapshot(file.parent) == before


def test_a_result_may_lie_beside_an_archive_and_both_may_move(tmp_path):
    file = archive(tmp_path / "a" / "set.zip", {f"{at}x.png": encoded(at, "PNG") for at in range(6)})
    sasp_core.split(file, file.parent / "split", folds=2, overlap=False, **own_vectors(file))
    moved = file.parent.rename(tmp_path / "b")
    assert sasp_core.read_split(moved / "split").dataset.root == moved / "set.zip"


def test_archives_in_a_folder_are_its_splits_or_classes_and_a_table_may_name_their_images(tmp_path):
    for at, name in enumerate(("train", "val")):
        archive(tmp_path / "a" / f"{name}.zip", {f"{name}{row}.jpg": encoded(4 * at + row) for row in range(4)})
        archive(tmp_path / "b" / f"{('cats', 'dogs')[at]}.tar", {"1.jpg": encoded(at), "__MACOSX/._1.jpg": b"x"})
    write(
        tmp_path / "a",
        {
            "labels.csv": "id,label\n"
            + "".join(f"{name}{row},c{row % 2}\n" for name in ("train", "val") for row in range(4))
        },
    )
    summary = read_dataset(tmp_path / "a").summary()
    assert (summary["splits"], summary["classes"], summary["problems"]) == (
        {"train": 4, "val": 4},
        {"c0": 4, "c1": 4},
        [],
    )
    assert classes_of(read_dataset(tmp_path / "b")) == {"cats.tar#1.jpg": ["cats"], "dogs.tar#1.jpg": ["dogs"]}


def test_a_download_beside_its_unpacked_copy_is_passed_over_and_named(tmp_path):
    root = write(tmp_path / "set", {f"{at}x.jpg": at for at in range(10)})
    packed(root, tmp_path / "set.zip").rename(root / "set.zip")
    video(root / "demo.mp4", pan(0, 10))
    assert len(found := read_dataset(root)) == 10
    assert "./set.zip: archives are not read" in reasons(found)
    assert "./demo.mp4: videos are not read beside other images. Read them too with --containers all" in reasons(found)
    assert len(read_dataset(root, containers="all")) == 22


def test_videos_and_scans_are_read_inside_an_archive_but_archives_are_not(tmp_path):
    video(tmp_path / "in" / "a" / "clip.mp4", pan(0, 10))
    dicom(tmp_path / "in" / "a" / "scan.dcm", grey(1), PatientID="7").rename(tmp_path / "in" / "a" / "1.2.3")
    archive(tmp_path / "in" / "inner.zip", {"a.jpg": encoded(2)})
    for source in (file := packed(tmp_path / "in", tmp_path / "out" / "all.zip"), file.parent):
        found = read_dataset(source)
        assert found.images == ("./all.zip#a/1.2.3", "./all.zip#a/clip.mp4#0", "./all.zip#a/clip.mp4#5")
        assert [Image.open(io.BytesIO(read_picture(path))).size for path in found.paths] == [(160, 120)] * 3
        assert "./all.zip#inner.zip: archives are not read inside another archive" in reasons(found)


@pytest.mark.parametrize("suffix", ["zip", "tar", "tar.gz"])
@pytest.mark.parametrize("name", ["../b.jpg", "/tmp/b.jpg", "a/../../b.jpg", "..\\b.jpg", "C:\\b.jpg"])
def test_an_archive_that_names_a_path_outside_itself_is_refused(tmp_path, suffix, name):
    file = archive(tmp_path / "set" / f"set.{suffix}", {"a.jpg": encoded(0), name: encoded(1)})
    for source in (file, file.parent):
        with pytest.raises(DatasetError, match="names a path outside itself"):
            read_dataset(source)


def test_an_archive_that_unpacks_past_the_limit_is_refused_by_its_headers(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as packed:
        packed.writestr("a.jpg", encoded(0))
        packed.filelist[0].file_size = 3 * 10**9
    (entry := tarfile.TarInfo("a.jpg")).size = 3 * 10**9
    write(tmp_path, {"a.tar.gz": gzip.compress(entry.tobuf() + bytes(10**5))})
    for name in ("a.zip", "a.tar.gz"):
        with pytest.raises(DatasetError, match="unpacks to more than 1 GB and 100 times"):
            read_dataset(tmp_path / name)


def test_damaged_members_and_links_are_listed_and_the_rest_is_read(tmp_path):
    files = {f"{at}x.jpg": encoded(at) for at in range(4)}
    file = archive(tmp_path / "set" / "a.zip", files | {"4x.jpg": b"not a picture"})
    file.write_bytes(file.read_bytes()[:200] + bytes(20) + file.read_bytes()[220:])
    for name in ("b.tar", "c.tar.gz"):
        cut = archive(file.with_name(name), files)
        cut.write_bytes(cut.read_bytes()[: int(2.6 * len(files["0x.jpg"])) + 2000])
    with tarfile.open(file.with_name("d.tar"), "w") as packed:
        link = tarfile.TarInfo("link.jpg")
        link.type, link.linkname = tarfile.SYMTYPE, str(write(tmp_path, {"secret.jpg": 9}) / "secret.jpg")
        packed.addfile(link)
    write(file.parent, {"e.zip": b"PK"})
    found = read_dataset(file.parent)
    assert {"./a.zip#1x.jpg", "./b.tar#1x.jpg", "./c.tar.gz#1x.jpg"} < set(found.images)
    expected = {"./a.zip#0x.jpg", "./a.zip#4x.jpg", "./b.tar", "./c.tar.gz", "./d.tar#link.jpg", "./e.zip"}
    assert {problem.file for problem in found.problems} == expected
    assert all(Image.open(io.BytesIO(read_picture(path))).load() for path in found.paths)


def test_what_the_cache_loses_of_a_compressed_archive_is_read_again(tmp_path, own_cache):
    file = archive(tmp_path / "a.tar.gz", {"a.jpg": encoded(0)})
    (path,) = read_dataset(file).paths
    (copy,) = own_cache.glob("results/members-*.zip")
    with copy.open("r+b") as damaged:
        damaged.seek(200)
        damaged.write(bytes(20))
    assert read_picture(path) == encoded(0)
    assert cache.size() > len(encoded(0))
    cache.clear()
    assert not copy.exists()
    assert read_picture(archive(file, {"a.jpg": encoded(1), "b.jpg": b""}) / "a.jpg") == encoded(1)


def test_webdataset_shards_give_classes_columns_and_splits(tmp_path):
    for shard, name in enumerate(("train-000000", "train-000001", "val-000000")):
        files = {}
        for at in range(4 * shard, 4 * shard + 4):
            files |= {
                f"{at:05}.jpg": encoded(at),
                f"{at:05}.cls": b"%d" % (at % 2),
                f"{at:05}.txt": b"a label on a jar",
            }
            files[f"{at:05}.json"] = json.dumps({"patient_id": f"p{at // 2}"}).encode()
        archive(tmp_path / "a" / f"{name}.tar", files)
        archive(tmp_path / "b" / f"{shard:05}.tar", {name: data for name, data in files.items() if "cls" not in name})
    found, captioned = read_dataset(tmp_path / "a"), read_dataset(tmp_path / "b")
    assert (found.summary()["classes"], found.summary()["splits"]) == ({"0": 6, "1": 6}, {"train": 8, "val": 4})
    assert found.metadata["patient_id"].tolist() == [f"p{at // 2}" for at in range(12)]
    assert (len(captioned), captioned.task, found.problems) == (12, "unlabelled", ())


def hugging_face(path, columns, features):
    path.parent.mkdir(parents=True, exist_ok=True)
    datasets.Dataset.from_dict(columns, datasets.Features(features)).to_parquet(path, batch_size=3)


def test_parquet_gives_class_names_splits_and_the_images_own_bytes(tmp_path):
    features = {
        "img": datasets.Image(),
        "label": datasets.ClassLabel(names=["cat", "dog"]),
        "site": datasets.Value("string"),
    }
    for part, labels, named in (("train", [0, 1] * 4, True), ("validation", [1, 0], False), ("test", [-1], False)):
        images = [
            {"bytes": encoded(at + 9 * len(part)), "path": f"x/{at}y.jpg" if named else None}
            for at in range(len(labels))
        ]
        hugging_face(
            tmp_path / "set" / f"data/{part}-00000-of-00001.parquet",
            {"img": images, "label": labels, "site": ["a"] * len(labels)},
            features,
        )
    found = read_dataset(tmp_path / "set")
    assert found.summary()["splits"] == {"train": 8, "val": 2, "test": 1}
    assert classes_of(found)["data/train-00000-of-00001.parquet#x/7y.jpg"] == ["dog"]
    assert classes_of(found)["data/validation-00000-of-00001.parquet#1"] == ["cat"]
    assert read_picture(found.paths[8]) == encoded(7 + 45)
    split = sasp_core.split(found, folds=2, overlap=False, **own_vectors(found.root))
    (fold, _) = sasp_core.export_split(split, "folders", tmp_path / "out").folders
    assert next(fold.glob("*/cat/validation-00000-of-00001_000001.jpg")).read_bytes() == encoded(1 + 90)


def test_parquet_gives_boxes_and_masks(tmp_path):
    images = [{"bytes": encoded(at), "path": None} for at in range(4)]
    objects = {
        "bbox": datasets.List(datasets.List(datasets.Value("float32"))),
        "category": datasets.List(datasets.ClassLabel(names=["a", "b"])),
    }
    boxes = [{"bbox": [[16, 12, 16, 12]], "category": [at % 2]} for at in range(4)]
    hugging_face(
        tmp_path / "a.parquet", {"image": images, "objects": boxes}, {"image": datasets.Image(), "objects": objects}
    )
    masks = [{"bytes": encoded(mask([1, 2], at), "PNG"), "path": None} for at in range(4)]
    hugging_face(
        tmp_path / "b.parquet",
        {"label": masks, "pixel_values": images},
        dict.fromkeys(("label", "pixel_values"), datasets.Image()),
    )
    detect, segment = read_dataset(tmp_path / "a.parquet"), read_dataset(tmp_path / "b.parquet")
    assert detect.summary()["classes"] == {"a": 2, "b": 2}
    assert np.allclose(detect.boxes.xyxy, [0.1, 0.1, 0.2, 0.2])
    assert (len(segment), segment.summary()["classes"]) == (4, {"1": 4, "2": 4})


def test_a_row_without_an_image_is_listed_and_a_table_without_images_is_no_container(tmp_path):
    pyarrow.parquet.write_table(pyarrow.table({"jpg": [encoded(0), None, b"junk"]}), tmp_path / "a.parquet")
    pyarrow.parquet.write_table(pyarrow.table({"audio": [{"bytes": b"RIFF" + bytes(40)}]}), tmp_path / "b.parquet")
    np.savez(tmp_path / "vectors.npz", names=["a"], vectors=np.ones((1, 64)), pickled=np.array([{}], object))
    found = read_dataset(tmp_path)
    assert (found.images, found.unread) == (("./a.parquet#0",), ("./a.parquet#1", "./a.parquet#2"))


@pytest.mark.parametrize("shape", [(20, 24), (20, 24, 3), (20, 24, 1), (3, 20, 24), (9, 20, 24)])
def test_npz_gives_each_stack_s_pixels_classes_and_split(tmp_path, shape):
    stacks = {
        part: np.random.default_rng(count).integers(256, size=(count, *shape), dtype=np.uint8)
        for part, count in (("train", 12), ("val", 3))
    }
    arrays = {f"{part}_images": stack for part, stack in stacks.items()}
    arrays |= {f"{part}_labels": np.arange(len(stack))[:, None] % 3 for part, stack in stacks.items()}
    np.savez_compressed(tmp_path / "a.npz", **arrays | {"val_images": np.asfortranarray(stacks["val"])})
    found = read_dataset(tmp_path / "a.npz")
    assert (found.summary()["splits"], found.summary()["classes"]) == (
        {"train": 12, "val": 3},
        {"0": 5, "1": 5, "2": 5},
    )
    assert classes_of(found)["a.npz#train_images/10"] == ["1"]
    own = stacks["val"][2]
    wanted = {3: np.moveaxis(own, 0, -1), 9: own[len(own) // 2]}.get(shape[0], own.squeeze())
    assert np.array_equal(Image.open(io.BytesIO(read_picture(found.paths[-1]))), wanted)


def test_npz_gives_several_classes_to_an_image_and_equal_pixels_are_identical(tmp_path):
    images = np.stack([grey(at % 3, (28, 28)) for at in range(4)])
    np.savez(tmp_path / "a.npz", x_train=images, y_train=np.array([[1, 0, 1], [0, 0, 0], [0, 1, 0], [1, 1, 0]]))
    found = read_dataset(tmp_path / "a.npz")
    assert list(classes_of(found).values()) == [["0", "2"], [], ["1"], ["0", "1"]]
    digests = hash_files(found.paths)
    assert digests[0] == digests[3] != digests[1]


def test_a_tar_keeps_sparse_yolo_labels_hard_links_and_odd_spaces(tmp_path):
    root = write(tmp_path / "set", {f"a{at}.jpg": photo(at, (16, 16)) for at in range(60)})
    write(root, {f"a{at}.txt": "0 0.5 0.5 0.2 0.2" * (at == 7) for at in range(60)})
    (root / "at 9\u202fPM.jpg").hardlink_to(root / "a7.jpg")
    for name, options in (("a.tar", {}), ("a.tar.bz2", {"compresslevel": 5})):
        with tarfile.open(tmp_path / name, f"w:{name[6:]}", **options) as packed:
            packed.add(root, ".")
        found = read_dataset(tmp_path / name)
        assert (found.summary(), read_picture(found.paths[-1])) == (
            read_dataset(root).summary(),
            (root / "a7.jpg").read_bytes(),
        )


def test_archives_with_numbers_in_their_names_may_be_classes(tmp_path):
    for at, name in enumerate(("covid19", "n01440760", "n02000001")):
        archive(tmp_path / f"{name}.zip", {f"{at}.jpg": encoded(at)})
    assert read_dataset(tmp_path).class_names == ("covid19", "n01440760", "n02000001")


def test_parquet_takes_names_from_a_column_where_the_images_have_none(tmp_path):
    columns = {
        "image": [{"bytes": encoded(at), "path": None} for at in range(2)],
        "file_name": ["p1/a.jpg", "/home/x/../p2/a.jpg"],
    }
    pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / "a.parquet")
    assert read_dataset(tmp_path).images == ("./a.parquet#p1/a.jpg", "./a.parquet#p2/a.jpg")
