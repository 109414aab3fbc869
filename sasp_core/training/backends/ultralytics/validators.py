"""Ultralytics' validators, keeping every prediction so that any subset of images can be scored."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from ultralytics.models.yolo.classify import ClassificationValidator
from ultralytics.models.yolo.detect import DetectionValidator

from sasp_core.scores.measures.detection import Predictions, pooled


def _numpy(tensor: Any, dtype: type) -> Any:
    return tensor.float().cpu().numpy().astype(dtype)


class Detections(DetectionValidator):
    row_of_stem: Mapping[str, int]

    def init_metrics(self, model: Any) -> None:
        super().init_metrics(model)
        self.parts: list[Predictions] = []

    def _process_batch(self, preds: dict[str, Any], batch: dict[str, Any]) -> dict[str, Any]:
        matched = super()._process_batch(preds, batch)
        row, (height, width) = self.row_of_stem[Path(batch["im_file"]).stem], batch["ori_shape"]
        xyxy = _numpy(self.scale_preds(preds, batch)["bboxes"], np.float32) / np.array([width, height] * 2, np.float32)
        said, true = _numpy(preds["cls"], np.int32), _numpy(batch["cls"], np.int32)
        confidence = _numpy(preds["conf"], np.float32)
        self.parts.append(
            Predictions(
                np.array([row]),
                np.full_like(said, row),
                said,
                confidence,
                xyxy,
                matched["tp"],
                np.full_like(true, row),
                true,
            )
        )
        return matched

    @property
    def predictions(self) -> Predictions:
        return pooled(self.parts)


class Classifications(ClassificationValidator):
    """Its loader must not shuffle, since a classification batch does not name its files."""

    row_of_stem: Mapping[str, int]
    class_of_output: Any  # Ultralytics numbers classes by their folders' order

    def init_metrics(self, model: Any) -> None:
        super().init_metrics(model)
        self.outputs: list[Any] = []

    def update_metrics(self, preds: Any, batch: dict[str, Any]) -> None:
        super().update_metrics(preds, batch)
        self.outputs.append(_numpy(preds, np.float32))

    @property
    def predictions(self) -> Predictions:
        samples, outputs = self.dataloader.dataset.samples, np.concatenate(self.outputs)
        rows = np.array([self.row_of_stem[Path(sample[0]).stem] for sample in samples], np.int32)
        said, true = (
            self.class_of_output[outputs.argmax(axis=1)],
            self.class_of_output[[sample[1] for sample in samples]],
        )
        no_boxes = np.zeros((len(rows), 4), np.float32)
        return Predictions(
            rows.astype(np.intp), rows, said, outputs.max(axis=1), no_boxes, (said == true)[:, None], rows, true
        )
