"""Exporting a whole split: one ready-to-train dataset per round."""

import json
from dataclasses import dataclass
from pathlib import Path

from sasp_core.export.formats import writer_for
from sasp_core.export.images import ImagePlacer
from sasp_core.export.ownership import ExportKind
from sasp_core.progress import Progress, silent
from sasp_core.splits.manifest import Split
from sasp_core.storage.folders import folder_name
from sasp_core.storage.results import writing
from sasp_core.words import few


@dataclass(frozen=True)
class Export:
    folders: list[Path]
    notes: list[str]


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
    write, kind = writer_for(dataset, format), ExportKind(dataset)
    placer, rounds = ImagePlacer(dataset, copy=copy), split.partition.rounds()
    names = [folder_name(one.name, kind.files) if len(rounds) > 1 else "" for one in rounds]
    with writing(out, kind, dataset=dataset.root, overwrite=overwrite) as output:
        for done, (name, one) in enumerate(zip(names, rounds, strict=True)):
            progress("Writing folds", done, len(rounds))
            write(placer, one.parts, output.draft / name)
        document = {
            "format": format,
            "classes": list(dataset.class_names),
            "category_ids": [category["id"] for category in dataset.native.get("categories", ())],
            "source_of_file": {path.name: dataset.images[row] for row, path in sorted(placer.placed.items())},
        }
        output.add({kind.marker: json.dumps(document, indent=1, ensure_ascii=False)})
    notes = [] if len(rounds[0].val) else ["This split has no validation images, which Ultralytics needs."]
    if not placer.copy:
        notes.append("Images are links to the originals. Export with --copy to move the result to another machine.")
    if placer.converted:
        notes.append(f"{placer.converted:,} images were written as upright 8-bit RGB, as trainers need them.")
    if format != dataset.format and any(dataset.boxes.native):
        notes.append(f"Polygons, rotated boxes and keypoints are kept only in a {dataset.format} export.")
    if output.kept:
        notes.append(f"SASP did not write these, so they are still there: {few(output.kept)}.")
    return Export([output.folder / name for name in names], notes)
