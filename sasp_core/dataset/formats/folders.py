"""Classes of whole images: from a folder per class, or from a table."""

import posixpath
import re
from collections import Counter, defaultdict

import numpy as np

from sasp_core.dataset.drafts.class_tables import NAMED_AS_LABELS, ClassTables, only_renames
from sasp_core.dataset.drafts.classes import usual_spellings
from sasp_core.dataset.drafts.draft import Draft
from sasp_core.dataset.drafts.side_tables import table_files
from sasp_core.dataset.files.listing import folder_of, stem_of
from sasp_core.dataset.files.split_names import place, split_folders, split_in
from sasp_core.dataset.files.text import number, plain, without_thousands
from sasp_core.dataset.formats.class_level import Level, are_patients, deeper_classes
from sasp_core.dataset.kinds import LIKE_FOLDERS, Kind, kind_of, without_suffix
from sasp_core.dataset.labels import Classes, Targets
from sasp_core.dataset.masks.pictures import Pictures
from sasp_core.dataset.model import ID_COLUMNS
from sasp_core.dataset.tables.class_columns import Candidate, Sureness
from sasp_core.dataset.tables.measures import ranges_of
from sasp_core.dataset.tables.table import key
from sasp_core.errors import ClassColumnError, DatasetError
from sasp_core.fixes import Fix
from sasp_core.words import few

TITLE = "Classes"

_MAX_STRAYS = 3  # so few images beside a tree of classes are cover pictures, not a class
_PARTS = re.compile(r"part|batch|chunk|shard|archive|volume|folder|subset|^(images?|imgs?|data)\W*_*$", re.IGNORECASE)
_PRESCRIBED = re.compile(r"(sub|ses)-[^\W_]+|anat|func|dwi|fmap|perf|pet|images(Tr|Ts|Val)")
_NO_CLASS = re.compile(
    r"(un(known|label+ed|sorted|classified|categori[sz]ed)|no(label|class)|none|dummy|all|misc|mixed|new|(to)?predict"
    r"|predictions?|inference|public|private)?(images?|imgs?|pictures|photos|data|files|class|labels?|samples?)?(?:(?<=\D)\d*|0)"
)


def find(pictures: Pictures) -> list[str]:
    return table_files(pictures.listing)


def read(draft: Draft, files: list[str]) -> None:
    """A table's classes win, unless they only rename the folders. If there are none, the draft gets no labels."""
    tables = ClassTables(draft, [side for side in draft.side_tables if side.file in files])
    (by_folder, doubt), chosen = ({}, "") if draft.listing.is_a_list else _by_folder(draft), tables.choice()
    by_table = tables.classes(chosen) if chosen else {}
    if chosen and not _prefers_table(draft, chosen, by_table, by_folder, tables.file_of[chosen]):
        chosen = None
    if chosen and chosen.is_continuous and not _is_legible(draft, chosen, by_table, tables.file_of[chosen]):
        chosen = None
    if chosen:
        draft.first_names.clear()
        draft.tags = _joined(tables.classes(chosen, in_earnest=True), {} if chosen.is_continuous else by_folder)
        draft.labels = _targets(draft, chosen) if chosen.is_continuous else None
        draft.tag_source, draft.is_sure_of_tags = tables.file_of[chosen], chosen.sureness >= Sureness.USUAL
        for column in [column for column in draft.metadata if key(column) in map(key, chosen.headers)]:
            del draft.metadata[column]
    elif by_folder:
        draft.classes.add(sorted(set(by_folder.values())))
        draft.labels = Classes(
            *np.array([(row, draft.classes.id_of(name)) for row, name in by_folder.items()], np.int32).T.copy()
        )
    if doubt and not (chosen or draft.pictures.masks):
        draft.report(folder_of(draft.listing.images[0]), doubt, Fix.NAME_CLASS_LEVEL)
    draft.described |= (draft.tags or by_folder).keys()
    _offer_others(draft, tables, chosen, by_folder)


def _is_legible(draft: Draft, target: Candidate, by_table: dict[int, list[str]], file: str) -> bool:
    """An audit needs no target, so a doubtful one stops only those who asked for it."""
    try:
        without_thousands([cell for cells in by_table.values() for cell in cells[:1]], repr(target.name))
    except DatasetError as error:
        if target.sureness == Sureness.ASKED or draft.options.format:
            raise
        draft.report(file, f"no target is read, because {error}".rstrip("."))
        return False
    return True


def _targets(draft: Draft, column: Candidate) -> Targets:
    """From the tags. An image that has two gets the first."""
    rows = sorted(draft.tags)
    if twice := [draft.listing.images[row] for row in rows if len(set(draft.tags[row])) > 1]:
        draft.report(twice[0], f"these have several targets, and the first is used: {few(twice)}")
    texts = np.array(without_thousands([draft.tags[row][0] for row in rows], repr(column.name)), object)
    ranges, names = ranges_of(np.array(list(map(number, texts))))
    draft.classes.add(names)
    return Targets(np.array(rows, np.int32), ranges, texts)


def _prefers_table(
    draft: Draft, chosen: Candidate, by_table: dict[int, list[str]], by_folder: dict[int, str], file: str
) -> bool:
    count, names = len(draft.listing.images), {name for names in by_table.values() for name in names}
    if chosen.sureness == Sureness.ASKED or (by_folder and names <= set(by_folder.values())):
        return True
    if chosen.is_continuous:
        return (bool(draft.options.format) or not (by_folder or draft.pictures.masks)) and 2 * len(by_table) > count
    if not by_folder:
        return len(names) > 1 and (2 * len(by_table) > count or not draft.pictures.masks)
    is_aside = re.fullmatch(r"tags?|column\d+", key(chosen.name)) and not NAMED_AS_LABELS.search(stem_of(file))
    may_win = chosen.sureness == Sureness.USUAL or (draft.options.format is None and not is_aside)
    are_flags = len(chosen.headers) > 1 and sum(map(len, by_table.values())) < len(by_table)  # "blurred", "night"
    return may_win and not are_flags and len(names) > 1 and 2 * len(by_table) > count


def _joined(by_table: dict[int, list[str]], by_folder: dict[int, str]) -> dict[int, list[str]]:
    """Folders that agree with the table lend it their names, and the classes of the images that it leaves out."""
    as_lists = {row: [name] for row, name in by_folder.items()}
    if only_renames(by_table, as_lists) and all(len(names) == 1 for names in by_table.values()):
        folder_of_name = {by_table[row][0]: by_folder[row] for row in by_table.keys() & by_folder.keys()}
        by_table = {row: [folder_of_name.get(name, name) for name in names] for row, names in by_table.items()}
    elif not {name for names in by_table.values() for name in names} <= set(by_folder.values()):
        return by_table
    return as_lists | by_table


def _offer_others(draft: Draft, tables: ClassTables, chosen: Candidate | None, by_folder: dict[int, str]) -> None:
    others = [one for one in tables.candidates if not chosen or one.headers != chosen.headers]
    draft.class_columns = [chosen.name if chosen else "", *(one.name for one in others)]
    if chosen:  # only a rival with a plain name is worth a word
        others = [one for one in others if one.sureness > Sureness.POSSIBLE and chosen.sureness < Sureness.ASKED]
    in_use = draft.tags or {row: [name] for row, name in by_folder.items()}
    others = [one for one in others if not (in_use and only_renames(in_use, tables.classes(one)))]
    if not others:
        return
    file, names = tables.file_of[others[0]], few((repr(one.name) for one in others), 12)
    draft.used |= {tables.file_of[one] for one in others}
    is_meant = others[0].sureness > Sureness.POSSIBLE or NAMED_AS_LABELS.search(stem_of(file))
    if is_meant and len(others) > 1 and not in_use and not draft.pictures.masks:
        raise ClassColumnError(draft.listing.named(file), [one.name for one in others])
    now = f"from {chosen.name!r}" if chosen else "from the folders" if by_folder else "from no column"
    draft.report(file, f"classes are taken {now}. They could be taken from {names}", Fix.NAME_CLASS_COLUMN)


def _by_folder(draft: Draft) -> tuple[dict[int, str], str]:
    """The classes, and any doubt about them. One folder, patients and the parts of a download are no classes."""
    rows = [row for row in range(len(draft.listing.images)) if row not in draft.pictures.previews]
    images = [draft.listing.images[row] for row in rows]
    folders, level = split_folders(images), draft.options.class_level
    places = [place(image, folders) for image in images]
    if draft.listing.containers:
        places = list(zip((split for split, _ in places), _named_by_users([path for _, path in places]), strict=True))
    labels, deeper = _from_folders(places, level)
    names = dict(zip(rows, labels, strict=True))
    doubt = ""
    if deeper and not deeper.is_sure:
        doubt = f"classes are taken from the first level of folders. They could be taken from level {deeper.depth + 1}"
    uses = Counter(filter(None, names.values()))
    bare = {re.sub(r"\d+", "", name) for name in uses}
    counts_from_one = any(re.search(r"(?<!\d)0*[01](?!\d)", name) for name in uses)
    if len(uses) < 2 or (len(bare) == 1 and _PARTS.search(min(bare)) and counts_from_one and not draft.options.format):
        return {}, ""
    if len(uses) > 2 and are_patients(uses) and not (draft.options.format or level):
        return {}, f"{few(sorted(uses), 3)} are taken for patients, and not for classes"
    if _are_cases(draft, names) and not (draft.options.format or level):
        return {}, ""
    spelling = usual_spellings(uses, plain)
    names = {row: name for row, name in names.items() if name}
    draft.first_names |= {at: name for at, name in enumerate(names.values()) if spelling[name] != name}
    return {row: spelling[name] for row, name in names.items()}, doubt


def _are_cases(draft: Draft, names: dict[int, str]) -> bool:
    """Does each folder hold the scans of one patient? Two such folders may yet be `ill` and `well`."""
    owners: dict[str, set[str]] = defaultdict(set)
    for row, name in names.items() if draft.listing.containers else ():
        columns = draft.listing.columns_of(draft.listing.images[row])
        owners[name].add(next((columns[column] for column in ID_COLUMNS if column in columns), ""))
    is_one_each = all(len(some) == 1 and "" not in some for some in owners.values())
    is_one_each &= len(set().union(*owners.values())) > 1
    return is_one_each and (len(owners) > 2 or all(re.search(r"\d\d", name) for name in owners))


def _named_by_users(paths: list[list[str]]) -> list[list[str]]:
    """`cats.zip` may be a class. A numbered shard is none, nor is a folder that BIDS or nnU-Net prescribes."""
    parts, numbers_of_form = {part for path in paths for part in path}, defaultdict[str, dict[str, int]](dict)
    for part in parts:
        if kind_of(part) in LIKE_FOLDERS and (digits := re.findall(r"\d{1,9}", without_suffix(part))):
            numbers_of_form[re.sub(r"\d+", "", part)][part] = int(digits[-1])
    unmeant = {part for part in parts if _PRESCRIBED.fullmatch(part) or kind_of(part) is Kind.PARQUET}
    for numbers in numbers_of_form.values():
        low, high = min(numbers.values()), max(numbers.values())
        unmeant |= numbers.keys() if low == 0 or 0 < high - low < 2 * len(numbers) else set()
    shown = {part: without_suffix(part) if kind_of(part) in LIKE_FOLDERS else part for part in parts - unmeant}
    return [[shown[part] for part in path if part in shown] for path in paths]


def _from_folders(places: list[tuple[str | None, list[str]]], asked: int | None) -> tuple[list[str], Level | None]:
    """Each image's class, and any deeper level that may hold the classes.

    The largest split says what they are. A split with only a folder such as `unknown` has no labels.
    """
    # Archives often unpack to `seg_train/seg_train/`.
    paths = [[part for part in path if not split or split_in(part) != split] for split, path in places]
    rows_of_split = defaultdict(list)
    for row, (split, _) in enumerate(places):
        rows_of_split[split].append(row)
    main = max(rows_of_split.values(), key=len)
    if (above := _above_classes([paths[row] for row in main])) is None:
        above = _above_classes(paths) or ()
    below = [path[len(above) :] if tuple(path[: len(above)]) == above else [] for path in paths]
    deeper = Level(asked - 1, is_sure=True) if asked else deeper_classes(below)
    level = deeper.depth if deeper and deeper.is_sure else 0
    labels = [path[level] if path[level:] else "" for path in below]
    classes = {labels[row] for row in main} - {""}
    for split, rows in rows_of_split.items():
        for row in rows:
            if labels[row] not in classes:
                labels[row] = next((part for part in paths[row] if part in classes), labels[row] if split else "")
        own = {labels[row] for row in rows} - {""}
        if classes.isdisjoint(own) and all(_NO_CLASS.fullmatch(key(name)) or split_in(name) for name in own):
            for row in rows:
                labels[row] = ""
    return labels, deeper


def _above_classes(paths: list[list[str]]) -> tuple[str, ...] | None:
    """The folders that lead to where the paths part; None if they never do."""
    while paths := [path for path in paths if path]:
        above = tuple(posixpath.commonprefix(paths))
        below = Counter(path[len(above)] for path in paths if len(path) > len(above))
        if len(below) < 2:
            return None
        name, count = below.most_common(1)[0]
        inner = [path for path in paths if path[len(above) :][:1] == [name]]
        if below.total() - count > min(_MAX_STRAYS, count / 4) or _above_classes(inner) is None:
            return above
        paths = inner
    return None
