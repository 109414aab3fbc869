"""A place for the code that Numba compiles, even where neither the package nor the home folder can be written."""

import atexit
import shutil
import tempfile
from collections.abc import Callable
from typing import Any

import numba

from sasp_core.storage.folders import cache_folder


def njit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Numba's own decorator, which with `cache=True` would raise at import for want of a folder."""

    def compiled(function: Callable[..., Any]) -> Any:
        define = numba.njit(**options)  # noqa: TID251
        try:
            return define(function)
        except RuntimeError as error:
            if "no locator available" not in str(error):
                raise
        numba.config.CACHE_DIR = _spare_folder()
        return define(function)

    return compiled


def _spare_folder() -> str:
    """Numba unpickles what it finds there, so a temporary folder is never shared."""
    try:
        (folder := cache_folder() / "numba").mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        atexit.register(shutil.rmtree, private := tempfile.mkdtemp(prefix="sasp-numba-"), ignore_errors=True)
        return private
    return str(folder)
