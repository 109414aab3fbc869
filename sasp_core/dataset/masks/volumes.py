"""Volumes of labels, and the scans that they are named after. Their slices pair up by number."""

from collections import defaultdict

from sasp_core.dataset.files.listing import Listing, folder_of
from sasp_core.dataset.kinds import Kind, kind_of
from sasp_core.dataset.masks.families import SAME_FOLDER, Partners


def slices_of_masks(listing: Listing) -> tuple[dict[str, list[str]], list[str]]:
    """The pictures of each slice of such a volume, and the volumes that are named after no scan."""
    volumes = {file: contents for file, contents in listing.containers.items() if kind_of(file) is Kind.VOLUME}
    scans, masks_of_folder = [file for file, one in volumes.items() if not one.is_mask], defaultdict(list)
    for file in (file for file, one in volumes.items() if one.is_mask and scans):
        masks_of_folder[folder_of(file)].append(file)
    partners, pictures_of, strays = Partners(scans), dict[str, list[str]](), []
    for folder, masks in masks_of_folder.items():
        beside = [scan for scan in scans if folder_of(scan) == folder] if len(masks) == 1 else []
        scans_of = partners.of(masks, SAME_FOLDER) or dict.fromkeys(masks, beside)
        strays += [mask for mask in masks if not scans_of.get(mask)]
        pictures_of |= {
            f"{mask}#{at}": [f"{scan}#{at}" for scan in scans_of.get(mask, ()) if at in volumes[scan].pictures]
            for mask in masks
            for at in volumes[mask].pictures
        }
    return pictures_of, strays
