"""Pairing images with the text file that each has in YOLO and VisDrone datasets."""

import re
from collections.abc import Iterator

from sasp_core.dataset.draft import Draft
from sasp_core.dataset.formats.yolo_config import NAME_LISTS
from sasp_core.dataset.listing import Listing, folder_of, name_of, stem_of
from sasp_core.dataset.split_lists import is_split_list
from sasp_core.dataset.text import folded, read_text
from sasp_core.errors import DatasetError

MAX_BYTES = 2**26
_VISDRONE_ROW = re.compile(r"^\s*(-?\d+\s*[,;\t]\s*){7}-?\d+[,;\s]*$", re.MULTILINE)
_ROW_OF_NUMBERS = re.compile(r"^\s*\S+([\s,;]+-?[\d.]+){4}", re.MULTILINE)


def label_files(listing: Listing, *, visdrone: bool) -> list[str]:
    """The text files of those folders that hold labels of one kind."""
    stems = {folded(stem_of(image)) for image in listing.images}
    by_folder: dict[str, list[str]] = {}
    for file in listing.with_suffix("txt"):
        is_other = name_of(file).lower() in NAME_LISTS or is_split_list(file) or name_of(file).lower()[:6] == "readme"
        if folded(stem_of(file)) in stems or not is_other:
            by_folder.setdefault(folder_of(file), []).append(file)
    kinds = {}
    for folder, files in by_folder.items():
        sample = "\n".join(_start(listing, file) for file in files[:: max(1, len(files) // 20)])
        named_like_labels = "labels" in folder.lower().split("/") or any(folded(stem_of(f)) in stems for f in files)
        if named_like_labels or _ROW_OF_NUMBERS.search(sample):
            kinds[folder] = bool(_VISDRONE_ROW.search(sample)) if sample.strip() else None
    any_visdrone = any(kinds.values())
    chosen = [folder for folder, kind in kinds.items() if (any_visdrone if kind is None else kind) == visdrone]
    return [file for folder in chosen for file in by_folder[folder]]


def _start(listing: Listing, file: str) -> str:
    try:
        return read_text(listing.root / file, MAX_BYTES)[:400]
    except DatasetError:
        return ""  # reported when the file is read in earnest


def labelled_images(draft: Draft, files: list[str]) -> Iterator[tuple[int, str, list[str]]]:
    """An image's row, its label file and that file's lines. Files without an image are reported."""
    unused = dict.fromkeys(file for file in files if file not in draft.lists)
    known = set(files)
    file_of_row = {}
    for row, image in enumerate(draft.listing.images):
        beside = image.rpartition(".")[0] + ".txt"
        above, found, below = f"/{beside}".rpartition("/images/")
        places = [f"{above}/{folder}/{below}"[1:] for folder in ("labels", "annotations") if found]
        if file := next((place for place in (*places, beside) if place in known), None):
            file_of_row[row] = file
            unused.pop(file, None)
    for file in unused:
        match = draft.index.find(stem_of(file), file)
        if match is None:
            draft.report(file, f"a label file without an image: {draft.index.why_not(stem_of(file), file)}")
        elif file_of_row.setdefault(match, file) != file:
            draft.report(file, f"not used, since {file_of_row[match]} labels the same image")
    for row, file in sorted(file_of_row.items()):
        try:
            lines = read_text(draft.listing.root / file, MAX_BYTES).splitlines()
        except DatasetError as error:
            draft.report(file, error)
            draft.left_out[row] = "its labels cannot be read"
        else:
            draft.described.add(row)
            yield row, file, lines
