"""Classes from tables: which column is meant, and what it says of each image."""

import re
from collections import defaultdict
from collections.abc import Sequence

from sasp_core.dataset.drafts.draft import Draft
from sasp_core.dataset.drafts.side_tables import matched_rows
from sasp_core.dataset.drafts.split_sets import set_of
from sasp_core.dataset.files.listing import is_under, stem_of
from sasp_core.dataset.files.text import folded
from sasp_core.dataset.tables.class_columns import Candidate, Sureness, asked_for, candidates_in, classes_in
from sasp_core.dataset.tables.table import SideTable, key
from sasp_core.words import few

NAMED_AS_LABELS = re.compile(r"label|class|annot|truth|target|(?<![a-z])(train|gt)(?![a-z])", re.IGNORECASE)
_RUN_LENGTHS = ("EncodedPixels", "rle", "rle_mask", "segmentation")


def only_renames(one: dict[int, list[str]], other: dict[int, list[str]]) -> bool:
    """Do two sets of classes part the images that they share in the same way?"""
    pairs = {(tuple(one[row]), tuple(other[row])) for row in one.keys() & other.keys()}
    return 1 < len(pairs) == len(dict(pairs)) == len({second for _, second in pairs})


class ClassTables:
    def __init__(self, draft: Draft, tables: Sequence[SideTable]) -> None:
        """Of the tables that `--labels` names, or else of all. The longest comes first."""
        path = draft.options.labels
        named = [side for side in tables if is_under(side.file, path) or set_of(side.file) == set_of(path or "")]
        self.draft = draft
        self.tables = sorted(named or tables, key=lambda side: -len(side.matched))
        self.file_of: dict[Candidate, str] = {}
        self._found: set[tuple[SideTable, tuple[str, ...]]] = set()
        sureness: dict[tuple[str, ...], Candidate] = {}
        for side in self.tables:
            is_named_so = side.file == path or bool(NAMED_AS_LABELS.search(stem_of(side.file)))
            for one in candidates_in(side, draft.options.format, is_named_so=is_named_so):
                self._found.add((side, one.headers))
                same = tuple(sorted(map(key, one.headers)))
                if same not in sureness or one.sureness > sureness[same].sureness:
                    sureness[same], self.file_of[one] = one, side.file
        self.candidates = sorted(sureness.values(), key=lambda one: -one.sureness)

    def choice(self) -> Candidate | None:
        """The column that was asked for, or the first with a usual name, or the one that is plainly the class."""
        if self.draft.options.class_column:
            asked = asked_for(self.draft.options.class_column, self.tables, self.draft.options.format)
            self.file_of[asked] = next(side.file for side in self.tables if asked.columns_in(side))
            return asked
        sure = [one for one in self.candidates if one.sureness > Sureness.POSSIBLE]
        sure = [one for one in sure if one.is_continuous == (self.draft.options.format == "targets")] or sure
        if not sure or sure[0].sureness == Sureness.USUAL:
            return sure[0] if sure else None
        sure = [one for one in sure if len(one.headers) > 1 or self._has_header(one)] or sure
        return sure[0] if all(only_renames(self.classes(sure[0]), self.classes(other)) for other in sure[1:]) else None

    def _has_header(self, candidate: Candidate) -> bool:
        return any(side.table.has_header and candidate.columns_in(side) for side in self.tables)

    def classes(self, candidate: Candidate, *, in_earnest: bool = False) -> dict[int, list[str]]:
        """An image's rows in one table add up. Where two tables give it classes, the first counts."""
        tables = [side for side in self.tables if 2 * len(candidate.columns_in(side)) > len(candidate.headers)]
        if candidate.sureness < Sureness.ASKED:  # without a header, "column 2" is a class in one list and x in another
            tables = [side for side in tables if side.table.has_header or (side, candidate.headers) in self._found]
        cells = {cells[candidate.columns_in(side)[0]] for side in tables for _, cells in side.matched}
        found: dict[int, list[str]] = {}
        for side in tables:
            own: dict[int, list[str]] = defaultdict(list)
            # Open Images, and Kaggle's tables of masks, also have rows for the classes that are absent.
            proof = side.table.column(*_RUN_LENGTHS, *["Confidence"] * (candidate.headers == ("LabelName",)))
            for (row, line), names in zip(side.matched, classes_in(candidate, side, cells), strict=True):
                if names is not None:
                    own[row] += names if proof is None or line[proof] not in ("0", "0.0", "", "-1") else []
            if in_earnest:
                self._report(side, own, found)
            found = own | found
        return dict(found)

    def _report(self, side: SideTable, own: dict[int, list[str]], earlier: dict[int, list[str]]) -> None:
        draft = self.draft
        draft.used.add(side.file)
        matched_rows(draft, side.file, side.table, of_classes=True)
        if (runs := side.table.column(*_RUN_LENGTHS)) is not None:
            draft.report(side.file, f"only classes are read from it, not the masks in {side.table.headers[runs]!r}")
        differing = [
            row for row in own.keys() & earlier.keys() if {*map(folded, own[row])} != {*map(folded, earlier[row])}
        ]
        if differing:
            images = few(draft.listing.images[row] for row in sorted(differing))
            draft.report(side.file, f"a longer table gives other classes, which are used, to {images}")
