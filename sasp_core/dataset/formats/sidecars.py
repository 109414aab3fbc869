"""Formats with a file for each image: which text files are of which kind, and which image each is for."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from sasp_core.dataset.drafts.draft import Draft
from sasp_core.dataset.drafts.split_lists import is_split_list
from sasp_core.dataset.files.listing import Listing, folder_of, name_of, sample, stem_of
from sasp_core.dataset.files.text import MAX_SIDECAR_BYTES, plain, read_text
from sasp_core.dataset.formats.yolo_config import NAME_LISTS
from sasp_core.errors import DatasetError

_NUMBER = r"[-+]?(?:\d+[.,]?\d*|\.\d+)(?:e[-+]?\d+)?"
_NAME = r"[^\W\d_].*?"
_ROWS = {
    "visdrone": re.compile(r"(-?\d{1,9} ?[,; ] ?){7}-?\d+[,; ]*"),
    "dota": re.compile(rf"({_NUMBER},? ){{8}}{_NAME}|(imagesource|gsd):.*"),
    "kitti": re.compile(rf"[^\W\d_][^:]{{0,60}}?( {_NUMBER}){{14,15}}"),
    "yolo": re.compile(r"-?\d[\d.]*([ ,;]+([-+]?[\d.]+(e[-+]?\d+)?|nan|-?inf)){4,}[ ,;]*"),
}
_LINES = 5


def text_files(listing: Listing, kind: str) -> list[str]:
    """A folder's files are of the kind that most of their rows are. Empty ones go with the other folders."""
    kinds = _kinds(listing)
    usual = Counter(found for found, _ in kinds if found).most_common(1)
    return sorted(
        file for found, files in kinds if (found or (usual[0][0] if usual else "yolo")) == kind for file in files
    )


@lru_cache(maxsize=1)
def _kinds(listing: Listing) -> list[tuple[str | None, list[str]]]:
    by_folder: dict[str, list[str]] = {}
    for file in listing.with_suffix("txt"):
        is_other = name_of(file).lower() in NAME_LISTS or is_split_list(file) or name_of(file).lower()[:6] == "readme"
        if listing.is_sidecar(file) or not is_other:
            by_folder.setdefault(folder_of(file), []).append(file)
    kinds = []
    for folder, files in by_folder.items():
        sidecars = [file for file in files if listing.is_sidecar(file)]
        if not sidecars and not re.search("label|annot", folder, re.IGNORECASE):
            continue
        lines = [line for file in sample(sidecars or files, 20) for line in _first_lines(listing, file)]
        votes = Counter(next((kind for kind, row in _ROWS.items() if row.fullmatch(line)), "") for line in lines)
        kind = next((kind for kind, count in votes.most_common() if kind and 4 * count >= len(lines)), None)
        if not sidecars and not (kind == "yolo" and all("0." in line for line in lines)):
            continue  # whole numbers in a file that is named after no image are a sequence's, or anything
        if kind or (not lines and sidecars):
            kinds.append((kind, [file for file in files if listing.is_sidecar(file) or _is_of(listing, file, kind)]))
    return kinds


def _first_lines(listing: Listing, file: str) -> list[str]:
    lines = (plain(line[:2000]).partition("#")[0] for line in listing.start(file).splitlines())
    return [line.rpartition(" ")[0] if len(line) > 400 else line for line in islice(filter(None, lines), _LINES)]


def _is_of(listing: Listing, file: str, kind: str | None) -> bool:
    """For a file that is named after no image: is it a label whose image is missing?"""
    lines = _first_lines(listing, file)
    return not lines or any(_ROWS[kind or "yolo"].fullmatch(line) for line in lines)


def labelled_images(draft: Draft, files: list[str]) -> Iterator[tuple[int, str, list[str]]]:
    """An image's row, its label file and that file's lines. Files without an image are reported."""
    unused = dict.fromkeys(file for file in files if file not in draft.used)
    known, previews = set(files), draft.pictures.previews
    file_of_row = {}
    for row, image in enumerate(draft.listing.images):
        beside = image.rpartition(".")[0] + ".txt"
        above, found, below = f"/{beside}".rpartition("/images/")
        places = [f"{above}/{folder}/{below}"[1:] for folder in ("labels", "annotations") if found]
        places += [] if row in previews else [beside]
        if file := next((place for place in places if place in known), None):
            file_of_row[row] = file
            unused.pop(file, None)
    for file in unused:
        match = draft.image_for(stem_of(file), file, "a label file without an image")
        if match is not None and file_of_row.setdefault(match, file) != file:
            draft.report(file, f"not used, since {file_of_row[match]} labels the same image")
    for row, file in sorted(file_of_row.items()):
        try:
            text = read_text(draft.listing.root / file, MAX_SIDECAR_BYTES)
        except DatasetError as error:
            draft.report(file, error)
            draft.unparsed.add(row)
        else:
            draft.described.add(row)
            yield row, file, text.splitlines() if text.isascii() else list(map(plain, text.splitlines()))


def doubt_unlabelled_folders(draft: Draft) -> None:
    """Where no image of a folder has labels, nobody has said that they show nothing."""
    folders = {folder_of(draft.listing.images[row]) for row in draft.described}
    draft.unknown |= {row for row, image in enumerate(draft.listing.images) if folder_of(image) not in folders}
