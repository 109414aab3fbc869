"""Which labels a dataset has: shapes in some format, else classes or masks, else none."""

import re
from collections.abc import Sequence
from dataclasses import replace

from sasp_core.dataset.drafts.doubts import meant_by_unused
from sasp_core.dataset.drafts.draft import Draft
from sasp_core.dataset.drafts.finishing import finish, settle
from sasp_core.dataset.drafts.side_tables import note_columns, read_side_tables, table_files
from sasp_core.dataset.drafts.split_sets import named_by
from sasp_core.dataset.drafts.unused import is_only_metadata, unused_labels
from sasp_core.dataset.files.listing import folder_of, is_under, stem_of
from sasp_core.dataset.files.split_names import split_in
from sasp_core.dataset.formats.registry import READERS, SHAPE_READERS
from sasp_core.dataset.labels import Targets
from sasp_core.dataset.masks.pictures import Pictures
from sasp_core.dataset.model import Dataset, Problem
from sasp_core.dataset.tables.table import IMAGE_COLUMNS, SideTable, key
from sasp_core.errors import DatasetError
from sasp_core.fixes import Fix
from sasp_core.words import few

_WAYS_OUT = (Fix.NAME_FORMAT, Fix.NAME_IMAGES, Fix.NAME_LABELS, Fix.IGNORE_LABELS)
_MOST_CLASS_FOLDERS = 20  # beside masks, more folders than this are sequences or patients


def read_labels(pictures: Pictures) -> Dataset:
    options = pictures.options
    found = {name: reader.find(pictures) for name, reader in SHAPE_READERS.items()}
    claimed = {file for files in found.values() for file in files}
    files = [file for file in table_files(pictures.listing) if file not in claimed or options.format == "folders"]
    tables = [side for side in read_side_tables(Draft(pictures), files) if not _is_legend(side, pictures)]
    if options.format == "unlabelled":
        return finish(_with_tables(Draft(pictures), tables), "unlabelled")
    notes: list[Problem] = []
    wanted = _wanted(pictures, found, tables)
    read = _shapes(pictures, wanted, notes)
    if read:
        format, draft = read[0], _with_tables(read[1], tables)
    elif notes and not (pictures.masks and options.format is None):
        faults = " ".join(f"In {note.file}, the {note.reason}." for note in notes)
        raise DatasetError(f"Found {len(pictures.listing.images)} images. {faults}", *_WAYS_OUT)
    elif options.format in SHAPE_READERS:
        format, draft = "unlabelled", Draft(pictures)
    else:
        format, draft = _classes_or_masks(pictures, tables)
    notes += [
        Problem(f"./{files[0]}", f"{name} labels not used")
        for name, files in found.items()
        if files and name not in wanted
    ]
    _account_for_the_rest(draft, format, claimed, found.get(format, []))
    dataset = finish(draft, format)
    return replace(dataset, problems=(*dataset.problems, *notes))


def _is_legend(side: SideTable, pictures: Pictures) -> bool:
    """A table of masks' values only seems to name the images `0.png` and `1.png`."""
    if not pictures.masks or not all(cells[side.table.image_column].isdecimal() for _, cells in side.matched):
        return False
    names_images = key(side.table.headers[side.table.image_column]) in set(IMAGE_COLUMNS) - {"id", "name"}
    return not names_images and len(side.matched) < 0.9 * len(pictures.masks)


def _wanted(pictures: Pictures, found: dict[str, list[str]], tables: Sequence[SideTable]) -> dict[str, list[str]]:
    """The files of shapes that the options leave. Naming a list of a split chooses that split, and not the labels."""
    options = pictures.options
    path = None if _names_a_list(pictures) and all(side.file != options.labels for side in tables) else options.labels
    if options.class_column and not options.format and not _is_in_boxes(pictures, found["csv"]):
        return {}
    named = {name: named_by(path, files) for name, files in found.items()}
    only = options.format or (options.class_column and "csv")
    return {name: files for name, files in named.items() if files and (name == only or not only)}


def _names_a_list(pictures: Pictures) -> bool:
    path = pictures.options.labels or ""
    return path.lower().endswith(".txt") and bool(split_in(stem_of(path))) and not pictures.listing.is_sidecar(path)


def _is_in_boxes(pictures: Pictures, files: list[str]) -> bool:
    """Has a table of boxes the class column that was asked for?"""
    cells = (cell for file in files for cell in re.split(r"[,;\t|\r\n]", pictures.listing.start(file)[:4000]))
    return key(pictures.options.class_column or "") in map(key, cells)


def _read(pictures: Pictures, format: str, files: list[str]) -> Draft:
    """A tool that labelled quarter-turned images as they are stored did so with all, though their sizes do not tell."""
    for ignores_exif in (False, True):
        draft = Draft(pictures, ignores_exif=ignores_exif)
        READERS[format].read(draft, files)
        if not (draft.grids["?"] and draft.grids["stored"] and not draft.grids["upright"]):
            break
    return draft


def _shapes(pictures: Pictures, wanted: dict[str, list[str]], notes: list[Problem]) -> tuple[str, Draft] | None:
    """Datasets often ship their labels twice. That is only ambiguous when the copies disagree."""
    read: dict[str, Draft] = {}
    for format, files in wanted.items():
        if format == "csv" and read:  # beside a native format, a table is that format's summary
            notes.append(
                Problem(
                    f"./{files[0]}", f"csv labels not used, since there are {few(read, 1)} labels", (Fix.NAME_FORMAT,)
                )
            )
            continue
        draft = _read(pictures, format, files)
        if len(settle(draft)) or (draft.described and not draft.problems and not pictures.masks):
            read[format] = draft
        else:
            fault = (draft.problems or [Problem(f"./{files[0]}", "it labels no image")])[0]
            notes.append(Problem(fault.file, f"{format} labels could not be used: {fault.reason}"))
    counts = {format: len(settle(draft)) for format, draft in read.items()}
    if counts and min(counts.values()) < 0.98 * max(counts.values()):
        both = " and ".join(f"{format} ({count} boxes, {few(wanted[format], 1)})" for format, count in counts.items())
        raise DatasetError(f"The folder holds labels that disagree: {both}.", Fix.NAME_FORMAT, Fix.NAME_LABELS)
    notes += [
        Problem(f"./{wanted[format][0]}", f"{format} labels not used", (Fix.NAME_FORMAT,)) for format in list(read)[1:]
    ]
    return next(iter(read.items()), None)


def _with_tables(draft: Draft, tables: Sequence[SideTable]) -> Draft:
    draft.side_tables = [side for side in tables if side.file not in draft.used]
    for side in draft.side_tables:
        if side.table.has_header or not side.file.lower().endswith(".txt"):
            note_columns(draft, side.file, side.table, side.matched)
    return draft


def _classes_or_masks(pictures: Pictures, tables: Sequence[SideTable]) -> tuple[str, Draft]:
    """A column with a usual name comes first. Other classes come before masks only if those have just one class."""
    options, files = pictures.options, READERS["masks"].find(pictures)
    wants_masks = options.format == "masks" or (
        options.labels and any(is_under(file, options.labels) for file in files)
    )
    classes = _with_tables(Draft(pictures), tables)
    if not (wants_masks and files):
        READERS["folders"].read(classes, [side.file for side in tables])
    if options.format == "masks" and not files:
        return "unlabelled", classes
    if isinstance(classes.labels, Targets):
        return "targets", classes
    if options.format == "targets":
        raise DatasetError(
            f"No table in {pictures.listing.root} has a column that is plainly a target.", Fix.NAME_CLASS_COLUMN
        )
    if classes.is_sure_of_tags or not files or options.format == "folders":
        return "folders" if classes.described else "unlabelled", classes
    masks = _with_tables(_read(pictures, "masks", files), tables)
    names = classes.classes.names
    are_words = len(names) <= _MOST_CLASS_FOLDERS and not any(re.search(r"\D\d|^\d+$", name) for name in names)
    has_classes = classes.tags or (names and are_words and not pictures.sharing)
    if has_classes and len(masks.classes) < 2 and classes.described >= pictures.masks.keys():
        return "folders", classes
    masks.class_columns, masks.used = ["", *filter(None, classes.class_columns)], masks.used | classes.used
    if classes.tags:
        reason = f"classes are taken from the masks. They could be taken from {classes.class_columns[0]!r}"
        masks.report(classes.tag_source, reason, Fix.NAME_CLASS_COLUMN)
    elif not names:
        masks.problems += classes.problems
    return "masks", masks


def _account_for_the_rest(draft: Draft, format: str, claimed: set[str], read: list[str]) -> None:
    """Say which label files were not used. If none was, they are the reason to stop."""
    listing, options = draft.listing, draft.options
    metadata = {side.file for side in draft.side_tables if is_only_metadata(side.table)}
    has_labels = format != "unlabelled"
    unused = unused_labels(
        draft, claimed | draft.used | draft.splits_of_file.keys() | (metadata if has_labels else set())
    )
    unused = [one for one in unused if has_labels or not _is_said(draft, one.files[0])]
    tables = {side.file for side in draft.side_tables}
    from_folders = format == "folders" and not draft.tags and not options.format and not draft.pictures.masks
    signs: list[tuple[str, tuple[Fix, ...]]] = [
        (f"{one.files[0]}: {one}.", (Fix.NAME_CLASS_COLUMN,) * (one.files[0] in tables) + _WAYS_OUT)
        for one in unused
        if not has_labels or (from_folders and not one.is_side_note)
    ]
    signs += [(sign, (Fix.READ_AS_MASKS, Fix.IGNORE_LABELS)) for sign in (_unlike_masks(draft) if from_folders else ())]
    if (strays := draft.pictures.stray_masks) and (from_folders or not has_labels):
        sign = f"{few(strays, 2)} look like masks, but are named after no image."
        signs.insert(0, (sign, (Fix.NO_MASKS, *_WAYS_OUT)))
    for sign, fixes in signs:
        raise DatasetError(f"Found {len(listing.images)} images, and no labels that can be read. {sign}", *fixes)
    if not has_labels and (options.format or (options.labels and not _names_a_list(draft.pictures))):
        lack = (
            "fewer than two class folders" if options.format == "folders" else f"no {options.format or 'known'} labels"
        )
        raise DatasetError(f"{listing.root / (options.labels or '')} has {lack}.")
    for one in unused:
        draft.report(one.files[0], one)
    if format in SHAPE_READERS:
        others = [file for one in unused for file in one.files] + sorted(claimed.difference(read))
        draft.unknown |= meant_by_unused(draft, others)


def _is_said(draft: Draft, file: str) -> bool:
    return any(problem.file == f"./{file}" for problem in draft.problems)


def _unlike_masks(draft: Draft) -> list[str]:
    """A class that is called masks, and whose files are all namesakes, in another format, of other classes'."""
    images = draft.listing.images
    for name in {"masks", "labels", "annotations"} & set(map(str.lower, draft.classes.names)):
        own = {image for image in images if name in folder_of(image).lower().split("/")}
        suffix_of_stem = {stem_of(image): image[-3:].lower() for image in images if image not in own}
        if own and draft.options.masks and all(suffix_of_stem.get(stem_of(one), one[-3:]) != one[-3:] for one in own):
            return [f"{min(own)} is no flat mask."]
    return []
