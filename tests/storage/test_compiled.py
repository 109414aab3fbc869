"""Compiled code where Numba finds no folder that it can write."""

import subprocess
import sys
from pathlib import Path

from tests.builders import write

READ_ONLY = """
from numba.core import caching
def refuse(self):
    raise PermissionError(13, "Read-only file system")
for locator in caching.CacheImpl._locator_classes[1:3]:  # beside the source, and in the home folder
    locator.ensure_cache_path = refuse
import sasp_core.api, sasp_core.search.pixels.tree
from sasp_core.storage.compiled import numba
print(numba.config.CACHE_DIR)
"""


def test_the_package_imports_and_tidies_up_although_not_even_its_cache_can_be_written(tmp_path, monkeypatch):
    monkeypatch.setenv("SASP_CACHE", str(write(tmp_path, {"file": "text"}) / "file" / "cache"))
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    said = subprocess.run([sys.executable, "-c", READ_ONLY], capture_output=True, text=True, check=True).stdout.strip()
    assert "sasp-numba-" in said and not Path(said).exists()
