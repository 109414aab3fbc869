"""From a folder to a Dataset: recognise the format, read it, and list what is wrong."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset import saved
from sasp_core.dataset.draft import Draft
from sasp_core.dataset.formats import box_table, coco, folders, visdrone, voc, yolo
from sasp_core.dataset.formats.side_tables import read_side_tables, table_files
from sasp_core.dataset.listing import Listing, folder_of, list_files, name_of, stem_of
from sasp_core.dataset.model import Dataset, Problem
from sasp_core.dataset.names import ImageIndex
from sasp_core.dataset.places import UNKNOWN
from sasp_core.dataset.probe import Header, probe
from sasp_core.dataset.split_lists import complete_splits
from sasp_core.errors import DatasetError
from sasp_core.paths import user_path
from sasp_core.progress import Progress, silent
from sasp_core.settings import ReadOptions
from sasp_core.storage import cache
from sasp_core.words import few

_READERS = {"visdrone": visdrone, "yolo": yolo, "coco": coco, "voc": voc, "csv": box_table}
FORMATS = (*_READERS, "folders", "unlabelled")
_MASK_FOLDERS = {"masks", "segmentationclass", "segmentationobject"}
_LABEL_FOLDERS = ("annotations", "labels", "cfg", "config", "configs")
_RESULT_FOLDERS = tuple(f"runs/{task}/" for task in ("detect", "segment", "pose", "obb", "train", "val"))
_LABEL_SUFFIXES = ("yaml", "yml", "mat", "npy", "pkl", "pts", "jsonl", "geojson", "xlsx", "parquet", "tfrecord")
_WAYS_OUT = (
    "Name the format, images or labels yourself (--format, --images, --labels); --format unlabelled ignores labels."
)


def read_dataset(
    path: str | Path,
    *,
    format: str | None = None,
    images: str | None = None,
    labels: str | None = None,
    progress: Progress = silent,
) -> Dataset:
    """Read the dataset in a folder, or the one that a label file such as data.yaml belongs to.

    Nothing is written there. A bad file becomes one of the dataset's `problems`; `DatasetError`
    is raised only when there is nothing to go on with, or when the layout is ambiguous.
    """
    root = user_path(path)
    if root.is_file() and root.suffix.lower() in (".yaml", ".yml", ".json", ".csv"):
        above = root.parents[1] if root.parent.name.lower() in _LABEL_FOLDERS else root.parent
        root, labels = above, labels or root.relative_to(above).as_posix()
    if not root.is_dir():
        raise DatasetError(f"{root} is not a folder." + (" If it is an archive, unpack it." if root.exists() else ""))
    if re.search("[\ud800-\udfff]", str(root)):
        raise DatasetError(f"The path {str(root)!a} is not valid Unicode, so no split could record it. Rename it.")
    if format is not None and (format := format.lower()) not in FORMATS:
        raise DatasetError(f"Unknown format {format!r}. Choose from: {', '.join(FORMATS)}.")
    options = ReadOptions(format, _inside(root, images), _inside(root, labels))
    progress("Listing files", 0, 1)
    listing = list_files(root)
    key = cache.digest(saved.READER_VERSION, listing.stamp, listing.problems, options)
    arrays = cache.remembered("dataset", key, lambda: saved.to_arrays(_read(listing, options, progress)))
    return saved.from_arrays(arrays, root, options, listing.stamp)


def _inside(root: Path, path: str | None) -> str | None:
    if not path:
        return None
    for candidate in (root / path, user_path(path)):
        relative = Path(posixpath.normpath(candidate.as_posix()))
        if candidate.exists() and relative.is_relative_to(root):
            return relative.relative_to(root).as_posix()
    raise DatasetError(f"{path} is not inside {root}. Open a folder that holds both the images and the labels.")


def _is_under(file: str, path: str | None) -> bool:
    return path in (None, ".", file) or file.startswith(f"{path}/")


def _read(listing: Listing, options: ReadOptions, progress: Progress) -> Dataset:
    listing.images = [image for image in listing.images if _is_under(image, options.images)]
    if not listing.images:
        kinds = Counter({suffix: len(files) for suffix, files in listing.others.items()}).most_common(4)
        found = ", ".join(f"{count} .{suffix[-12:]}" for suffix, count in kinds) or "no files"
        hint = f" {listing.problems[0].file}: {listing.problems[0].reason}." if listing.problems else ""
        raise DatasetError(f"There are no images in {listing.root / (options.images or '')}. Found: {found}.{hint}")
    labels = options.labels
    if labels and labels.lower().endswith((".yaml", ".yml")):
        listing.others |= {"yaml": [labels], "yml": []}
        labels, options = None, replace(options, format="yolo")
    candidates = {
        name: files
        for name, reader in _READERS.items()
        if options.format in (None, name) and (files := [f for f in reader.find(listing) if _is_under(f, labels)])
    }
    if not candidates and (labels or options.format in _READERS):
        raise DatasetError(f"No {options.format or 'known'} labels were found in {listing.root / (labels or '')}.")

    headers = []
    for row, image in enumerate(listing.images):
        if row % 500 == 0:
            progress("Checking images", row, len(listing.images))
        headers.append(probe(f"{listing.root}/{image}"))
    if all(isinstance(header, str) for header in headers):
        raise DatasetError(f"None of the images in {listing.root} can be read. {listing.images[0]}: {headers[0]}.")
    progress("Reading labels", 0, 1)
    index = ImageIndex(listing.images)
    side_tables = sorted(set(table_files(listing)) - set(box_table.find(listing)))
    if candidates:
        return _choose(candidates, listing, index, headers, side_tables)
    draft = Draft(listing, index, headers)
    read_side_tables(draft, side_tables)
    has_classes = options.format != "unlabelled" and folders.read(draft)
    if options.format == "folders" and not has_classes:
        raise DatasetError(f"{listing.root} has fewer than two class folders.")
    if options.format is None and (sign := _sign_of_labels(listing, draft.class_names)):
        raise DatasetError(
            f"Found {len(listing.images)} images and {sign}, but no labels that can be read. {_WAYS_OUT}"
        )
    return _finish(draft, "folders" if has_classes else "unlabelled")


def _sign_of_labels(listing: Listing, class_names: Sequence[str]) -> str | None:
    """What suggests labels in a form that no reader knows."""
    if masks := [name for name in class_names if name.lower() in (*_MASK_FOLDERS, "labels", "annotations")]:
        return f"pictures in a folder called {masks[0]}"
    stems = {stem_of(image) for image in listing.images}
    tables = [file for file in table_files(listing) if re.search("label|class", name_of(file), re.IGNORECASE)]
    if tables and not class_names:
        return f"{tables[0]}, which needs a column of image names and one called 'label'"
    for suffix in _LABEL_SUFFIXES:
        for file in listing.with_suffix(suffix):
            if stem_of(file) in stems or re.search(r"label|annot|^data\.ya?ml", name_of(file), re.IGNORECASE):
                return file
    return None


def _choose(
    candidates: dict[str, list[str]],
    listing: Listing,
    index: ImageIndex,
    headers: Sequence[Header | str],
    side_tables: list[str],
) -> Dataset:
    """Datasets often ship their labels twice. That is only ambiguous when the copies disagree."""
    read: list[Dataset] = []
    notes = []
    for name, files in candidates.items():
        if name == "csv" and read:  # beside a native format, a table is that format's summary
            notes.append(Problem(f"./{files[0]}", f"not used, since there are {read[0].format} labels (--format csv)"))
            continue
        draft = Draft(listing, index, headers)
        _READERS[name].read(draft, files)
        first_fault = draft.problems[:1]
        read_side_tables(draft, side_tables)
        dataset = _finish(draft, name)
        if len(dataset.boxes) or (draft.described and not draft.problems):
            read.append(dataset)
        else:
            fault = (first_fault or draft.problems or [Problem(f"./{files[0]}", "it labels no image")])[0]
            notes.append(Problem(fault.file, f"{name} labels could not be used: {fault.reason}"))
    if not read:
        faults = " ".join(f"In {note.file}, the {note.reason}." for note in notes)
        raise DatasetError(f"Found {len(listing.images)} images. {faults} {_WAYS_OUT}")
    counts = [len(dataset.boxes) for dataset in read]
    if min(counts) < 0.98 * max(counts):
        found = " and ".join(f"{one.format} ({len(one.boxes)} boxes, {few(candidates[one.format], 1)})" for one in read)
        raise DatasetError(f"The folder holds labels that disagree: {found}. Choose with --format or --labels.")
    for other in read[1:]:
        notes.append(Problem(f"./{candidates[other.format][0]}", f"{other.format} labels not used (--format)"))
    return replace(read[0], problems=(*read[0].problems, *notes))


def _finish(draft: Draft, format: str) -> Dataset:
    listing = draft.listing
    boxes = draft.boxes()
    complete_splits(draft)
    if draft.described:
        for row, image in enumerate(listing.images):
            if image.startswith(_RESULT_FOLDERS):
                draft.left_out[row] = "it is among the results of a training run"
            if row not in draft.described and not _MASK_FOLDERS.isdisjoint(folder_of(image).lower().split("/")):
                draft.left_out[row] = "it is in a folder of masks"
    reasons = {row: f"left out: {reason}" for row, reason in draft.left_out.items()}
    reasons |= {row: header for row, header in enumerate(draft.headers) if isinstance(header, str)}
    rows = range(len(listing.images))
    order = sorted(draft.splits, key=lambda name: (["train", "val", "test", name].index(name), name))
    dataset = Dataset(
        root=listing.root,
        format=format,
        images=tuple(f"./{image}" for image in listing.images),
        sizes=np.array([(0, 0) if isinstance(header, str) else header[:2] for header in draft.headers], np.int32),
        shots=np.array([UNKNOWN if isinstance(header, str) else header.shot for header in draft.headers]),
        class_names=tuple(draft.class_names),
        labels=draft.classes or boxes,
        splits={name: np.array(sorted(draft.splits[name]), np.intp) for name in order},
        metadata={name: np.array([one.get(row, "") for row in rows]) for name, one in sorted(draft.metadata.items())},
        problems=(*listing.problems, *draft.problems),
        unknown=np.array(sorted(draft.unknown), np.intp),
        native=draft.native,
    )
    dataset = _keeping(
        dataset,
        np.array([row not in reasons for row in rows]),
        [Problem(f"./{listing.images[row]}", reason) for row, reason in sorted(reasons.items())],
    )
    splits = {name: rows for name, rows in dataset.splits.items() if len(rows)}
    dataset = replace(dataset, splits={} if list(splits) == ["train"] else splits)  # "all is train" is no split
    unlabelled = [
        Problem(
            folder_of(dataset.images[splits[name][0]]),
            f"the split {name!r} has no labels at all, so its {len(splits[name])} images are left out of folds",
        )
        for name in dataset.unlabelled_splits
    ]
    return replace(dataset, problems=(*dataset.problems, *unlabelled))


def _keeping(dataset: Dataset, keep: NDArray[np.bool_], problems: Sequence[Problem]) -> Dataset:
    """With only the images in `keep`, and the problems that explain the others. Rows never change after this."""
    new_row = np.cumsum(keep) - 1
    return replace(
        dataset,
        images=tuple(image for image, kept in zip(dataset.images, keep, strict=True) if kept),
        sizes=dataset.sizes[keep],
        shots=dataset.shots[keep],
        labels=dataset.labels.keeping(keep),
        splits={name: new_row[rows[keep[rows]]] for name, rows in dataset.splits.items()},
        metadata={name: values[keep] for name, values in dataset.metadata.items()},
        unknown=new_row[dataset.unknown[keep[dataset.unknown]]],
        problems=(*dataset.problems, *problems),
    )
