"""Some of a dataset's images, with their labels, as PyTorch loads them. Importing this loads torch."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from PIL import Image
from torchvision import tv_tensors

from sasp_core.dataset.files.members import read_picture
from sasp_core.dataset.files.text import number
from sasp_core.dataset.masks.regions import regions_of
from sasp_core.dataset.model import Dataset
from sasp_core.errors import SaspError, cause_of, check_memory
from sasp_core.features.decode import decode
from sasp_core.features.levels import levels_of
from sasp_core.rows import Rows
from sasp_core.words import counted

NO_LABEL = -1


class TorchDataset(torch.utils.data.Dataset[tuple[Any, Any]]):
    """Each item is an upright RGB picture and its target. It holds no open file, so any kind of worker can load it."""

    def __init__(
        self,
        dataset: Dataset,
        rows: Rows,
        transform: Callable[[Any], Any] | None = None,
        transforms: Callable[[Any, Any], tuple[Any, Any]] | None = None,
    ) -> None:
        self.rows, self.transform, self.transforms = rows, transform, transforms
        self.paths, self.classes = [dataset.paths[row] for row in rows], list(dataset.class_names)
        self._levels, self._has_one_class = levels_of(dataset), dataset.has_one_class_each
        # Each worker gets a copy, and has no use for the user's table.
        listed = dataset.listed and replace(dataset.listed, cells=[], files=[], index=None)
        self._dataset = replace(dataset, listed=listed, vectors=None, metadata={})

    def __repr__(self) -> str:
        return f"<TorchDataset of {counted(len(self), 'image')}, {self._dataset.task}>"

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, at: int) -> tuple[Any, Any]:
        image: Any = self._picture(self.paths[at])
        target = self._target(int(self.rows[at]), image.size)
        if self.transforms:
            image, target = self.transforms(image, target)
        return self.transform(image) if self.transform else image, target

    def _picture(self, path: str) -> Image.Image:
        try:
            return decode(read_picture(path), levels=self._levels)
        except Exception as error:  # Pillow's plugins raise many types on damaged files
            check_memory(error, path)
            raise SaspError(f"{path} cannot be read: {cause_of(error)}. Restore it, or split again.") from error

    def _target(self, row: int, size: tuple[int, int]) -> Any:
        task, labels = self._dataset.task, self._dataset.labels.of_image(row)
        class_ids = torch.tensor(labels.class_id, dtype=torch.int64)
        if task == "unlabelled":
            return NO_LABEL
        if task == "segment":
            return self._mask(row, size)
        if task == "regress":
            return torch.tensor(number(labels.texts(())[0]) if len(labels) else np.nan, dtype=torch.float32)
        if task == "detect":
            corners = torch.tensor(self._dataset.boxes.of_image(row).xyxy * np.tile(size, 2), dtype=torch.float32)
            boxes = tv_tensors.BoundingBoxes(corners, format="XYXY", canvas_size=size[::-1])
            return {"boxes": boxes, "labels": class_ids}
        if self._has_one_class:
            return int(class_ids[0]) if len(labels) else NO_LABEL
        return torch.zeros(len(self.classes)).index_fill(0, class_ids, 1)

    def _mask(self, row: int, size: tuple[int, int]) -> tv_tensors.Mask:
        """0 is the background. Where classes overlap the smaller region wins, as a tumour does in its organ."""
        mask = np.zeros(size[::-1], np.int64)
        for class_id, region in sorted(regions_of(self._dataset, row, size).items(), key=lambda one: -one[1].sum()):
            mask[region] = class_id + 1
        return tv_tensors.Mask(torch.from_numpy(mask))
