"""Putting images into an export, under names that cannot clash."""

import hashlib
import os
import shutil
from collections import Counter, defaultdict
from enum import Enum, auto
from functools import cached_property
from pathlib import Path

from PIL import Image

from sasp_core.codes import Code
from sasp_core.dataset.files import members
from sasp_core.dataset.files.listing import folder_of, name_of
from sasp_core.dataset.files.probe import Header, opened, probe
from sasp_core.dataset.files.text import folded
from sasp_core.dataset.geometry import UPRIGHT
from sasp_core.dataset.kinds import IMAGE_SUFFIXES, holder_of, kind_of, suffix_of, without_suffix
from sasp_core.dataset.model import Dataset
from sasp_core.errors import SaspError
from sasp_core.export.shapes import Shapes
from sasp_core.features.decode import Levels, decode, has_further_bands, measured
from sasp_core.features.levels import levels_of
from sasp_core.storage.folders import folder_name
from sasp_core.words import printable

_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")  # what every trainer looks for
_JPEGS = (".jpe", ".jfif")
_SUFFIX_OF_FORMAT = {"JPEG": ".jpg", "MPO": ".jpg", "TIFF": ".tif", "JPEG2000": ".jp2"}
_MAX_STEM_BYTES = 240  # a name may have 255, with its suffix


class Keep(Enum):
    """Which images stay the files that they are, besides ordinary ones."""

    NONE = auto()  # for training
    FOR_YOLO = auto()  # all that Ultralytics reads as three upright channels of 8 bits
    RICH = auto()  # those with more bits or bands than a picture has
    AGREED = auto()  # all but those whose turn libraries disagree on
    ALL = auto()


class ImagePlacer:
    def __init__(self, dataset: Dataset, *, copy: bool = False, keep: Keep = Keep.NONE) -> None:
        self.dataset, self.shapes, self.copy, self.keep = dataset, Shapes(dataset), copy, keep
        stems = list(map(_stem, dataset.unpacked))
        uses = Counter(map(folded, stems))
        self.stems = [
            stem if _is_safe(stem) and uses[folded(stem)] == 1 else unique_stem(stem, image)
            for stem, image in zip(stems, dataset.images, strict=True)
        ]
        self.placed: dict[int, Path] = {}
        self.sources: dict[str, str] = {}  # by the name in the export
        self.has_links = False
        self.changed: dict[Code, set[object]] = defaultdict(set, {Code.SHAPES_DAMAGED: self.shapes.damaged})
        """What the export could not leave as it was, by the notice that counts it."""
        self._masks: dict[tuple[int, str], Path] = {}

    @cached_property
    def levels(self) -> Levels | None:
        return levels_of(self.dataset)

    def place(self, row: int, folder: Path) -> str:
        """Link, copy or convert the image into `folder`, and return its name there."""
        folder.mkdir(parents=True, exist_ok=True)
        if (earlier := self.placed.get(row)) is None:
            self.placed[row] = self._first(row, folder)
            self.sources[self.placed[row].name] = self.dataset.images[row]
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
            source, more = self.dataset.folder / mask.file, f".mask-{uses[mask.layer]}" * (uses[mask.layer] > 1)
            target = folder / (self.stems[row] + more + _suffix(source))
            if mask.turn == 1 or row not in self.changed[Code.IMAGES_CONVERTED]:
                self._masks[row, mask.file] = self._as_it_is(source, target)
            else:
                self._masks[row, mask.file] = target = target.with_suffix(".tif" if "tif" in target.suffix else ".png")
                with members.open_picture(source) as file, Image.open(file) as pixels:
                    pixels.transpose(UPRIGHT[mask.turn]).save(target)

    def _first(self, row: int, folder: Path) -> Path:
        source = self.dataset.path(row)
        if isinstance(header := probe(source), str):
            raise SaspError(f"{source}: {header}.")
        suffix, is_drawn = _suffix(source), suffix_of(source.name) not in IMAGE_SUFFIXES
        if (is_drawn and header.ordinary and suffix in (".ppm", ".tif")) or not self._stays(source, suffix, header):
            return self._converted(row, folder, ".jpg" if suffix in (".jpg", ".jpeg") else ".png")
        self.changed[Code.TURNS_KEPT].update([row] if header.turns_oddly else [])
        target = folder / (self.stems[row] + suffix)
        # Ultralytics rewrites a JPEG that has bytes after its end, and through a link it would rewrite the original.
        return self._as_it_is(source, target, copy=header.has_trailer)

    def _stays(self, source: Path, suffix: str, header: Header) -> bool:
        if self.keep is Keep.ALL or (header.ordinary and suffix in _SUFFIXES):
            return True
        if self.keep is Keep.NONE or header.turns_oddly:
            return False
        if self.keep is Keep.AGREED:
            return True
        has_bands, is_deep = has_further_bands(data := members.read_picture(source)), measured(data) is not None
        if self.keep is Keep.RICH:
            return has_bands or (is_deep and header.orientation == 1)
        return suffix in _SUFFIXES and "tif" not in suffix and not (has_bands or is_deep)

    def _converted(self, row: int, folder: Path, suffix: str) -> Path:
        """Upright, and in 8-bit RGB unless the target can hold more."""
        data, target = members.read_picture(self.dataset.path(row)), folder / (self.stems[row] + suffix)
        deep = found if (found := measured(data)) and found.is_deep else None
        self.changed[Code.IMAGES_CONVERTED].add(row)
        if deep and self.keep in (Keep.RICH, Keep.AGREED):
            import tifffile

            tifffile.imwrite(target := target.with_name(f"{self.stems[row]}.tif"), deep.values, metadata=None)
            return target
        for code, applies in ((Code.BANDS_LOST, has_further_bands(data)), (Code.DEPTH_LOST, deep)):
            self.changed[code].update([row] if applies else [])
        decode(data, levels=self.levels if deep else None).save(target, quality=95, exif=b"", xmp=b"", icc_profile=None)
        return target

    def _as_it_is(self, source: Path, target: Path, *, copy: bool = False) -> Path:
        if members.is_plain(source):
            return self.place_file(source, target, copy=copy)
        target.write_bytes(members.read_picture(source))
        return target

    def place_file(self, source: Path, target: Path, *, copy: bool = False) -> Path:
        """No link can lead into an archive."""
        if not (copy or self.copy or members.container_of(str(source))):
            try:
                target.symlink_to(source)
                self.has_links = True
                return target
            except OSError:  # Windows allows links only to administrators and in developer mode
                self.copy = True
        with members.open_file(source) as file, target.open("wb") as written:
            shutil.copyfileobj(file, written)
        return target


def _stem(image: str) -> str:
    """A picture that has only a number is named after what holds it."""
    holder, number = holder_of(image)
    if number < 0 and name_of(image).isdecimal() and kind_of(folder_of(image)):
        holder, number = folder_of(image), int(name_of(image))
    stem = without_suffix(name_of(holder))
    return stem if number < 0 else f"{stem}_{number:06}"


def _suffix(source: Path) -> str:
    """Its own, or else the one that its bytes deserve."""
    if suffix_of(source.name) in IMAGE_SUFFIXES:
        return ".jpg" if source.suffix.lower() in _JPEGS else source.suffix.lower()
    with members.open_picture(source) as file:
        format = str(getattr(opened(file), "format", "TIFF"))
    return _SUFFIX_OF_FORMAT.get(format, f".{format.lower()}")


def _is_safe(stem: str) -> bool:
    """Lists of names lose the spaces around one, and a name that starts with a dot is hidden."""
    return 0 < len(stem.encode()) <= _MAX_STEM_BYTES and stem == stem.strip().lstrip(".") and stem.isprintable()


def unique_stem(stem: str, image: str) -> str:
    short = printable(stem).strip().lstrip(". ").encode()[: _MAX_STEM_BYTES - 11].decode(errors="ignore")
    return f"{short}-{hashlib.sha256(image.encode()).hexdigest()[:10]}"


def _again(earlier: Path, folder: Path) -> None:
    if earlier.is_symlink():
        (folder / earlier.name).symlink_to(earlier.readlink())
        return
    try:
        os.link(earlier, folder / earlier.name)
    except OSError:  # a file system without hard links
        shutil.copyfile(earlier, folder / earlier.name)
