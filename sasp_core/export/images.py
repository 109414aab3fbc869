"""Putting images into an export, under names that cannot clash."""

import hashlib
import os
import shutil
from collections import Counter
from pathlib import Path

from sasp_core.dataset.listing import stem_of
from sasp_core.dataset.model import Dataset
from sasp_core.dataset.probe import probe
from sasp_core.dataset.text import folded
from sasp_core.errors import SaspError
from sasp_core.features.decode import decode

_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")  # what every trainer looks for


class ImagePlacer:
    def __init__(self, dataset: Dataset, *, copy: bool = False) -> None:
        self.dataset, self.copy = dataset, copy
        stems = [stem_of(image).lstrip(".") for image in dataset.images]
        uses = Counter(map(folded, stems))
        self.stems = [
            stem if stem and uses[folded(stem)] == 1 else f"{stem}-{hashlib.sha256(image.encode()).hexdigest()[:10]}"
            for stem, image in zip(stems, dataset.images, strict=True)
        ]
        self.placed: dict[int, Path] = {}
        self.converted = 0

    def place(self, row: int, folder: Path) -> str:
        """Link, copy or convert the image into `folder`, and return its name there."""
        folder.mkdir(parents=True, exist_ok=True)
        if (earlier := self.placed.get(row)) is None:
            self.placed[row] = self._first(row, folder)
        elif earlier.is_symlink():
            (folder / earlier.name).symlink_to(self.dataset.path(row))
        else:
            try:
                os.link(earlier, folder / earlier.name)
            except OSError:  # a file system without hard links
                shutil.copyfile(earlier, folder / earlier.name)
        return self.placed[row].name

    def _first(self, row: int, folder: Path) -> Path:
        source = self.dataset.path(row)
        if isinstance(header := probe(source), str):
            raise SaspError(f"{source}: {header}.")
        suffix = source.suffix.lower()
        if not header.ordinary or suffix not in _SUFFIXES:
            target = folder / (self.stems[row] + (".jpg" if suffix.startswith((".jpg", ".jpe", ".jf")) else ".png"))
            decode(source.read_bytes()).save(target, quality=95, exif=b"", icc_profile=None)
            self.converted += 1
            return target
        target = folder / (self.stems[row] + suffix)
        # Ultralytics rewrites a JPEG that has bytes after its end, and through a link it would rewrite the original.
        if not self.copy and not header.has_trailer:
            try:
                target.symlink_to(source)
                return target
            except OSError:  # Windows allows links only to administrators and in developer mode
                self.copy = True
        return shutil.copyfile(source, target)
