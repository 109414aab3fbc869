"""The detection cases of the CDRO benchmark: for each image that is used, its part and its group."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from sasp_core.dataset.model import Dataset

Plan = dict[str, tuple[str, str]]

RARE_SHARE = 0.04
_BLOCKS = ("train", "val", "train", "test", "train")
_GAP = 2


def make_hard(dataset: Dataset, terrain: str) -> None:
    """No terrain of the demo is harder than another. This one becomes a grey negative, much like a thermal image."""
    for path in (Path(path) for path in dataset.paths if Path(path).name.startswith(terrain)):
        ImageOps.invert(Image.open(path).convert("L")).convert("RGB").save(path, quality=90)


def demo_plan(dataset: Dataset, rare: str) -> Plan:
    """Whole flight lines are held out. The rare terrain trains on one line of six frames, and the others on five."""
    plan = {}
    for image in dataset.images:
        terrain, line = re.findall(r"(\w+)-(\w)_\d+", image)[0]
        train, val = ("c", "bd") if terrain == rare else ("abcde", "f")
        plan[image] = ("train" if line in train else "val" if line in val else "test", terrain)
    return plan


def video_plan(dataset: Dataset, rare: str) -> Plan:
    """One copy of each frame. Each video is cut into five blocks with gaps. The rare one is thinned in training."""
    frames: dict[str, dict[int, str]] = defaultdict(dict)
    for image in dataset.images:
        video, frame = re.findall(r"([^/]+)-(\d+)_jpg", image)[0]
        frames[video].setdefault(int(frame), image)
    plan = {}
    for video, image_of_frame in frames.items():
        last = -np.inf
        for part, block in zip(_BLOCKS, np.array_split(sorted(image_of_frame), len(_BLOCKS)), strict=True):
            plan |= {image_of_frame[frame]: (part, video) for frame in block if frame > last + _GAP}
            last = block.max(initial=-1)
    own = [image for image, place in plan.items() if place == ("train", rare)]
    others = sum(part == "train" for part, _ in plan.values()) - len(own)
    kept = np.linspace(0, len(own) - 1, round(others * RARE_SHARE / (1 - RARE_SHARE))).round().astype(int)
    left_out = set(own) - {own[at] for at in kept}
    return {image: place for image, place in plan.items() if image not in left_out}
