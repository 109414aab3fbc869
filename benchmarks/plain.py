"""What users would write themselves. `python -m benchmarks.plain MODEL FOLDER DEVICE` runs the loop."""

import sys
from pathlib import Path

import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModel


def plain_loop(model_folder: str, paths: list[Path], device: str) -> None:
    processor, model = (
        AutoImageProcessor.from_pretrained(model_folder),
        AutoModel.from_pretrained(model_folder).to(device),
    )
    for start in range(0, len(paths), 32):
        batch = processor(
            images=[Image.open(path).convert("RGB") for path in paths[start : start + 32]], return_tensors="pt"
        )
        with torch.inference_mode():
            model(**batch.to(device)).pooler_output.cpu()


if __name__ == "__main__":
    plain_loop(sys.argv[1], sorted(Path(sys.argv[2]).rglob("*.jpg")), sys.argv[3])
