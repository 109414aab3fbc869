"""Ids in names and folders are likely links, and counters, dates, attributes and classes are not."""

import csv
import hashlib
import re
import uuid
from pathlib import Path

import numpy as np
import pytest

from sasp_core import audit, extend, split
from sasp_core.dataset.files.footprints import NOWHERE
from sasp_core.dataset.files.places import UNKNOWN
from sasp_core.dataset.labels import Classes
from sasp_core.dataset.model import Dataset
from sasp_core.dataset.structure.frames import Frames
from sasp_core.dataset.structure.hints import read_hints
from sasp_core.dataset.structure.holders import read_holders
from sasp_core.links.named import described, names_in_force
from sasp_core.search.components import in_order
from tests.builders import sasp, tiny
from tests.links.test_hints import drift

CLASSES = ("cat", "dog", "CNV", "DME", "0", "1", "Biking", "Rowing", "n01440764", "n02102040")


def token(*seed, length=8):
    return hashlib.sha256(repr(seed).encode()).hexdigest()[:length]


def draw(below, *seed):
    return int(token(*seed), 16) % below


def letters(*seed, length=11, alphabet="abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"):
    return "".join(alphabet[draw(len(alphabet), at, *seed)] for at in range(length))


def somebody(*seed):
    return letters(*seed, length=6, alphabet="bdgklmnaeiou")


def pet(number):
    return ("cat", "dog")[number % 2]


def day(number):
    return f"2023{number % 12 + 1:02}{number % 28 + 1:02}"


def clock(*seed):
    return f"{draw(24, 1, seed):02}{draw(60, 2, seed):02}{draw(60, 3, seed):02}"


def listed(names, class_of=None):
    """A dataset without files. An image's class is a folder that is one of `CLASSES`, unless it is given."""
    names = sorted(names)
    class_of = class_of or (lambda name: next((part for part in name.split("/")[:-1] if part in CLASSES), ""))
    classes = sorted(set(map(class_of, names)) - {""})
    pairs = [(row, classes.index(class_of(name))) for row, name in enumerate(names) if class_of(name)]
    labels = {"labels": Classes(*np.array(pairs, np.int32).T.copy())} if pairs else {}
    images, count = tuple(f"./{name}.jpg" for name in names), len(names)
    headers = (np.tile(one, (count, 1)) for one in ((1, 1), UNKNOWN, NOWHERE))
    return Dataset(Path(), "", images, *headers, tuple(classes), **labels)


def in_force(dataset, vectors=None):
    """Under these vectors or unrelated ones, with the tiles that were found."""
    count, hints = len(dataset), read_hints(dataset)
    vectors = np.random.default_rng(0).standard_normal((count, 32)) if vectors is None else vectors
    vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)
    frames = Frames(np.full(count, -1, np.int32), np.full(count, -1))
    return names_in_force(
        dataset, hints, read_holders(dataset), frames, vectors, np.random.default_rng(0).permutation(count)
    ), hints


def sets_of(keys):
    return in_order(np.where(keys >= 0, keys, keys.max() + 1 + np.arange(len(keys)))).tolist()


def are_found(set_of_name, vectors=None):
    """By name, or else as tiles."""
    names, hints = in_force(listed(set_of_name), vectors)
    keys = names.coarsest if names.coarsest.max() >= 0 else hints.parent_of_image
    return sets_of(keys) == sets_of(np.array([set_of_name[name] for name in sorted(set_of_name)]))


def written(scheme, sets=24, sizes=(2, 3, 5, 4)):
    """Name → set, for the `k`-th image of each set `p`."""
    return {scheme(p, k): p for p in range(sets) for k in range(sizes[p % len(sizes)])}


SETS = {
    "Kermany": lambda p, k: f"{pet(p)}/person{3 * p + 1}_{('bacteria', 'virus')[k % 2]}_{7 * p + k}",
    "Kermany, normal": lambda p, k: f"{pet(p)}/{'NORMAL2-' * (p > 15)}IM-{115 + 2 * p:04}-{k + 1:04}",
    "OCT": lambda p, k: "{0}/{0}-{1}-{2}".format(("CNV", "DME")[p % 2], draw(10**7, p), 3 * k + 1),
    "OCT, in two classes": lambda p, k: "{0}/{0}-{1}-{2}".format(("CNV", "DME")[k % 2], draw(10**7, p), k // 2),
    "CheXpert": lambda p, k: f"train/patient{p + 1:05}/study{k // 2 + 1}/view{k % 2 + 1}_frontal",
    "NIH": lambda p, k: f"images_{p // 9:03}/images/{p + 1:08}_{k:03}",
    "MIMIC": lambda p, k: f"files/p1{p % 2}/p1{p % 2}{draw(10**6, p):06}/s5{draw(10**7, p, k // 2)}/{token(p, k)}",
    "BIDS": lambda p, k: f"sub-{p + 1:02}_ses-{k + 1:02}_T1w",
    "BreakHis": lambda p, k: f"SOB_{('B_A', 'M_DC', 'B_F')[p % 3]}-14-{draw(30000, p)}{'AB' * (p % 2)}-{40 * k}-001",
    "BraTS": lambda p, k: f"BraTS20_Training_{p + 1:03}_{('flair', 't1', 't1ce', 't2', 'adc')[k]}",
    "BraTS, 2023": lambda p, k: f"BraTS-GLI-{3 * p:05}-000-t1c_{60 + k}",
    "Market-1501": lambda p, k: f"{5 * p + 2:04}_c{k + 1}s1_{draw(10**5, p, k):06}_0{k % 3}",
    "ETH-80": lambda p, k: f"{pet(p)}/{pet(p)}{p // 2 + 1}-{22 * k:03}-{45 * (k % 2):03}",
    "COIL": lambda p, k: f"obj{p + 1}__{5 * k}",
    "GTSRB": lambda p, k: f"{pet(p)}/{p // 2:05}_{k:05}",
    "malaria": lambda p, k: (
        f"{pet(k)}/C{39 + 3 * p}P{p}{('ThinF', 'N_ThinF')[p % 2]}_IMG_{day(p)}_{clock(p, k)}_cell_{k}"
    ),
    "TCGA": lambda p, k: f"TCGA-{('DU', 'FG', 'HT')[p % 3]}-{5000 + 37 * p}-01Z-00-DX{k + 1}",
    "UCF, in folders": lambda p, k: "{0}/v_{0}_g{1:02}_c0{2}/{3}".format(CLASSES[6 + p % 2], p // 2 + 1, k % 2, k),
    "VisDrone": lambda p, k: f"{7 * p:07}_{draw(9000, p, k):05}_d_{5 * p + k:07}",
    "videos": lambda p, k: f"video{p}_frame{30 * k}",
    "YouTube": lambda p, k: f"{letters(p)}_{k:03}",
    "times": lambda p, k: f"VID_{day(p)}_{clock(p)}_{k:04}",
    "hashes": lambda p, k: f"{token(p, length=12)}_{k}",
    "UUIDs": lambda p, k: f"{uuid.UUID(token(p, length=32))}_{token(p, k)}",
    "short numbers": lambda p, k: f"{p + 1}_{k + 1}",
    "letters": lambda p, k: f"{p + 1}{'abcde'[k]}",
    "mammograms": lambda p, k: f"P_{p:05}_{('LEFT_CC', 'LEFT_MLO', 'RIGHT_CC', 'RIGHT_MLO', 'LEFT_CC_1')[k]}",
    "eyes": lambda p, k: f"{pet(p + k)}/{p}_{('left', 'right')[k % 2]}{k // 2 or ''}",
    "augmented": lambda p, k: f"{pet(p)}/img{p // 2}{f'_aug{k}' * (k > 0)}",
    "augmented, before": lambda p, k: f"{('', 'flip_', 'rot90_', 'aug_', 'blurred_')[k]}IMG_{1000 + p}",
    "augmented words": lambda p, k: f"{somebody(p)}{('', '_flipped', '_rot_90', '_flip_rot90', '-noise')[k]}",
    "letter case": lambda p, k: f"{('Patient', 'PATIENT_', 'patient-0')[k % 3]}{p + 1}_{k}",
    "the patient last": lambda p, k: f"{draw(10**6, p, k)}_patient{p}",
    "an id last": lambda p, k: f"{5 * p + k:04}_{draw(10**8, p) + 10**8}",
    "the patient, not the scan": lambda p, k: f"P{p:03}_scan{k // 2}_slice{k % 2}",
    "in two classes": lambda p, k: f"{pet(k)}/P{p:03}_{k}",
    "in every class": lambda p, k: f"{pet(k)}/subject{p + 1:02}_{k // 2}",
    "in two splits": lambda p, k: f"{'test' if k == 2 else 'train'}/{pet(p)}/{1000 + 7 * p}_{k}",
    "in two modalities": lambda p, k: f"{('T1', 'T2')[k % 2]}/patient{p + 1}_{k // 2}",
    "again in each class": lambda p, k: f"{pet(p)}/patient{p // 2 + 1}_{k}",
    "again in each split": lambda p, k: f"train/case{p - p // 4}_{k}" if p % 4 else f"test/case{p // 4 + 1}_{k}",
    "again in each site": lambda p, k: f"north_patient{p - p // 3}_{k}" if p % 3 else f"south_patient{p // 3}_{k}",
    "folders of hashes": lambda p, k: f"{pet(p)}/{token(p)}/{k}",
    "folders of names": lambda p, k: f"{pet(p)}/{somebody(p)}/{token(p, k)}",
    "folders above classes": lambda p, k: f"{p + 2}/{k % 2}/{k // 2}",
    "Roboflow": lambda p, k: f"{40 + 3 * p:04}_{k // 2 + k % 2}_jpg.rf.{token(p, k, length=32)}",
    "after a date": lambda p, k: f"{day(p + k)}_{10000 + 2311 * p % 89999}_{k}",
    "after a camera": lambda p, k: f"cam{k % 2}_P{p:02}_{k}",
    "named patients": lambda p, k: f"patient_{somebody(p)}_{k}",
    "patients in two series": lambda p, k: f"sub-{('control', 'patient')[p % 2]}{p // 2:02}_run-{k}",
    "Augmentor": lambda p, k: f"{pet(p)}/" + (f"{pet(p)}_original_img{p}.jpg_{token(p, k)}" if k else f"img{p}"),
    "mixed": lambda p, k: (f"IM-{p:04}-{k:04}", f"person{p}_{5 * p + k}", f"{p}_{'lrxyz'[k].replace('x', 'top')}")[
        p % 2
    ],
}

NO_SETS = {
    "a counter in each class": lambda at: f"{pet(at)}/{pet(at)}.{at // 2}",
    "a counter in each class, unlabelled": lambda at: f"{pet(at)}.{at // 2}",
    "a counter before the class": lambda at: f"{pet(at)}/{at // 2:04}_{pet(at)}",
    "a counter before a word": lambda at: f"{at // 3}_{('rose', 'tulip', 'daisy')[at % 3]}",
    "a counter in each split": lambda at: f"{('train', 'val', 'test')[at % 3]}/{pet(at // 3)}/{at // 6:04}",
    "photos of persons": lambda at: f"{('train', 'val')[at % 2]}/person_{at // 2}",
    "a grid of counters": lambda at: f"img_{at // 12}_{at % 12}",
    "one mosaic": lambda at: f"field_{256 * (at // 14)}_{256 * (at % 14)}",
    "rows and columns": lambda at: f"map_r{at // 12}_c{at % 12}",
    "map tiles": lambda at: f"18_{41230 + at // 11}_{98760 + at % 11}",
    "batches": lambda at: f"batch{at // 10}_{at % 10}",
    "folders of batches": lambda at: f"part_{at // 10:02}/{token(at)}",
    "buckets": lambda at: f"{token(at)[0]}/{token(at, length=16)}",
    "a few sources": lambda at: f"{pet(at)}/{('web', 'lab', 'phone')[at % 3]}/{at}",
    "ISIC": lambda at: f"{pet(at)}/ISIC_{24306 + draw(9000, at):07}",
    "UTKFace": lambda at: f"{draw(40, at) + 1}_{at % 2}_{draw(5, 1, at)}_20170116{clock(at)}{at:03}",
    "ImageNet": lambda at: "{0}/{0}_{1}".format(CLASSES[8 + at % 2], draw(30000, at)),
    "COCO": lambda at: f"COCO_train2014_{draw(500000, at):012}",
    "Pascal": lambda at: f"{2003 + at % 10}_{at // 10:06}",
    "Oxford pets": lambda at: f"{somebody(at % 12)}_{at // 12 + 1}",
    "phones": lambda at: f"IMG_{day(at // 6)}_{clock(at)}",
    "screenshots": lambda at: (
        f"Screenshot 2023-0{at % 9 + 1}-1{at % 4} at {at % 24}.{draw(50, at) + 10}.{at % 49 + 10}"
    ),
    "WhatsApp": lambda at: f"IMG-{day(at // 5)}-WA{at % 5:04}",
    "days": lambda at: f"{at // 5 + 1:02}-03-2022_{at % 5}",
    "renamed at once": lambda at: f"{('photo', 'download', 'images')[at % 3]} ({at // 3})",
    "namesakes": lambda at: f"IMG_{1000 + at - (at % 20 == 1)}{' (2)' * (at % 20 == 1)}",
    "hashes": lambda at: token(at, length=32),
    "short hashes": lambda at: token(at, length=6),
    "random letters": lambda at: letters(at),
    "UUIDs": lambda at: f"{uuid.UUID(token(at, length=32))}___RS_Early.B {6694 + at}",
    "Flickr": lambda at: f"{draw(10**10, at)}_{token(at, length=10)}_n",
    "short dates": lambda at: f"IMG_{day(at // 6)[2:]}_{clock(at)}",
    "fractions of seconds": lambda at: f"{1672531200 + at // 10}.{draw(10**6, at):06}",
    "a camera's folders": lambda at: f"DCIM/{100 + at // 6}CANON/IMG_{at:04}",
    "years and months": lambda at: f"{2010 + at % 9}/{at // 9 % 12 + 1:02}/{token(at)}",
    "ImageNet, unlabelled": lambda at: f"n0{1440764 + 991 * (at % 10)}_{draw(30000, at)}",
    "search results": lambda at: f"{pet(at)}/{at // 2:04}_{token(at)}",
    "Fruits-360": lambda at: f"{pet(at)}/{('', 'r_', 'r2_')[at // 2 % 3]}{at // 6}_100",
    "Keras": lambda at: f"aug_0_{draw(9999, at)}",
    "augmented, and counted": lambda at: f"{pet(at)}/{pet(at)}_aug_{at // 2}",
    "sizes": lambda at: f"{at}_{(640, 800, 1024, 1280)[at % 4]}x{(480, 600, 768)[at % 3]}",
    "Roboflow": lambda at: f"img_{at // 3}_jpg.rf.{token(at, length=32)}",
}


@pytest.mark.parametrize("scheme", SETS)
@pytest.mark.parametrize(("sets", "sizes"), [(24, (2, 3, 5, 4)), (24, (3,)), (300, (3, 5, 4))])
def test_ids_are_found_by_their_form_alone(scheme, sets, sizes):
    assert are_found(written(SETS[scheme], sets, sizes))


@pytest.mark.parametrize("scheme", NO_SETS)
@pytest.mark.parametrize("count", [60, 140])
def test_counters_dates_and_attributes_are_no_ids(scheme, count):
    assert in_force(listed({NO_SETS[scheme](at) for at in range(count)}))[0].coarsest.max() < 0


@pytest.mark.parametrize("scheme", ["{name}/{name}_{k:04}", "{p:04}_{k}", "person{p}_{k}", "{name}/{p:05}/{k}"])
def test_an_id_that_is_the_class_is_no_link(scheme):
    names = written(lambda p, k: scheme.format(name=somebody(p), p=p, k=k))
    vectors = np.eye(24)[[names[name] for name in sorted(names)]]
    assert in_force(listed(names, lambda name: somebody(names[name])), vectors)[0].coarsest.max() < 0


@pytest.mark.parametrize(
    "scheme", [lambda p, k: f"{somebody(p)}_{k}", lambda p, k: f"{p}_{token(p, k)}", lambda p, k: f"{9 * p + k}_K{p}"]
)
def test_other_repeats_must_be_borne_out_by_the_embeddings(scheme):
    names, rng = written(scheme), np.random.default_rng(0)
    alike = rng.standard_normal((24, 32))[[names[name] for name in sorted(names)]]
    assert are_found(names, alike + rng.standard_normal(alike.shape))
    assert in_force(listed(names))[0].coarsest.max() < 0


@pytest.mark.parametrize("seed", range(40))
def test_a_few_more_images_and_another_scheme_beside_them_change_no_set(seed):
    rng = np.random.default_rng(seed)
    scheme = SETS[rng.choice([name for name in SETS if not name.startswith("again")])]
    names = written(scheme, 30, rng.integers(3, 5, 30).tolist())
    more = names | {scheme(p, 4): p for p in rng.integers(0, 30, 3).tolist()} | {scheme(30, k): 30 for k in range(3)}
    strays = {f"DSC{draw(9999, seed, at):05}": 31 + at for at in range(rng.integers(20))}
    assert are_found(names) and are_found(more) and are_found(more | strays)


@pytest.mark.parametrize(
    ("scheme", "example"),
    [
        ("CheXpert", r"patient\d{5}"),
        ("OCT", r"(CNV|DME)-\d+"),
        ("the patient last", r"patient\d+"),
        ("folders of names", "[a-z]{6}"),
        ("augmented, before", r"IMG_10\d\d"),
    ],
)
def test_the_example_is_what_a_set_has_in_common(scheme, example):
    dataset = listed(written(SETS[scheme]))
    assert re.fullmatch(f"24 sets of names, such as {example}", described(in_force(dataset)[0], dataset)[0])


@pytest.mark.parametrize("seed", range(60))
def test_any_names_at_all_can_be_read(seed):
    rng = np.random.default_rng(seed)
    parts = [
        *"_-. ()/01279aZé²٣İ\n\x01",
        "patient",
        "sub-",
        "left",
        "aug",
        "cat",
        "20230101",
        "9" * 40,
        "a1b2c3d4",
        "x",
    ]
    parts = rng.choice(parts, rng.integers(2, 12))
    names = {"".join(rng.choice(parts, rng.integers(1, 8))) for _ in range(rng.choice([1, 3, 40, 400]))}
    dataset = listed(names)
    found = in_force(dataset)[0]
    assert len(described(found, dataset)) == (found.coarsest.max() >= 0)
    assert 1 not in np.bincount(found.other[found.other >= 0])


def parted(made):
    folds = {}
    for image, fold in made.folds.items():
        folds.setdefault(image.rpartition("/")[2].partition("_")[0], set()).add(fold)
    return sum(len(some) > 1 for some in folds.values())


def test_a_patient_stays_whole_and_is_a_likely_leak_when_parted(tmp_path):
    names = written(lambda p, k: f"{'val' if k == 4 else 'train'}/{pet(p)}/person{p + 10}_{k}")
    options = tiny(root := tmp_path / "set", names)
    made = split(root, **options)
    assert parted(made) == 0 and made.status == "none_found"
    assert parted(split(root, hints=False, **options)) > 10
    assert audit(root, hints=False, **options).summary["likely"].get("name", 0) == 0
    done = sasp("audit", root, "--no-overlap", "--embeddings", options["embeddings"], "--out", tmp_path / "out")
    likely = list(csv.DictReader((tmp_path / "out/likely.csv").read_text().splitlines()))
    assert done.returncode == 1 and "24 sets of names, such as person" in " ".join(done.stdout.split())
    assert [row["evidence"] for row in likely] == ["name"] * 6


def test_new_images_join_their_patients(tmp_path):
    old = split(root := tmp_path / "set", **tiny(root, written(lambda p, k: f"{1000 + 7 * p}_{k}", 20, (1, 2, 3))))
    tiny(root, written(lambda p, k: f"{1000 + 7 * p}_{k}", 23, (2, 2, 4)))
    new = extend(old).split
    assert parted(new) == 0 and "dropped" not in new.folds.values()


def test_where_patients_are_too_few_for_the_folds_their_scans_stay_whole(tmp_path):
    names = [f"patient{p}-scan{scan}_{k}" for p, scan, k in np.ndindex(3, 5, 3)]
    made = split(root := tmp_path / "set", **tiny(root, names))
    assert parted(made) == 0 and made.status == "likely" and made.partition.sizes.min() >= 6


def test_videos_of_which_one_must_be_cut_are_left_to_their_frames(tmp_path):
    rng, lengths = np.random.default_rng(0), (120, 70, 40, 30, 20, 20)
    vectors = {f"video{p}_{k:03}": one for p, count in enumerate(lengths) for k, one in enumerate(drift(rng, count))}
    made = split(root := tmp_path / "set", **tiny(root, vectors, list(vectors.values())))
    assert made.record.cut and not any("names" in note for note in made.record.notes)
