"""Two datasets as one, whose split holds out all of the first and trains on all of the second."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from sasp_core.dataset.model import PATIENT, Dataset, Problem
from sasp_core.errors import DatasetError
from sasp_core.settings import ReadOptions


def joined(held_out: Dataset, training: Dataset, *, columns: bool = False) -> Dataset:
    """Without labels. Each path starts with its dataset's name. If one lies in the other, it keeps its own images.

    Patient 1 of one dataset is not patient 1 of another, so they share their `columns` only if asked.
    """
    if held_out.root == training.root and held_out.options.images == training.options.images:
        raise DatasetError(f"Both datasets are {held_out.root}. Name another folder to check it against.")
    names = [one.root.name or "root" for one in (held_out, training)]
    if names[0].casefold() == names[1].casefold():
        names = [f"{names[0]} (held out)", f"{names[1]} (training)"]
    both = set(held_out.paths) & set(training.paths)
    inner = held_out if len(held_out) <= len(training) else training
    parts = [
        (name, one, np.flatnonzero([one is inner or path not in both for path in one.paths]))
        for name, one in zip(names, (held_out, training), strict=True)
    ]
    images = [f"./{name}{one.images[row][1:]}" for name, one, rows in parts for row in rows]
    order = np.argsort(images, kind="stable")
    is_held_out = order < len(parts[0][2])
    if is_held_out.all() or not is_held_out.any():
        raise DatasetError(f"{held_out.root} and {training.root} are the same files. Name another folder.")
    shared = held_out.metadata.keys() & training.metadata.keys() if columns else set()
    ids = {PATIENT} & {*held_out.id_columns} & {*training.id_columns}  # a hospital's ids hold beyond one folder
    shared |= ids
    problems = [replace(one, file=f"./{name}{one.file[1:]}") for name, part, _ in parts for one in part.problems]
    if both:
        problems.append(
            Problem(f"./{names[inner is training]}", "it lies inside the other folder, which is read without it")
        )
    roots: dict[str, Path] = {name: one.folder for name, one, _ in parts}
    return Dataset(
        root=held_out.root,
        format="unlabelled",
        images=tuple(images[at] for at in order),
        sizes=np.concatenate([one.sizes[rows] for _, one, rows in parts])[order],
        shots=np.concatenate([one.shots[rows] for _, one, rows in parts])[order],
        footprints=np.concatenate([one.footprints[rows] for _, one, rows in parts])[order],
        splits={"train": np.flatnonzero(~is_held_out), "test": np.flatnonzero(is_held_out)},
        metadata={key: np.concatenate([one.metadata[key][rows] for _, one, rows in parts])[order] for key in shared},
        id_columns=tuple(ids),
        problems=tuple(problems),
        unread=(*held_out.unread, *training.unread),
        options=ReadOptions(frame_rate=held_out.options.frame_rate),
        roots=roots,
        stamp=held_out.stamp + training.stamp,
    )
