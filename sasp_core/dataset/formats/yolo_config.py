"""What a YOLO dataset says about itself: data.yaml, or a plain list of class names."""

import posixpath
from dataclasses import dataclass, field
from typing import Any

import yaml

from sasp_core.dataset.drafts.classes import MAX_CLASSES
from sasp_core.dataset.drafts.draft import Draft
from sasp_core.dataset.drafts.split_lists import rows_in_list
from sasp_core.dataset.files.listing import folder_of, name_of
from sasp_core.dataset.files.split_names import exact_split, split_in_path
from sasp_core.dataset.files.text import read_text
from sasp_core.errors import DatasetError
from sasp_core.fixes import Fix
from sasp_core.words import few

NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels", "labels.txt")
_MAX_YAML_BYTES = 2**22


@dataclass
class Config:
    file: str = ""
    names: list[str] = field(default_factory=list)
    keypoints: tuple[int, int] | None = None  # how many, and the values of each


def read_config(draft: Draft) -> Config:
    """Also notes the splits that data.yaml lists. Its `download` key is never looked at."""
    config = Config()
    if found := _find_yaml(draft):
        config.file, settings = found
        draft.used.add(config.file)
        config.names = _names(config.file, settings.get("names"))
        draft.native["yaml"] = config.file
        shape = settings.get("kpt_shape")
        if isinstance(shape, list) and len(shape) == 2 and all(str(value).isdecimal() for value in shape):
            config.keypoints = (int(shape[0]), int(shape[1]))
        _read_splits(draft, config.file, settings)
    lists = draft.listing.with_suffix("txt", "names", "labels")
    lists = [file for file in lists if name_of(file).lower() in NAME_LISTS or file.endswith(".names")]
    if lists and not config.names:
        config.file = min(lists, key=lambda file: file.count("/"))
        config.names = [line.strip() for line in read_text(draft.listing.root / config.file).splitlines()]
        config.names = [name for name in config.names if name]
    draft.used |= {config.file, *lists}
    return config


def _find_yaml(draft: Draft) -> tuple[str, dict[str, Any]] | None:
    found = []
    for file in draft.listing.with_suffix("yaml", "yml"):
        is_standard = name_of(file).lower() in ("data.yaml", "data.yml", "dataset.yaml")
        try:
            # BaseLoader builds only strings, lists and maps, so classes called "no" or "007" stay as written.
            text = read_text(draft.listing.root / file, _MAX_YAML_BYTES)
            settings = yaml.load(text.expandtabs(2), yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError, DatasetError) as error:
            if is_standard:
                raise DatasetError(f"{file} is not valid YAML: {' '.join(str(error).split())}") from error
            continue
        settings = (
            {name.strip().lower(): value for name, value in settings.items()} if isinstance(settings, dict) else {}
        )
        if "names" in settings or "train" in settings:
            found.append(((file.count("/"), not is_standard), file, settings))
        elif is_standard:
            draft.report(file, "it has neither 'names' nor 'train', and is not used")
    best = [(file, settings) for rank, file, settings in found if rank == min(one[0] for one in found)]
    if len(best) > 1:
        raise DatasetError(
            f"{len(best)} files each describe a dataset: {few(file for file, _ in best)}. Each can be opened alone.",
            Fix.NAME_LABELS,
        )
    return best[0] if best else None


def _names(file: str, names: object) -> list[str]:
    if isinstance(names, dict) and all(key.isdecimal() and len(key) < 9 and int(key) < MAX_CLASSES for key in names):
        by_id = {int(key): name for key, name in names.items()}
        names = [by_id.get(at, str(at)) for at in range(max(by_id, default=-1) + 1)]
    if isinstance(names, list) and all(isinstance(name, str) for name in names):
        return [name.strip() for name in names]
    if names:
        raise DatasetError(f"{file}: 'names' must be a list of class names, or a map from 0, 1, 2… to names.")
    return []


def _read_splits(draft: Draft, file: str, settings: dict[str, Any]) -> None:
    missing = []
    for name, value in settings.items():
        for entry in (value if isinstance(value, list) else [value]) if (split := exact_split(name)) else []:
            if not isinstance(entry, str) or entry.strip() in ("", "null", "None", "~"):
                continue
            base = settings.get("path")
            tried = _places(folder_of(file), base if isinstance(base, str) else "", entry)
            rows = next(filter(None, (_rows_at(draft, path) for path in tried)), None)
            if rows and split:
                draft.splits[split] |= rows
            else:
                missing.append(f"no images for '{name}: {entry}'; tried {', '.join(tried)}")
    if missing and not draft.splits:
        raise DatasetError(f"{file}: {'. '.join(missing)}, under {draft.listing.root}.")
    if draft.splits.get("test") and draft.splits["test"] == draft.splits.get("val"):
        del draft.splits["test"]
        missing.append("'test' names the same images as 'val', so there is no test set")
    for reason in missing:
        draft.report(file, reason)


def _places(folder: str, base: str, entry: str) -> list[str]:
    """Where an entry may point: as written, then with its start removed, for paths made on another machine."""
    base, entry = (text.strip().replace("\\", "/") for text in (base, entry))
    parts = [part for part in entry.split("/") if part]
    tails = ["/".join(parts[start:]) for start in range(len(parts))]
    tails = [tail for tail in tails if split_in_path(tail) == split_in_path(entry)]
    places = [posixpath.join(folder, base, entry), *(posixpath.join(folder, tail) for tail in tails), *tails]
    return list(dict.fromkeys(map(posixpath.normpath, places)))


def _rows_at(draft: Draft, path: str) -> set[int]:
    if path.lower().endswith(".txt"):
        lists = [file for file in draft.listing.with_suffix("txt") if file.lower() == path.lower()]
        return rows_in_list(draft, lists[0]) if lists else set()
    prefix = "" if path == "." else path.lower() + "/"
    return {row for row, image in enumerate(draft.listing.images) if image.lower().startswith(prefix)}
