"""Whole videos, DICOM files and volumes, each in the folders that it had: `part/fight/clip.mp4`."""

import posixpath
from collections import Counter, defaultdict
from pathlib import Path

from sasp_core.codes import Code
from sasp_core.dataset.files.listing import folder_of, name_of
from sasp_core.dataset.files.split_names import place, split_folders
from sasp_core.dataset.kinds import LIKE_FOLDERS, as_unpacked, holder_of, kind_of, without_suffix
from sasp_core.dataset.model import Dataset
from sasp_core.errors import SaspError
from sasp_core.export.images import ImagePlacer, unique_stem
from sasp_core.export.masks import write_legend
from sasp_core.export.yolo import Parts
from sasp_core.storage.tables import as_csv
from sasp_core.words import few


def write_originals(placer: ImagePlacer, parts: Parts, folder: Path) -> None:
    """A file with a dropped frame or slice is left out, since that may be linked to another part."""
    dataset, rows_of_file = placer.dataset, defaultdict(list)
    for row, image in enumerate(dataset.images):
        rows_of_file[holder_of(image)[0]].append(row)
    part_of_row = {row: part for part, rows in parts.items() for row in rows.tolist()}
    parts_of_file = {file: {part_of_row.get(row) for row in rows} for file, rows in rows_of_file.items()}
    if cut := [file for file, some in parts_of_file.items() if len(some - {None}) > 1]:
        raise SaspError(f"This split cuts {few(cut, 3)}, so whole files would leak. Export the frames as folders.")
    masks_of = {
        file: list(
            dict.fromkeys(
                holder_of(mask.file)[0] for row in rows for mask in dataset.masks.get(dataset.images[row], ())
            )
        )
        for file, rows in rows_of_file.items()
    }
    path_of = _paths([*rows_of_file, *(mask for masks in masks_of.values() for mask in masks)])
    for part in parts:
        (folder / part).mkdir(parents=True)
        write_legend(dataset, folder)
        whole = [file for file, some in parts_of_file.items() if some == {part}]
        placer.changed[Code.FILES_IN_PART].update(file for file, some in parts_of_file.items() if some == {part, None})
        for file in dict.fromkeys(one for own in whole for one in (own, *masks_of[own])):
            (target := folder / part / path_of[file]).parent.mkdir(parents=True, exist_ok=True)
            placer.place_file(dataset.folder / file, target)
            placer.sources[path_of[file]] = file
            placer.placed |= dict.fromkeys(rows_of_file.get(file, ()), target)
        if labels := [[path_of[file], label] for file in whole for label in _labels(dataset, rows_of_file[file])]:
            header = ["filename", "value" if dataset.task == "regress" else "label"]
            (folder / part / "labels.csv").write_text(as_csv(header, labels), encoding="utf-8", newline="")


def _paths(files: list[str]) -> dict[str, str]:
    """Without the folders of an earlier split. Two files that would then have one path each get a mark."""
    splits, path_of = split_folders([as_unpacked(file)[2:] for file in files]), {}
    for file in files:
        path = as_unpacked(file)[2:]
        above = (without_suffix(one) if kind_of(one) in LIKE_FOLDERS else one for one in place(path, splits)[1])
        path_of[file] = "/".join([*above, name_of(path)])
    uses = Counter(path.casefold() for path in path_of.values())
    for file, path in path_of.items():
        if uses[path.casefold()] > 1:
            stem = without_suffix(name_of(path))
            path_of[file] = posixpath.join(folder_of(path), unique_stem(stem, file) + name_of(path)[len(stem) :])
    return path_of


def _labels(dataset: Dataset, rows: list[int]) -> list[str]:
    if dataset.task not in ("classify", "regress"):
        return []
    return list(
        dict.fromkeys(label for row in rows for label in dataset.labels.of_image(row).texts(dataset.class_names))
    )
