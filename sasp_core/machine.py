"""How much of this machine the process may use, which in a container or a cluster's job is less than all of it."""

import math
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

_MEMBERSHIP = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")
_SHARED = Path("/dev/shm")


def usable_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(allowed, _quota() or allowed)


def free_memory() -> int:
    """Bytes. Cached files count as free, since the system drops them on demand."""
    import psutil

    free = psutil.virtual_memory().available
    for group in _groups("memory"):
        for limit, used, prefix in (("max", "current", ""), ("limit_in_bytes", "usage_in_bytes", "total_")):  # v2, v1
            with suppress(OSError, ValueError):  # it has no limit, or is of the other version
                room = int((group / f"memory.{limit}").read_text()) - int((group / f"memory.{used}").read_text())
                stat = dict(line.split() for line in _text(group / "memory.stat").splitlines())
                free = min(
                    free, room + sum(int(stat.get(f"{prefix}{kind}_file", 0)) for kind in ("active", "inactive"))
                )
    return max(0, free)


def free_shared_memory() -> float:
    """Bytes. Only Linux sets it aside, and Docker gives it 64 MB unless told otherwise."""
    return shutil.disk_usage(_SHARED).free if _SHARED.is_dir() else math.inf


@cache
def _quota() -> int | None:
    """In cores, rounded up."""
    quotas = []
    for group in _groups("cpu"):
        words = " ".join(_text(group / f"cpu.{name}") for name in ("max", "cfs_quota_us", "cfs_period_us")).split()
        if len(words) == 2 and all(map(str.isdecimal, words)):  # none is "max" in v2, and -1 in v1
            quotas.append(math.ceil(int(words[0]) / int(words[1])))
    return min(quotas, default=None)


def _groups(controller: str) -> Iterator[Path]:
    """The process's control group and those above it. A container may see its own as the top one."""
    for line in _text(_MEMBERSHIP).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            top, own = _GROUPS / controller if controllers else _GROUPS, PurePosixPath(path.lstrip("/"))
            yield from (top / folder for folder in (own, *own.parents))


def _text(path: Path) -> str:
    try:
        return path.read_text("utf-8", "replace")
    except OSError:
        return ""
