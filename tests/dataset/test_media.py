"""Videos, DICOM and NIfTI."""

import io
import json
import random
import re
import shutil
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
import pyarrow
import pyarrow.parquet
import pydicom
import pytest
from PIL import Image
from pydicom import uid

import sasp_core
from sasp_core import read_dataset
from sasp_core.codes import Code
from sasp_core.dataset.files import members
from sasp_core.dataset.files.members import read_picture
from sasp_core.errors import SaspError
from sasp_core.features.decode import decode
from sasp_core.storage import cache
from tests.builders import mask, own_vectors, photo, reasons, sasp, snapshot, write
from tests.containers import archive, dicom, encoded, grey, nifti, pan, scan, video


def pixels(dataset, row=0):
    return np.asarray(Image.open(io.BytesIO(read_picture(dataset.paths[row])))).astype(float)


def quick(root, out=None, **options):
    return sasp_core.split(root, out, overlap=False, **own_vectors(root), **options)


def folds_of_file(split):
    found = defaultdict(set)
    for image, fold in zip(split.dataset.images, split.partition.fold_of_image.tolist(), strict=True):
        found[image[2:].partition("#")[0]].add(fold)
    return found


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp4", "libx264"), ("a.AVI", "mpeg4"), ("a.mov", "mpeg4"), ("a.mkv", "libx264")]
)
def test_frames_are_sampled_at_the_rate_and_go_by_their_numbers(tmp_path, name, codec):
    file = video(tmp_path / name, frames := pan(0, 30), codec=codec)
    usual, fast = read_dataset(file), read_dataset(file, frame_rate="2,5")
    assert set(usual.images) == {f"./{name}#{at}" for at in range(0, 30, 5)}
    assert set(fast.images) == {f"./{name}#{at}" for at in range(0, 30, 4)}
    for dataset in (usual, fast):  # the cache now holds only the frames of the second
        for row, image in enumerate(dataset.images):
            errors = [np.abs(pixels(dataset, row) - frame).mean() for frame in frames]
            assert np.argmin(errors) == int(image.partition("#")[2])
    assert not usual.problems


def test_a_film_is_turned_upright_and_its_blank_frames_are_passed_over(tmp_path):
    frames = [np.zeros((120, 160, 3), np.uint8)] * 5 + pan(0, 5)
    found = read_dataset(video(tmp_path / "a.mp4", frames, rotation=-90))
    assert (found.images, found.sizes.tolist()) == (("./a.mp4#5",), [[120, 160]])
    assert np.abs(pixels(found) - np.rot90(frames[5], -1)).mean() < 6


@pytest.mark.parametrize("name", ["a.avi", "a.mkv", "a.mp4"])
def test_a_video_whose_title_is_not_utf_8_is_read(tmp_path, name):
    file = video(tmp_path / name, pan(0, 10), title="Cafe Noel")
    assert b"Cafe Noel" in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(b"Cafe Noel", "Café Noël".encode("latin-1")))
    found = read_dataset(file)
    assert (len(found), found.problems) == (2, ())


def test_a_video_is_decoded_once_for_a_split_its_audit_and_its_export(tmp_path, monkeypatch, own_cache):
    for at in range(5):
        video(tmp_path / "set" / f"{at}x.mp4", pan(at, 20))
    before, opened, real = snapshot(tmp_path / "set"), [], av.open
    monkeypatch.setattr(
        av, "open", lambda file, *more, **options: opened.append(file.name) or real(file, *more, **options)
    )
    split = sasp_core.split(tmp_path / "set", tmp_path / "split")
    assert sasp_core.audit(tmp_path / "set", split, out=tmp_path / "audit").status == "none_found"
    assert "which videos or volumes show one person" in " ".join(split.record.not_checked)
    fold = sasp_core.export_split(split, "folders", tmp_path / "export").folders[0]
    assert sorted(path.name[2:] for path in (fold / "val").iterdir()) == [f"_{at:06}.jpg" for at in (0, 5, 10, 15)]
    assert len(opened) == len(set(opened)) == 5
    assert snapshot(tmp_path / "set") == before


def test_a_video_is_a_group_that_tables_may_name_and_that_can_be_exported_whole(tmp_path):
    root = tmp_path / "set"
    for at in range(6):
        video(root / "videos" / f"{at}x.mp4", pan(at, 10 + 5 * (at % 2)))
    write(
        root,
        {
            "labels.csv": "video;label\n"
            + "".join(f"{at}x{'.mp4' * (at > 2)};{('sit', 'run')[at % 2]}\n" for at in range(6))
        },
    )
    split = quick(root, folds=3, hints=False)
    assert split.dataset.summary()["classes"] == {"run": 9, "sit": 6}
    assert all(len(folds) == 1 for folds in folds_of_file(split).values())
    fold = sasp_core.export_split(split, "originals", tmp_path / "out").folders[0]
    assert {path.resolve() for path in fold.glob("*/videos/*")} == set(root.glob("videos/*"))
    assert read_dataset(fold).summary() == split.dataset.summary() | {"splits": {"train": 10, "val": 5}}

    write(tmp_path, {"groups.csv": "file,group\n" + "".join(f"{at}x.mp4,g{at // 3}\n" for at in range(6))})
    assert (
        len(
            {
                frozenset(some)
                for some in list(folds_of_file(quick(root, folds=2, groups=tmp_path / "groups.csv")).values())[:3]
            }
        )
        == 1
    )
    rows = "".join(f"{at}x.mp4,train\n" for at in range(5)) + "5x.mp4#0,train\n5x.mp4#5,dropped\nvideos/5x.mp4#10,val\n"
    write(tmp_path, {"folds.csv": f"image,fold\n{rows}"})
    assert sasp_core.audit(root, tmp_path / "folds.csv", overlap=False, **own_vectors(root)).status == "leaks"


@pytest.mark.parametrize("count", [1, 3])
def test_videos_too_few_for_the_folds_are_cut_in_time_with_a_gap(tmp_path, count):
    for at in range(count):
        video(tmp_path / "set" / f"{at}x.mp4", pan(at, 180 // count, step=40), rate=2)
    split = sasp_core.split(tmp_path / "set", tmp_path / "split")
    assert split.partition.sizes.min() > 20
    assert Code.VIDEOS_CUT in [one.code for one in split.record.findings]
    assert sasp_core.audit(tmp_path / "set", tmp_path / "split").status == "none_found"
    fold_of = dict(zip(split.dataset.images, split.partition.fold_of_image.tolist(), strict=True))
    for at, number, step in np.ndindex(count, 180 // count - 3, 4):  # frames three apart still share pixels
        pair = [fold_of[f"./{at}x.mp4#{one}"] for one in (number, number + step)]
        assert pair[0] == pair[1] or min(pair) < 0
    with pytest.raises(SaspError, match="whole files would leak"):
        sasp_core.export_split(split, "originals", tmp_path / "out")
    if count > 1:
        assert all(len(some) == 1 for some in folds_of_file(sasp_core.split(tmp_path / "set", folds=3)).values())


def test_clips_of_one_pan_stay_together_and_new_videos_extend_a_split(tmp_path):
    root = tmp_path / "set"
    for at, clip in np.ndindex(6, 2):
        video(root / f"{'qwertz'[at] if clip else 'asdfgh'[at]}.mp4", pan(at, 40)[20 * clip : 20 * clip + 20])
    late = [(root / name).rename(tmp_path / name) for name in ("q.mp4", "w.mp4")]
    before = folds_of_file(sasp_core.split(root, tmp_path / "split", folds=3))
    for file in late:
        shutil.move(file, root)
    after = folds_of_file(sasp_core.extend(tmp_path / "split").split)
    assert before.items() < after.items()
    assert [after[f"{name}.mp4"] - {-1} for name in "qwertz"] == [after[f"{name}.mp4"] for name in "asdfgh"]


def test_damaged_videos_are_listed_and_a_playlist_opens_nothing(tmp_path):
    whole = video(tmp_path / "set" / "a.mkv", pan(0, 60))
    playlist = f"ffconcat version 1.0\nfile {whole.name}\n"
    write(whole.parent, {"b.mkv": whole.read_bytes()[: whole.stat().st_size // 2], "c.mp4": b"", "d.avi": playlist})
    found = read_dataset(whole.parent)
    assert "./b.mkv#5" in found.images
    assert [one.file for one in found.problems] == ["./b.mkv", "./c.mp4", "./d.avi"]
    assert found.unread == ("./c.mp4", "./d.avi")
    assert "cut short" in reasons(found)


RAMP = np.tile(np.arange(0, 2000, 10, dtype=np.uint16), (40, 1))
WINDOW = {"RescaleSlope": 1, "RescaleIntercept": -1000, "WindowCenter": [0, 500], "WindowWidth": [400, 9]}


@pytest.mark.parametrize("syntax", [None, uid.RLELossless, uid.JPEG2000Lossless])
@pytest.mark.parametrize("is_negative", [False, True])
def test_dicom_is_shown_with_its_rescale_and_window(tmp_path, syntax, is_negative):
    kind = "MONOCHROME1" if is_negative else "MONOCHROME2"
    shown = pixels(read_dataset(dicom(tmp_path / "IM0001", RAMP, syntax, PhotometricInterpretation=kind, **WINDOW)))
    wanted = np.clip((RAMP - 800.0) / 400, 0, 1) * 255
    assert np.abs(shown - (255 - wanted if is_negative else wanted)).max() < 1.5


def test_dicom_s_frames_are_pictures_with_windows_of_their_own(tmp_path):
    groups = [pydicom.Dataset() for _ in range(3)]
    for at, group in enumerate(groups):
        group.FrameVOILUTSequence = [pydicom.Dataset()]
        group.FrameVOILUTSequence[0].update({"WindowCenter": 500 * at + 200, "WindowWidth": 100})
    file = dicom(tmp_path / "a.dcm", np.stack([RAMP] * 3), uid.RLELossless, PerFrameFunctionalGroupsSequence=groups)
    found = read_dataset(file)
    assert found.images == ("./a.dcm#0", "./a.dcm#1", "./a.dcm#2")
    assert [int((pixels(found, row)[0] < 127).sum()) for row in range(3)] == [20, 70, 120]


@pytest.mark.parametrize(
    "name",
    [
        *("MR_small_jpeg_ls_lossless", "MR_small_jp2klossless", "MR_small_bigendian", "MR_small_implicit", "image_dfl"),
        *(
            "SC_rgb_jpeg_gdcm",
            "SC_rgb_jpeg_dcmtk",
            "JPGExtended",
            "SC_rgb_rle_16bit_2frame",
            "examples_palette",
            "CT_small",
        ),
    ],
)
def test_pydicom_s_own_files_are_shown(name):
    found = read_dataset(Path(pydicom.__file__).parent / "data" / "test_files" / f"{name}.dcm")
    picture = decode(read_picture(found.paths[-1]))
    assert list(picture.size) == found.sizes[-1].tolist()
    assert np.ptp(picture) > 150


def test_patients_are_groups_and_their_names_and_birth_dates_go_nowhere(tmp_path):
    root = tmp_path / "set"
    for patient, at in np.ndindex(6, 3):
        name, born = f"Quill{'abcdef'[patient]}^Ottoline", f"195{patient}0412"
        id = ["", "ANONYMOUS", name.upper(), f"X{born}", "1004", "1005"][patient]
        fields = {
            "PatientID": id,
            "PatientName": name,
            "PatientBirthDate": born,
            "InstitutionName": f"Ward {patient % 2}",
        }
        dicom(
            root / ("train", "val")[at // 2] / f"{(7 * patient + 13 * at) % 41}x.dcm",
            grey([patient, at]),
            SeriesInstanceUID=uid.generate_uid(),
            **fields,
        )
    assert {"patient", "study", "series", "institution"} <= read_dataset(root).metadata.keys()
    said = [
        sasp("audit", root, "--out", tmp_path / "out" / "audit"),
        sasp("split", root, "--folds", 3, "--out", tmp_path / "out" / "split"),
        sasp("inspect", root),
    ]
    assert [one.returncode for one in said] == [1, 0, 0]
    assert json.loads((tmp_path / "out" / "audit" / "audit.json").read_text())["leaks"] == 6
    split = sasp_core.read_split(tmp_path / "out" / "split")
    assert len(set(zip(split.dataset.metadata["patient"], split.partition.fold_of_image, strict=True))) == 6
    texts = [one.stdout + one.stderr for one in said] + [path.read_text() for path in (tmp_path / "out").rglob("*.*")]
    assert not [text[:80] for text in texts if re.search("quill|ottoline|195.0412", text, re.IGNORECASE)]
    assert sasp_core.audit(root / "val", against=root / "train").status == "leaks"
    fold = sasp_core.export_split(split, "originals", tmp_path / "whole").folders[0]
    assert {path.resolve() for path in fold.glob("*/*")} == set(root.glob("*/*"))


def test_folders_of_patients_are_no_classes_and_folders_of_findings_are(tmp_path):
    for patient, at in np.ndindex(4, 2):
        dicom(
            tmp_path / "a" / f"Q0{patient}7" / ("axial", "coronal")[at] / "1.dcm",
            grey([patient, at]),
            PatientID=f"7{patient}",
        )
        dicom(
            tmp_path / "b" / ("ill", "well")[patient % 2] / f"{patient}-{at}.dcm",
            grey([patient, at]),
            PatientID=f"7{patient}",
        )
    write(tmp_path / "b", {"ill/broken.dcm": b"nothing of the kind"})
    assert read_dataset(tmp_path / "a").task == "unlabelled"
    assert (found := read_dataset(tmp_path / "b")).summary()["classes"] == {"ill": 4, "well": 4}
    assert found.unread == ("./ill/broken.dcm",)


def test_dicom_without_a_window_keeps_its_levels_in_an_export(tmp_path):
    for at in range(4):
        dicom(
            tmp_path / "set" / ("cold", "hot")[at % 2] / f"{at}.dcm",
            grey(at).astype(np.uint16) + (3000, 40_000)[at % 2],
            PatientID=f"7{at}",
        )
    fold = sasp_core.export_split(quick(tmp_path / "set", folds=2), "yolo", tmp_path / "out").folders[0]
    cold, hot = (np.mean(Image.open(next(fold.glob(f"val/{name}/*")))) for name in ("cold", "hot"))
    assert cold < 10 < 245 < hot


def test_a_volume_gives_upright_slices_with_square_pixels_and_no_blank_ones(tmp_path):
    values = np.zeros((40, 20, 64, 3), np.float32)
    values[:, 10:, 8:, 0] = np.arange(1, 57) + 0.5  # bright at the front
    values[0, 0, 30, 0] = np.nan
    found = read_dataset(nifti(tmp_path / "a.nii.gz", values, (1, 3, 1)))
    assert set(found.images) == {f"./a.nii.gz#{at}" for at in range(14, 64, 4)}
    shown = pixels(found, found.row_of_image["./a.nii.gz#62"])
    assert (shown.shape, shown[:25].min(), shown[35:].max()) == ((60, 40), 255, 0)


def test_bids_subjects_are_groups_and_their_table_gives_classes(tmp_path):
    root = tmp_path / "set"
    for subject, session in np.ndindex(4, 2):
        nifti(
            root / f"sub-0{subject}/ses-{session}/anat/sub-0{subject}_ses-{session}_T1w.nii", scan([subject, session])
        )
    nifti(root / "derivatives/sub-00/sub-00_mask.nii.gz", np.ones((64, 48, 4), np.uint8))
    assert read_dataset(root).task == "unlabelled"
    write(
        root,
        {
            "participants.tsv": "participant_id\tdiagnosis\n"
            + "".join(f"sub-0{at}\t{('ill', 'well')[at % 2]}\n" for at in range(4))
        },
    )
    split = quick(root, folds=2)
    assert split.dataset.summary()["classes"] == {"ill": 16, "well": 16}
    assert len({(file[:6], *folds) for file, folds in folds_of_file(split).items()}) == 4


def test_nnunet_gives_cases_masks_and_a_test_set(tmp_path):
    root, labels = tmp_path / "set", np.zeros((64, 48, 4), np.uint8)
    labels[10:30, 10:30, :2], labels[40:50, 10:30, 1] = 1, 2
    for case, channel in np.ndindex(5, 2):
        nifti(root / f"images{'Tr' if case else 'Ts'}/liver_{case:03}_{channel:04}.nii.gz", scan([case, channel]))
    for case in range(1, 5):
        nifti(root / f"labelsTr/liver_{case:03}.nii.gz", labels)
    write(
        root,
        {
            "dataset.json": {
                "channel_names": {"0": "T1", "1": "T2"},
                "labels": {"background": 0, "liver": 1, "tumour": 2},
            }
        },
    )
    split = quick(root, folds=2)
    summary = split.dataset.summary()
    assert (summary["classes"], summary["splits"]) == ({"liver": 16, "tumour": 8}, {"train": 32, "test": 8})
    assert len(summary["problems"]) == 1  # the test set has no labels
    assert len({(file[9:18], *folds) for file, folds in folds_of_file(split).items()}) == 5
    slices, whole = (sasp_core.export_split(split, one, tmp_path / one).folders[0] for one in ("folders", "originals"))
    assert np.unique(Image.open(next(slices.glob("masks/val/*_000001.png")))).tolist() == [0, 1, 2]
    assert [len(list(whole.glob(f"val/{name}/*"))) for name in ("imagesTr", "labelsTr")] == [4, 2]


def test_no_cut_divides_a_volume(tmp_path):
    for at in range(4):
        nifti(tmp_path / "set" / f"{at}x.nii.gz", scan(at, 4 if at else 16))
    assert all(len(some) == 1 for some in folds_of_file(quick(tmp_path / "set", folds=3, cut="graph")).values())


@pytest.mark.filterwarnings("ignore:::pydicom")
def test_a_damaged_container_of_any_kind_is_a_problem_or_a_clear_error(tmp_path):
    (sound := tmp_path / "sound").mkdir()
    pyarrow.parquet.write_table(pyarrow.table({"image": [encoded(0)], "label": [1]}), sound / "a.parquet")
    np.savez(sound / "a.npz", images=np.stack([grey(0, (16, 16))] * 2), labels=[0, 1])
    video(sound / "a.mp4", pan(0, 6, (32, 32)))
    dicom(sound / "a.dcm", grey(0, (16, 16)), PatientID="1", **WINDOW)
    for name in ("a.nii", "a.nii.gz"):
        nifti(sound / name, scan(0)[:8, :8])
    for name in ("a.zip", "a.tar", "a.tar.gz"):
        archive(sound / name, {"a.jpg": encoded(photo(0, (16, 16))), "a.cls": b"1"})
    rng = random.Random(0)
    for at, file in enumerate(sorted(sound.iterdir()) * 25):
        data = bytearray(file.read_bytes())
        for _ in range(rng.randint(1, 4)):
            data[rng.randrange(min(len(data), rng.choice([400, 10**6])))] = rng.randrange(256)
        root = write(
            tmp_path / str(at),
            {file.name: bytes(data[: rng.choice([None, None, rng.randrange(len(data))])]), "b.png": 0},
        )
        with suppress(SaspError):
            found = read_dataset(root)
            assert len(found) > 1 or found.problems or file.suffix in (".npz", ".parquet")
            assert sasp_core.split(found, folds=2, overlap=False, **own_vectors(root)).dataset.images == found.images


def test_frames_follow_their_times_and_an_earlier_rate_stays_in_the_cache(tmp_path, monkeypatch):
    with av.open(tmp_path / "a.mkv", "w") as container:
        stream = container.add_stream("mpeg4", 30, width=160, height=120)
        for at, pixels in enumerate(pan(0, 20)):  # a second apart
            (frame := av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels))).pts = 30 * at
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    usual, slow = read_dataset(tmp_path), read_dataset(tmp_path, frame_rate=0.25)
    assert (len(usual), len(slow), usual.problems) == (20, 5, ())
    monkeypatch.setattr(av, "open", None)
    assert all(map(read_picture, usual.paths))


def test_a_frame_that_the_cache_has_lost_is_sought_in_its_video(tmp_path, own_cache):
    found = read_dataset(video(tmp_path / "a.mp4", pan(0, 30), codec="libx264"), frame_rate=10)
    before = list(map(read_picture, found.paths))
    members._opened.cache_clear()
    cache.clear()
    assert list(map(read_picture, found.paths)) == before


def test_one_long_video_among_short_ones_is_cut_and_they_stay_whole(tmp_path):
    for at in range(7):
        video(tmp_path / "set" / f"{at}x.mp4", pan(at, 2 if at else 100, step=40), rate=2)
    assert [len(some) > 1 for some in folds_of_file(quick(tmp_path / "set")).values()] == [True] + [False] * 6


@pytest.mark.parametrize(
    ("table", "classes", "splits"),
    [
        ({"a.csv": "label,youtube_id,time_start\nsit,id0,4\nrun,id1,4\n"}, {"run": 2, "sit": 2}, {}),
        (
            {
                "a.csv": "video,frame,label\n"
                + "".join(f"id{at % 2}_000004_000014,{at // 2},{'sit' if at < 4 else 'run'}\n" for at in range(20))
            },
            {"run": 2, "sit": 2},
            {},
        ),
        (
            {"lists/trainlist01.txt": "id0_000004_000014.mp4", "lists/testlist01.txt": "id1_000004_000014.mp4"},
            {},
            {"train": 2, "test": 2},
        ),
    ],
)
def test_tables_and_lists_name_videos_as_public_datasets_do(tmp_path, table, classes, splits):
    for at in range(2):
        video(tmp_path / f"id{at}_000004_000014.mp4", pan(at, 10))
    summary = read_dataset(write(tmp_path, table)).summary()
    assert (summary["classes"], summary["splits"]) == (classes, splits)


def test_dicom_takes_masks_and_a_table_by_the_patient_s_id(tmp_path):
    for at in range(12):
        dicom(tmp_path / "images" / f"s{at}x.dcm", grey(at), PatientID=f"70{at // 2}", RescaleSlope=None)
    write(tmp_path, {f"masks/s{at}x.png": mask([1, 2], at) for at in range(12)})
    write(
        tmp_path,
        {"labels.csv": "PatientID,label\n" + "".join(f"70{at},{('ill', 'well')[at % 2]}\n" for at in range(6))},
    )
    found = read_dataset(tmp_path)
    assert (len(found), len(found.masks), found.summary()["classes"]) == (12, 12, {"ill": 6, "well": 6})
    assert pixels(found).std() > 10


@pytest.mark.parametrize("name", ["lung_mask/{case}.nii", "ground_truth/{case}.nii.gz", "scans/{case}_lesion.nii"])
def test_a_mask_is_told_by_its_values_and_its_smallest_lesion_is_sampled(tmp_path, name):
    labels = np.zeros((64, 48, 100), np.uint8)
    labels[5:9, 5:9, 40:60], labels[20:22, 20:22, 1] = 1, 2
    for case in ("ax", "bx"):
        nifti(tmp_path / "scans" / f"{case}.nii", scan(ord(case[0]), 100))
        nifti(tmp_path / name.format(case=case), labels)
    found = read_dataset(tmp_path)
    assert (len(found), found.summary()["classes"], found.problems) == (34, {"1": 8, "2": 2}, ())
    assert (
        np.corrcoef(pixels(found, found.row_of_image["./scans/ax.nii#1"])[::-1].T.ravel(), scan(97, 2)[..., 1].ravel())[
            0, 1
        ]
        > 0.95
    )


@pytest.mark.parametrize(
    ("name", "is_a_case"),
    [
        ("{word}/t{k}.nii", True),
        ("p{at}/{word}{k}.nii", True),
        ("002_S_04{at}0/I{at}{k}77/{word}{k}.nii", True),
        ("{word}.npz", True),
        ("grade{at}/{word}{k}.nii", False),
        ("{word}/{k}.nii", False),
    ],
)
def test_a_folder_of_one_case_s_volumes_is_a_group_and_no_class(tmp_path, name, is_a_case):
    for at, k in np.ndindex(5, 2):
        path = tmp_path / "set" / name.format(word=("anna", "bert", "cleo", "dev", "eli")[at], at=at, k=k)
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(path, imgs=scan([at, k]).T.repeat(3, axis=0)) if path.suffix == ".npz" else nifti(path, scan([at, k]))
    found = read_dataset(tmp_path / "set")
    assert (len(set(found.metadata.get("case", ()))), len(found.class_names)) == ((5, 0) if is_a_case else (0, 5))
