"""Lists and commands, as messages show them."""

import os
import re
import shlex
from collections.abc import Iterable, Sequence
from itertools import takewhile


def few(names: Iterable[object], limit: int = 5) -> str:
    """The first few names, and how many more there are."""
    texts = [str(name) for name in names]
    return ", ".join(texts[:limit]) + (f" and {len(texts) - limit:,} more" if len(texts) > limit else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _shared_start(texts: Sequence[str]) -> int:
    return len(list(takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))))


def short_names(paths: Sequence[str], limit: int = 34) -> list[str]:
    """File names that fit a caption, each keeping the part in which they differ, such as a frame number."""
    names = [re.sub(r"_[a-z]+\.rf\.\w+(?=\.\w+$)", "", path.rpartition("/")[2], flags=re.IGNORECASE) for path in paths]
    if len(set(names)) < len(set(paths)):  # namesakes: their folders differ, or else Roboflow's checksums
        names = [path.removeprefix("./") for path in paths]
    shared, closing = _shared_start(names), _shared_start([name[::-1] for name in names])
    shortened = []
    for name in names:
        start, half = max(0, min(shared - limit // 2, len(name) - limit)), limit // 2
        end = min(len(name), max(start + limit, len(name) - closing + 4))
        if end - start > limit:  # it differs early and late, as a video's name and a frame's number do
            start = max(0, min(shared - 3, end - limit))
        text = name[start:end] if end - start <= limit else f"{name[start : start + half]}…{name[end - half : end]}"
        shortened.append("…" * (start > 0) + text + "…" * (end < len(name)))
    return shortened


def printable(text: str) -> str:
    """Control characters in a file's name must not reach the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def without_escapes(text: str) -> str:
    """Without the codes that colour a terminal."""
    return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", text)


def markdown_text(text: str) -> str:
    """For the one place where a user's text must be in a label that is read as Markdown."""
    return re.sub(r"[^\w ,.'…-]|_", lambda match: f"\\{match[0]}\u2060" if match[0].isascii() else match[0], text)


def shell_command(words: Iterable[object]) -> str:
    """Quoted for this system's shell, so that a name is never more than a name."""
    texts = [str(word) for word in words]
    if os.name != "nt":
        return shlex.join(texts)
    return " ".join(
        text if re.fullmatch(r"[\w.:\\/=-]+", text) else '"{}"'.format(text.replace('"', '""')) for text in texts
    )
