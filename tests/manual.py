"""The examples in the manual's pages."""

import re
import shlex

_CANNOT_RUN = ("google.colab", "import fiftyone")  # one exists only in Colab, and the other brings a database server


def blocks_of(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def python_of(page):
    blocks = [code for language, code in blocks_of(page) if language in ("python", "py")]
    return "".join(code for code in blocks if not any(words in code for words in _CANNOT_RUN))


def commands_in(code):
    """Each line with its arguments. `sasp app` does not end, and the dashboard's tests run it."""
    lines = [line for line in code.splitlines() if re.match("sasp (?!app)", line)]
    return [(line, tuple(shlex.split(line, comments=True)[1:])) for line in lines]


def commands_of(page):
    return tuple(command for _, code in blocks_of(page) for command in commands_in(code))
