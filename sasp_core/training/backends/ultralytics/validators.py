"""Ultralytics' validators, made to keep every prediction. A run and `sasp score` both get theirs from these."""

from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
from ultralytics.utils import ops

from sasp_core.scores.predicted import Table


class _Keeping:
    """Mixed into a validator of any task."""

    args: Any
    dataloader: Any
    row_of_stem: Mapping[str, int]

    def get_model(self, model: Any, trainer: Any = None, **options: Any) -> Any:
        """A checkpoint holds its weights in half precision, so those are what a run scores."""
        if trainer is None:
            return super().get_model(model, **options)  # type: ignore[misc]
        rounded = deepcopy(trainer.ema.ema).half()
        for values in rounded.state_dict().values():
            values.nan_to_num_()
        return rounded

    def init_metrics(self, model: Any) -> None:
        super().init_metrics(model)  # type: ignore[misc]
        self.rows: list[int] = []
        self._tables: list[Table] = []

    def update_metrics(self, preds: Any, batch: dict[str, Any]) -> None:
        self.keep(preds, batch)
        super().update_metrics(preds, batch)  # type: ignore[misc]

    def keep(self, preds: Any, batch: dict[str, Any]) -> None:
        for at, said in enumerate(preds):
            if self.args.task == "classify":  # such a batch does not name its files, so its loader must not shuffle
                file, outputs = self.dataloader.dataset.samples[len(self.rows)][0], _numpy(said)
                table = np.array([[outputs.argmax(), outputs.max(), 0, 0, 0, 0]])
            else:
                file, xyxy = batch["im_file"][at], _fractions(said, batch["ori_shape"][at], batch["ratio_pad"][at])
                table = np.column_stack([_numpy(said["cls"]), _numpy(said["conf"]), xyxy])
            self.rows.append(self.row_of_stem[Path(file).stem])
            self._tables.append(np.insert(table, 0, self.rows[-1], axis=1))

    @property
    def table(self) -> Table:
        """Classes have the model's own numbers."""
        return np.concatenate(self._tables)


def keeping(validator: type) -> Any:
    return type(validator.__name__, (_Keeping, validator), {})


def _numpy(tensor: Any) -> Any:
    return tensor.float().cpu().numpy().astype(float)


def _fractions(said: dict[str, Any], shape: tuple[int, int], ratio_pad: Any) -> Any:
    """Not clipped to the image, since Ultralytics matches a box to its label before it clips it."""
    boxes = _numpy(said["bboxes"])
    if boxes.shape[1] == 5:  # rotated
        corners = ops.xywhr2xyxyxyxy(boxes)
        boxes = np.hstack([corners.min(axis=1), corners.max(axis=1)])
    gain, pad = ratio_pad if np.ndim(ratio_pad) == 2 else (ratio_pad, (0, 0))  # RT-DETR stretches, and does not pad
    return (boxes - np.tile(pad, 2)) / np.tile(np.multiply(gain, shape)[::-1], 2)
