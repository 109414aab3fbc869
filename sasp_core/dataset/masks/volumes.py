"""Volumes of labels, and the scans that they are named after. Their slices pair up by number."""

from collections import defaultdict
from dataclasses import dataclass, field

from sasp_core.dataset.files.listing import Listing, folder_of
from sasp_core.dataset.kinds import Kind, kind_of
from sasp_core.dataset.masks.families import SAME_FOLDER, Partners


@dataclass
class MaskVolumes:
    pictures_of: dict[str, list[str]] = field(default_factory=dict)  # by slice
    strays: list[str] = field(default_factory=list)  # which are called masks, and named after no scan
    extra: set[str] = field(default_factory=set)  # slices of scans that are added for their masks' sake


def find_mask_volumes(listing: Listing) -> MaskVolumes:
    """The volumes with the fewest signs of a mask are the scans."""
    volumes = {file: contents for file, contents in listing.containers.items() if kind_of(file) is Kind.VOLUME}
    fewest, found = min((one.signs_of_mask for one in volumes.values()), default=0), MaskVolumes()
    scans_of_folder, masks_of_folder = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
    for file, contents in volumes.items():
        (masks_of_folder if contents.signs_of_mask > fewest else scans_of_folder)[folder_of(file)].append(file)
    partners = Partners(scan for scans in scans_of_folder.values() for scan in scans)
    for folder, masks in masks_of_folder.items():
        beside = scans_of_folder[folder] if len(masks) == 1 else []
        scans_of = partners.of(masks, SAME_FOLDER) or dict.fromkeys(masks, beside)
        for mask in masks:
            own, scans = volumes[mask], scans_of.get(mask, [])
            if scans or own.signs_of_mask > 1:
                found.strays += [] if scans else [mask]
                found.extra |= {f"{scan}#{at}" for scan in scans for at in own.extra}
                for at in (*own.pictures, *own.blank, *own.extra):
                    found.pictures_of[f"{mask}#{at}"] = [f"{scan}#{at}" for scan in scans]
    return found
