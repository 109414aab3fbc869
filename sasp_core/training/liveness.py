"""Whether a training process still lives, as seen from its own machine or from one that shares its files.

On its own machine the system knows. For the others, it keeps touching the files that name it.
"""

import hashlib
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

BEAT_SECONDS = 5
SILENCE_SECONDS = 120  # room for a slow file server, and for clocks that disagree


@cache
def this_machine() -> str:
    """Where process numbers mean the same. Nodes may share a name, and containers a kernel."""
    marks = [socket.gethostname()]
    with suppress(OSError):  # only Linux has these
        marks.append(Path("/proc/sys/kernel/random/boot_id").read_text())
        marks.append(str(Path("/proc/self/ns/pid").readlink()))
    return hashlib.sha256(repr(marks).encode()).hexdigest()[:16]


def is_here(machine: str) -> bool:
    """Earlier releases' files name no machine."""
    return machine in ("", this_machine())


def identity(pid: int) -> tuple[float, float]:
    """Process numbers are reused, so one is known by its start time too.

    Linux counts that from the boot, whose date moves with the clock. Elsewhere it is fixed, and the boot's drifts.
    """
    return pid, psutil.Process(pid).create_time() - (psutil.boot_time() if psutil.LINUX else 0)


def last_beat(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except FileNotFoundError:
        return 0


def is_alive(process: Sequence[float], machine: str, path: Path) -> bool:
    """`path` is the file that names it."""
    if not is_here(machine):
        return time.time() - last_beat(path) < SILENCE_SECONDS
    try:
        pid = int(process[0])
        return abs(identity(pid)[1] - process[1]) < 2 and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
