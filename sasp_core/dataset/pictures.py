"""Which of a folder's image files are its pictures, and which are their masks and previews."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from sasp_core.dataset.families import OTHER_WORDS, SAME_FOLDER, Family, Partners, families_of, families_with_kin
from sasp_core.dataset.listing import Listing, is_under, sample
from sasp_core.dataset.mask_pixels import Look, look_of
from sasp_core.dataset.names import ImageIndex
from sasp_core.dataset.previews import find_previews, is_named_as_preview
from sasp_core.dataset.probe import Header, probe
from sasp_core.progress import Progress
from sasp_core.settings import ReadOptions

MASK_WORDS = re.compile(r"mask|label|annot|truth|trimap|matte|segm|(?<![a-z])(seg|gt|ann|lab)s?(fine|coarse)?(?![a-z])")
_SAMPLE = 6
_CERTAIN = 99  # more signs than any name has


@dataclass(frozen=True, eq=False)
class Pictures:
    listing: Listing  # whose images are the pictures and their previews
    options: ReadOptions
    headers: Sequence[Header | str]
    previews: frozenset[int]  # rows that are pictures after all if they have labels of their own
    masks: dict[int, list[str]]  # by row
    stray_masks: list[str]  # which are named after no one picture

    @cached_property
    def index(self) -> ImageIndex:
        return ImageIndex(self.listing.images, self.previews)


def find_pictures(listing: Listing, options: ReadOptions, progress: Progress) -> Pictures:
    """Files are judged by the family, on a sample, so that an ordinary dataset has next to nothing decoded."""
    families = families_of(listing.images) if options.masks else []
    picture_of: dict[str, str | None] = {}
    previews: dict[str, bool] = {}
    suspects = families_with_kin(families) if len(families) > 1 else set()
    suspects |= {one for one in families if _signs(one) or is_named_as_preview(one) or _is_named_by_user(one, options)}
    if suspects and len(families) > 1:
        looks = {}
        for done, family in enumerate(families):
            progress("Looking for masks", done, len(families))
            looks[family] = _look(listing, family, options) if family in suspects else Look.PHOTO
        scenes = [family for family in families if looks[family] < Look.SOFT]
        has_labels = len(scenes) < len(families) or bool(listing.with_suffix("txt", "xml", "json", "jsonl", "csv"))
        previews = find_previews(listing.root, scenes, has_labels=has_labels)
        picture_of = _find_masks(listing, looks, previews, options)
    chosen = [image for image in listing.images if is_under(image, options.images)]
    images = [image for image in chosen if image not in picture_of] or chosen
    headers = []
    for row, image in enumerate(images):
        if row % 500 == 0:
            progress("Checking images", row, len(images))
        headers.append(probe(f"{listing.root}/{image}"))
    row_of = {image: row for row, image in enumerate(images)}
    masks = defaultdict(list)
    for mask, picture in sorted(picture_of.items()):
        if picture in row_of:
            masks[row_of[picture]].append(mask)
    preview_rows = frozenset(row_of[file] for file in previews if file in row_of)
    return Pictures(
        replace(listing, images=images),
        options,
        headers,
        preview_rows if len(preview_rows) < len(images) else frozenset(),
        dict(masks),
        sorted(mask for mask, picture in picture_of.items() if picture is None and masks),
    )


def _signs(family: Family) -> int:
    """Names make nothing a mask. They settle which of two flat families is, and lower the bar for a lossy one."""
    return len(MASK_WORDS.findall(family.title))


def _is_named_by_user(family: Family, options: ReadOptions) -> bool:
    return options.labels not in (None, ".") and is_under(family.files[0], options.labels)


def _look(listing: Listing, family: Family, options: ReadOptions) -> Look:
    """That of most of the sample."""
    some = sample(family.files, _SAMPLE)
    first = look_of(listing.root / some[0])
    if first == Look.PHOTO and not _signs(family) and not _is_named_by_user(family, options):
        return first
    return sorted([first, *(look_of(listing.root / file) for file in some[1:])])[len(some) // 2]


def _find_masks(
    listing: Listing, looks: dict[Family, Look], previews: dict[str, bool], options: ReadOptions
) -> dict[str, str | None]:
    """Each mask's picture. Families with fewer signs go first, as those that are no masks may have some."""
    rank = {}
    for family, look in looks.items():
        if _is_named_by_user(family, options) and (look > Look.PHOTO or options.format == "masks"):
            rank[family] = _CERTAIN
        elif family.files[0] not in previews and look >= (Look.SMOOTH if _signs(family) else Look.SOFT):
            rank[family] = _signs(family)
    family_of = {file: family for family in looks for file in family.files} if rank else {}
    picture_of: dict[str, str | None] = {}
    for level in sorted(set(rank.values())):
        pool = [file for file, family in family_of.items() if rank.get(family, -1) < level and file not in picture_of]
        partners = Partners((file for file in pool if not previews.get(file)), previews)
        for family in (family for family in rank if rank[family] == level):
            pairs = partners.of(family.files, SAME_FOLDER if level else OTHER_WORDS)
            if not pairs:
                continue
            theirs = family_of[next(iter(pairs.values()))]
            if level > _signs(theirs):
                is_sure = 2 * len(pairs) >= len(family.files) or looks[family] > looks[theirs]
            else:
                is_plain = looks[family] == Look.FLAT or (looks[family], looks[theirs]) == (Look.SOFT, Look.PHOTO)
                is_sure = is_plain and len(pairs) >= 0.8 * len(family.files) and _are_of_one_size(listing, pairs)
            if is_sure:
                picture_of |= {file: pairs.get(file) for file in family.files}
    # The masks of a sequence whose frames are missing are masks still.
    usual_signs = max(map(_signs, {family_of[picture] for picture in picture_of.values() if picture}), default=math.inf)
    for family in rank:
        if looks[family] >= Look.SOFT and _signs(family) > usual_signs and family.files[0] not in picture_of:
            picture_of |= dict.fromkeys(family.files)
    return picture_of


def _are_of_one_size(listing: Listing, pairs: dict[str, str]) -> bool:
    headers = [[probe(listing.root / file) for file in pair] for pair in sample(list(pairs.items()), _SAMPLE)]
    sizes = [[sorted(one[:2]) for one in pair if isinstance(one, Header)] for pair in headers]
    return all(pair[0] == pair[-1] for pair in sizes if pair)
