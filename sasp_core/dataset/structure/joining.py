"""Two datasets as one, whose split holds out all of the first and trains on all of the second."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from sasp_core.dataset.model import PATIENT, Dataset, Problem, Vectors
from sasp_core.errors import DatasetError
from sasp_core.settings import ReadOptions


def joined(held_out: Dataset, training: Dataset, *, columns: bool = False) -> Dataset:
    """Without labels. Each path starts with its dataset's name. If one lies in the other, it keeps its own images.

    Patient 1 of one dataset is not patient 1 of another, so they share their `columns` only if asked.
    """
    has_list = bool(held_out.listed or training.listed)  # a file that both name is then a leak
    if not has_list and held_out.root == training.root and held_out.options.images == training.options.images:
        raise DatasetError(f"Both datasets are {held_out.root}. Name another folder to check it against.")
    names = [one.root.name or "root" for one in (held_out, training)]
    if names[0].casefold() == names[1].casefold():
        names = [f"{names[0]} (held out)", f"{names[1]} (training)"]
    both = set() if has_list else set(held_out.paths) & set(training.paths)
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
    listed = held_out.listed and replace(
        held_out.listed, files=[f"./{names[0]}{file[1:]}" for file in held_out.listed.files]
    )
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
        joined_places=(*held_out.places, *training.places),
        listed=listed,
        vectors=_joined_vectors(dict(zip(names, (held_out, training), strict=True))),
        stamp=held_out.stamp + training.stamp,
    )


def _joined_vectors(parts: dict[str, Dataset]) -> Vectors | None:
    given = {name: one.vectors for name, one in parts.items() if one.vectors}
    if not given:
        return None
    if len(given) < len(parts):
        raise DatasetError(
            "Only one of the two datasets has your vectors. Give both theirs, from the same model: "
            "audit(frame, embeddings=vectors, against=analyse(other, embeddings=other_vectors))."
        )
    if len(widths := {one.values.shape[1] for one in given.values()}) > 1:
        raise DatasetError(
            f"The two datasets' vectors have {min(widths)} and {max(widths)} numbers. Embed both with the same model."
        )
    names = [f"./{name}{image[1:]}" for name, one in given.items() for image in one.names]
    return Vectors(names, np.concatenate([one.values for one in given.values()]))
