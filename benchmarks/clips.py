"""Clips that were cut from longer videos, under names that say nothing: does a default split put them back together?"""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

import sasp_core
from benchmarks.measure import real_data, row
from sasp_core.splits.store.manifest import Split
from tests.containers import video

_FRAMES, _SKIPPED = 4, 4  # of each clip, and between two
_RECORDINGS = ("fi015|fi016|nofi017", "fi019|fi020|nofi045|nofi046", "fi018|nofi043")


def _judge(title: str, split: Split, truth: list[object]) -> None:
    folds_of = defaultdict(set)
    for recording, fold in zip(truth, split.partition.fold_of_image.tolist(), strict=True):
        folds_of[recording].add(fold)
    whole = sum(len(folds) == 1 for folds in folds_of.values())
    row(title, f"{whole} of {len(folds_of)} recordings whole; {split.status}", "all", whole == len(folds_of))


def run(folder: Path) -> None:
    if videos := real_data("media/videos"):
        split = sasp_core.split(videos, folds=3)
        truth = [next(one for one in _RECORDINGS if re.search(one, image)) for image in split.dataset.images]
        _judge("10 clips of fixed cameras, in 3 folds", split, truth)
    if conecube := real_data("conecube"):
        frames: dict[str, dict[int, Path]] = defaultdict(dict)
        for path in sorted(conecube.glob("*/images/*.jpg"), key=lambda path: "train" not in path.parts):
            match = re.match(r"(.+)-(\d+)_jpg", path.name)
            frames[match[1]][int(match[2])] = path  # a held-out copy is not augmented
        recording_of, rng = {}, np.random.default_rng(0)
        for recording, paths in frames.items():
            ordered = [paths[number] for number in sorted(paths)]
            for start in range(0, len(ordered) - _FRAMES + 1, _FRAMES + _SKIPPED):
                recording_of[name := f"{rng.bytes(6).hex()}.mp4"] = recording
                clip = [np.asarray(Image.open(path).convert("RGB")) for path in ordered[start : start + _FRAMES]]
                video(folder / "clips" / name, clip, 2)
        split = sasp_core.split(folder / "clips", folds=3)
        truth = [recording_of[image[2:].partition("#")[0]] for image in split.dataset.images]
        _judge(f"{len(recording_of)} clips of conecube's moving camera, in 3 folds", split, truth)
