"""Copies planted among photos by each kind of change, and the perceptual hash that they are also tried on."""

import random
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageEnhance, ImageOps
from scipy.fft import dctn

Change = Callable[[Image.Image, random.Random], Image.Image]


def _window(image: Image.Image, left: float, top: float, side: float) -> Image.Image:
    w, h = image.size
    return image.crop((round(left * w), round(top * h), round((left + side) * w), round((top + side) * h)))


def _cropped(image: Image.Image, rng: random.Random) -> Image.Image:
    side = rng.uniform(0.3, 0.8) ** 0.5
    return _window(image, rng.uniform(0, 1 - side), rng.uniform(0, 1 - side), side)


def _shifted(image: Image.Image, rng: random.Random) -> Image.Image:
    return _window(image, rng.choice((-1, 1)) * rng.uniform(0.1, 0.45), rng.choice((-1, 1)) * rng.uniform(0.1, 0.45), 1)


def _resized(image: Image.Image, x: float, y: float) -> Image.Image:
    return image.resize((round(image.width * x), round(image.height * y)))


def _tilted(image: Image.Image, rng: random.Random) -> Image.Image:
    """As if seen from one side: both ends of one edge move 12% inwards."""
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.float32)
    moved, edge = corners.copy(), (np.arange(2) + rng.randrange(4)) % 4
    moved[edge] += 0.12 * (corners[edge[::-1]] - corners[edge])
    transform = cv2.getPerspectiveTransform(*(np.float32(one * image.size) for one in (corners, moved)))
    return Image.fromarray(cv2.warpPerspective(np.asarray(image), transform, image.size))


def _recoloured(image: Image.Image, rng: random.Random) -> Image.Image:
    turn = rng.randint(15, 60)
    hue, *rest = image.convert("HSV").split()
    image = Image.merge("HSV", [hue.point(lambda value: (value + turn) % 256), *rest]).convert("RGB")
    return ImageEnhance.Contrast(ImageEnhance.Brightness(image).enhance(rng.uniform(0.6, 1.4))).enhance(
        rng.uniform(0.7, 1.3)
    )


CHANGES: dict[str, Change] = {
    "shifted": _shifted,
    "cropped": _cropped,
    "rescaled": lambda image, rng: _resized(image, *[rng.uniform(0.4, 2)] * 2),
    "stretched": lambda image, rng: _resized(image, *rng.sample([1, rng.uniform(1.2, 16 / 9)], 2)),
    "rotated": lambda image, rng: image.rotate(rng.uniform(10, 350), Image.Resampling.BICUBIC),
    "seen from another angle": _tilted,
    "mirrored": lambda image, rng: rng.choice((ImageOps.mirror, ImageOps.flip))(image),
    "recompressed": lambda image, _: image,
    "recoloured": _recoloured,
    "neighbouring tile": lambda image, _: _window(image, 0.37, 0.2, 0.6),
}


def plant(photos: list[Path], folder: Path, per_change: int) -> dict[str, list[tuple[str, str]]]:
    """Write the photos and their changed copies into `folder`. Returns the true pairs of each change."""
    rng = random.Random(1)
    pairs: dict[str, list[tuple[str, str]]] = {name: [] for name in CHANGES}
    names = [name for name in CHANGES for _ in range(per_change)]
    folder.mkdir(parents=True, exist_ok=True)
    for at, photo in enumerate(rng.sample(photos, len(photos))):
        name, image = names[at] if at < len(names) else None, Image.open(photo).convert("RGB")
        if name == "neighbouring tile":
            _window(image, 0, 0.2, 0.6).save(folder / photo.name, quality=92)
        else:
            (folder / photo.name).write_bytes(photo.read_bytes())
        if name:
            copy = f"{photo.stem}.copy.jpg"
            CHANGES[name](image, rng).save(folder / copy, quality=rng.randint(15, 40) if name == "recompressed" else 90)
            pairs[name].append((photo.name, copy))
    return pairs


def plant_tiles(photos: list[Path], folder: Path, grids: list[int]) -> list[tuple[str, str]]:
    """Lay photos into a large square for each grid, and cut a tile of 640 px out of each. Returns the true pairs."""
    rng, unused, pairs = random.Random(1), iter(photos), []
    folder.mkdir(parents=True, exist_ok=True)
    for at, grid in enumerate(grids):
        large = Image.new("RGB", (side := 640 * grid, side))
        for x, y in np.ndindex(grid, grid):
            large.paste(Image.open(next(unused)).resize((640, 640), Image.Resampling.BICUBIC), (640 * x, 640 * y))
        left, top = (rng.randrange(side - 640) for _ in "xy")
        pairs.append((f"large{at}x.jpg", f"{rng.getrandbits(40):x}z.jpg"))
        large.save(folder / pairs[-1][0], quality=90)
        large.crop((left, top, left + 640, top + 640)).save(folder / pairs[-1][1], quality=90)
    return pairs


def perceptual_hashes(paths: list[Path]) -> NDArray[np.bool_]:
    """The usual 64-bit pHash: the signs of the lowest frequencies against their median."""
    small = [np.asarray(Image.open(path).convert("L").resize((32, 32), Image.Resampling.LANCZOS)) for path in paths]
    low = dctn(np.array(small, float), axes=(1, 2))[:, :8, :8].reshape(len(paths), 64)
    return low > np.median(low, axis=1, keepdims=True)
