"""Measures of a split by truth that it never saw, with models that know nothing of DINOv2. Tests share them."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from PIL import Image
from sklearn.model_selection import StratifiedGroupKFold

from sasp_core.dataset.model import Dataset

Folds = NDArray[np.integer]
Score = Callable[[Folds], float]

_DRAWS = 20
_MEAN, _STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def _nearest_neighbour(features: NDArray[np.float64]) -> Callable[[Folds], NDArray[np.intp]]:
    """For any folds, each image's nearest image in another."""
    squares = (features**2).sum(axis=1)
    distances = squares[:, None] + squares - 2 * features @ features.T
    return lambda fold: np.where(fold[:, None] != fold, distances, np.inf).argmin(axis=1)


def _thumbnails(dataset: Dataset, side: int) -> NDArray[np.float64]:
    images = (Image.open(dataset.path(row)).convert("RGB") for row in range(len(dataset)))
    return np.array([np.asarray(image.resize((side, side), Image.Resampling.BILINEAR)) for image in images], float)


def accuracy_of(features: NDArray[np.float64], labels: NDArray[np.integer]) -> Score:
    nearest = _nearest_neighbour(features)
    return lambda fold: float(np.mean(labels[nearest(fold)] == labels))


def pixel_accuracy(dataset: Dataset) -> Score:
    """A nearest-neighbour classifier on 16×16 pixels."""
    return accuracy_of(_thumbnails(dataset, 16).reshape(len(dataset), -1), dataset.class_of_image)


def resnet_accuracy(dataset: Dataset) -> Score:
    """A nearest-neighbour classifier on the features of an ImageNet ResNet-18, at 112 px."""
    import torch
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file
    from torchvision.models import resnet18
    from torchvision.transforms.functional import normalize

    model = resnet18().eval()
    model.load_state_dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    body = torch.nn.Sequential(*list(model.children())[:-1], torch.nn.Flatten())
    pixels = torch.tensor(_thumbnails(dataset, 112) / 255, dtype=torch.float32).movedim(3, 1)
    with torch.inference_mode():
        found = torch.cat([body(normalize(some, _MEAN, _STD)) for some in pixels.split(32)])
    return accuracy_of(torch.nn.functional.normalize(found - found.mean(0)).double().numpy(), dataset.class_of_image)


def count_score(dataset: Dataset) -> Score:
    """Less the mean error of the box count, as the nearest image by colour and texture gives it."""
    pixels = _thumbnails(dataset, 96)
    edges = [np.abs(pixels[:, step:] - pixels[:, :-step]).mean(axis=(1, 2)) for step in (1, 2, 4, 8)]
    features = np.hstack([pixels.mean(axis=(1, 2)), pixels.std(axis=(1, 2)), *edges])
    nearest, counts = _nearest_neighbour(features / features.std(axis=0)), dataset.counts.sum(axis=1)
    return lambda fold: -float(np.abs(counts[nearest(fold)] - counts).mean())


def at_random(score: Score, count: int, folds: int = 5) -> float:
    return float(np.mean([score(np.random.default_rng(seed).permutation(count) % folds) for seed in range(_DRAWS)]))


def by_groups(truth: ArrayLike, labels: NDArray[np.integer], seed: int) -> Folds:
    """Five stratified folds of whole groups."""
    fold, splitter = np.empty(len(labels), int), StratifiedGroupKFold(5, shuffle=True, random_state=seed)
    for number, (_, rows) in enumerate(splitter.split(labels, labels, truth)):
        fold[rows] = number
    return fold


def optimism_removed(score: Score, truth: Sequence[str], labels: NDArray[np.integer]) -> Score:
    """For five folds: (a random split's score − theirs) ÷ (a random split's − that with the true groups held out)."""
    honest = np.mean([score(by_groups(truth, labels, seed)) for seed in range(_DRAWS)])
    random = at_random(score, len(truth))
    return lambda fold: float((random - score(fold)) / (random - honest))


def true_objects(data: Path, dataset: Dataset) -> NDArray[np.str_]:
    object_of_image = pd.read_csv(data / "objects-truth.csv", index_col="image").object
    return object_of_image[[image.removeprefix("./") for image in dataset.images]].to_numpy(str)


def beside_another_fold(images: Sequence[str], fold: Folds) -> float:
    """The share of placed images, named as Roboflow names frames, with a frame at most 2 away in another fold."""
    video, number = np.array([re.findall(r"([^/]+)-(\d+)_jpg", image)[0] for image in images]).T
    frame = number.astype(int)
    is_near = (video[:, None] == video) & (np.abs(frame[:, None] - frame) <= 2)
    return float((is_near & (fold[:, None] != fold) & (fold >= 0)).any(axis=1)[fold >= 0].mean())


def in_main_fold(truth: NDArray[np.str_], fold: Folds) -> float:
    """The share of images that lie in the fold that holds most of their kind."""
    is_known = truth != ""
    return float(pd.crosstab(truth[is_known], fold[is_known]).max(axis=1).sum() / is_known.sum())
