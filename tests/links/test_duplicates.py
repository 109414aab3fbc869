"""What counts as a copy, which one stays, and whose labels disagree."""

import io
import shutil

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw

import sasp_core
from sasp_core.links.duplicates import find_duplicates
from tests.builders import photo, write

SIZE = (320, 240)


def saved(image, format="JPEG", **options):
    image.save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()


def found_in(root, files, **options):
    return find_duplicates(sasp_core.read_dataset(write(root, files), **options))


def sets_of(found):
    return sorted(sorted(found.dataset.images[row][2:] for row in rows) for rows in found.sets)


def staying(found, *preferred):
    return [name[2:] for name in found.dataset.names_in((found.set_of_image >= 0) & ~found.spare(*preferred))]


def test_copies_are_found_however_they_were_saved(tmp_path):
    image = Image.open(io.BytesIO(original := saved(photo(0, SIZE), quality=92)))
    (turned := Image.Exif())[0x0112] = 6
    copies = {
        "original.jpg": original,
        "bytes.jpg": original,
        "again.jpg": saved(image, quality=92),
        "poor.jpg": saved(image, quality=50),
        "lossless.png": saved(image, "PNG"),
        "web.webp": saved(image, "WEBP"),
        "half.jpg": saved(image.resize((160, 120))),
        "stretched.png": saved(image.resize((200, 200)), "PNG"),
        "turned.jpg": saved(image.transpose(Image.Transpose.ROTATE_90), quality=85, exif=turned),
    }
    others = {
        "other.jpg": photo(1, SIZE),
        "mirrored.jpg": image.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
        "cropped.jpg": image.crop((4, 3, 320, 240)),
        "brighter.png": image.point(lambda value: value + 8),
        "grey.png": image.convert("L"),
    }
    assert sets_of(found := found_in(tmp_path, copies | others)) == [sorted(copies)]
    assert staying(found) == ["lossless.png"]


def with_object(at):
    image = photo(2, (640, 480))
    ImageDraw.Draw(image).ellipse((300 + 9 * at, 200, 308 + 9 * at, 208), "black")
    return image


def form(at):
    draw = ImageDraw.Draw(image := Image.new("RGB", (620, 880), "white"))
    for line in range(12):
        draw.rectangle((40, 60 + 60 * line, 580, 100 + 60 * line), outline="black")
    draw.text((60, 70), f"Total: 10{at}", "black", font_size=16)
    return image


def slow_pan(at):
    return photo(3, (960, 720)).crop((at, 0, 900 + at, 720)).resize(SIZE)


def still_camera(at):
    noise = np.random.default_rng(at).normal(0, 3, (*SIZE[::-1], 1))
    return Image.fromarray((np.asarray(photo(4, SIZE)) + noise).clip(0, 255).astype(np.uint8))


def nearly_blank(at):
    return Image.fromarray(np.random.default_rng(at).integers(19, 23, (*SIZE[::-1], 3), np.uint8))


@pytest.mark.parametrize("picture", [with_object, form, slow_pan, still_camera, nearly_blank])
@pytest.mark.parametrize("qualities", [[85] * 4, [80, 85, 90, 95], None])
def test_lookalikes_are_not_copies(tmp_path, picture, qualities):
    files = {f"{at}.jpg": saved(picture(at), quality=quality) for at, quality in enumerate(qualities or [])}
    assert not found_in(tmp_path, files or {f"{at}.png": picture(at) for at in range(4)}).sets


def test_a_small_copy_does_not_join_two_frames(tmp_path):
    files = {f"{at}.png": still_camera(at) for at in range(4)} | {"small.png": still_camera(2).resize((160, 120))}
    assert sets_of(found_in(tmp_path, files)) == [["2.png", "small.png"]]


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_deep_images_are_copies_only_with_equal_values(tmp_path, mode):
    values = np.asarray(photo(5).convert(mode)).astype(np.uint16) * 8
    files = {"a.png": values, "b.tif": values, "higher.png": values + 3, "doubled.png": values * 2}
    encoded = {name: cv2.imencode(name[-4:], one)[1].tobytes() for name, one in files.items()}
    assert sets_of(found_in(tmp_path, encoded)) == [["a.png", "b.tif"]]


def test_the_best_copy_stays_whatever_its_name(tmp_path):
    image = photo(6, SIZE)
    files = {"train/cat/big.png": image, "train/dog/mid.png": image.resize((240, 180)), "train/cat/other.png": 7}
    found = found_in(tmp_path / "set", files | {"test/dog/small.png": image.resize((160, 120)), "test/cat/more.png": 8})
    assert staying(found) == ["train/dog/mid.png"] and len(found.conflicts) == 1
    assert staying(found, found.dataset.is_test) == ["test/dog/small.png"] and found.across_splits == 1
    is_big = np.array([name.endswith("big.png") for name in found.dataset.images])
    assert staying(found, is_big, found.dataset.is_test) == ["train/cat/big.png"]
    twins = [saved(image, "PNG", compress_level=level) for level in (1, 9)]
    kept = set()
    for root, names in ((tmp_path / "one", ["a.png", "b.png"]), (tmp_path / "other", ["b.png", "a.png"])):
        kept.add((root / staying(found_in(root, dict(zip(names, twins, strict=True))))[0]).read_bytes())
    assert len(kept) == 1


@pytest.mark.parametrize(
    ("labels", "agree"),
    [
        ("1 0.702 0.598 0.2 0.203\n0 0.25 0.25 0.101 0.2", True),
        ("0 0.25 0.25 0.1 0.2\n0 0.7 0.6 0.2 0.2", False),
        ("0 0.25 0.25 0.1 0.2\n1 0.75 0.6 0.2 0.2", False),
        ("0 0.25 0.25 0.1 0.2", False),
        ("", False),
    ],
)
def test_boxes_agree_but_for_order_and_rounding(tmp_path, labels, agree):
    files = {"images/a.png": photo(9, SIZE), "images/b.png": photo(9, SIZE).resize((160, 120))}
    found = found_in(
        tmp_path, files | {"labels/a.txt": "0 0.25 0.25 0.1 0.2\n1 0.7 0.6 0.2 0.2", "labels/b.txt": labels}
    )
    assert (len(found.sets), not found.conflicts, staying(found)) == (1, agree, ["images/a.png"])


@pytest.mark.parametrize(("left", "agree"), [(41, True), (140, False)])
def test_masks_agree_but_for_rescaling(tmp_path, left, agree):
    def mask(left):
        ImageDraw.Draw(image := Image.new("L", SIZE)).ellipse((left, 50, left + 90, 150), 255)
        return image

    files = {"images/a.png": photo(10, SIZE), "images/b.png": photo(10, SIZE).resize((160, 120))}
    masks = {"masks/a.png": mask(41), "masks/b.png": mask(left).resize((160, 120), Image.Resampling.NEAREST)}
    found = found_in(tmp_path, files | masks)
    assert (found.dataset.task, len(found.sets), not found.conflicts) == ("segment", 1, agree)


def test_a_second_search_decodes_nothing(tmp_path, own_cache):
    dataset = sasp_core.read_dataset(write(tmp_path, {"a.jpg": 11, "b.png": 11}))
    first, second = [], []
    for stages in (first, second):
        assert len(find_duplicates(dataset, lambda stage, *_, stages=stages: stages.append(stage)).sets) == 1
    assert "Comparing copies" in first and not second


def test_files_that_are_damaged_or_gone_are_named(tmp_path):
    whole = saved(photo(12), "PNG")
    dataset = sasp_core.read_dataset(
        write(tmp_path, {"a.png": whole, "bad.png": whole[:200] + bytes(900) + whole[1100:], "x.jpg": 13, "y.jpg": 14})
    )
    for name in ("x.jpg", "y.jpg"):
        (tmp_path / name).unlink()
    found = find_duplicates(dataset)
    assert not found.sets and found.summary()["not_compared"] == ["./bad.png", "./x.jpg", "./y.jpg"]


@pytest.mark.parametrize("name", ["truth/mri_lgg/data", "truth/gtsrb/data", "bccd", "media/videos", "media/nifti"])
def test_real_relatives_are_not_copies(data, name):
    assert not sasp_core.duplicates(data / name).sets


def test_real_copies_are_found(data, tmp_path):
    for file in sorted((data / "bccd").rglob("*.jpg"))[:10]:
        shutil.copy(file, tmp_path)
        Image.open(file).resize((320, 240)).save(tmp_path / f"{file.stem}-small.jpg", quality=70)
    assert [len({name[:16] for name in names}) for names in sets_of(sasp_core.duplicates(tmp_path))] == [1] * 10


def test_a_jpeg_whose_reduced_decoding_is_padded_is_found(tmp_path):
    ImageDraw.Draw(image := photo(15, (384, 289))).rectangle((0, 0, 384, 270), "black")
    ImageDraw.Draw(image).rectangle((0, 271, 200, 289), "white")
    assert len(found_in(tmp_path, {"a.jpg": image, "b.png": image.resize((192, 144))}).sets) == 1
