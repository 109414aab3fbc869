"""Which of a folder's image files are its pictures, and which are their masks and previews."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from sasp_core.dataset.files.listing import Listing, is_under, sample
from sasp_core.dataset.files.probe import Header, drawn_header, probe
from sasp_core.dataset.kinds import holder_of
from sasp_core.dataset.masks.families import OTHER_WORDS, SAME_FOLDER, Family, Partners, families_of, families_with_kin
from sasp_core.dataset.masks.pixels import Look, look_of
from sasp_core.dataset.masks.previews import find_previews, is_named_as_preview
from sasp_core.dataset.masks.volumes import MaskVolumes, find_mask_volumes
from sasp_core.dataset.tables.names import ImageIndex
from sasp_core.progress import Progress
from sasp_core.settings import ReadOptions

MASK_WORDS = re.compile(r"mask|label|annot|truth|trimap|matte|segm|(?<![a-z])(seg|gt|ann|lab)s?(fine|coarse)?(?![a-z])")
_SHAPES = re.compile(r"bbox|xmin|xtl|points|file_name|rectangle|^\d+(,[\d.]+){5}")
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
    def sharing(self) -> dict[int, str]:
        """The pictures that share a mask, as two dates or bands of one scene do, and that mask."""
        uses = Counter(files[0] for files in self.masks.values())
        return {row: files[0] for row, files in self.masks.items() if uses[files[0]] > 1}

    @cached_property
    def index(self) -> ImageIndex:
        holders = map(self.listing.holder, self.listing.images if self.listing.containers else ())
        aliases = [(alias, row) for row, holder in enumerate(holders) if holder for alias in holder.aliases]
        return ImageIndex(self.listing.images, self.previews, aliases)


def find_pictures(listing: Listing, options: ReadOptions, progress: Progress) -> Pictures:
    """Files are judged by the family, on a sample, so that an ordinary dataset has next to nothing decoded."""
    stored = [image for image in listing.images if holder_of(image)[1] < 0] if listing.containers else listing.images
    families = families_of(stored) if options.masks else []
    pictures_of: dict[str, list[str]] = {}
    previews: dict[str, bool] = {}
    suspects = families_with_kin(families) if len(families) > 1 else set()
    suspects |= {one for one in families if _signs(one) or is_named_as_preview(one) or _is_named_by_user(one, options)}
    if suspects and len(families) > 1:
        looks = {}
        for done, family in enumerate(families):
            progress("Looking for masks", done, len(families))
            looks[family] = _look(listing, family, options) if family in suspects else Look.PHOTO
        scenes = [family for family in families if looks[family] < Look.SOFT]
        has_labels = len(scenes) < len(families) or _has_shapes(listing)
        previews = find_previews(listing.root, scenes, has_labels=has_labels)
        pictures_of = _find_masks(listing, looks, previews, options)
    volumes = find_mask_volumes(listing) if options.masks else MaskVolumes()
    every = sorted({*listing.images, *volumes.extra}, key=listing.named) if volumes.extra else listing.images
    chosen = [image for image in every if is_under(image, options.images) and image not in volumes.pictures_of]
    images = [image for image in chosen if image not in pictures_of] or chosen
    headers = []
    for row, image in enumerate(images):
        if row % 500 == 0:
            progress("Checking images", row, len(images))
        size = holder.size if listing.containers and (holder := listing.holder(image)) else None
        headers.append(drawn_header(*size) if size else probe(f"{listing.root}/{image}"))
    row_of = {image: row for row, image in enumerate(images)}
    masks = defaultdict(list)
    for mask, pictures in sorted((pictures_of | volumes.pictures_of).items()):
        for picture in row_of.keys() & pictures:
            masks[row_of[picture]].append(mask)
    preview_rows = frozenset(row_of[file] for file in previews if file in row_of)
    return Pictures(
        replace(listing, images=images),
        options,
        headers,
        preview_rows if len(preview_rows) < len(images) else frozenset(),
        dict(masks),
        sorted(
            mask
            for mask, some in pictures_of.items()
            if not some and is_under(mask, options.images) and mask not in row_of
        )
        + volumes.strays,
    )


def _has_shapes(listing: Listing) -> bool:
    """Is there anything that a preview could show? A guess, as labels are read only once the pictures are known."""
    batches = listing.batches("txt", "xml", "json", "jsonl", "csv")
    return any(listing.is_sidecar(batch[0]) or _SHAPES.search(listing.start(batch[0])) for batch in batches[:200])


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
) -> dict[str, list[str]]:
    """Each mask's pictures. Families with fewer signs go first, as those that are no masks may have some."""
    rank = {}
    for family, look in looks.items():
        if _is_named_by_user(family, options) and (look > Look.PHOTO or options.format == "masks"):
            rank[family] = _CERTAIN
        elif family.files[0] not in previews and look >= (Look.SMOOTH if _signs(family) else Look.SOFT):
            rank[family] = _signs(family)
    family_of = {file: family for family in looks for file in family.files} if rank else {}
    pictures_of: dict[str, list[str]] = {}
    for level in sorted(set(rank.values())):
        pool = [file for file, family in family_of.items() if rank.get(family, -1) < level and file not in pictures_of]
        partners = Partners((file for file in pool if not previews.get(file)), previews)
        for family in (family for family in rank if rank[family] == level):
            pairs = partners.of(family.files, SAME_FOLDER if level else OTHER_WORDS)
            if not pairs:
                continue
            theirs = family_of[next(iter(pairs.values()))[0]]
            is_one_to_one = sum(len(some) == 1 for some in pairs.values()) >= 0.8 * len(family.files)
            if level > _signs(theirs):
                is_sure = 2 * len(pairs) >= len(family.files) or looks[family] > looks[theirs]
                is_sure &= looks[family] >= Look.SOFT or all(len(one) == 1 for one in pairs.values())
            else:
                is_plain = looks[family] == Look.FLAT or (looks[family], looks[theirs]) == (Look.SOFT, Look.PHOTO)
                is_sure = is_plain and is_one_to_one and _are_of_one_size(listing, pairs)
            if is_sure:
                pictures_of |= {file: pairs.get(file, []) for file in family.files}
    # Flat files that are called masks are no pictures, even if they are named after none.
    scenes = {family for family in looks if looks[family] < Look.SOFT}
    scenes |= {family_of[some[0]] for some in pictures_of.values() if some}
    usual_signs = min(map(_signs, scenes), default=math.inf)
    for family in rank.keys() - scenes:
        if _signs(family) > usual_signs and family.files[0] not in pictures_of:
            pictures_of |= {file: [] for file in family.files}
    return pictures_of


def _are_of_one_size(listing: Listing, pairs: dict[str, list[str]]) -> bool:
    some = sample(list(pairs.items()), _SAMPLE)
    headers = [[probe(listing.root / file) for file in (mask, pictures[0])] for mask, pictures in some]
    sizes = [[sorted(one[:2]) for one in pair if isinstance(one, Header)] for pair in headers]
    return all(pair[0] == pair[-1] for pair in sizes if pair)
