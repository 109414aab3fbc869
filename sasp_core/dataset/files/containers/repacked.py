"""A file that can be read only from its start is read once, into a zip file in the cache."""

import io
import json
import threading
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from typing import IO

from sasp_core.dataset.files.containers.contents import Contents, Source
from sasp_core.storage import cache

Put = Callable[[str], IO[bytes]]
"""Opens a new member for writing."""

_VERSION = "v1"
_CONTENTS = "/contents.json"  # no member's name starts with a slash


class Repacked:
    """Each source has one such file, which is replaced when the source or the `variant` changes."""

    def __init__(self, source: Source, fill: Callable[[Put, str], Contents], *, compress: bool = False) -> None:
        self.source, self.fill, self.compress = source, fill, compress
        self.path = cache.result_path("members", cache.digest(source.path)).with_suffix(".zip")
        self._archive: zipfile.ZipFile | None = None
        self._lock = threading.Lock()

    def contents(self, variant: str = "") -> Contents:
        return Contents(**json.loads(self.open(_CONTENTS, variant).read()))

    def open(self, member: str, variant: str | None = None) -> IO[bytes]:
        """By default from whichever variant is there. Damage counts as absence."""
        archive = self._opened(variant)
        try:
            return io.BytesIO(archive.read(member))
        except KeyError:
            raise
        except Exception:  # zipfile and zlib each have their own types
            with self._lock:
                if self._archive is archive:
                    self._archive = self._made(variant or "")
            return io.BytesIO(self._opened(variant).read(member))

    def _mark(self, variant: str) -> bytes:
        return f"{cache.digest(_VERSION, self.source.stamp)} {variant}".encode()

    def _opened(self, variant: str | None) -> zipfile.ZipFile:
        with self._lock:
            with suppress(Exception):  # as above
                self._archive = self._archive or zipfile.ZipFile(self.path)
            mark = self._archive.comment if self._archive else b""
            is_current = mark.startswith(self._mark("")) if variant is None else mark == self._mark(variant)
            if not (self._archive and is_current):
                self._archive = self._made(variant or "")
            return self._archive

    def _made(self, variant: str) -> zipfile.ZipFile:
        self._archive, method = None, zipfile.ZIP_DEFLATED if self.compress else zipfile.ZIP_STORED
        with cache.writing(self.path) as file, zipfile.ZipFile(file, "w", method, compresslevel=1) as archive:
            contents = self.fill(lambda name: archive.open(name, "w", force_zip64=True), variant)
            archive.writestr(_CONTENTS, json.dumps(asdict(contents)))
            archive.comment = self._mark(variant)
        return zipfile.ZipFile(self.path)
