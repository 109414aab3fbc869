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

_VERSION = "v2"
_CONTENTS = "/contents.json"  # no member's name starts with a slash


class Repacked:
    """Each source has one such file, which is replaced when the source or the `variant` changes."""

    def __init__(self, source: Source, fill: Callable[[Put, str], Contents], *, compress: bool = False) -> None:
        self.source, self.fill, self.compress = source, fill, compress
        self.path = cache.result_path("members", cache.digest(source.path)).with_suffix(".zip")
        self._mark = cache.digest(_VERSION, source.stamp)
        self._archive: zipfile.ZipFile | None = None
        self._lock = threading.Lock()

    def contents(self, variant: str | None = "") -> Contents:
        return Contents(**json.loads(self.open(_CONTENTS, variant).read()))

    def variant(self) -> str:
        """That which the cache holds of the source as it is now."""
        with self._lock:
            return self._held() or ""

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
                    self._archive = self._made(self._held() or "")
            return io.BytesIO(self._opened(variant).read(member))

    def _held(self) -> str | None:
        with suppress(Exception):  # as above
            self._archive = self._archive or zipfile.ZipFile(self.path)
            mark, _, variant = self._archive.comment.decode().partition(" ")
            return variant if mark == self._mark else None
        return None

    def _opened(self, variant: str | None) -> zipfile.ZipFile:
        with self._lock:
            held = self._held()
            if held is None or variant not in (None, held) or not self._archive:
                self._archive = self._made(variant or "")
            return self._archive

    def _made(self, variant: str) -> zipfile.ZipFile:
        self._archive, method = None, zipfile.ZIP_DEFLATED if self.compress else zipfile.ZIP_STORED
        with cache.writing(self.path) as file, zipfile.ZipFile(file, "w", method, compresslevel=1) as archive:
            contents = self.fill(lambda name: archive.open(name, "w", force_zip64=True), variant)
            archive.writestr(_CONTENTS, json.dumps(asdict(contents)))
            archive.comment = f"{self._mark} {variant}".encode()
        return zipfile.ZipFile(self.path)
