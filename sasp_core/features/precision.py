"""Full single precision on a GPU, so that it gives the CPU's cosines. Importing this module loads torch."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from sasp_core.features.threads import for_the_process


@for_the_process
@contextmanager
def full_precision() -> Iterator[None]:
    """TF32 keeps no more digits than fp16. cuDNN uses it unasked, and a caller may have allowed it for products."""
    cudnn, products = torch.backends.cudnn, torch.backends.cuda.matmul
    # Since torch 2.9 there is a newer switch. Once anyone has set it, the older one cannot be read.
    is_newer = hasattr(cudnn, "conv")
    backends = (cudnn.conv if is_newer else cudnn, products)
    switch, full = ("fp32_precision", "ieee") if is_newer else ("allow_tf32", False)
    before = [getattr(backend, switch) for backend in backends]
    try:
        for backend in backends:
            setattr(backend, switch, full)
        yield
    finally:
        for backend, value in zip(backends, before, strict=True):
            setattr(backend, switch, value)
