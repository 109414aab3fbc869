"""Where Ultralytics would hide a warning, let the clock decide a score, misread a path, or give up a download."""

import logging
import math
import sys
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import requests
from ultralytics.engine import trainer
from ultralytics.utils import LOGGER, checks, downloads, nms

from sasp_core.words import without_escapes

_HARMLESS = ("cache='ram' may produce", "checks skipped", "Download failure, retrying")

warnings: list[str] = []
"""Ultralytics' warnings in this process, until a trainer takes them into its history."""


class _Log(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        text = without_escapes(record.getMessage())
        if not any(words in text for words in _HARMLESS):
            warnings.append(text)
            print(f"Ultralytics warns: {text}")


def _check_amp(model: Any) -> bool:
    """Its list of faulty GPUs applies. Its trial, which downloads a model, finds itself offline."""
    with mock.patch("ultralytics.YOLO", side_effect=ConnectionError):
        return bool(checks.check_amp(model))


def _found_or_fetched(fetch: Any, file: str | Path, **options: Any) -> str:
    """It would drop the apostrophes from a path, and put a "u" into names like yolov5n.pt, before looking there."""
    return str(file) if Path(file).is_file() else str(fetch(file, **options))


def _has_answered() -> bool:
    """Asked as a download first fails, to decide on retries. `YOLO_OFFLINE` would always answer no."""
    return not isinstance(sys.exception(), requests.ConnectionError)


def correct() -> None:
    LOGGER.handlers = [_Log()]
    LOGGER.setLevel(logging.WARNING)
    trainer.check_amp = _check_amp
    # Past its time limit, the rest of a batch would get no detections.
    nms.non_max_suppression = partial(nms.non_max_suppression, max_time_img=math.inf)
    downloads.is_online = _has_answered
    downloads.attempt_download_asset = partial(_found_or_fetched, downloads.attempt_download_asset)
