"""Users' text files, and the numbers and JSON in them."""

import json
import logging
import math
from pathlib import Path
from typing import Any

from bs4.dammit import UnicodeDammit

from sasp_core.errors import DatasetError

logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # it warns about every empty label file

MAX_BYTES = 1024**3
"""Parsed JSON takes about eight times its size in memory."""


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    try:
        if path.stat().st_size > limit:
            raise DatasetError(f"{path.name} is larger than {limit // 1024**2} MB, the limit for such a file")
        data = path.read_bytes()
    except OSError as error:
        raise DatasetError(f"{path} cannot be read: {error.strerror}") from error
    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except RecursionError as error:
        raise DatasetError(f"{path.name} is nested too deeply") from error
    except DatasetError:
        raise
    except ValueError as error:
        raise DatasetError(f"{path.name} is not valid JSON: {error}") from error


def number(value: object) -> float:
    """A number as people write it, with a decimal point or comma. Anything else is NaN."""
    try:
        return float(str(value).replace(",", "."))
    except ValueError:
        return math.nan
