"""What names, EXIF tags and georeferences suggest, and only pixels could prove."""

from sasp_core.links.edges import Keys, Kind, Strength
from sasp_core.links.evidence import Evidence

COPY = Kind("roboflow", "copies of one Roboflow source", "One Roboflow source", Strength.HINT, is_metadata=True)
TILE = Kind("tile", "tiles of one image", "Tiles of one image", Strength.HINT, is_metadata=True)
PLACE = Kind("place", "photos of one place", "Taken in one place", Strength.HINT, is_metadata=True)
TIME = Kind("time", "photos taken seconds apart", "Taken seconds apart", Strength.HINT, is_metadata=True)


def find(evidence: Evidence) -> list[Keys]:
    hints = evidence.hints
    return [
        Keys(COPY, hints.source_of_image),
        Keys(TILE, hints.parent_of_image),
        Keys(PLACE, hints.site_of_image),
        Keys(PLACE, hints.area_of_image),
        Keys(TIME, hints.moment_of_image),
    ]
