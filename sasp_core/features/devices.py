"""Which processors to compute on, and why a GPU was passed over."""

import json
import logging
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache

from sasp_core.errors import SaspError
from sasp_core.fixes import Fix

fallbacks: list[str] = []
"""Why this process computes on the CPU where a GPU was expected. Each is also logged, once."""

# In a process of its own, since a bad driver can crash it, and a trial holds GPU memory until it ends.
_TRIAL = """
import json, sys, torch
for name in sys.argv[1:]:
    found = {}
    try:
        if name.startswith("cuda"):
            found["capability"] = float("%d.%d" % torch.cuda.get_device_capability(name))
        ones = torch.ones(1, 8, 8, 8, device=name)
        float((torch.nn.functional.conv2d(ones, ones[..., :3, :3].contiguous()) @ ones[..., :6, :]).sum())
        if name.startswith("cuda"):
            found["free"] = torch.cuda.mem_get_info(name)[0]
    except Exception as error:
        found["fault"] = (str(error).strip() or repr(error)).splitlines()[0]
    print(name, json.dumps(found), flush=True)
"""
_TRIAL_SECONDS = 180
_TOO_SLOW = f"a trial did not end within {_TRIAL_SECONDS} s"
_NO_MEMORY = ("out of memory", "invalid buffer size", "alloc_failed")  # MPS and cuBLAS raise plain RuntimeErrors
_OLDER_BUILD = (
    " PyTorch's cu126 build supports older GPUs and drivers: run `pip uninstall torch torchvision`, and then "
    "`pip install torch torchvision --index-url https://download.pytorch.org/whl/cu126`."
)


@dataclass(frozen=True)
class _Trial:
    fault: str = ""
    free: int = 0  # bytes
    capability: float = 0  # as CUDA numbers its GPUs: 7.0 is a V100

    def advice(self, cuda: str | None) -> str:
        """Builds for CUDA 13 start at capability 7.5, and that for 12.6 at 5.0."""
        is_newer = cuda is not None and tuple(map(int, cuda.split(".")[:2])) > (12, 6)
        return _OLDER_BUILD * (is_newer and (5 <= self.capability < 7.5 or "too old" in self.fault))


def devices(device: str = "auto") -> list[str]:
    """Torch's names for what `device` stands for: `auto` and `cuda` mean every GPU that works.

    The GPU that had the most free memory when this process tried them comes first. Loads torch.
    """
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
    trials = _trials(asked) if asked else {}
    if any(sign in one.fault.lower() for one in trials.values() for sign in (*_NO_MEMORY, _TOO_SLOW)):
        _trials.cache_clear()  # it may only be busy
    working = sorted((name for name in asked if not trials[name].fault), key=lambda name: -trials[name].free)
    for name, trial in trials.items():
        if trial.fault:
            cause = f"torch {torch.__version__} cannot compute on {name}: {trial.fault.rstrip('.')}."
            cause += trial.advice(torch.version.cuda)
            if not working and device != "auto":
                raise SaspError(f"This {cause}", Fix.USE_CPU)
            fall_back(f"{'A GPU is left out' if working else 'The CPU is used'}, as {cause}")
    return working or ["cpu"]


@cache
def _trials(names: tuple[str, ...]) -> dict[str, _Trial]:
    command = [sys.executable, "-P", "-X", "utf8", "-c", _TRIAL, *names]
    try:
        said = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=_TRIAL_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        return dict.fromkeys(names, _Trial(_TOO_SLOW))
    lines = dict(line.partition(" ")[::2] for line in said.stdout.splitlines())
    untried = tuple(name for name in names if name not in lines)[1:]  # the first of them crashed it
    tried = {name: _Trial(**json.loads(lines[name])) if name in lines else _Trial("a trial crashed") for name in names}
    return tried | (_trials(untried) if untried else {})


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
