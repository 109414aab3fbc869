"""A split knows its images by their pixels, and finds its files relative to itself."""

import shutil

import pytest
from PIL import Image

from sasp_core import SaspError, audit, extend, read_split, repair, split
from tests.builders import own_vectors, photo, sasp, tiny, write


@pytest.fixture
def numbered(tmp_path):
    root = write(tmp_path / "set", {f"img_{at:03d}.png": photo(at, (64, 48)) for at in range(50)})
    made = split(root, tmp_path / "split", folds=3, test=0.2, overlap=False, **own_vectors(root))
    return root, tmp_path / "split", list(made.folds.values())


@pytest.mark.parametrize("endings", [["png"], ["png", "bmp"], ["jpg"]])
def test_images_keep_their_folds_when_renumbered_or_saved_again(numbered, endings):
    root, out, folds = numbered
    for at in range(49, -1, -1):
        picture = Image.open(old := root / f"img_{at:03d}.png").convert("RGB")
        old.unlink()
        write(root, {f"img_{at + (at >= 7):03d}.{endings[at % len(endings)]}": picture})
    own_vectors(write(root, {"img_007.png": photo(99, (64, 48))}))
    assert audit(root, out, overlap=False).status == "incomplete"
    revision = extend(out)
    after = list(revision.split.folds.values())
    assert after[:7] + after[8:] == folds and [change[:2] for change in revision.changes] == [("./img_007.png", "new")]


def test_a_copied_checkout_stands_alone(tmp_path):
    def checkout(folder, count):
        names = [f"p{at:02d}x" for at in range(count)]
        write(
            folder,
            {"meta/groups.csv": "\n".join(["image,group", *(f"{name},{at % 6}" for at, name in enumerate(names))])},
        )
        return tiny(folder / "data", names)

    first, second = tmp_path / "first", tmp_path / "second"
    split(first / "data", first / "split", folds=3, groups=first / "meta/groups.csv", **checkout(first, 18))
    checkout(shutil.copytree(first, second), 24)
    assert sasp("audit", "data", "--split", "split", "--no-overlap", cwd=second).returncode == 2
    assert "6 new" in sasp("extend", "split", "--out", "split", "--overwrite", cwd=second).stdout
    folds = list(read_split(second / "split").folds.values())
    assert folds[18:] == folds[:6] and len(read_split(first / "split").folds) == 18
    (second / "meta/groups.csv").unlink()
    with pytest.raises(SaspError, match="second"):
        extend(second / "split")


def test_a_split_that_moves_alone_finds_its_dataset_where_it_was(numbered, tmp_path):
    _, out, folds = numbered
    assert list(read_split(shutil.copytree(out, tmp_path / "far/away")).folds.values()) == folds


def test_an_image_whose_labels_were_mended_gets_a_fold(tmp_path):
    names = [f"p{at}x" for at in range(9)]
    root = write(tmp_path / "set", {f"{name}.txt": "0 0.5 0.5 0.2 0.2" for name in names} | {"p3x.txt": "0 x"})
    assert split(root, tmp_path / "split", folds=2, **tiny(root, names)).folds["./p3x.png"] == "dropped"
    write(root, {"p3x.txt": "0 0.5 0.5 0.2 0.2"})
    new = extend(read_split(tmp_path / "split")).split
    assert new.folds["./p3x.png"] != "dropped" and not new.record.dropped


@pytest.mark.parametrize("ending", ["txt", "png"])
def test_a_test_image_that_breaks_and_is_restored_is_never_trained_on(tmp_path, ending):
    names, out = [f"p{at:02d}x" for at in range(20)], tmp_path / "split"
    root = write(tmp_path / "set", {f"{name}.txt": "0 0.5 0.5 0.2 0.2" for name in names})
    made = split(root, out, folds=2, test=0.3, **tiny(root, names))
    image = made.dataset.images[made.partition.rows("test")[0]]
    sound = (file := (root / image).with_suffix(f".{ending}")).read_bytes()
    file.write_bytes(b"0 x")
    if ending == "png":
        with pytest.raises(SaspError, match="Restore them, or delete them"):
            extend(out)
    else:
        extend(out, out=out, overwrite=True)
    file.write_bytes(sound)
    assert extend(out).split.folds[image] == ("test" if ending == "png" else "dropped")


def test_new_images_that_a_repair_left_out_are_placed_by_extending(tmp_path):
    names = [f"p{at:02d}x" for at in range(20)]
    made = split(root := tmp_path / "set", folds=2, **tiny(root, names[:10]))
    tiny(root, names)
    new = extend(repair(root, made, overlap=False).split).split
    assert "dropped" not in new.folds.values() and not new.record.dropped
