"""A dataset's proven links: the same bytes, the same pixels, and users' verdicts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sasp_core.features import keypoints
from sasp_core.features.extract import Features
from sasp_core.links.proven import Evidence, Links, first_with_key, joined, links_of, star
from sasp_core.links.verdicts import Verdicts
from sasp_core.progress import Progress, silent
from sasp_core.search.components import components
from sasp_core.search.neighbours import Rows, pair_codes, rows_by_label
from sasp_core.search.overlaps import VERSION, Overlaps, find_overlaps, overlaps_between
from sasp_core.search.similarity import cached
from sasp_core.storage import cache


@dataclass(frozen=True, eq=False)
class Proof:
    """Pixels and verdicts are about contents. A content goes by the first row that has it."""

    features: Features
    content_of_image: Rows
    overlaps: Overlaps
    all_verdicts: Verdicts

    @cached_property
    def _row_of_digest(self) -> dict[str, int]:
        digests = np.array(sorted({digest for pair in self.all_verdicts for digest in pair}), "S64")
        rows = np.flatnonzero(np.isin(self.features.sha256, digests))
        return {self.features.sha256[row].decode(): int(self.content_of_image[row]) for row in rows}

    @cached_property
    def verdicts(self) -> Verdicts:
        """Those that are about two different images of this dataset."""
        known = self._row_of_digest
        return {(a, b): one for (a, b), one in self.all_verdicts.items() if a != b and a in known and b in known}

    def judged(self, verdict: str) -> tuple[Rows, Rows]:
        pairs = [
            [self._row_of_digest[digest] for digest in pair] for pair, one in self.verdicts.items() if one == verdict
        ]
        a, b = np.array(pairs, np.intp).reshape(-1, 2).T
        return a, b

    @cached_property
    def different(self) -> NDArray[np.int64]:
        """Sorted `pair_codes` of the images judged different, with every copy of them."""
        codes = [np.empty(0, np.int64)]
        for a, b in zip(*self.judged("different"), strict=True):
            rows_a, rows_b = (np.flatnonzero(self.content_of_image == content) for content in (a, b))
            codes.append(pair_codes(rows_a[:, None], rows_b).ravel())
        return np.sort(np.concatenate(codes))

    def upheld(self, overlaps: Overlaps) -> Links:
        """The overlaps that no verdict denies."""
        links = links_of(overlaps.a, overlaps.b, Evidence.overlap)
        return links.take(~np.isin(pair_codes(links.a, links.b), self.different))

    @cached_property
    def _between_contents(self) -> Links:
        return joined([self.upheld(self.overlaps), links_of(*self.judged("same"), Evidence.verdict)])

    @cached_property
    def links(self) -> Links:
        """Enough links to hold every proven cluster together."""
        return joined([star(self.content_of_image, Evidence.identical), self._between_contents])

    @cached_property
    def scene_of_image(self) -> NDArray[np.int32]:
        return components(len(self.content_of_image), self.links.a, self.links.b)

    def across(self, rows: Rows, side: NDArray[np.integer], progress: Progress = silent) -> Links:
        """Direct links between entries on different sides; `a` and `b` are places in `rows`.

        An entry is an `a` at least once for each other side that it is linked to. The stored pairs
        keep a crowded scene whole without listing all of it, so such scenes are searched again.
        """
        content = self.content_of_image[rows]
        contents = np.unique(content)
        known = joined([links_of(contents, contents, Evidence.identical), self._between_contents])
        found = _expand(known, content, side)
        if not self.features.options.overlap:
            return found
        scene = self.scene_of_image[rows]
        is_crowded = np.bincount(self.scene_of_image[np.unique(self.content_of_image)])[scene] > 2
        more = [known]
        for number, entries in enumerate(rows_by_label(side)):
            lacks_link = is_crowded & (side != number) & np.isin(scene, scene[entries])
            lacks_link[found.a[side[found.b] == number]] = False
            if lacks_link.any():
                targets = entries[np.isin(scene[entries], scene[lacks_link])]
                more.append(self._search(np.unique(content[lacks_link]), np.unique(content[targets]), progress))
        return _expand(joined(more), content, side)

    def _search(self, queries: Rows, targets: Rows, progress: Progress) -> Links:
        key = cache.digest(_key(self.features), queries, targets)
        return self.upheld(
            cached(Overlaps, key, lambda: overlaps_between(self.features.sketches, queries, targets, progress))
        )


def _expand(links: Links, content: Rows, side: NDArray[np.integer]) -> Links:
    """From links between contents to links from every entry to one holder of the other content on each other side."""
    import pandas as pd

    entries = pd.DataFrame({"entry": np.arange(len(content)), "content": content, "side": side})
    both_ways = {"a": np.append(links.a, links.b), "b": np.append(links.b, links.a), "kind": np.tile(links.evidence, 2)}
    pairs = entries.merge(pd.DataFrame(both_ways).drop_duplicates(), left_on="content", right_on="a")
    pairs = pairs.merge(entries.drop_duplicates(["content", "side"]), left_on="b", right_on="content")
    pairs = pairs[pairs.side_x != pairs.side_y]
    return Links(pairs.entry_x.to_numpy(), pairs.entry_y.to_numpy(), pairs.kind.to_numpy())


def _key(features: Features) -> str:
    return cache.digest(keypoints.KIND, VERSION, features.sha256)


def prove(features: Features, verdicts: Verdicts, progress: Progress = silent) -> Proof:
    content = first_with_key(features.sha256)
    if features.options.overlap:
        overlaps = cached(
            Overlaps, _key(features), lambda: find_overlaps(features.sketches, np.unique(content), progress)
        )
    else:
        overlaps = Overlaps(content[:0], content[:0], np.empty(0, np.float32))
    return Proof(features, content, overlaps, verdicts)
