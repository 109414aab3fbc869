"""What containers add to a dataset: their own columns and splits, and their members' names."""

from dataclasses import replace

from sasp_core.dataset.drafts.draft import Draft
from sasp_core.dataset.files.listing import Listing
from sasp_core.dataset.files.split_names import split_folders
from sasp_core.dataset.model import ID_COLUMNS, Dataset

_BY_IMAGE = ("label_files", "image_ids")


def note_own_columns(draft: Draft) -> tuple[str, ...]:
    """Returns those that name individuals. A table's column keeps its name."""
    taken, ids = set(draft.metadata), {}
    images = draft.listing.images if draft.listing.containers else []
    has_split = bool(split_folders(images))
    for row, image in enumerate(images):
        for column, value in draft.listing.columns_of(image).items():
            if column == "split":
                if not has_split:
                    draft.splits_of_file[""][value].add(row)
            elif value:
                draft.metadata[name := f"{column} in file" if column in taken else column][row] = value
                ids[name] = column in ID_COLUMNS
    return tuple(name for name, is_id in ids.items() if is_id)


def with_member_names(dataset: Dataset, listing: Listing) -> Dataset:
    """Labels were read as if each archive were a folder. Users see `./a.zip#b/c.jpg`."""
    if not listing.containers:
        return dataset

    def named(file: str) -> str:
        return f"./{listing.named(file[2:])}"

    by_image = {key: dataset.native[key] for key in _BY_IMAGE if key in dataset.native}
    return replace(
        dataset,
        images=tuple(map(named, dataset.images)),
        masks={
            named(image): [one._replace(file=named(one.file)) for one in masks]
            for image, masks in dataset.masks.items()
        },
        problems=tuple(replace(one, file=named(one.file)) for one in dataset.problems),
        unparsed=tuple(map(named, dataset.unparsed)),
        unread=tuple(map(named, dataset.unread)),
        native={**dataset.native}
        | {key: {named(image): value for image, value in values.items()} for key, values in by_image.items()},
    )
