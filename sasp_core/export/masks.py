"""Images beside their masks: `images/part` and `masks/part`, with the names of the masks' values."""

from pathlib import Path

import yaml

from sasp_core.dataset.masks.pixels import COLOUR
from sasp_core.dataset.model import Dataset
from sasp_core.export.images import ImagePlacer
from sasp_core.export.yolo import Parts
from sasp_core.storage.tables import as_csv


def write_masks(placer: ImagePlacer, parts: Parts, folder: Path) -> None:
    dataset = placer.dataset
    for part, rows in parts.items():
        for row in rows:
            placer.place(row, folder / "images" / part)
            placer.place_masks(row, folder, part)
    write_legend(dataset, folder)
    meaning = dataset.native["mask_classes"]
    layer = next(iter(meaning["of_layer"]))
    settings = {part: f"images/{part}" for part in parts} | {"masks_dir": f"masks-{layer}".rstrip("-")}
    names = {0: "background"} | {value: dataset.class_names[at] for value, at in meaning["of_value"]}
    if meaning["of_value"] and max(names) <= 255:  # only then can Ultralytics take the values for classes
        text = yaml.safe_dump(settings | {"names": names}, sort_keys=False, allow_unicode=True)
        (folder / "data.yaml").write_text(text, encoding="utf-8")


def write_legend(dataset: Dataset, folder: Path) -> None:
    if legend := dataset.native.get("mask_legend"):
        rows = [(f"#{value - COLOUR:06x}" if value >= COLOUR else value, name) for value, name in legend]
        (folder / "_classes.csv").write_text(as_csv(["Pixel Value", "Class"], rows), encoding="utf-8", newline="")
