"""A container's limits, acted out with files."""

import os
from types import SimpleNamespace

import psutil
import pytest

from sasp_core import machine
from sasp_core.features.threads import cores
from sasp_core.training.loaders import workers_that_fit
from tests.builders import write

V2 = {
    "job/cpu.max": "250000 100000\n",
    "job/memory.max": "1000\n",
    "job/memory.current": "900\n",
    "job/memory.stat": "anon 600\nactive_file 100\ninactive_file 200\n",
    "job/step/cpu.max": "max 100000\n",
    "job/step/memory.max": "max\n",
}
V1 = {
    "cpu/cpu.cfs_quota_us": "250000\n",
    "cpu/cpu.cfs_period_us": "100000\n",
    "memory/memory.limit_in_bytes": "1000\n",
    "memory/memory.usage_in_bytes": "900\n",
    "memory/memory.stat": "inactive_file 5\ntotal_active_file 100\ntotal_inactive_file 200\n",
}
UNLIMITED = V1 | {"cpu/cpu.cfs_quota_us": "-1\n", "memory/memory.limit_in_bytes": "9223372036854771712\n"}
IN_DOCKER = "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n0::/\n"


@pytest.fixture(autouse=True)
def host(tmp_path, monkeypatch):
    """It has 64 cores, of which the process is bound to 16, and 5,000 bytes free."""
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)), raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=5000))
    monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(machine, "_GROUPS", tmp_path)
    machine._quota.cache_clear()
    yield
    machine._quota.cache_clear()


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (V2 | {"membership": "0::/job/step\n"}, (3, 400)),
        (V1 | {"membership": IN_DOCKER}, (3, 400)),
        (UNLIMITED | {"membership": IN_DOCKER}, (16, 5000)),
        ({}, (16, 5000)),
    ],
)
def test_the_tightest_limit_counts(tmp_path, files, expected):
    write(tmp_path, files)
    assert (cores(32), machine.free_memory()) == expected and cores(2) == 2


def test_loader_workers_fit_the_shared_memory_and_the_cores():
    assert [workers_that_fit(8, megabytes * 2**20, 16, 640, "detect") for megabytes in (64, 128, 512)] == [0, 2, 8]
    assert [workers_that_fit(8, 64 * 2**20, 16, 224, task) for task in ("detect", "classify")] == [8, 2]
    assert workers_that_fit(100, float("inf"), 16, 640, "detect") == 16
