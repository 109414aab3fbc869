"""Exporting a whole split: one ready-to-train dataset per round."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sasp_core.dataset.model import Dataset
from sasp_core.dataset.text import few
from sasp_core.errors import SaspError
from sasp_core.export.coco import write_coco
from sasp_core.export.folders import write_folders
from sasp_core.export.images import ImagePlacer
from sasp_core.export.yolo import write_yolo
from sasp_core.folds.manifest import Split
from sasp_core.progress import Progress, silent
from sasp_core.storage import check_output, whole_folder

_OURS = ("images", "labels", "data.yaml", "train", "val", "test")
WRITERS = {"yolo": write_yolo, "coco": write_coco, "folders": write_folders}


@dataclass(frozen=True)
class Export:
    folders: list[Path]
    notes: list[str]


def formats_for(dataset: Dataset) -> list[str]:
    """The formats that suit this dataset's labels, the most natural first."""
    if dataset.task == "detect":
        return ["yolo", "coco", *["folders"] * bool((np.diff(dataset.counts.indptr) == 1).all())]
    return ["folders"] if dataset.task == "classify" else ["folders", "yolo", "coco"]


def export_split(
    split: Split,
    format: str,
    out: str | Path,
    *,
    copy: bool = False,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Export:
    """K folds give `out/fold1` and so on, each validating on its own fold; a ratio split gives `out` itself.

    Images are linked unless `copy` is set. The export appears whole or not at all.
    """
    dataset, format = split.dataset, format.lower()
    if format not in WRITERS:
        raise SaspError(f"Unknown export format {format!r}. Choose from: {', '.join(WRITERS)}.")
    if dataset.task == "classify" and format == "coco":
        raise SaspError("COCO holds boxes, and this dataset has one class per image. Use folders.")
    write = write_folders if dataset.task == "classify" else WRITERS[format]
    out = check_output(Path(out), dataset=dataset.root, marker="export.json", overwrite=overwrite)
    if strays := [
        path
        for path in out.glob("fold*/*")
        if re.fullmatch(r"fold\d+", path.parent.name)
        and path.name not in _OURS
        and path.name[0] != "."
        and path.suffix != ".cache"
    ]:
        raise SaspError(f"Replacing this export would delete {few(strays)}, which SASP did not write. Move that first.")
    placer, rounds = ImagePlacer(dataset, copy=copy), split.partition.rounds()
    names = [one.name if len(rounds) > 1 else "" for one in rounds]
    with whole_folder(out, replacing="|".join([r"fold\d+", *_OURS])) as folder:
        for done, (name, one) in enumerate(zip(names, rounds, strict=True)):
            progress("Writing folds", done, len(rounds))
            write(placer, one.parts, folder / name)
        record = {
            "format": format,
            "classes": list(dataset.class_names),
            "category_ids": [category["id"] for category in dataset.native.get("categories", ())],
            "source_of_file": {path.name: dataset.images[row] for row, path in sorted(placer.placed.items())},
        }
        (folder / "export.json").write_text(json.dumps(record, indent=1, ensure_ascii=False), encoding="utf-8")
    notes = [] if len(rounds[0].val) else ["This split has no validation images, which Ultralytics needs."]
    if not placer.copy:
        notes.append("Images are links to the originals. Export with --copy to move the result to another machine.")
    if placer.converted:
        notes.append(f"{placer.converted:,} images were written as upright 8-bit RGB, as trainers need them.")
    if format != dataset.format and any(dataset.boxes.native):
        notes.append(f"Polygons, rotated boxes and keypoints are kept only in a {dataset.format} export.")
    return Export([out / name for name in names], notes)
