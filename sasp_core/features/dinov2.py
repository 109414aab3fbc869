"""DINOv2 on one device. Importing this module loads torch and transformers."""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModel
from transformers.utils import logging

from sasp_core.errors import SaspError
from sasp_core.features.weights import SIDE

_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Encoder:
    """Turns uint8 images of shape (n, 224, 224, 3) into rows of two unit vectors: CLS token, mean patch token."""

    def __init__(self, folder: Path, device: str) -> None:
        logging.disable_progress_bar()
        self.device = device
        self.dtype = torch.float16 if device.startswith("cuda") else torch.float32
        self.batch_size = 4 if device == "cpu" else 128  # small batches stay in a CPU's cache
        try:
            model = AutoModel.from_pretrained(folder, local_files_only=True).eval()
        except Exception as error:  # safetensors and transformers each have their own types
            raise SaspError(f"The model in {folder} cannot be loaded: {error}") from error
        self.first_patch = 1 + getattr(model.config, "num_register_tokens", 0)
        # The stock model resamples its position table for every batch. Ours sees one size, so once is enough.
        patches = (SIDE // model.config.patch_size) ** 2
        with torch.no_grad():
            tokens = torch.empty(1, 1 + patches, model.config.hidden_size)
            positions = model.embeddings.interpolate_pos_encoding(tokens, SIDE, SIDE).to(device, self.dtype)
        model.embeddings.interpolate_pos_encoding = lambda *_: positions
        self.model = model.to(device, self.dtype)
        self.mean, self.std = (255 * torch.tensor(values, device=device).view(1, 3, 1, 1) for values in (_MEAN, _STD))

    def __call__(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        """Running out of GPU memory halves the batch, for this call and all later ones."""
        parts: list[NDArray[np.float32]] = []
        done = 0
        while done < len(pixels):
            try:
                parts.append(self._forward(pixels[done : done + self.batch_size]))
                done += len(parts[-1])
            except torch.OutOfMemoryError as error:
                if self.batch_size == 1:
                    raise SaspError(f"{self.device} has no memory for even one image. Use --device cpu.") from error
                self.batch_size //= 2
        return np.concatenate(parts)

    def release(self) -> None:
        """Give the GPU's memory back, for a training process to use."""
        del self.model
        torch.cuda.empty_cache()

    def _forward(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        with torch.inference_mode():
            batch = (torch.from_numpy(pixels).to(self.device).permute(0, 3, 1, 2) - self.mean) / self.std
            tokens = self.model(pixel_values=batch.to(self.dtype)).last_hidden_state.float()
            both = torch.stack([tokens[:, 0], tokens[:, self.first_patch :].mean(dim=1)], dim=1)
            return torch.nn.functional.normalize(both, dim=2).flatten(1).cpu().numpy()
