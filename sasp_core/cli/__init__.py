"""The `sasp` command, and its exit status: 1 means leaks, proven or likely, and nothing else."""

import io
import os
import signal
import sys
import traceback
from contextlib import suppress

from sasp_core.errors import explain
from sasp_core.words import printable

_FINE, _LEAKS, _FAILED, _INTERRUPTED = 0, 1, 2, 130


class LeaksFound(Exception):
    """A command has written its files, and found leaks."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a Windows pipe has no τ
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a cancelled job tidies up as Ctrl-C does
    try:
        status = _run()
        if sys.stdout:
            sys.stdout.flush()
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except BaseException as error:  # Python's own status for any of them would be 1
        status = _FAILED
        _report(error)
    sys.exit(status)


def _run() -> int:
    from sasp_core.cli.app import app

    try:
        app(prog_name="sasp")
    except LeaksFound:
        return _LEAKS
    except SystemExit as end:
        if end.code in (_FINE, None, _FAILED, _INTERRUPTED):
            return int(end.code or _FINE)
        # Typer and Rich exit with 1 on a closed pipe, and on an early end of input.
        cause: BaseException = end
        while cause.__context__:
            cause = cause.__context__
        raise cause from None
    return _FINE


def _report(error: BaseException) -> None:
    with suppress(OSError):
        if os.environ.get("SASP_DEBUG"):
            traceback.print_exception(error)
        print(printable(f"Error: {explain(error)}"), file=sys.stderr, flush=True)
    for descriptor, stream in enumerate((sys.stdout, sys.stderr), 1):
        with suppress(OSError, AttributeError):
            stream.flush()
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)  # if Python's last flush failed, it would exit with 120
