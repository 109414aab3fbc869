"""DICOM files, shown with their rescale and window. A patient's name and birth date go no further than here."""

import hashlib
import io
import re
import warnings
from typing import IO, Any

import numpy as np
import pydicom
from numpy.typing import NDArray
from PIL import Image
from pydicom import pixels

from sasp_core.dataset.files.containers.contents import Contents, Source
from sasp_core.dataset.model import PATIENT
from sasp_core.settings import ReadOptions

_COLUMNS = {
    "study": "StudyInstanceUID",
    "series": "SeriesInstanceUID",
    "institution": "InstitutionName",
    "modality": "Modality",
}
_ALIASES = ("PatientID", "StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID")
_NOBODY = re.compile(r"\W*(anon(ym(ous|i[sz]ed))?|unknown|none|n/?a|null|removed|redacted|patient|id|0+|x+)?\W*", re.I)
_IMAGE_GROUP = 0x28
_PER_FRAME = ("PixelValueTransformationSequence", "FrameVOILUTSequence")

warnings.filterwarnings("ignore", module="pydicom")  # its warnings quote the values that they are about


class Dicom:
    def __init__(self, source: Source) -> None:
        self.source = source

    def contents(self, options: ReadOptions) -> Contents:
        with self.source.open() as file:
            header = pydicom.dcmread(file, stop_before_pixels=True, force=True)
        if "DirectoryRecordSequence" in header:
            return Contents()
        if "SOPClassUID" not in header and "Rows" not in header:
            raise ValueError("it is not DICOM, or is damaged")
        if not header.get("Rows") or header.get("Modality") in ("SEG", "RTDOSE"):
            return Contents(faults=[("", "not read: it holds a report, outlines or the like, and no picture")])
        frames = int(header.get("NumberOfFrames") or 1)
        columns = {name: str(header.get(keyword) or "").strip() for name, keyword in _COLUMNS.items()}
        return Contents(
            pictures=list(map(str, range(frames))) if frames > 1 else [""],
            size=(header.Columns, header.Rows),
            columns=columns | {PATIENT: _patient(header)},
            aliases=[str(header[keyword].value) for keyword in _ALIASES if header.get(keyword)],
        )

    def open(self, member: str) -> IO[bytes]:
        with self.source.open() as file:
            values, header = _frame(file, int(member or 0))
        Image.fromarray(_shown(values, header, int(member or 0))).save(file := io.BytesIO(), "TIFF")
        return io.BytesIO(file.getvalue())


def _patient(header: pydicom.Dataset) -> str:
    """A checksum, since ids often spell a name or a birth date. Without an id, those or the study tell who it is."""
    id, name, born = (str(header.get(f"Patient{one}") or "").strip() for one in ("ID", "Name", "BirthDate"))
    if _NOBODY.fullmatch(id):
        id = str(header.get("StudyInstanceUID") or "") if _NOBODY.fullmatch(name) else f"{name} {born}"
    return id and f"patient {hashlib.sha256(id.casefold().encode(errors='replace')).hexdigest()[:12]}"


def _frame(file: Any, number: int) -> tuple[NDArray[Any], pydicom.Dataset]:
    header = pydicom.dcmread(file, stop_before_pixels=True, force=True)
    syntax = header.file_meta.get("TransferSyntaxUID")
    file.seek(0)
    if header.preamble and syntax and not syntax.is_deflated:  # only then can a frame be read without the others
        return pixels.pixel_array(file, index=number), header
    whole = pydicom.dcmread(file, force=True)
    whole.file_meta.TransferSyntaxUID = syntax or pydicom.uid.ImplicitVRLittleEndian
    return pixels.pixel_array(whole, index=number), header


def _shown(values: NDArray[Any], header: pydicom.Dataset, number: int) -> NDArray[Any]:
    """In 8 bits by its window. Without one, deep grey stays deep, as any other image's does."""
    if header.PhotometricInterpretation == "PALETTE COLOR":
        values = pixels.apply_color_lut(values, header)[..., :3]
        return (values >> 8 * (values.itemsize - 1)).astype(np.uint8)
    if values.ndim == 3:
        return (values >> max(0, header.BitsStored - 8)).astype(np.uint8)
    shared, own = header.get("SharedFunctionalGroupsSequence", []), header.get("PerFrameFunctionalGroupsSequence", [])
    for group in (*shared, *own[number : number + 1]):
        for item in (item for name in _PER_FRAME for item in group.get(name, [])):
            header.update(item)
    for tag in [element.tag for element in header.group_dataset(_IMAGE_GROUP) if element.is_empty]:
        del header[tag]
    is_negative = header.PhotometricInterpretation == "MONOCHROME1"
    if (windowed := _windowed(pixels.apply_modality_lut(values, header), header)) is not None:
        return np.round(255 * (1 - windowed if is_negative else windowed)).astype(np.uint8)
    if values.dtype == np.uint8:
        return 255 - values if is_negative else values
    if header.get("Modality") == "CT" or (header.get("RescaleSlope", 1), header.get("RescaleIntercept", 0)) != (1, 0):
        return (pixels.apply_modality_lut(values, header) * (-1 if is_negative else 1)).astype(np.float32)
    # Files of 10, 12 and 16 bits share one scale.
    deep = values.astype(np.float32) * 2.0 ** (16 - header.get("BitsStored", 16))
    return (2**16 - 1) * (values.dtype.kind == "u") - deep if is_negative else deep


def _windowed(values: NDArray[Any], header: pydicom.Dataset) -> NDArray[np.floating] | None:
    """From 0 to 1, by the first window or table. pydicom gives it another range for each kind of file."""
    has_window = header.get("WindowCenter") is not None and np.ravel(header.get("WindowWidth") or 0)[0] >= 1
    if not (has_window or header.get("VOILUTSequence")):
        return None
    values = values if has_window else values.astype(np.int32)
    ends = np.array([-(2**30), 2**30], values.dtype if not has_window else float)
    with np.errstate(over="ignore"):
        shown, (black, white) = (pixels.apply_voi_lut(one, header, prefer_lut=not has_window) for one in (values, ends))
    return np.clip((shown.astype(np.float32) - black) / (float(white) - float(black)), 0, 1)
