"""Each kind of container at two sizes: reading all its pictures, beside its library's plain loop, and a whole split."""

import io
import multiprocessing
import shutil
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import av
import nibabel
import numpy as np
import pyarrow
import pyarrow.parquet
import pydicom
from PIL import Image

from benchmarks.measure import Cost, measured, row, shown
from benchmarks.synthetic import write_photos
from sasp_core.dataset.files.members import read_picture
from sasp_core.dataset.reader import read_dataset
from sasp_core.features.decode import decode
from sasp_core.features.hashing import hash_files
from sasp_core.features.threads import cores
from sasp_core.settings import SLICES
from sasp_core.storage import cache
from tests.containers import archive, dicom, nifti, pan, video

COUNTS = (200, 2000)
_SIZE = (512, 384)


def _decoded(data: bytes) -> Image.Image:
    return Image.open(io.BytesIO(data)).convert("RGB")


def _files(photos: list[Path]) -> dict[str, bytes]:
    return {f"{at // 5 % 2}/{path.name}": path.read_bytes() for at, path in enumerate(photos)}


def _grey(path: Path) -> np.ndarray:
    return np.asarray(Image.open(path).convert("L"), np.int16) * 8


def _write(kind: str, photos: list[Path], folder: Path) -> None:
    folder.mkdir()
    if kind == "video":
        video(folder / "a.mp4", pan(0, 15 * len(photos), (640, 360)), 30, "libx264", preset="veryfast")
    elif kind == "DICOM":
        for at, path in enumerate(photos):
            dicom(
                folder / f"{path.stem}.dcm", _grey(path), PatientID=f"7{at // 10}", WindowCenter=1000, WindowWidth=2000
            )
    elif kind == "NIfTI":
        for start in range(0, len(photos), 20):
            slices = np.stack([_grey(path)[::2, ::2] for path in photos[start : start + SLICES]], axis=2)
            nifti(folder / f"{start}x.nii.gz", np.repeat(slices, 8, axis=2))
    elif kind == "parquet":
        images = [{"bytes": path.read_bytes(), "path": path.name} for path in photos]
        table = pyarrow.table({"image": images, "label": np.arange(len(photos)) // 5 % 2})
        pyarrow.parquet.write_table(table, folder / "a.parquet", row_group_size=100)
    elif kind == "npz":
        images = np.stack([Image.open(path).resize((224, 224)) for path in photos])
        np.savez_compressed(folder / "a.npz", train_images=images, train_labels=np.arange(len(photos)) // 5 % 2)
    elif kind == "WebDataset":
        for start in range(0, len(photos), 100):
            files = {}
            for path in photos[start : start + 100]:
                files |= {path.name: path.read_bytes(), f"{path.stem}.cls": b"%d" % (int(path.stem[:5]) % 2)}
            archive(folder / f"{start:06}.tar", files)
    else:
        archive(folder / f"a.{kind}", _files(photos))


def _plainly(kind: str, file: Path) -> Iterator[object]:
    """The pictures, as a user's own loop would decode them."""
    if kind == "video":
        with av.open(file) as opened:
            yield from (frame.to_image() for at, frame in enumerate(opened.decode(video=0)) if at % 15 == 0)
    elif kind == "DICOM":
        yield pydicom.pixels.apply_voi_lut((scan := pydicom.dcmread(file)).pixel_array, scan)
    elif kind == "NIfTI":
        yield nibabel.load(file).get_fdata()[..., ::8]
    elif kind == "parquet":
        yield from (_decoded(one["bytes"]) for one in pyarrow.parquet.read_table(file)["image"].to_pylist())
    elif kind == "npz":
        yield from map(Image.fromarray, np.load(file)["train_images"])
    elif kind == "zip":
        with zipfile.ZipFile(file) as opened:
            yield from (_decoded(opened.read(name)) for name in opened.namelist())
    else:
        with tarfile.open(file) as opened:
            yield from (_decoded(opened.extractfile(one).read()) for one in opened if one.name.endswith(".jpg"))


def _plain_loop(kind: str, folder: Path) -> int:
    return sum(1 for file in folder.iterdir() for _ in _plainly(kind, file))


def _read(kind: str, folder: Path) -> int:
    paths = read_dataset(folder).paths
    hash_files(paths)
    with ThreadPoolExecutor(cores(32)) as pool:
        return sum(pool.map(lambda path: bool(decode(read_picture(path))), paths))


def _split(kind: str, folder: Path) -> int:
    from sasp_core import split

    return len(split(folder).dataset)


def _measured(work: Callable[[str, Path], int], kind: str, folder: Path) -> tuple[Cost, int]:
    with measured() as cost:
        count = work(kind, folder)
    return cost, count


def _cold(work: Callable[[str, Path], int], kind: str, folder: Path) -> tuple[Cost, int]:
    """In a process of its own, from an empty cache."""
    cache.clear()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measured, work, kind, folder).result()


def run(folder: Path) -> None:
    photos, data = write_photos(folder / "photos", max(COUNTS), _SIZE), folder / "data"
    for kind in ("video", "DICOM", "NIfTI", "parquet", "npz", "zip", "tar", "tar.gz", "WebDataset"):
        for count in COUNTS:
            _write(kind, photos[:count], data)
            size = sum(file.stat().st_size for file in data.iterdir())
            (plain, _), (read, pictures) = (_cold(work, kind, data) for work in (_plain_loop, _read))
            kept, (whole, _) = cache.size(), _cold(_split, kind, data)
            row(
                f"{kind}, {size / 1e6:,.0f} MB, {pictures:,} pictures",
                f"read in {shown(read.seconds)}, {1000 * read.peak_gb:.0f} MB, {kept / 1e6:.0f} MB cached; "
                f"split in {shown(whole.seconds)}, {whole.peak_gb:.1f} GB",
                baseline=f"plain loop: {shown(plain.seconds)}, {1000 * plain.peak_gb:.0f} MB",
                ratio=read.seconds / plain.seconds,
            )
            shutil.rmtree(data)
