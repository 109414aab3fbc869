"""From a reader's draft to a Dataset: which images stay, which have unknown labels, and what is wrong."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from sasp_core.dataset.drafts.checks import checked_boxes, checked_classes
from sasp_core.dataset.drafts.doubts import meant_by_unmatched
from sasp_core.dataset.drafts.draft import Draft
from sasp_core.dataset.drafts.first_reading import first_checksums
from sasp_core.dataset.drafts.inside import note_own_columns
from sasp_core.dataset.drafts.split_lists import complete_splits
from sasp_core.dataset.files.footprints import NOWHERE
from sasp_core.dataset.files.listing import folder_of
from sasp_core.dataset.files.places import UNKNOWN
from sasp_core.dataset.files.probe import Header
from sasp_core.dataset.files.split_names import place, split_folders
from sasp_core.dataset.files.unread import unread_files
from sasp_core.dataset.labels import Boxes, Classes, Labels
from sasp_core.dataset.masks.layers import layers_of
from sasp_core.dataset.model import Dataset, Problem
from sasp_core.words import few

_RESULT_FOLDERS = tuple(f"runs/{task}/" for task in ("detect", "segment", "pose", "obb", "train", "val"))


def settle(draft: Draft) -> Labels:
    """Check the draft's shapes, or else its tags, unless a reader gave whole labels."""
    if draft.labels is None:
        has_tags = any(draft.tags.values())
        draft.labels = checked_classes(draft) if has_tags and not draft.shapes else checked_boxes(draft)
        if has_tags and draft.shapes:
            draft.report(draft.tag_source, "classes of whole images are not used, since there are shapes")
    return draft.labels


def finish(draft: Draft, format: str) -> Dataset:
    listing, headers, labels = draft.listing, draft.pictures.headers, settle(draft)
    masks, mask_problems = layers_of(draft.pictures)
    if draft.pictures.sharing:
        draft.metadata["shared mask"] = draft.pictures.sharing
    id_columns = note_own_columns(draft)
    complete_splits(draft)
    _report_repeats(draft)
    _report_half_turns(draft)
    previews = _leave_out(draft, labels)
    reasons = {row: f"left out: {reason}" for row, reason in draft.left_out.items()}
    reasons |= {row: header for row, header in enumerate(headers) if isinstance(header, str)}
    rows = range(len(listing.images))
    damaged = [listing.images[row] for row in rows if isinstance(headers[row], str) and row not in previews]
    order = sorted(draft.splits, key=lambda name: (["train", "val", "test", name].index(name), name))
    dataset = Dataset(
        root=listing.root,
        format=format,
        images=tuple(f"./{image}" for image in listing.images),
        sizes=np.array([(0, 0) if isinstance(header, str) else header[:2] for header in headers], np.int32),
        shots=np.array([UNKNOWN if isinstance(header, str) else header.shot for header in headers]),
        footprints=np.array([NOWHERE if isinstance(header, str) else header.footprint for header in headers]),
        class_names=tuple(draft.classes.names),
        labels=labels,
        masks={f"./{listing.images[row]}": some for row, some in masks.items() if row not in reasons},
        class_columns=tuple(draft.class_columns),
        splits={name: np.array(sorted(draft.splits[name]), np.intp) for name in order},
        metadata={name: np.array([one.get(row, "") for row in rows]) for name, one in sorted(draft.metadata.items())},
        id_columns=id_columns,
        problems=(*listing.problems, *draft.problems, *mask_problems),
        unknown=np.array(sorted(_unknown(draft, labels) | draft.unparsed), np.intp),
        unparsed=tuple(f"./{listing.images[row]}" for row in sorted(draft.unparsed - reasons.keys())),
        unread=tuple(f"./{file}" for file in sorted([*damaged, *unread_files(listing)])),
        native=draft.native,
        first_checksums=first_checksums(draft, labels),
    )
    left_out = [Problem(f"./{listing.images[row]}", why) for row, why in sorted(reasons.items()) if row not in previews]
    dataset = dataset.keeping(np.array([row not in reasons and row not in previews for row in rows]))
    dataset = replace(dataset, problems=(*dataset.problems, *left_out))
    splits = {name: rows for name, rows in dataset.splits.items() if len(rows)}
    is_no_split = list(splits) == ["train"] or [len(rows) for rows in splits.values()] == [len(dataset)]
    rejected = {f"./{listing.images[row]}" for row in draft.rejected | draft.unparsed}
    dataset = replace(dataset, splits={} if is_no_split else splits)
    return replace(dataset, problems=(*dataset.problems, *_about_unknown(dataset, rejected)))


def _report_repeats(draft: Draft) -> None:
    """The files of another fold repeat every label, and have been named already."""
    images_of_file = defaultdict(list)
    for row, file in draft.repeats if not draft.other_splits else ():
        images_of_file[file].append(draft.listing.images[row])
    for file, images in images_of_file.items():
        draft.report(file, f"listed twice, here or in another file, so the first labels are used: {few(images)}")


def _report_half_turns(draft: Draft) -> None:
    headers = draft.pictures.headers
    rows = [row for row in sorted(draft.grids["?"]) if isinstance(one := headers[row], Header) and one.orientation < 5]
    if rows and not draft.ignores_exif and not draft.grids["upright"]:
        draft.report(
            draft.listing.images[rows[0]],
            f"EXIF turns or mirrors {len(rows):,} images without changing their size. Their labels are taken to fit "
            "the upright picture; check that on the Dataset page",
        )


def _leave_out(draft: Draft, labels: Labels) -> set[int]:
    """Adds to `left_out`. Returns the previews, which are reported by the folder."""
    images = draft.listing.images
    previews = set(draft.pictures.previews) - draft.described
    rows_of_folder = defaultdict(list)
    for row in sorted(previews):
        rows_of_folder[folder_of(images[row])].append(row)
    for rows in rows_of_folder.values():
        more = f", as are {len(rows) - 1:,} more in its folder" if rows[1:] else ""
        draft.report(images[rows[0]], f"left out as a preview of another image{more}")
    if draft.listing.is_a_list:
        return previews
    if draft.described:
        results = (row for row, image in enumerate(images) if image.startswith(_RESULT_FOLDERS))
        draft.left_out |= dict.fromkeys(results, "it is among the results of a training run")
    if isinstance(labels, Classes) and len(draft.described) < len(images):
        folders = split_folders(images)
        splits = [place(image, folders)[0] for image in images]
        labelled = {None, *(splits[row] for row in draft.described)}
        strays = (row for row, split in enumerate(splits) if row not in draft.described and split in labelled)
        draft.left_out |= dict.fromkeys(strays, "it has no class")
    return previews


def _unknown(draft: Draft, labels: Labels) -> set[int]:
    if not isinstance(labels, Boxes):  # only an image without boxes can be background
        return draft.unknown | (set(range(len(draft.listing.images))) - draft.described)
    return draft.unknown | meant_by_unmatched(draft) | (draft.rejected - set(labels.image_row.tolist()))


def _about_unknown(dataset: Dataset, rejected: set[str]) -> list[Problem]:
    """The `rejected` have a problem of their own."""
    problems, is_told = [], np.array([image in rejected for image in dataset.images], bool)
    for name in dataset.unlabelled_splits:
        rows = dataset.splits[name]
        is_told[rows] = True
        reason = f"the split {name!r} has no labels at all, so its {len(rows)} images are left out of folds"
        problems.append(Problem(folder_of(dataset.images[rows[0]]), reason))
    if images := [dataset.images[row] for row in dataset.unknown if not is_told[row]]:
        reason = f"no usable {'mask' if dataset.task == 'segment' else 'label'} covers {len(images):,} images"
        problems.append(Problem(images[0], f"{reason}, so they get no fold: {few(image[2:] for image in images)}"))
    return problems
