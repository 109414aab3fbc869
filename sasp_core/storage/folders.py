"""Where SASP keeps things, and how what users name becomes a folder."""

import hashlib
import os
import re
from collections.abc import Collection
from pathlib import Path

import platformdirs

from sasp_core.paths import user_path

_FORBIDDEN = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^\.|[. ]\Z')
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)  # Windows has no such files
_MAX_NAME_BYTES = 200


def cache_folder() -> Path:
    """Holds only what can be computed again. `SASP_CACHE` overrides it."""
    return user_path(os.environ.get("SASP_CACHE") or platformdirs.user_cache_dir("sasp"))


def home_folder() -> Path:
    """Holds verdicts and the dashboard's runs, which outlive the cache. `SASP_HOME` overrides it."""
    return user_path(os.environ.get("SASP_HOME") or platformdirs.user_data_dir("sasp"))


def portable(name: str) -> str:
    """The name as one visible part of a path, on any system. Two names may give the same result."""
    short = name.encode(errors="replace")[:_MAX_NAME_BYTES].decode(errors="ignore")
    plain = _FORBIDDEN.sub("_", short)
    return f"_{plain}" if not plain or _DEVICE.fullmatch(plain) else plain


def folder_name(name: str, taken: Collection[str] = ()) -> str:
    """A folder for something that a user named. A name that had to change gets a checksum, to stay its own."""
    plain = portable(name)
    if plain == name and name.casefold() not in taken:
        return name
    return f"{plain}-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:8]}"
