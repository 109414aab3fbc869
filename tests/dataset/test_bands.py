import io

import numpy as np
import pytest
import tifffile
from PIL import Image

import sasp_core
from sasp_core.features.decode import decode
from tests.builders import own_vectors, photo, write


def scene(seed=0, bands=5):
    return np.dstack([np.asarray(photo(seed + at).convert("L")) for at in range(bands)])


def tiff(values, **options):
    tifffile.imwrite(file := io.BytesIO(), values, **options)
    return file.getvalue()


def png(values):
    Image.fromarray(values).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def with_gaps(values, gap):
    values[:, :30] = gap
    return values


INTERLEAVED = {"photometric": "minisblack", "planarconfig": "contig"}
FILES = {
    "infrared called alpha": lambda: tiff(scene(bands=4), photometric="rgb", extrasamples=["unassalpha"]),
    "infrared in a PNG": lambda: png(scene(bands=4)),
    "four plain bands": lambda: tiff(scene(bands=4), **INTERLEAVED),
    "three plain bands": lambda: tiff(scene(bands=3), **INTERLEAVED),
    "floats, LZW": lambda: tiff(scene() / np.float32(1000), compression="lzw", **INTERLEAVED),
    "doubles in colour": lambda: tiff(scene(bands=3) / 255, photometric="rgb"),
    "13 planes, tiled": lambda: tiff(
        np.moveaxis(scene(bands=13), 2, 0) * np.uint16(40),
        photometric="minisblack",
        planarconfig="separate",
        tile=(32, 32),
    ),
    "an array, bands last": lambda: tiff(scene().astype(np.float32)),
    "an array, bands first": lambda: tiff(np.moveaxis(scene(), 2, 0).astype(np.int16)),
    "no data": lambda: tiff(with_gaps(scene().astype(np.float32), -3.4e38), bigtiff=True, **INTERLEAVED),
    "tagged no data": lambda: tiff(
        with_gaps(scene().astype(np.uint16), 65535), extratags=[(42113, "s", 0, "65535")], **INTERLEAVED
    ),
}


@pytest.mark.parametrize("kind", FILES)
def test_a_picture_of_many_bands_shows_its_first_three(tmp_path, kind):
    data = FILES[kind]()
    dataset = sasp_core.read_dataset(write(tmp_path, {"a.png" if "PNG" in kind else "a.tif": data}))
    assert (dataset.sizes.tolist(), dataset.problems) == ([[160, 120]], ())
    shown, bands = np.asarray(decode(data))[:, 30:], scene()[:, 30:]
    assert all(np.corrcoef(shown[..., at].ravel(), bands[..., at].ravel())[0, 1] > 0.99 for at in range(3))
    assert shown.std() > 15


def test_real_transparency_still_shows_the_backdrop():
    cut_out = np.dstack([scene(bands=3), with_gaps(np.full((120, 160), 255, np.uint8), 0)])
    assert (np.asarray(decode(png(cut_out)))[:, :30] == 128).all()
    drawn_in_alpha = np.dstack([np.zeros((120, 160, 3), np.uint8), scene(bands=1)])
    assert np.asarray(decode(png(drawn_in_alpha))).std() > 5


def test_only_files_that_agree_in_every_band_are_identical(tmp_path):
    other = scene()
    other[..., 4] //= 2
    files = {
        "train/a.tif": tiff(scene(), **INTERLEAVED),
        "val/copy.tif": tiff(scene(), compression="zlib", **INTERLEAVED),
        "val/other.tif": tiff(other, **INTERLEAVED),
    }
    root = write(tmp_path / "set", files)
    sasp_core.audit(root, out=tmp_path / "out", overlap=False, **own_vectors(root))
    leaks = (tmp_path / "out/leaks.csv").read_text()
    assert "copy.tif" in leaks and "other.tif" not in leaks
