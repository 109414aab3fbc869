"""GeoTIFFs that touch, or nearly, show one place."""

import os
from pathlib import Path

import numpy as np
import pytest
import tifffile
from scipy.sparse.csgraph import connected_components

from sasp_core import audit, read_dataset, split
from sasp_core.dataset.files.footprints import _touching
from sasp_core.dataset.structure.hints import read_hints
from sasp_core.search.components import in_order
from tests.builders import own_vectors, photo

UTM, NEXT_ZONE, DEGREES = {1024: 1, 3072: 32633}, {1024: 1, 3072: 32634}, {1024: 2, 2048: 4326}


def chip(path, x, y, side, keys=UTM, *, as_matrix=False, bands=3, doubles=()):
    """A square whose north-west corner is at x, y."""
    step, directory = side / 24, [1, 1, 0, len(keys), *(part for key in keys for part in (key, 0, 1, keys[key]))]
    tags = {33550: [step, step, 0], 33922: [12, 12, 0, x + side / 2, y - side / 2, 0]}
    if as_matrix:
        tags = {34264: [0, step, 0, x, -step, 0, 0, y, 0, 0, 0, 0, 0, 0, 0, 1]}
    extra = [(code, "d", len(values), values) for code, values in (tags | {34736: doubles}).items() if values]
    pixels = np.asarray(photo(list(path.name.encode()), (24, 24)))[..., np.arange(bands) % 3]
    path.parent.mkdir(parents=True, exist_ok=True)
    kind = {"photometric": "rgb" if bands == 3 else "minisblack", "planarconfig": "contig"}
    tifffile.imwrite(path, pixels, extratags=[*extra, (34735, "H", len(directory), directory)], **kind)


def areas_in(root):
    return in_order(read_hints(read_dataset(root)).area_of_image).tolist()


@pytest.mark.parametrize(("side", "keys"), [(10, UTM), (100_000, UTM), (0.001, DEGREES), (1, DEGREES)])
@pytest.mark.parametrize("options", [{}, {"as_matrix": True}, {"bands": 5}])
def test_chips_that_touch_are_one_place_whatever_their_size(tmp_path, side, keys, options):
    apart = max(3 * side, 20_000 if keys is UTM else 0.2)
    for site, at in np.ndindex(3, 3):
        chip(tmp_path / f"{'abc'[site]}{'xyz'[at]}.tif", 10 + side * at, 40 + apart * site, side, keys, **options)
    assert areas_in(tmp_path) == [0, 0, 0, 1, 1, 1, 2, 2, 2]


def test_coordinate_systems_never_mix(tmp_path):
    own = {1024: 1, 3072: 32767, 3075: 1}
    systems = [(UTM, ()), (NEXT_ZONE, ()), (DEGREES, ()), (own, (9.0,)), (own, (15.0,)), ({1024: 1}, ())]
    for name, (keys, doubles) in zip("abcdef", systems, strict=True):
        for at in range(2):
            chip(tmp_path / f"{name}{'xy'[at]}.tif", 10 + at, 40, 1, keys, doubles=doubles)
    assert areas_in(tmp_path) == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4, -1, -1]


@pytest.mark.parametrize("x", [500_000, np.nan, np.inf, 1e300])
def test_one_georeference_for_all_or_a_broken_one_is_no_place(tmp_path, x):
    for name in "abc":
        chip(tmp_path / f"{name}.tif", x, 4e6, 50)
    assert areas_in(tmp_path) == [-1] * 3


@pytest.mark.parametrize("seed", range(10))
def test_boxes_of_all_sizes_are_joined_as_comparing_every_pair_joins_them(seed):
    rng = np.random.default_rng(seed)
    low = rng.uniform(0, 3000, (300, 2))
    high = low + 2 ** rng.uniform(0, 8.5, (300, 2))
    touch = ((low[:, None] <= high) & (low <= high[:, None])).all(axis=2)
    assert in_order(_touching(low, high)).tolist() == in_order(connected_components(touch)[1]).tolist()


def test_a_place_stays_in_one_fold_and_is_a_likely_leak_when_parted(tmp_path):
    root = tmp_path / "set"
    for site, at in np.ndindex(6, 4):
        chip(root / f"{'train' if at else 'val'}/{'abcdef'[site]}{'wxyz'[at]}.tif", 50 * at, 30_000 * site, 50)
    options = own_vectors(root) | {"overlap": False}
    made = split(root, **options)
    assert len({(image[-6], fold) for image, fold in made.folds.items()}) == 6
    assert any("6 places by georeference" in note for note in made.record.notes)
    assert audit(root, **options).summary["likely"]["place"] == 6


def test_real_tiles_lie_in_four_blocks():
    if not (root := Path(os.environ.get("SASP_TEST_DATA", "none")) / "media/geotiff").is_dir():
        pytest.skip("SASP_TEST_DATA has no media/geotiff")
    assert np.bincount(areas_in(root)).tolist() == [4] * 4
