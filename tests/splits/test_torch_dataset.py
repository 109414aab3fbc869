"""A split's own PyTorch dataset, for every kind of input."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.parquet
import pytest
import torch
from PIL import Image
from torch.utils.data import ConcatDataset, DataLoader
from torchvision.transforms import v2

import sasp_core as sasp
from sasp_core.dataset.files import members
from tests.builders import mask, photo, shapes, write
from tests.containers import archive, dicom, encoded, grey, nifti, pan, scan, video

TENSOR = v2.Compose([v2.Resize((16, 16)), v2.PILToTensor()])
SIZE = (40, 30)


def split_of(source, out=None, **options):
    dataset = sasp.read_dataset(source)
    vectors = np.random.default_rng(0).standard_normal((len(dataset.row_of_entry), 64))
    layout = {} if "ratios" in options else {"folds": 2}
    return sasp.split(dataset, out, embeddings=vectors, overlap=False, allow_uneven=True, **layout, **options)


def whole(split, **options):
    return [split.torch_dataset(name, **options) for name in split.partition.fold_names]


def targets(split):
    """By the file's name."""
    return {path.rpartition("/")[2]: one[at][1] for one in whole(split) for at, path in enumerate(one.paths)}


def pictures(root, count=24):
    write(root, {f"{at}x.png": photo(at, SIZE) for at in range(count)})
    return pd.DataFrame({"image": [root / f"{at}x.png" for at in range(count)]})


def test_classes_below_train_and_val_are_the_classes(tmp_path):
    names = [f"{['train', 'train', 'val'][at % 3]}/{['cat', 'dog'][at % 2]}/{at}x.png" for at in range(24)]
    split = split_of(write(tmp_path, {name: photo(at, SIZE) for at, name in enumerate(names)}), test=0.25)
    assert targets(split) == {f"{at}x.png": at % 2 for at in range(24)}
    for at, sides in enumerate(split.indices()):
        for side, rows in zip(("train", "val"), sides, strict=True):
            for round in (at, np.int64(at), f"fold{at + 1}"):
                assert split.torch_dataset(side, round).rows.tolist() == rows.tolist()
    test = split.torch_dataset("test", transform=TENSOR)
    images, labels = next(iter(DataLoader(test, 4)))
    assert test.classes == ["cat", "dog"] and images.shape == (4, 3, 16, 16) and labels.dtype == torch.int64
    for arguments, words in [
        (["train"], "round='fold1'"),
        (["val", 2], "Count from 0 to 1"),
        (["val", "test"], "Choose from: fold1, fold2"),
        (["fold1", 0], "Choose from: train, val, test"),
    ]:
        with pytest.raises(sasp.SaspError, match=words):
            split.torch_dataset(*arguments)


def test_a_ratio_split_needs_no_round_and_a_lost_file_is_named(tmp_path):
    split = split_of(pictures(tmp_path), ratios=(50, 25, 25))
    assert [len(split.torch_dataset(name)) for name in ("train", "val", "test")] == [12, 6, 6]
    assert set(targets(split).values()) == {-1}
    train = split.torch_dataset("train")
    write(tmp_path, {train.paths[0]: "damaged"})
    with pytest.raises(sasp.SaspError, match="png cannot be read"):
        train[0]


def test_tables_give_classes_numbers_and_tags(tmp_path):
    frame = pictures(tmp_path / "set").sample(frac=1, random_state=0)
    split_of(frame.assign(label=frame.index % 3), tmp_path / "split")
    assert targets(sasp.read_split(tmp_path / "split")) == {f"{at}x.png": at % 3 for at in range(24)}
    assert targets(split_of(frame.assign(target=frame.index / 4))) == {f"{at}x.png": at / 4 for at in range(24)}
    rows = "".join(f"{at}x.png,{['a', 'a|b', 'b'][at % 3]}\n" for at in range(24))
    tags = targets(split_of(write(tmp_path / "set", {"labels.csv": f"image,labels\n{rows}"})))
    assert [tags[f"{at}x.png"].tolist() for at in range(3)] == [[1, 0], [1, 1], [0, 1]]


def test_boxes_follow_the_transforms(tmp_path):
    shapes(root := tmp_path / "set", 12)
    write(root, {"labels/dark-0x.txt": ""})
    joint = v2.Compose([v2.RandomHorizontalFlip(1), v2.Resize((128, 192), v2.InterpolationMode.NEAREST)])
    items = list(ConcatDataset(whole(split_of(root), transforms=joint, transform=np.array)))
    assert sorted(len(target["boxes"]) for _, target in items) == [0] + [1] * 11
    for image, target in items:
        for (left, top, right, bottom), label in zip(target["boxes"].round().int(), target["labels"], strict=True):
            assert (image[top:bottom, left:right] == [(255, 0, 0), (0, 0, 255)][label]).all()


def test_masks_are_maps_of_classes(tmp_path):
    files = {f"images/{at}x.png": at for at in range(8)} | {f"masks/{at}x.png": mask([1, 2], at) for at in range(8)}
    for name, target in targets(split_of(write(tmp_path, files))).items():
        assert np.array_equal(target, Image.open(tmp_path / "masks" / name))


def test_deep_images_share_one_scale(tmp_path):
    write(tmp_path, {f"{at}x.png": Image.fromarray(grey(at).astype(np.uint16) * (at + 1)) for at in range(6)})
    means = {path: np.mean(one[at][0]) for one in whole(split_of(tmp_path)) for at, path in enumerate(one.paths)}
    assert means[f"{tmp_path}/5x.png"] > 4 * means[f"{tmp_path}/0x.png"]


@pytest.mark.parametrize("start", ["fork", "spawn"])
@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
def test_workers_read_what_the_main_process_does_from_every_container(tmp_path, start):
    if start not in torch.multiprocessing.get_all_start_methods():
        pytest.skip(f"this system cannot {start}")
    files = {f"{['cat', 'dog'][at % 2]}/{at}x.jpg": encoded(at) for at in range(120)}
    for at in range(4):
        video(tmp_path / f"videos/{'abcd'[at]}.mp4", pan(at, 25))
        dicom(tmp_path / f"dicom/{at}.dcm", grey(at).astype(np.uint16) * 9, PatientID=f"p{at}")
        nifti(tmp_path / f"volumes/{'abcd'[at]}.nii.gz", scan(at))
    rows = pyarrow.table({"image": list(files.values())[:24], "label": [0, 1] * 12})
    pyarrow.parquet.write_table(rows, tmp_path / "rows.parquet", row_group_size=5)
    sources = [archive(tmp_path / name, files) for name in ("a.zip", "a.tar", "a.tar.gz")]
    sources += [tmp_path / name for name in ("rows.parquet", "videos", "dicom", "volumes")]
    every = ConcatDataset([one for source in sources for one in whole(split_of(source), transform=TENSOR)])
    # Which leaves their files open.
    expected = list(DataLoader(every, 8))
    loaded = list(DataLoader(every, 8, num_workers=2, multiprocessing_context=start))
    assert len(every) > 400 and len(loaded) == len(expected)
    assert all(
        torch.equal(a, b) for one, other in zip(loaded, expected, strict=True) for a, b in zip(one, other, strict=True)
    )


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_worker_does_not_move_its_parents_place_in_a_file(tmp_path):
    path = archive(tmp_path / "a.zip", {f"{at}x.jpg": encoded(at) for at in range(24)})
    fold = split_of(path).torch_dataset("fold1", transform=TENSOR)
    assert fold[0]
    file = members._container(str(path)).archive.fp.raw
    before = file.tell()
    assert len(list(DataLoader(fold, num_workers=1, multiprocessing_context="fork"))) == 12 and file.tell() == before


def test_splits_load_no_torch():
    code = "import sys, sasp_core; sasp_core.read_split; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
