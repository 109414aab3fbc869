"""Whether Ultralytics, which is optional, is there and can be used. It is never imported to find out."""

import importlib.util
import re
from pathlib import Path

from sasp_core.errors import SaspError

TESTED = "8.4.190"
"""The trainer overrides private hooks, so it runs on this release only. requirements-train.txt pins it."""
_INSTALL = f"pip install ultralytics-opencv-headless=={TESTED}"


def _version() -> str | None:
    """Of the copy that an import would find. Two distributions own its folder, so their metadata can mislead."""
    try:
        spec = importlib.util.find_spec("ultralytics")
    except ImportError:
        return None
    if spec is None or spec.origin is None:  # a mere folder of that name has no origin
        return None
    stated = re.search(rb"""^__version__ = ["'](.+?)["']""", Path(spec.origin).read_bytes(), re.MULTILINE)
    return stated[1].decode() if stated else "of an unknown version"


def why_missing(work: str) -> str | None:
    if _version():
        return None
    return f"{work} needs Ultralytics (AGPL-3.0), which is not installed. Install it with: {_INSTALL}"


def other_version() -> str | None:
    """What to say if the user's own copy is not the tested release."""
    if (version := _version()) in (None, TESTED):
        return None
    return f"SASP supports Ultralytics {TESTED}, and this environment has Ultralytics {version}."


def why_no_training() -> str | None:
    if mismatch := other_version():
        return (
            f"{mismatch} To keep yours, export the folds and train on them yourself, "
            "or install SASP with its train extra in an environment of its own."
        )
    return why_missing("Training")


def require_training() -> None:
    if reason := why_no_training():
        raise SaspError(reason)
