"""A GPU as other people's programs leave it: nearly full, or set to trade digits for speed."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def memory_to_spare(megabytes: int) -> Iterator[None]:
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + megabytes * 10**6
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


@contextmanager
def tf32_allowed() -> Iterator[None]:
    torch.set_float32_matmul_precision("high")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision("highest")
