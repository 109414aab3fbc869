"""Small networks trained from scratch on pixels, which know nothing of DINOv2: a classifier, and a detector."""

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import nn
from torch.nn import functional

from sasp_core.dataset.labels import Boxes
from sasp_core.dataset.model import Dataset
from sasp_core.features.decode import decode
from sasp_core.scores.measures.detection import headline, judge, pooled
from sasp_core.splits.model import Partition

EPOCHS = 12
_BATCH = 32
_STRIDE = 4
_MOST_BOXES = 120


def pixels_of(dataset: Dataset, side: int) -> torch.Tensor:
    images = (decode(dataset.path(row).read_bytes(), at_least=side) for row in range(len(dataset)))
    stack = np.array([image.resize((side, side), Image.Resampling.BILINEAR) for image in images])
    return torch.from_numpy(stack).permute(0, 3, 1, 2) / 64 - 2


def _network(outputs: int, *, is_classifier: bool) -> nn.Module:
    def block(before: int, after: int, stride: int = 1, dilation: int = 1) -> list[nn.Module]:
        return [nn.Conv2d(before, after, 3, stride, dilation, dilation, bias=False), nn.BatchNorm2d(after), nn.ReLU()]

    stem = [*block(3, 16, 2), *block(16, 32, 2)]
    if is_classifier:
        head = [*block(32, 64, 2), *block(64, 64), nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(256, outputs)]
        return nn.Sequential(*stem, *head)
    network = nn.Sequential(*stem, *block(32, 32, 1, 2), *block(32, 32, 1, 4), nn.Conv2d(32, outputs + 4, 1))
    network[-1].bias.data[:outputs] = -4
    return network


def _maps(dataset: Dataset, cells: int) -> torch.Tensor:
    """As CenterNet has them: a peak at each box's centre, and there its offset and the logarithm of its size."""
    classes, boxes = len(dataset.class_names), dataset.boxes
    maps, (y, x) = np.zeros((len(dataset), classes + 4, cells, cells), np.float32), np.indices((cells, cells))
    centres, sizes = (boxes.xyxy[:, :2] + boxes.xyxy[:, 2:]) * cells / 2, np.diff(boxes.xyxy.reshape(-1, 2, 2), axis=1)
    for row, label, centre, size in zip(boxes.image_row, boxes.class_id, centres, sizes[:, 0] * cells, strict=True):
        column, line = np.minimum(centre.astype(int), cells - 1)
        peak = np.exp(-((x - column) ** 2 + (y - line) ** 2) / (2 * max(0.5, size.min() / 6) ** 2))
        maps[row, label] = np.maximum(maps[row, label], peak)
        maps[row, classes:, line, column] = *(centre - (column, line)), *np.log(size)
    return torch.from_numpy(maps)


def _detection_loss(said: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    chance, peaks = said[:, :-4].sigmoid().clamp(1e-4, 1 - 1e-4), truth[:, :-4]
    is_centre = peaks == 1
    focal = torch.where(is_centre, (1 - chance) ** 2 * chance.log(), (1 - peaks) ** 4 * chance**2 * (1 - chance).log())
    shapes = (said[:, -4:] - truth[:, -4:]).abs().sum(dim=1)[is_centre.any(dim=1)]
    return (shapes.sum() - focal.sum()) / is_centre.sum().clamp(min=1)


def _detections(said: torch.Tensor, rows: NDArray[np.intp]) -> tuple[Boxes, NDArray[np.float32]]:
    chance, cells = said[:, :-4].sigmoid(), said.shape[-1]
    peaks = chance * (functional.max_pool2d(chance, 3, 1, 1) == chance)
    confidence, place = peaks.flatten(1).topk(_MOST_BOXES)
    image, line, column = torch.arange(len(rows))[:, None], place // cells % cells, place % cells
    shape = said[image, -4:, line, column]
    centre, size = torch.stack([column, line], -1) + shape[..., :2], shape[..., 2:].exp()
    xyxy = (torch.cat([centre - size / 2, centre + size / 2], -1) / cells).reshape(-1, 4).numpy()
    classes = (place // cells**2).flatten().numpy().astype(np.int32)
    return Boxes.plain(np.repeat(rows, _MOST_BOXES).astype(np.int32), classes, xyxy), confidence.flatten().numpy()


def cross_validated(dataset: Dataset, pixels: torch.Tensor, partition: Partition, seed: int) -> float:
    """Accuracy or mAP50, pooled over the rounds. A split with one round is scored on val and test together."""
    is_classifier, rounds = dataset.task == "classify", partition.rounds()
    truth = (
        torch.tensor(dataset.class_of_image).long() if is_classifier else _maps(dataset, pixels.shape[-1] // _STRIDE)
    )
    results = []
    for one in rounds:
        torch.manual_seed(seed)
        network = _network(len(dataset.class_names), is_classifier=is_classifier).to(memory_format=torch.channels_last)
        optimiser, steps = torch.optim.AdamW(network.parameters()), len(one.train) // _BATCH
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=EPOCHS * steps)
        for _ in range(EPOCHS):
            for rows in torch.from_numpy(one.train)[torch.randperm(len(one.train))].split(_BATCH)[:steps]:
                loss = functional.cross_entropy if is_classifier else _detection_loss
                optimiser.zero_grad()
                loss(network(pixels[rows]), truth[rows]).backward()
                optimiser.step()
                schedule.step()
        rows = np.union1d(one.val, one.test) if len(rounds) == 1 else one.val
        with torch.no_grad():
            said = network.eval()(pixels[rows])
        results.append(
            (said.argmax(dim=1) == truth[rows]).numpy()
            if is_classifier
            else judge(rows, *_detections(said, rows), dataset.boxes)
        )
    return float(np.concatenate(results).mean() if is_classifier else headline(pooled(results)) or 0)
