"""DINOv2 on one device. Importing this module loads torch and transformers."""

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModel
from transformers.utils import logging

from sasp_core.errors import SaspError
from sasp_core.features.devices import lacks_memory, release
from sasp_core.features.precision import full_precision
from sasp_core.features.traits import DEPTHS, centre_weights
from sasp_core.features.weights import Weights
from sasp_core.fixes import Fix

_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_CPU_PIXELS = 4 * 224**2  # small batches stay in a CPU's cache


class Encoder:
    """Turns uint8 images of shape (n, side, side, 3) into rows of eight vectors.

    The CLS token and the mean patch token, at unit length, are followed by the patch tokens' means and deviations in
    three middle layers.
    """

    def __init__(self, weights: Weights, device: str) -> None:
        logging.disable_progress_bar()
        self.side, self.device = weights.side, device
        self.batch_size = max(1, _CPU_PIXELS // self.side**2) if device == "cpu" else 128
        self.mean, self.std = (255 * torch.tensor(values, device=device).view(1, 3, 1, 1) for values in (_MEAN, _STD))
        try:
            model = AutoModel.from_pretrained(weights.folder, local_files_only=True, dtype=torch.float32).eval()
        except Exception as error:  # safetensors and transformers each have their own types
            raise SaspError(f"The model in {weights.folder} cannot be loaded: {error}") from error
        self.first_patch = 1 + getattr(model.config, "num_register_tokens", 0)
        # The stock model resamples its position table for every batch. Ours sees one size, so once is enough.
        grid = self.side // model.config.patch_size
        with torch.no_grad():
            tokens = torch.empty(1, 1 + grid**2, model.config.hidden_size)
            positions = model.embeddings.interpolate_pos_encoding(tokens, self.side, self.side).to(self.device)
        model.embeddings.interpolate_pos_encoding = lambda *_: positions
        self.layers = [max(1, round(depth * model.config.num_hidden_layers)) for depth in DEPTHS]
        self.centre = torch.tensor(centre_weights(grid), device=self.device)[None]
        self.model = model.to(self.device)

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
                    raise SaspError(f"{self.device} has no memory for even one image.", Fix.USE_CPU) from error
                self.batch_size //= 2
        return np.concatenate(parts)

    def release(self) -> None:
        del self.model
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
