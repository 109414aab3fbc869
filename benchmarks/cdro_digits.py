"""CdroSampler in a plain PyTorch loop: scikit-learn's digits, of which a few are a hard group."""

from typing import Any

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from sasp_core import CdroSampler

EPOCHS = 12
HARD_SHARE = 0.03


def _hard(images: torch.Tensor) -> torch.Tensor:
    """As a scanner would give them that was fed sideways."""
    return images.rot90(1, (2, 3))


def accuracies(seed: int, part: str, **options: Any) -> tuple[float, float]:
    """On the hard group and on the rest. The seed draws the hard group, the first weights and the batches."""
    digits = load_digits()
    images, labels = torch.tensor(digits.images[:, None] / 16).float(), torch.tensor(digits.target)
    train, val, test = np.split(np.random.default_rng(0).permutation(len(labels)), [1200, 1500])
    is_hard = torch.tensor(np.random.default_rng(seed).permutation(len(train)) < HARD_SHARE * len(train))
    pixels = torch.where(is_hard[:, None, None, None], _hard(images[train]), images[train])
    torch.manual_seed(seed)
    layers = [nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.Conv2d(16, 32, 3, 2, 1), nn.ReLU()]
    network = nn.Sequential(*layers, nn.Flatten(), nn.Linear(512, 10))
    sampler = CdroSampler(is_hard, epochs=EPOCHS, seed=seed, **options)
    loader = DataLoader(TensorDataset(pixels, labels[train]), 32, sampler=sampler)
    optimiser = torch.optim.SGD(network.parameters(), 0.05, momentum=0.9)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.01, EPOCHS)
    for epoch in range(EPOCHS):
        sampler.set_epoch(epoch)
        for batch, truth in loader:
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(batch), truth).backward()
            optimiser.step()
        schedule.step()
        is_wrong = (network(pixels).argmax(dim=1) != labels[train]).float()
        sampler.update({True: is_wrong[is_hard].mean(), False: is_wrong[~is_hard].mean()})
    rows = val if part == "val" else test
    hard, rest = (network(one).argmax(dim=1) == labels[rows] for one in (_hard(images[rows]), images[rows]))
    return float(hard.float().mean()), float(rest.float().mean())
