"""Putting images into an export, under names that cannot clash."""

import hashlib
import os
import shutil
from collections import Counter
from pathlib import Path

from PIL import Image

from sasp_core.dataset.files.listing import stem_of
from sasp_core.dataset.files.probe import probe
from sasp_core.dataset.files.text import folded
from sasp_core.dataset.geometry import UPRIGHT
from sasp_core.dataset.model import Dataset
from sasp_core.errors import SaspError
from sasp_core.features.decode import decode, has_further_bands
from sasp_core.storage.folders import folder_name

_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")  # what every trainer looks for
_MAX_STEM_BYTES = 240  # a name may have 255, with its suffix


class ImagePlacer:
    def __init__(self, dataset: Dataset, *, copy: bool = False, keeps_bands: bool = False) -> None:
        """With `keeps_bands`, a picture with more bands than RGB stays the file that it is."""
        self.dataset, self.copy, self.keeps_bands = dataset, copy, keeps_bands
        stems = [stem_of(image).lstrip(".") for image in dataset.images]
        uses = Counter(map(folded, stems))
        self.stems = [
            stem if 0 < len(stem.encode()) <= _MAX_STEM_BYTES and uses[folded(stem)] == 1 else _unique(stem, image)
            for stem, image in zip(stems, dataset.images, strict=True)
        ]
        self.placed: dict[int, Path] = {}
        self.converted = self.flattened = 0
        self._masks: dict[tuple[int, str], Path] = {}

    def place(self, row: int, folder: Path) -> str:
        """Link, copy or convert the image into `folder`, and return its name there."""
        folder.mkdir(parents=True, exist_ok=True)
        if (earlier := self.placed.get(row)) is None:
            self.placed[row] = self._first(row, folder)
        else:
            _again(earlier, folder)
        return self.placed[row].name

    def place_masks(self, row: int, root: Path, below: str) -> None:
        """Into `root/masks/below`, or `root/masks-LAYER/below`, under the image's name."""
        uses: Counter[str] = Counter()
        for mask in self.dataset.masks.get(self.dataset.images[row], ()):
            folder = root / folder_name(f"masks-{mask.layer}".rstrip("-")) / below
            folder.mkdir(parents=True, exist_ok=True)
            uses[mask.layer] += 1
            if earlier := self._masks.get((row, mask.file)):
                _again(earlier, folder)
                continue
            source, more = self.dataset.root / mask.file, f".mask-{uses[mask.layer]}" * (uses[mask.layer] > 1)
            target = folder / (self.stems[row] + more + source.suffix.lower())
            if mask.turn == 1:
                self._masks[row, mask.file] = self._as_it_is(source, target)
            else:
                self._masks[row, mask.file] = target = target.with_suffix(".tif" if "tif" in target.suffix else ".png")
                with Image.open(source) as pixels:
                    pixels.transpose(UPRIGHT[mask.turn]).save(target)

    def _first(self, row: int, folder: Path) -> Path:
        source = self.dataset.path(row)
        if isinstance(header := probe(source), str):
            raise SaspError(f"{source}: {header}.")
        suffix = source.suffix.lower()
        has_bands = not header.ordinary and has_further_bands(source.read_bytes())
        if not (has_bands and self.keeps_bands) and (not header.ordinary or suffix not in _SUFFIXES):
            self.flattened += has_bands
            target = folder / (self.stems[row] + (".jpg" if suffix.startswith((".jpg", ".jpe", ".jf")) else ".png"))
            decode(source.read_bytes()).save(target, quality=95, exif=b"", icc_profile=None)
            self.converted += 1
            return target
        target = folder / (self.stems[row] + suffix)
        # Ultralytics rewrites a JPEG that has bytes after its end, and through a link it would rewrite the original.
        return shutil.copyfile(source, target) if header.has_trailer else self._as_it_is(source, target)

    def _as_it_is(self, source: Path, target: Path) -> Path:
        if not self.copy:
            try:
                target.symlink_to(source)
                return target
            except OSError:  # Windows allows links only to administrators and in developer mode
                self.copy = True
        return shutil.copyfile(source, target)


def _unique(stem: str, image: str) -> str:
    short = stem.encode()[: _MAX_STEM_BYTES - 11].decode(errors="ignore")
    return f"{short}-{hashlib.sha256(image.encode()).hexdigest()[:10]}"


def _again(earlier: Path, folder: Path) -> None:
    if earlier.is_symlink():
        (folder / earlier.name).symlink_to(earlier.readlink())
        return
    try:
        os.link(earlier, folder / earlier.name)
    except OSError:  # a file system without hard links
        shutil.copyfile(earlier, folder / earlier.name)
