"""What names, columns and EXIF tags show is in force with no option, in the audit and in the split."""

import csv

import numpy as np
import pytest
from PIL import ExifTags, Image

from sasp_core import SaspError, audit, extend, read_dataset, split
from sasp_core.codes import Code
from sasp_core.dataset.structure.hints import read_hints
from tests.builders import own_vectors, photo, sasp, write


def tiny(names):
    return {name: photo(list(name.encode()), (24, 24)) for name in names}


def drift(rng, count, step=0.45):
    """Vectors that wander, as a video's do, but too fast for any to be similar."""
    vectors = [rng.standard_normal(64)]
    for _ in range(count - 1):
        vectors.append((1 - step) ** 0.5 * vectors[-1] + step**0.5 * rng.standard_normal(64))
    return vectors


def prepared(root, vector_of_name):
    write(root, tiny(vector_of_name))
    return own_vectors(root, [vector_of_name[name] for name in sorted(vector_of_name)]) | {"overlap": False}


def parted(made, key):
    """How many sets of images with one key lie in several folds."""
    folds = {}
    for image, fold in made.folds.items():
        folds.setdefault(key(image.rpartition("/")[2]), set()).add(fold)
    return sum(len(some - {"dropped"}) > 1 for some in folds.values())


@pytest.mark.parametrize(
    "pattern",
    [
        "rec{video}_{frame:06d}.png",
        "{video}-{frame}_jpg.rf.{frame}ab.png",
        "take {video} ({frame}).png",
        "v{video}_{frame}0.png",
    ],
)
def test_neighbouring_frames_stay_together_and_leak_when_parted(tmp_path, pattern):
    rng, vectors, place = np.random.default_rng(0), {}, {}
    for video in "abc":
        for frame, vector in enumerate(drift(rng, 60), 1):
            name = pattern.format(video=video, frame=frame)
            vectors[f"{rng.choice(['train', 'val'])}/{name}"], place[name] = vector, 1000 * ord(video) + frame
    options = prepared(root := tmp_path / "set", vectors)
    made = split(root, **options)
    fold, at = (
        made.partition.fold_of_image,
        np.array([place[image.rpartition("/")[2]] for image in made.dataset.images]),
    )
    is_parted = (fold[:, None] != fold) & (fold >= 0) & (fold[:, None] >= 0)
    assert np.abs(at[:, None] - at)[is_parted].min() > 2 and np.mean(fold < 0) <= 0.06 and made.imbalance < 0.1
    assert "Found and used as links: 3 sequences of frames. To turn this off: --no-hints." in made.record.notes
    assert audit(root, **options).summary["evidence"]["frame"] > 60 and not len(audit(root, made, overlap=False).leaks)
    assert not len(audit(root, hints=False, **options).leaks)
    assert "Leave out --no-hints" in split(root, hints=False, **options).warnings[0]


def test_bare_frame_numbers_are_cut_into_blocks(tmp_path):
    vectors = {f"{at:05d}.png": vector for at, vector in enumerate(drift(np.random.default_rng(0), 200))}
    made = split(root := tmp_path / "set", **prepared(root, vectors))
    fold = made.partition.fold_of_image
    assert np.count_nonzero(fold < 0) == 8 and np.count_nonzero(np.diff(fold[fold >= 0])) == 4
    assert Code.ONE_SCENE_CUT in [notice.code for notice in made.notices]


@pytest.mark.parametrize("subjects", [1, 10])
@pytest.mark.parametrize("seed", range(3))
def test_photos_that_are_only_numbered_are_no_frames_even_when_sorted_by_subject(tmp_path, subjects, seed):
    rng = np.random.default_rng(seed)
    vectors = np.repeat(rng.standard_normal((subjects, 64)), 300 // subjects, axis=0) + rng.standard_normal((300, 64))
    options = prepared(root := tmp_path / "set", {f"IMG_{at:04d}.png": vector for at, vector in enumerate(vectors)})
    assert split(root, **options).record.clusters == 300


def test_where_each_class_is_one_video_every_fold_gets_every_class(tmp_path):
    rng = np.random.default_rng(0)
    vectors = {f"{name}/{at:04d}.png": one for name in "abcde" for at, one in enumerate(drift(rng, 80))}
    made = split(root := tmp_path / "set", **prepared(root, vectors))
    assert len({(image[2], fold) for image, fold in made.folds.items() if fold != "dropped"}) == 25
    assert made.imbalance < 0.12


@pytest.mark.parametrize("column", ["patient_id", "Subject ID", "lesion", "StudyInstanceUID"])
def test_a_column_that_names_individuals_is_a_group_and_one_that_names_places_is_not(tmp_path, column):
    names = [f"{'val' if at % 4 == 0 else 'train'}/{at // 4:02d}{'abcd'[at % 4]}.png" for at in range(60)]
    rows = [f"{name},p{at // 4},site{at % 3},{30 + at % 2}" for at, name in enumerate(names)]
    root = write(tmp_path / "set", tiny(names) | {"meta.csv": "\n".join([f"image,{column},source,patient_age", *rows])})
    options = own_vectors(root) | {"overlap": False}
    made = split(root, **options)
    assert parted(made, lambda name: name[:2]) == 0 and made.record.clusters == 15
    assert audit(root, **options).summary["evidence"]["group"] == 15
    assert parted(split(root, hints=False, **options), lambda name: name[:2]) > 10


@pytest.mark.parametrize(
    "pattern",
    [
        "{p}_{x}_{y}",
        "{p}_07_{X}_{Y}",
        "{p}-r{x}-c{y}",
        "{p}__1024__{X}___{Y}",
        "{p}_{X}_{Y}_{X}9_{Y}9",
        "{p}_tile{x}{y}",
    ],
)
def test_tiles_follow_their_parents_and_are_likely_leaks_but_no_proof(tmp_path, pattern):
    names = [
        f"{'val' if x == y else 'train'}/{pattern.format(p=parent, x=x, y=y, X=256 * x, Y=256 * y)}.png"
        for parent in ("alpha", "beta", "gamma", "delta")
        for x, y in np.ndindex(3, 3)
    ]
    root = write(tmp_path / "set", tiny(names))
    options = own_vectors(root) | {"overlap": False}
    assert parted(split(root, folds=4, **options), lambda name: name[0]) == 0
    found = audit(root, **options)
    assert (
        not len(found.leaks)
        and found.summary["likely"]["tile"] == 12
        and found.verdict[0].startswith("12 of 12 held-out images probably")
    )
    made = split(root, folds=5, **options)  # four parents cannot fill five folds, so as few as possible give way
    assert made.partition.sizes.min() >= 4 and 0 < parted(made, lambda name: name[0]) < 4
    assert made.status == "likely" and "tiles of one image" in made.warnings[0]


@pytest.mark.parametrize(
    "names",
    [
        [f"IMG_202301{day:02d}_1{day}{at:02d}05.png" for day in range(1, 6) for at in range(6)],
        [
            f"{camera}_{video:02d}_{frame:04d}.png"
            for camera in ("left", "right")
            for video in range(2)
            for frame in range(30)
        ],
        [f"{site}_2023-{month:02d}-{day:02d}.png" for site in "ns" for month in (5, 6, 7) for day in (1, 2, 3)],
    ],
)
def test_dates_and_frames_are_not_taken_for_tiles(tmp_path, names):
    assert (read_hints(read_dataset(write(tmp_path, tiny(names)))).parent_of_image < 0).all()


def taken(path, seed, when=None, where=None):
    exif = Image.Exif()
    if when:
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = when
    if where:
        exif.get_ifd(ExifTags.IFD.GPSInfo).update({1: "S", 2: (where[0], 0.0, 0.0), 3: "W", 4: (where[1], 0.0, 0.0)})
    path.parent.mkdir(parents=True, exist_ok=True)
    photo(seed, (24, 24)).save(path, exif=exif)


@pytest.mark.parametrize(("spread", "apart"), [(0.0002, 0.005), (0.004, 0.5)])
def test_photos_of_one_place_stay_in_one_fold(tmp_path, spread, apart):
    rng, root = np.random.default_rng(0), tmp_path / "set"
    for site, at in np.ndindex(6, 10):
        where = (np.array([30 + apart * site, 60]) + rng.uniform(-spread, spread, 2)).round(6).tolist()
        taken(
            root / f"{'val' if at < 2 else 'train'}/{site}{at}x.jpg",
            [site, at],
            f"2024:05:{at + 1:02d} 1{site}:00:00",
            where,
        )
    options = own_vectors(root)
    made = split(root, overlap=False, **options)
    assert parted(made, lambda name: name[0]) == 0 and made.record.clusters == 6
    done = sasp("audit", root, "--no-overlap", "--embeddings", options["embeddings"], "--out", tmp_path / "out")
    likely = list(csv.DictReader((tmp_path / "out/likely.csv").open()))
    assert (
        done.returncode == 1 and "6 places by EXIF" in done.stdout and {row["evidence"] for row in likely} == {"place"}
    )
    assert len(likely) == 12 and (tmp_path / "out/leaks.csv").read_text().count("\n") == 1


def test_bursts_stay_together_and_a_place_that_holds_everything_gives_way(tmp_path):
    root = tmp_path / "set"
    for burst, at in np.ndindex(10, 4):
        taken(root / f"{burst}{at}x.jpg", [burst, at], f"2024:05:01 10:{5 * burst:02d}:{2 * at:02d}", (30, 60))
    made = split(root, overlap=False, **own_vectors(root))
    assert parted(made, lambda name: name[0]) == 0 and made.partition.sizes.tolist() == [8] * 5


def test_new_images_follow_their_hints(tmp_path):
    def tiles(parents, side):
        write(root, tiny(f"{parent}_{x}_{y}.png" for parent in parents for x, y in np.ndindex(side, side)))
        return own_vectors(root) | {"overlap": False}

    root = tmp_path / "set"
    old = split(root, folds=3, **tiles("abcdef", 2))
    tiles("abcdefgh", 3)
    new = extend(old).split
    assert parted(new, lambda name: name[0]) == 0 and "dropped" not in new.folds.values()


def test_videos_whose_numbers_restart_in_each_folder_are_not_one(tmp_path):
    rng = np.random.default_rng(0)
    vectors = {f"{part}/frame_{at:03d}.png": one for part in ("train", "val") for at, one in enumerate(drift(rng, 60))}
    found = audit(root := tmp_path / "set", **prepared(root, vectors))
    assert not len(found.leaks) and "2 sequences of frames" in found.notes[0]


@pytest.mark.parametrize("shots", [3, 5, 10, 15])
def test_a_few_numbered_shots_of_each_subject_do_not_link_the_subjects(tmp_path, shots):
    rng, subject = np.random.default_rng(shots), np.arange(210) // shots
    vectors = rng.standard_normal((210, 64))[subject] + 0.5 * rng.standard_normal((210, 64))
    names = [f"{'val' if one % 4 == 0 else 'train'}/IMG_{at:04d}.png" for at, one in enumerate(subject)]
    root = tmp_path / "set"
    assert len(audit(root, **prepared(root, dict(zip(names, vectors, strict=True)))).leaks) <= 2


def test_a_hint_that_is_the_class_is_not_in_force(tmp_path):
    root = write(tmp_path / "set", tiny(f"{name}/{name}_crop_{at}.png" for name in "abcde" for at in range(10)))
    assert split(root, overlap=False, **own_vectors(root)).imbalance == 0


def test_visits_and_unknown_patients_join_nobody_and_a_refusal_names_the_column(tmp_path):
    names = [f"{at:02d}x.png" for at in range(60)]
    rows = [f"{name},{'unknown' if at >= 24 else at // 6},{at % 6}" for at, name in enumerate(names)]
    root = write(tmp_path / "set", tiny(names) | {"meta.csv": "\n".join(["image,patient_id,study_id", *rows])})
    options = own_vectors(root) | {"overlap": False}
    assert split(root, **options).record.clusters == 4 + 36
    with pytest.raises(SaspError, match=r"column patient_id.*--no-hints"):
        split(root, folds=50, **options)


def test_a_patients_slices_are_never_cut_unasked(tmp_path):
    rng = np.random.default_rng(0)
    vectors = {f"{patient}_{at:03d}.png": one for patient in "abcd" for at, one in enumerate(drift(rng, 30))}
    table = "\n".join(["image,patient", *(f"{name},{name[0]}" for name in vectors)])
    options = prepared(root := write(tmp_path / "set", {"meta.csv": table}), vectors)
    with pytest.raises(SaspError, match="4 groups cannot fill 5 folds"):
        split(root, **options)


@pytest.mark.parametrize("pattern", ["p{p}/tile_{x}_{y}.png", "p{p}x_{p}{x}00_{p}{y}00.png"])
def test_tiles_are_found_by_their_folder_and_at_any_offset(tmp_path, pattern):
    names = [pattern.format(p=p, x=x, y=y) for p, x, y in np.ndindex(4, 3, 3)]
    dataset = read_dataset(write(tmp_path, tiny(names)), format="unlabelled")
    assert np.bincount(read_hints(dataset).parent_of_image).tolist() == [9] * 4


@pytest.mark.parametrize("seed", range(3))
def test_renaming_videos_that_must_be_cut_moves_no_frame(tmp_path, seed):
    rng = np.random.default_rng(seed)
    videos = [drift(rng, length) for length in (31, 25, 40)]
    found = []
    for names in ("abc", "zyx"):
        frames = {
            f"{name}_{at:03d}.png": (video, at) for video, name in enumerate(names) for at in range(len(videos[video]))
        }
        root = write(tmp_path / names, {name: photo(list(place), (24, 24)) for name, place in frames.items()})
        vectors = [videos[frames[name][0]][frames[name][1]] for name in sorted(frames)]
        made = split(root, overlap=False, **own_vectors(root, vectors))
        found.append({frames[image[2:]]: fold for image, fold in made.folds.items()})
    assert made.record.cut and found[0] == found[1]
