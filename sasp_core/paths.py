"""Paths as users type them."""

import errno
import os
import re
from pathlib import Path

from sasp_core.errors import SaspError


def user_path(path: str | Path, *, follow: bool = True) -> Path:
    """The absolute path that a user means, with `~` expanded and, by default, links followed. It need not exist."""
    text = os.fspath(path)
    if "\0" in text:
        raise SaspError(f"The path {text!r} holds a null character. Type it again.")
    if re.match(r"[a-z][a-z0-9+]+://", text, re.IGNORECASE):
        raise SaspError(f"{text} is a web address. SASP reads only this machine's files, so download it first.")
    try:
        expanded = Path(text).expanduser()
    except RuntimeError as error:
        raise SaspError(f"{text} starts with the home folder of an unknown user. Write the path in full.") from error
    try:
        expanded.stat()
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise SaspError(f"{text} is a loop of symbolic links. Correct the link, or name the real place.") from error
    return Path(os.path.realpath(expanded)) if follow else expanded.absolute()
