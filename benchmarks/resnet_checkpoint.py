"""`python -m benchmarks.resnet_checkpoint FILE.pt` saves timm's ImageNet ResNet-18 as an Ultralytics classifier."""

import sys

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torchvision.models import resnet18

from sasp_core.training.backends.ultralytics.isolation import isolate

_LAYOUT = {
    "nc": 1000,
    "backbone": [[-1, 1, "TorchVision", [512, "resnet18", None, True, 2]]],
    "head": [[-1, 1, "Classify", ["nc"]]],
}
_MEAN, _DEVIATION = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])


def main(path: str) -> None:
    network = resnet18()
    network.load_state_dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    # Ultralytics gives pixels from 0 to 1, so the first layer takes over ImageNet's normalisation.
    network.conv1.weight.data /= _DEVIATION[:, None, None]
    network.bn1.running_mean += network.conv1.weight.data.sum(dim=(2, 3)) @ _MEAN
    isolate()
    from ultralytics.nn.tasks import ClassificationModel  # noqa: TID251

    torch.manual_seed(0)
    model = ClassificationModel(_LAYOUT, verbose=False)
    model.model[0].m = torch.nn.Sequential(*list(network.children())[:-2])
    torch.save({"model": model, "train_args": {"task": "classify"}}, path)


if __name__ == "__main__":
    main(sys.argv[1])
