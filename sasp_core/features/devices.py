"""Which processors to compute on, and why a GPU was passed over."""

import logging
import shutil
import subprocess
import sys
from functools import cache

from sasp_core.errors import SaspError
from sasp_core.fixes import Fix

fallbacks: list[str] = []
"""Why this process computes on the CPU where a GPU was expected. Each is also logged, once."""

# In a process of its own, since a bad driver can crash it, and a trial holds GPU memory until it ends.
_TRIAL = """
import sys, torch
for name in sys.argv[1:]:
    try:
        ones = torch.ones(1, 8, 8, 8, device=name)
        float((torch.nn.functional.conv2d(ones, ones[..., :3, :3].contiguous()) @ ones[..., :6, :]).sum())
        print(name, flush=True)
    except Exception as error:
        print(name, *(str(error).strip() or repr(error)).splitlines()[:1], flush=True)
"""
_TRIAL_SECONDS = 180
_TOO_SLOW = f"a trial did not end within {_TRIAL_SECONDS} s"
_NO_MEMORY = ("out of memory", "invalid buffer size", "alloc_failed")  # MPS and cuBLAS raise plain RuntimeErrors


def devices(device: str = "auto") -> list[str]:
    """Torch's names for what `device` stands for: `auto` and `cuda` mean every GPU that works. Loads torch."""
    if device == "cpu":
        return ["cpu"]
    import torch

    present = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    present += ["mps"] if torch.backends.mps.is_available() else []
    asked = tuple(name for name in present if device in ("auto", name, name.partition(":")[0]))
    if not asked and device != "auto":
        raise SaspError(f"There is no device {device}. This machine has: {', '.join(['cpu', *present])}.")
    if not asked and shutil.which("nvidia-smi") and not torch.version.cuda:
        fall_back(f"The CPU is used, as torch {torch.__version__} was built without CUDA. Install its CUDA build.")
    faults = _faults(asked) if asked else {}
    if any(sign in fault.lower() for fault in faults.values() for sign in (*_NO_MEMORY, _TOO_SLOW)):
        _faults.cache_clear()  # it may only be busy
    working = [name for name in asked if not faults[name]]
    for name in asked:
        if faults[name]:
            cause = f"torch {torch.__version__} cannot compute on {name}: {faults[name].rstrip('.')}."
            if not working and device != "auto":
                raise SaspError(f"This {cause}", Fix.USE_CPU)
            fall_back(f"{'A GPU is left out' if working else 'The CPU is used'}, as {cause}")
    return working or ["cpu"]


@cache
def _faults(names: tuple[str, ...]) -> dict[str, str]:
    """What goes wrong when each is tried; "" if nothing does."""
    command = [sys.executable, "-P", "-X", "utf8", "-c", _TRIAL, *names]
    try:
        said = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=_TRIAL_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        return dict.fromkeys(names, _TOO_SLOW)
    lines = dict(line.partition(" ")[::2] for line in said.stdout.splitlines())
    untried = tuple(name for name in names if name not in lines)[1:]  # the first of them crashed it
    return {name: lines.get(name, "a trial crashed") for name in names} | (_faults(untried) if untried else {})


def fall_back(reason: str) -> None:
    if reason not in fallbacks:
        fallbacks.append(reason)
        logging.getLogger("sasp").warning(reason)


def lacks_memory(error: RuntimeError) -> bool:
    import torch

    return isinstance(error, torch.OutOfMemoryError) or any(sign in str(error).lower() for sign in _NO_MEMORY)


def release(device: str) -> None:
    """Give a GPU's spare memory back, for a training process to use."""
    import torch

    (torch.mps if device == "mps" else torch.cuda).empty_cache()
