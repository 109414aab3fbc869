"""Videos, scans and archives, written by the libraries that users write them with."""

import io
import tarfile
import zipfile

import av
import nibabel
import numpy as np
import pydicom
from pydicom import uid

from tests.builders import photo


def encoded(picture, format="JPEG"):
    (photo(picture) if isinstance(picture, int) else picture).save(file := io.BytesIO(), format, quality=92)
    return file.getvalue()


def pan(seed, count, size=(160, 120), step=4):
    """The frames of a camera that moves to the right."""
    scene = np.asarray(photo(seed, (size[0] + step * count, size[1])))
    return [scene[:, step * at : step * at + size[0]] for at in range(count)]


def video(path, frames, rate=10, codec="mpeg4", rotation=0, title=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as container:
        height, width = frames[0].shape[:2]
        stream = container.add_stream(codec, rate, options, bit_rate=4 * 10**6, width=width, height=height)
        if title:
            container.metadata["title"] = stream.metadata["title"] = title
        if rotation:
            stream.set_display_rotation(rotation)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(frame))))
        container.mux(stream.encode())
    return path


def dicom(path, values, syntax=None, **fields):
    path.parent.mkdir(parents=True, exist_ok=True)
    scan = pydicom.Dataset()
    scan.SOPClassUID, scan.StudyInstanceUID = uid.SecondaryCaptureImageStorage, uid.generate_uid()
    scan.set_pixel_data(values, fields.pop("PhotometricInterpretation", "MONOCHROME2"), 8 * values.itemsize)
    scan.update(fields)
    if syntax:
        scan.compress(syntax)
    scan.save_as(path, enforce_file_format=True)
    return path


def grey(seed, size=(160, 120)):
    return np.asarray(photo(seed, size).convert("L"))


def nifti(path, values, steps=(1, 1, 1)):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.Nifti1Image(values, np.diag([*steps, 1])).to_filename(path)
    return path


def scan(seed, depth=4):
    return np.stack([grey([*np.ravel(seed), at], (64, 48)).T for at in range(depth)], axis=2).astype(np.int16) * 8


def archive(path, files):
    """Of these names and bytes, in the format that the suffix names."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as packed:
            for name, data in files.items():
                packed.writestr(name, data)
        return path
    with tarfile.open(path, "w:" + path.suffix[1:].replace("tar", "")) as packed:
        for name, data in files.items():
            (entry := tarfile.TarInfo(name)).size = len(data)
            packed.addfile(entry, io.BytesIO(data))
    return path


def packed(folder, path):
    return archive(path, {one.relative_to(folder).as_posix(): one.read_bytes() for one in folder.rglob("*.*")})
