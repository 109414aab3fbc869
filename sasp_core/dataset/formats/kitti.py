"""KITTI: class, truncation, occlusion, angle, left, top, right, bottom, and seven or eight values in 3D."""

from sasp_core.dataset.drafts.draft import Draft
from sasp_core.dataset.files.text import number
from sasp_core.dataset.formats.sidecars import doubt_unlabelled_folders, labelled_images, text_files
from sasp_core.dataset.masks.pictures import Pictures

TITLE = "KITTI"


def find(pictures: Pictures) -> list[str]:
    return text_files(pictures.listing, "kitti")


def read(draft: Draft, files: list[str]) -> None:
    for row, file, lines in labelled_images(draft, files):
        frame = draft.frame(row, file)
        for at, line in enumerate(lines, 1):
            cells = line.split()
            first = next((at for at in range(1, len(cells)) if cells[at].lstrip("-")[:1].isdigit()), len(cells))
            name, values = " ".join(cells[:first]), cells[first:]
            if len(values) >= 7 and name.lower() != "dontcare":  # a region that the benchmark does not score
                draft.add(row, name, frame.box(*map(number, values[3:7])), file, f"line {at}")
            elif cells and len(values) < 7:
                draft.reject(row, file, f"line {at}: expected a class and 14 numbers, found {line[:60]!r}")
    doubt_unlabelled_folders(draft)
