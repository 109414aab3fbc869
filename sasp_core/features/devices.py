"""Which processors to compute on."""

from sasp_core.errors import SaspError


def devices(device: str = "auto") -> list[str]:
    """Torch's names for what `device` stands for: `auto` and `cuda` mean every GPU. Loads torch."""
    if device == "cpu":
        return ["cpu"]
    import torch

    present = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    present += ["mps"] if torch.backends.mps.is_available() else []
    if device == "auto":
        return present or ["cpu"]
    if chosen := [name for name in present if device in (name, name.partition(":")[0])]:
        return chosen
    raise SaspError(f"There is no device {device}. This machine has: {', '.join(['cpu', *present])}.")
