"""DINOv2 on one device. Importing this module loads torch and transformers."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModel
from transformers.utils import logging

from sasp_core.errors import FullError, SaspError
from sasp_core.features.devices import lacks_memory, release
from sasp_core.features.precision import full_precision
from sasp_core.features.threads import cores, for_the_process
from sasp_core.features.traits import DEPTHS, centre_weights
from sasp_core.features.weights import Weights
from sasp_core.fixes import Fix

_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_CPU_PIXELS = 2 * 224**2  # small batches stay in a core's cache


class _OneDnnLinear(torch.nn.Module):
    """The same layer on oneDNN. Torch's default library runs at under half its speed on AMD's processors."""

    def __init__(self, layer: torch.nn.Linear) -> None:
        super().__init__()
        self.parts = [one.detach().to_mkldnn() for one in (layer.weight, layer.bias) if one is not None]

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.linear(values.to_mkldnn(), *self.parts).to_dense()


def _use_one_dnn(model: torch.nn.Module) -> None:
    if torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        for name, layer in list(model.named_modules()):
            if isinstance(layer, torch.nn.Linear):
                model.set_submodule(name, _OneDnnLinear(layer))


@for_the_process
@contextmanager
def _one_thread() -> Iterator[None]:
    """A batch to each core is quicker than all cores on one batch, which wait for each other at every step."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class Encoder:
    """Turns uint8 images of shape (n, side, side, 3) into rows of eight vectors.

    The CLS token and the mean patch token, at unit length, are followed by the patch tokens' means and deviations in
    three middle layers.
    """

    def __init__(self, weights: Weights, device: str) -> None:
        logging.disable_progress_bar()
        self.side, self.device = weights.side, device
        self.batch_size = max(1, _CPU_PIXELS // self.side**2) if device == "cpu" else 128
        self.lanes = cores(torch.get_num_threads()) if device == "cpu" else 1
        try:
            model = AutoModel.from_pretrained(weights.folder, local_files_only=True, dtype=torch.float32).eval()
        except Exception as error:  # safetensors and transformers each have their own types
            raise SaspError(f"The model in {weights.folder} cannot be loaded: {error}") from error
        self.first_patch = 1 + getattr(model.config, "num_register_tokens", 0)
        # The stock model resamples its position table for every batch. Ours sees one size, so once is enough.
        grid = self.side // model.config.patch_size
        with torch.no_grad():
            tokens = torch.empty(1, 1 + grid**2, model.config.hidden_size)
            self.positions = model.embeddings.interpolate_pos_encoding(tokens, self.side, self.side)
        model.embeddings.interpolate_pos_encoding = lambda *_: self.positions
        self.layers = [max(1, round(depth * model.config.num_hidden_layers)) for depth in DEPTHS]
        if device == "cpu":
            _use_one_dnn(model)
        try:
            self.mean, self.std = (255 * torch.tensor(one, device=device).view(1, 3, 1, 1) for one in (_MEAN, _STD))
            self.centre = torch.tensor(centre_weights(grid), device=device)[None]
            self.positions, self.model = self.positions.to(device), model.to(device)
        except RuntimeError as error:
            if not lacks_memory(error):
                raise
            raise FullError(f"{device} has no memory for the model.", Fix.USE_CPU) from error

    def running(self) -> AbstractContextManager[object]:
        """For as long as its `lanes` threads call it."""
        return _one_thread() if self.device == "cpu" else nullcontext()

    def __call__(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        """Running out of GPU memory halves the batch, for good."""
        parts: list[NDArray[np.float32]] = []
        done = 0
        while done < len(pixels):
            try:
                vectors = self._forward(pixels[done : done + self.batch_size])
                parts.append(vectors)
                done += len(vectors)
            except RuntimeError as error:
                if not lacks_memory(error):
                    raise
                if self.batch_size == 1:
                    raise FullError(f"{self.device} has no memory for even one image.", Fix.USE_CPU) from error
                self.batch_size //= 2
        return np.concatenate(parts)

    def release(self) -> None:
        del self.model, self.positions
        release(self.device)

    def _forward(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        with torch.inference_mode(), full_precision():
            batch = (torch.from_numpy(pixels).to(self.device).permute(0, 3, 1, 2) - self.mean) / self.std
            if self.device == "mps":  # its convolution needs the layout that the shape implies
                batch = batch.contiguous()
            output = self.model(pixel_values=batch, output_hidden_states=True)
            tokens = output.last_hidden_state
            both = torch.stack([tokens[:, 0], tokens[:, self.first_patch :].mean(dim=1)], dim=1)
            middle = torch.stack([output.hidden_states[at][:, self.first_patch :] for at in self.layers], 1)
            means = self.centre @ middle
            deviations = (self.centre @ (middle - means) ** 2).sqrt()
            parts = (torch.nn.functional.normalize(both, dim=2), means, deviations)
            return torch.cat([part.flatten(1) for part in parts], dim=1).cpu().numpy()
