"""Small images that were cut out of much larger ones. Images are known by their places among `Features.contents`."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from sasp_core.features import keypoints
from sasp_core.features.extract import Features
from sasp_core.features.keypoints import Sketch
from sasp_core.features.threads import ahead, cores
from sasp_core.features.windows import Windows
from sasp_core.progress import Progress
from sasp_core.rows import Rows
from sasp_core.search.pixels.findings import Contents
from sasp_core.search.pixels.match import match, paired_keypoints
from sasp_core.search.pixels.overlaps import Overlaps, no_overlaps, overlaps_between
from sasp_core.search.vectors.neighbours import rows_by_label
from sasp_core.storage import cache

_DECODED_AT_ONCE = 4  # each may take a gigabyte
_INDEXED_AT_ONCE = 20_000  # windows, which take about a gigabyte
_TRIED = 6  # windows, for one picture of a proof


def tiles_in(features: Features, parents: Rows, tiles: Rows, progress: Progress) -> Overlaps:
    """For each of the `tiles` that is small, one of the large `parents` that holds it, if any does."""
    found = [no_overlaps()]
    for tiling in features.tilings:
        large, small = parents[tiling.is_large[parents]], tiles[tiling.is_small[tiles]]
        if len(large) and len(small):
            windows = [features.windows(features.contents[parent], tiling.tile) for parent in large]
            batch = np.cumsum([len(one.boxes) for one in windows]) // _INDEXED_AT_ONCE
            for some in filter(len, rows_by_label(batch)):
                found.append(_tiles_in(features, large[some], [windows[at] for at in some], small, progress))
    return Overlaps.joined(found)


def _tiles_in(features: Features, parents: Rows, windows: list[Windows], tiles: Rows, progress: Progress) -> Overlaps:
    rows = features.contents
    owners = [one for one in windows for _ in one.boxes]
    keys = [key for one in windows for key in one.keys]
    cached = cache.present(keypoints.KIND, keys)
    new = [one for one in windows if not cached.issuperset(one.keys)]
    with ThreadPoolExecutor(cores(_DECODED_AT_ONCE)) as pool:
        for done, _ in enumerate(ahead(pool, Windows.sketches, new, _DECODED_AT_ONCE)):
            progress("Looking closely at large images", done, len(new))

    def sketches(places: Rows) -> list[Sketch]:
        """The windows are numbered first, and then the tiles."""
        is_window = places < len(keys)
        known = dict(cache.fetch(keypoints.KIND, [keys[at] for at in places[is_window]]))
        own = iter(features.sketches(rows[tiles[places[~is_window] - len(keys)]]))

        def window(at: int) -> Sketch:
            if keys[at] in known:
                return Sketch.from_bytes(known[keys[at]])
            return owners[at].sketches()[owners[at].keys.index(keys[at])]

        return [window(at) if at < len(keys) else next(own) for at in places]

    contents = Contents(np.append(np.array(keys, "S64"), features.sha256[rows[tiles]]), sketches, features.options.ray)
    found = overlaps_between(contents, len(keys) + np.arange(len(tiles)), np.arange(len(keys)), progress)
    place = np.append(np.repeat(parents, [len(one.boxes) for one in windows]), tiles)
    boxes = np.concatenate([one.boxes for one in windows])[found.a]
    found.shared[:, 0] *= (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
    return replace(found, a=place[found.a], b=place[found.b])


def placement(features: Features, parent: int, tile: int) -> NDArray[np.float64] | None:
    """3×3, from fractions of the image in row `parent` to fractions of the one in row `tile`, if it holds that."""
    place = np.searchsorted(features.sha256[features.contents], features.sha256[[parent, tile]])
    tiling = next((one for one in features.tilings if one.is_large[place[0]] and one.is_small[place[1]]), None)
    if tiling is None:
        return None
    windows, (small,) = features.windows(parent, tiling.tile), features.sketches([tile])
    sketches = windows.sketches()
    for mirror in (False, True):
        # Of copies, so that no window keeps its descriptors in memory.
        likely = np.argsort([-len(paired_keypoints(replace(one), small, mirror)) for one in sketches], kind="stable")
        found = [(one, at) for at in likely[:_TRIED] if (one := match(sketches[at], small, mirror=mirror))]
        if found:
            best, at = max(found, key=lambda pair: pair[0].shared[1])
            left, top, right, bottom = windows.boxes[at]
            return best.transform @ np.linalg.inv([[right - left, 0, left], [0, bottom - top, top], [0, 0, 1]])
    return None
