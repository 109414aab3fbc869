"""Files that look like labels, and that no reader used."""

import re
from collections import defaultdict
from typing import NamedTuple

from sasp_core.dataset.drafts.draft import Draft
from sasp_core.dataset.files.listing import Listing, folder_of, name_of, sample, stem_of
from sasp_core.dataset.files.text import read_json, read_xml
from sasp_core.dataset.tables.class_columns import is_metadata
from sasp_core.dataset.tables.lists import read_any_table
from sasp_core.dataset.tables.table import Table
from sasp_core.errors import DatasetError

_TEXT = ("txt", "csv", "tsv", "json", "jsonl", "xml", "geojson", "lst")
_BINARY = ("yaml", "yml", "mat", "npy", "npz", "pkl", "pts", "xlsx", "xls", "ods", "parquet", "tfrecord", "h5", "shp")
_NAMED = re.compile(r"label|annot|bbox|boxes|instances|ground.?truth|polygon|(?<![a-z])(gt|coco)(?![a-z])|^data\.ya?ml")
_WORDS = re.compile(r"label|annotat|bbox|bndbox|boxes|polygon|shapes|objects?\b|regions|points|categor|encodedpixels")
_FOR_TRAINING = re.compile(r"train|solution|target")
_NOT_LABELS = re.compile(r"readme|licen[cs]e|submission|\.aux\.xml$|^notes\.json$|^export\.json$")


class Unused(NamedTuple):
    files: list[str]  # of one folder and suffix
    cause: str
    are_sidecars: bool
    has_no_shapes: bool  # whole JSON sidecars with a word such as "category", and no shapes

    @property
    def is_side_note(self) -> bool:
        """A lone table beside class folders, such as a list of boxes, does not put the folders in doubt."""
        is_in_label_folder = self.files[1:] and _NAMED.search(folder_of(self.files[0]).lower())
        is_table = self.files[0].lower().endswith((".txt", ".csv", ".tsv"))
        is_array = self.files[0].lower().endswith((".mat", ".npy", ".npz", ".pkl"))
        if is_table or is_array:
            return not (self.are_sidecars or (is_table and is_in_label_folder))
        return self.has_no_shapes

    def __str__(self) -> str:
        more = f", nor are {len(self.files) - 1:,} more like it" if self.files[1:] else ""
        return f"it looks like labels, but is not used{more}: {self.cause}"


def is_only_metadata(table: Table) -> bool:
    return table.has_header and not _WORDS.search(" ".join(table.headers).lower())


def unused_labels(draft: Draft, used: set[str]) -> list[Unused]:
    listing, batches = draft.listing, defaultdict(list)
    names = [name.lower() for name in draft.classes.names]  # a data.yaml that only lists the classes adds nothing
    used = used | listing.made_up | {*listing.damaged}
    used |= {one for one in listing.with_suffix("yaml") if names and _lists(listing.start(one), names)}
    for file in listing.with_suffix(*_TEXT, *_BINARY):
        if file not in used and not _NOT_LABELS.search(name_of(file).lower()):
            batches[folder_of(file), file.rpartition(".")[2], listing.is_sidecar(file)].append(file)
    kinds: dict[tuple[str, str, bool], list[str]] = defaultdict(list)  # so each sequence's `calib` is reported once
    for (folder, suffix, are_sidecars), files in batches.items():
        if are_sidecars or len(files) > 20:
            files = files * any(_looks_like_labels(listing, file) for file in sample(files, 20))
        else:
            files = [file for file in files if _looks_like_labels(listing, file)]
        if files:
            kinds[name_of(folder) if are_sidecars else "", suffix, are_sidecars] += files
    return [
        Unused(files, _cause(draft, files[0]), are_sidecars, are_sidecars and _has_no_shapes(listing, files[0]))
        for (_, _, are_sidecars), files in kinds.items()
    ]


def _lists(text: str, names: list[str]) -> bool:
    return all(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text) for name in names[:100])


def _has_no_shapes(listing: Listing, file: str) -> bool:
    start = listing.start(file).strip()
    return start.endswith("}") and not re.search(r"box|polygon|points|shapes|objects|regions|annotat", start)


def _looks_like_labels(listing: Listing, file: str) -> bool:
    suffix, is_sidecar = file.rpartition(".")[2].lower(), listing.is_sidecar(file)
    is_named_so = bool(_NAMED.search(name_of(file).lower()) or _NAMED.search(name_of(folder_of(file)).lower()))
    if suffix in _BINARY:
        return is_sidecar or is_named_so
    start = listing.start(file).strip()
    is_broken = suffix == "json" and len(start) < 60_000 and not start.endswith(("}", "]"))
    is_odd = (
        is_broken
        or (not start and not is_sidecar)
        or start.startswith(("[" * 20, "\0"))
        or re.match(r'(\{\s*"[^"]*"\s*:\s*){20}', start)
    )
    if is_sidecar:
        return suffix in ("txt", "csv") or is_named_so or bool(is_odd or _WORDS.search(start))
    if suffix in ("txt", "csv", "tsv", "lst"):
        header = start.partition("\n")[0]
        says_more = any(cell.strip() and not is_metadata(cell) for cell in re.split(r"[,;\t|]", header)[1:])
        has_labels = is_named_so or _WORDS.search(header) or (says_more and _FOR_TRAINING.search(name_of(file).lower()))
        is_numbers = is_named_so and re.search(r"([\s,;]+-?[\d.]+){4}", header)
        has_names = listing.containers or listing.names_images(file) or re.match(r"\W*(im|file|id)", start)
        return bool(is_numbers or (has_labels and has_names))
    has_labels = is_named_so or _WORDS.search(start)
    has_shapes = re.search(r'"(bbox|polygon|points|shapes|box2d)"|<(bndbox|box|polygon)\b', start)
    return bool(
        has_shapes
        or ((is_named_so or name_of(file) == "metadata.jsonl") and is_odd)
        or (has_labels and listing.names_images(file))
    )


def _cause(draft: Draft, file: str) -> str:
    path, suffix = draft.listing.root / file, file.rpartition(".")[2].lower()
    try:
        if suffix in ("json", "xml"):
            (read_json if suffix == "json" else read_xml)(path)
        elif suffix in ("csv", "tsv", "jsonl", "xlsx", "xls", "ods") and not draft.listing.is_sidecar(file):
            table = read_any_table(path, draft.index)
            if not any(draft.index.find_all(cells[table.image_column], file) for cells in table.rows[:1000]):
                return "none of its rows names one of the images"
            return f"no boxes or classes are taken from its columns, {', '.join(table.headers[:12])}"
    except DatasetError as error:
        return str(error).rstrip(".")
    if suffix in ("yaml", "yml") and stem_of(file).lower() == "data":
        return "there are no YOLO label files for it"
    first = next(iter(draft.listing.start(file).strip().splitlines()), "")[:50] if suffix == "txt" else ""
    return "it is in none of the formats that SASP reads" + (f", starting {first!r}" if first else "")
