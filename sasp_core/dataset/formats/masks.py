"""Masks as labels: a class for each value or colour, or for each of several black-and-white layers."""

import re
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sasp_core.dataset.drafts.draft import Draft
from sasp_core.dataset.files.listing import is_under, sample
from sasp_core.dataset.files.text import folded
from sasp_core.dataset.labels import Regions
from sasp_core.dataset.masks.layers import layers_of
from sasp_core.dataset.masks.legends import find_legend
from sasp_core.dataset.masks.pictures import Pictures
from sasp_core.dataset.masks.pixels import COLOUR, are_near, read_mask
from sasp_core.errors import check_memory
from sasp_core.words import few

TITLE = "Masks"

_SAMPLE = 24
_VOID = 255
_INSTANCES = re.compile(r"inst|object|panoptic|superpix")
_OTHER_VIEWS = re.compile(r"\b(colou?r(ed)?|rgb|vi[sz]|pred\w*|output|result\w*)\b")
_NO_CLASS = re.compile(r"_*(background|void|unlabell?ed|ignore[ds]?|no ?data|unknown)_*")
_MANY_INSTANCES = 8


class _Held(NamedTuple):
    shares: dict[int, float]  # by value
    colours: dict[int, int]  # by value, if the file has a palette
    is_lossy: bool


def find(pictures: Pictures) -> list[str]:
    return sorted(file for files in pictures.masks.values() for file in files)


def read(draft: Draft, files: list[str]) -> None:
    masks = [(row, mask) for row, some in layers_of(draft.pictures)[0].items() for mask in some]
    masks = [(row, mask) for row, mask in masks if is_under(mask.file[2:], draft.options.labels)] or masks
    by_layer = defaultdict(list)
    for _, mask in masks:
        by_layer[mask.layer].append(draft.listing.root / mask.file)
    layers = _layers_of_classes(draft, by_layer) if len(by_layer) > 1 else list(by_layer)
    masks = [(row, mask) for row, mask in masks if mask.layer in layers]
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(_held, (draft.listing.root / mask.file for _, mask in masks)))
    read = []
    for (row, mask), result in zip(masks, results, strict=True):
        if isinstance(result, str):
            draft.report(mask.file[2:], f"the mask cannot be read, so its image gets no fold: {result}")
            draft.unknown.add(row)
        else:
            read.append((row, mask.layer, result))
    held, by_colour = _comparable([one for *_, one in read])
    names = _names(draft, held, layers[0]) if len(layers) == 1 else {}
    shares: dict[tuple[int, str], float] = defaultdict(float)
    for (row, layer, _), one in zip(read, held, strict=True):
        draft.described.add(row)
        for value, share in one.shares.items():
            if name := names.get(value) if len(layers) == 1 else (layer or "mask") * bool(value):
                shares[row, name] += share
    present = {name for _, name in shares}
    id_of = {name: draft.classes.id_of(name) for name in [*names.values(), *sorted(present)] if name in present}
    rows = np.array(sorted((row, id_of[name], min(share, 1)) for (row, name), share in shares.items())).reshape(-1, 3)
    draft.labels = Regions(rows[:, 0].astype(np.int32), rows[:, 1].astype(np.int32), rows[:, 2].astype(np.float32))
    draft.native["mask_classes"] = {
        "by_colour": by_colour,
        "of_value": [[value, id_of[name]] for value, name in names.items() if name in id_of],
        "of_layer": {layer: id_of.get(layer or "mask", -1) if len(layers) > 1 else None for layer in layers},
    }


def _held(path: Path) -> _Held | str:
    try:
        pixels = read_mask(path)
    except Exception as error:  # Pillow's plugins raise many types on damaged files
        check_memory(error, path)
        return str(error)
    shares = pixels.shares()
    return _Held(
        shares, {value: pixels.palette[value] for value in shares if value < len(pixels.palette)}, pixels.is_blurred
    )


def _comparable(held: list[_Held]) -> tuple[list[_Held], bool]:
    """Palette numbers are classes only if every file gives them the same colours. Else the colours are."""
    pairs = {pair for one in held for pair in one.colours.items()}
    is_mixed = pairs and any(not one.colours and max(one.shares, default=0) >= _VOID for one in held)
    if len(pairs) == len(dict(pairs)) and not is_mixed:
        return held, False
    return [
        _Held({one.colours.get(at, at): share for at, share in one.shares.items()}, {}, one.is_lossy) for one in held
    ], True


def _layers_of_classes(draft: Draft, by_layer: dict[str, list[Path]]) -> list[str]:
    """All if each is black and white. Else the one that holds classes: not instances, and numbers before colours."""
    held = {
        layer: [one for one in map(_held, sample(paths, _SAMPLE)) if not isinstance(one, str)]
        for layer, paths in by_layer.items()
    }
    values = {layer: {value for one in some for value in one.shares} - {0} for layer, some in held.items()}
    if all(len(some) <= 1 for some in values.values()):
        return sorted(layer for layer in by_layer if not _OTHER_VIEWS.search(layer)) or sorted(by_layer)

    def unfitness(layer: str) -> tuple[object, ...]:
        highest = max(values[layer], default=0)
        are_instances = (
            bool(_INSTANCES.search(layer) and "semantic" not in layer) or _count_from_one(held[layer]) > _MANY_INSTANCES
        )
        is_binary, is_a_view = len(values[layer]) <= 1, bool(_OTHER_VIEWS.search(layer)) and "semantic" not in layer
        return are_instances, is_binary, is_a_view, highest > _VOID, -len(by_layer[layer]), len(values[layer]), layer

    chosen = min(by_layer, key=unfitness)
    first = by_layer[chosen][0].relative_to(draft.listing.root).as_posix()
    others = few(repr(layer or "mask") for layer in sorted(by_layer) if layer != chosen)
    draft.report(first, f"classes are counted in masks like this one, not in the layers {others}; exports carry all")
    return [chosen]


def _count_from_one(held: list[_Held]) -> int:
    """If every mask holds 1 to some n with no gap, and n differs, as numbered instances do: the highest n."""
    values = [one.shares.keys() - {0} for one in held]
    are_gapless = all(len(some) == max(some, default=0) for some in values)
    return max(map(len, values)) if are_gapless and len(set(map(len, values))) > 2 else 0


def _names(draft: Draft, held: list[_Held], layer: str) -> dict[int, str]:
    """By value, in order. Background and void have none."""
    values = sorted({value for one in held for value in one.shares})
    colour_of = {value: colour for one in held for value, colour in one.colours.items()}
    files, legend = find_legend(draft.listing, {*values, *colour_of.values()})
    if max(legend, default=0) >= COLOUR and 1 not in legend:  # it names colours, which palette numbers stand for
        legend = {value: legend[colour] for value in values if (colour := colour_of.get(value, value)) in legend}
    if 0 in legend and not _NO_CLASS.fullmatch(folded(legend[0])) and max(values, default=0) == len(legend):
        legend = {value + 1: name for value, name in legend.items()}  # a list that leaves the background out
    if legend:
        draft.used.update(files)
        draft.native["mask_legend"] = [[value, legend[value]] for value in values if value in legend]
    elif _INSTANCES.search(layer) or _count_from_one(held) > _MANY_INSTANCES:
        return {value: "object" for value in values if value}
    with_void = [len(one.shares.keys() - {0, _VOID}) > 0 for one in held if _VOID in one.shares]
    is_void = 2 * sum(with_void) > len(with_void) and all(value < 64 or colour_of for value in values[:-1])
    names = {value: f"#{value - COLOUR:06x}" if value >= COLOUR else str(value) for value in values if value}
    names = {value: name for value, name in names.items() if not (value == _VOID and is_void)} | legend
    if (
        any(one.is_lossy for one in held) and max(values, default=0) > 64
    ):  # each takes the name of the commonest value near it, or of a named one
        uses = Counter(value for one in held for value in one.shares)
        usual = sorted({*values, *legend}, key=lambda value: (value not in legend, value != 0, -uses[value]))
        nearest = {value: next(other for other in usual if are_near(value, other)) for value in values}
        names = {value: names[other] for value, other in nearest.items() if other in names}
    return {value: names[value] for value in values if value in names and not _NO_CLASS.fullmatch(folded(names[value]))}
