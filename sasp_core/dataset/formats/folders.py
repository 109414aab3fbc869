"""Classification: a folder per class, or a `label` column beside a flat folder."""

import posixpath

import numpy as np

from sasp_core.dataset.draft import Draft
from sasp_core.dataset.formats.side_tables import CLASS_COLUMNS
from sasp_core.dataset.split_names import place, split_folders
from sasp_core.dataset.tables import key


def read(draft: Draft) -> bool:
    """Returns whether there are classes. A class is the first folder at which the images' paths part."""
    images = draft.listing.images
    folders = split_folders(images)
    paths = [place(image, folders)[1] for image in images]
    depth = len(posixpath.commonprefix([path for path in paths if path]))
    labels = [path[depth] if len(path) > depth else "" for path in paths]
    if len(set(labels) - {""}) < 2:
        column = next((name for name in draft.metadata if key(name) in CLASS_COLUMNS), None)
        if column is None:
            return False
        values = draft.metadata.pop(column)
        labels = [values.get(row, "") for row in range(len(images))]
    draft.add_classes(sorted(set(labels) - {""}))
    draft.class_of_image = np.array([draft.class_id(label) if label else -1 for label in labels], np.int32)
    labelled_splits = {place(image, folders)[0] for image, label in zip(images, labels, strict=True) if label}
    for row, image in enumerate(images):
        if not labels[row] and place(image, folders)[0] in {None, *labelled_splits}:
            draft.left_out[row] = "it has no class"
    return True
