"""Exporting a whole split: one ready-to-train dataset per round."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sasp_core.codes import Code
from sasp_core.errors import SaspError
from sasp_core.export.copies import spare_copies
from sasp_core.export.formats import kept_images, losses, writer_for
from sasp_core.export.images import ImagePlacer
from sasp_core.export.ownership import EXPORT
from sasp_core.features.hashing import hash_files
from sasp_core.fixes import Fix
from sasp_core.links.label_agreement import choices_made
from sasp_core.notices import Notice, Remedy, texts
from sasp_core.progress import Progress, silent
from sasp_core.rows import Rows, Subset
from sasp_core.schema import switch
from sasp_core.splits.model import Round
from sasp_core.splits.status import faults
from sasp_core.splits.store.manifest import Split
from sasp_core.splits.store.sealing import checked
from sasp_core.storage.folders import folder_name
from sasp_core.storage.results import writing
from sasp_core.words import few

_TAKEN = ("path", "names", "nc", "download", "channels", "minival", "validation", "annotations", "images", "labels")
"""These mean something else in data.yaml, or as a folder."""


@dataclass(frozen=True, repr=False)
class Export:
    """What `export_split` wrote.

    Attributes:
        folders: One dataset for each round of the split.
        notes: What the format could not hold, or what was changed to fit it.
    """

    folders: list[Path]
    notices: list[Notice]

    def __repr__(self) -> str:
        return f"<Export of {len(self.folders)} datasets, the first in {self.folders[0]}>"

    @property
    def notes(self) -> list[str]:
        return texts(self.notices)


def export_split(
    split: Split,
    format: str,
    out: str | Path,
    *,
    copy: bool = False,
    one_per_source: bool = False,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Export:
    """Write a split as datasets that are ready to train on. The export appears whole or not at all.

    Args:
        split: The split, from `split` or `read_split`.
        format: yolo, coco, voc, folders, or originals: whole videos and scans.
        out: The folder to write. K folds give `out/fold1` and so on, each validating on its own fold. A split by
            ratios gives `out` itself.
        copy: Copy the images instead of linking to them.
        one_per_source: Keep one of an image's copies in val and test, so that it counts once in a score.
        overwrite: Replace an earlier result in `out`.
        progress: Called with a stage's name, the steps done and the steps in all.

    Returns:
        The folders that were written.

    Examples:
        >>> import sasp_core as sasp
        >>> export = sasp.export_split(sasp.split("survey"), "yolo", "folds")
        >>> [folder.name for folder in export.folders]
        ['fold1', 'fold2', 'fold3', 'fold4', 'fold5']
    """
    dataset, format = split.dataset, format.lower()
    write = writer_for(dataset, format)
    placer = ImagePlacer(dataset, copy=switch("copy", copy), keep=kept_images(dataset, format))
    split = checked(split, progress)
    rounds = split.partition.rounds()
    one_per_source = switch("one_per_source", one_per_source)
    is_spare, conflicts = spare_copies(split) if one_per_source else (np.zeros(len(dataset), bool), [])
    spared = sorted(
        {int(row) for one in rounds for rows in (one.val, *one.frozen.values()) for row in rows[is_spare[rows]]}
    )
    conflicts = [rows for rows in conflicts if np.isin(rows, spared).any()]
    names = [folder_name(one.name, EXPORT.files) if len(rounds) > 1 else "" for one in rounds]
    with writing(out, EXPORT, dataset=dataset.places, overwrite=overwrite) as output:
        for done, (name, one) in enumerate(zip(names, rounds, strict=True)):
            progress("Writing folds", done, len(rounds))
            write(placer, _parts(one, is_spare), output.draft / name)
        _check_unchanged(split, sorted(placer.placed))
        document: dict[str, object] = {
            "format": format,
            "split": split.digest,
            "options": {"copy": copy, "one_per_source": one_per_source},
            "classes": list(dataset.class_names),
            "category_ids": [category["id"] for category in dataset.native.get("categories", ())],
            "source_of_file": dict(sorted(placer.sources.items(), key=lambda item: item[1])),
        }
        if format == "yolo" and dataset.boxes.is_difficult.any():
            document["difficult_lines"] = _difficult_lines(placer)
        if levels_used := placer.levels if placer.changed[Code.DEPTH_LOST] else None:
            document["levels"] = levels_used
        if spared:
            document["copies_not_scored"] = [dataset.images[row] for row in spared]
        if conflicts:
            document["label_conflicts"] = [[dataset.images[row] for row in rows] for rows in conflicts]
        output.add({EXPORT.marker: json.dumps(document, indent=1, ensure_ascii=False)})
    notices = [*faults(split.record.findings), *[Notice(Code.NO_VALIDATION)] * (not len(rounds[0].val))]
    if placer.has_links:
        notices.append(Notice(Code.IMAGES_LINKED, remedies=(Remedy(Fix.COPY_IMAGES),)))
    if one_per_source:
        notices.append(Notice(Code.COPIES_LEFT_OUT, {"count": len(spared)}))
        notices += choices_made(dataset, conflicts, is_spare)
    levels = dict(zip(("low", "high"), levels_used or (), strict=False))
    notices += [Notice(code, {"count": len(some), **levels}) for code, some in placer.changed.items() if some]
    if lost := losses(placer.shapes, format):
        notices.append(Notice(Code.SHAPES_LOST, {"lost": lost}))
    if format == "yolo" and dataset.boxes.is_difficult.any():
        notices.append(Notice(Code.DIFFICULT_LISTED, {"count": int(dataset.boxes.is_difficult.sum())}))
    if output.kept:
        notices.append(Notice(Code.FILES_KEPT, {"names": output.kept}))
    return Export([output.folder / name for name in names], notices)


def _check_unchanged(split: Split, rows: list[int]) -> None:
    """A file that was replaced since the split, or while it was copied, may now be in two folds."""
    dataset = split.dataset
    now = np.array(hash_files([dataset.paths[row] for row in rows]), "S64")
    if changed := [dataset.images[rows[at]] for at in np.flatnonzero(now != split.sha256[rows])]:
        raise SaspError(
            f"Nothing was exported, as these images have changed since the split: {few(changed)}.", Fix.EXTEND
        )


def _parts(one: Round, is_spare: Subset) -> dict[str, Rows]:
    """By the name of their folder, which is also their key in data.yaml."""
    parts = {name: rows if name == "train" else rows[~is_spare[rows]] for name, rows in one.parts.items()}
    return {folder_name(name, (*EXPORT.files, *_TAKEN)): rows for name, rows in parts.items()}


def _difficult_lines(placer: ImagePlacer) -> dict[str, list[int]]:
    """By label file, counting from 1."""
    boxes = placer.dataset.boxes
    rows = sorted(placer.placed.keys() & set(boxes.image_row[boxes.is_difficult].tolist()))
    return {f"{placer.stems[row]}.txt": (np.flatnonzero(boxes.of_image(row).is_difficult) + 1).tolist() for row in rows}
