"""Which files of an export's folder are SASP's, and which of the others a trainer would take for data."""

import filecmp
import re
import tempfile
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sasp_core.dataset.files.listing import IMAGE_SUFFIXES, name_of
from sasp_core.dataset.model import Dataset
from sasp_core.errors import SaspError
from sasp_core.export.formats import writer_for
from sasp_core.export.images import ImagePlacer
from sasp_core.export.yolo import Parts
from sasp_core.storage.files import read_stored
from sasp_core.storage.ledger import FOLDER, Fingerprints, Record, ResultKind, walk

_PARTS = ("train", "val", "test")


@dataclass(frozen=True)
class _Stored:
    """What is needed of export.json."""

    format: str
    source_of_file: Mapping[str, str]


class ExportKind(ResultKind):
    def __init__(self, dataset: Dataset) -> None:
        super().__init__("export", "export.json", signs=("source_of_file",))
        self.dataset = dataset

    def would_spoil(self, stranger: str, is_folder: bool, new: Record) -> bool:
        """An image among the new folds would be trained or scored on, and could leak."""
        *above, name = stranger.split("/")
        is_image = name.rpartition(".")[2].lower() in IMAGE_SUFFIXES
        if name.startswith(".") or not (is_folder or is_image):
            return False
        return any(part in _PARTS and "/".join(above[: at + 1]) in new for at, part in enumerate(above))

    def reconstruct(self, folder: Path) -> Record:
        """An export without a record is made again from the dataset. What comes out the same is SASP's."""
        stored, prints = read_stored(folder / self.marker, _Stored), Fingerprints()
        record = prints.of_files(folder, self.files)
        for above, parts in self._rounds(folder, stored).items():
            here = folder / above
            with tempfile.TemporaryDirectory() as again, suppress(SaspError):  # another dataset's export
                writer_for(self.dataset, stored.format)(ImagePlacer(self.dataset), parts, Path(again))
                for name, entry in walk(Path(again)):
                    if entry.is_dir() and (here / name).is_dir():
                        record[above + name] = FOLDER
                    elif _loses_nothing(here / name, Path(entry)):
                        record[above + name] = prints.of(here / name)
        return record

    def _rounds(self, folder: Path, stored: _Stored) -> dict[str, Parts]:
        """The folders of the export's rounds. Each holds every image, and validates on images of its own.

        A user's selection does not, nor does their backup of a fold.
        """
        inside = [f"{name}/" for name, entry in walk(folder, lambda _: False) if entry.is_dir(follow_symlinks=False)]
        found = {above: self._parts_in(folder / above, stored) for above in ("", *inside)}
        exported = len(set(stored.source_of_file.values()) & self.dataset.row_of_image.keys())
        whole = {above: parts for above, parts in found.items() if 0 < sum(map(len, parts.values())) == exported}
        if "" in whole:
            return {"": whole[""]}
        trains_on = {above: np.asarray(parts.get("train", ())).tobytes() for above, parts in whole.items()}
        uses = Counter(trains_on.values())
        return {
            above: parts
            for above, parts in whole.items()
            if uses[trains_on[above]] == 1 or re.fullmatch(r"fold\d+/", above)
        }

    def _parts_in(self, folder: Path, stored: _Stored) -> Parts:
        """The images that one round's folder holds, by part."""
        parts, row_of_image = {}, self.dataset.row_of_image
        for part in _PARTS:
            places = [place for place in (folder / "images" / part, folder / part) if place.is_dir()]
            sources = {stored.source_of_file.get(name_of(name)) for place in places[:1] for name, _ in walk(place)}
            if rows := sorted(row_of_image[source] for source in sources if source in row_of_image):
                parts[part] = np.array(rows)
        return parts


def _loses_nothing(found: Path, made_again: Path) -> bool:
    if found.is_symlink():
        return made_again.is_symlink()  # the dataset may have moved since
    return found.is_file() and filecmp.cmp(found, made_again, shallow=False)
