"""Compiled code where Numba finds no folder that it can write."""

import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numba
import pytest

from sasp_core.storage import compiled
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


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux is told where the user's cache is")
def test_another_library_keeps_its_code_in_the_cache(tmp_path, monkeypatch, own_cache):
    source = "import numba\n@numba.njit(cache=True)\ndef double(x):\n    return 2 * x\n"
    monkeypatch.syspath_prepend(write(tmp_path, {"doubling.py": source, "__pycache__": "a file in the way"}))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "__pycache__"))
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    with pytest.raises(RuntimeError, match="no locator"):
        import_module("doubling")
    assert compiled.with_cache(lambda: import_module("doubling")).double(2) == 4
    assert list(own_cache.glob("numba/*/doubling.*.nbc"))
