"""Images that the user has pinned to folds."""

import json
from collections.abc import Mapping

from sasp_core.dataset.model import Dataset
from sasp_core.dataset.structure.fold_table import fold_name
from sasp_core.dataset.structure.groups import about_strays, is_blank
from sasp_core.dataset.tables.names import ImageIndex
from sasp_core.dataset.tables.table import SPLIT_COLUMNS, read_table
from sasp_core.errors import DatasetError
from sasp_core.notices import Notice
from sasp_core.paths import user_path
from sasp_core.storage.tables import unescaped
from sasp_core.words import few

Pins = Mapping[str, str]
"""Image → fold. An image may be one that the dataset does not have yet."""


def read_pins(pin: str | None, dataset: Dataset) -> tuple[Pins, list[Notice]]:
    """From the setting, with each image spelt as the dataset does."""
    if not pin:
        return {}, []
    index, pins, strays = ImageIndex(dataset.images), dict[str, str](), []
    if pin.startswith("{"):
        title, rows = "the pins", list(json.loads(pin).items())
    else:
        table = read_table(path := user_path(pin, follow=False), index, "image,fold")
        pairs = table.pairs(table.value_column("fold", SPLIT_COLUMNS))
        title, rows, strays = path.name, [(name, fold) for _, name, fold in pairs], table.lost_rows
    for name, fold in ((name, fold_name(unescaped(fold))) for name, fold in rows if name and not is_blank(fold)):
        images = [dataset.images[row] for row in index.find_all(name)]
        strays += [] if images else [index.why_not(name)]
        for image in images or [name]:
            if pins.setdefault(image, fold) != fold:
                raise DatasetError(f"{title}: {image} is pinned to both {pins[image]} and {fold}. Keep one.")
    if pins.keys().isdisjoint(dataset.images):
        raise DatasetError(
            f"No row of {title} gives an image of the dataset a fold: {few(strays, 3) or 'none has one'}."
        )
    return dict(sorted(pins.items())), [about_strays(strays, title)] if strays else []


def pins_now(pins: Pins, name_now: Mapping[str, str | None], dataset: Dataset) -> Pins:
    """A pin follows its image when that is renamed, and goes when it is deleted. One that waited may find its image."""
    waiting = {image: fold for image, fold in pins.items() if image not in name_now}
    index = ImageIndex(dataset.images if waiting else [])
    found = {
        name: fold
        for image, fold in waiting.items()
        for name in [dataset.images[row] for row in index.find_all(image)] or [image]
    }
    now = found | {name: fold for image, fold in pins.items() if (name := name_now.get(image))}
    return dict(sorted(now.items()))
