"""DOTA: four corners in pixels, a class, and whether the object is difficult."""

from sasp_core.dataset.drafts.draft import Draft
from sasp_core.dataset.files.text import number
from sasp_core.dataset.formats.sidecars import doubt_unlabelled_folders, labelled_images, text_files
from sasp_core.dataset.geometry import paired
from sasp_core.dataset.masks.pictures import Pictures

TITLE = "DOTA"


def find(pictures: Pictures) -> list[str]:
    return text_files(pictures.listing, "dota")


def read(draft: Draft, files: list[str]) -> None:
    for row, file, lines in labelled_images(draft, files):
        frame = draft.frame(row, file)
        for at, line in enumerate(lines, 1):
            cells = [cell.rstrip(",") for cell in line.split()]
            if not cells or line.lower().lstrip().startswith(("imagesource:", "gsd:", "acquisition")):
                continue
            if len(cells) < 9:
                draft.reject(row, file, f"line {at}: expected four corners and a class, found {line[:60]!r}")
                continue
            difficulty = cells.pop() if len(cells) > 9 and cells[-1].isdecimal() else "0"
            shape = frame.polygon(paired([number(cell) for cell in cells[:8]]))
            draft.add(row, " ".join(cells[8:]), shape._replace(is_difficult=difficulty != "0"), file, f"line {at}")
    doubt_unlabelled_folders(draft)
