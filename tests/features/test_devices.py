"""The GPU paths, with torch on the CPU standing in, and GPUs that are announced but do not work."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch
from PIL import Image

from sasp_core import SaspError, read_dataset, split
from sasp_core.errors import FullError
from sasp_core.features import devices, keypoints
from sasp_core.features.extract import extract
from sasp_core.features.precision import full_precision
from sasp_core.search.vectors.neighbours import ABSENT, Exempt, pair_codes
from sasp_core.search.vectors.similarity import search
from sasp_core.settings import FeatureOptions
from tests.builders import bursts, write

NO_MEMORY = [torch.OutOfMemoryError(), RuntimeError("MPS backend out of memory (MPS allocated: 9.0 GB)")]


@pytest.fixture(autouse=True)
def fallbacks(monkeypatch):
    monkeypatch.setattr(devices, "fallbacks", [])
    return devices.fallbacks


@pytest.fixture
def vectors():
    return bursts(np.random.default_rng(1), 1500)


def use_torch(monkeypatch):
    monkeypatch.setattr("sasp_core.search.vectors.neighbours.gpu_for", lambda pairs, device: "cpu")
    monkeypatch.setattr("sasp_core.search.vectors.on_gpu._TILE_BYTES", 2**20)


@pytest.mark.skipif(torch.cuda.is_available() or torch.backends.mps.is_available(), reason="there is a real GPU")
def test_a_gpu_that_torch_cannot_use_is_passed_over_with_its_reason(monkeypatch, fallbacks, caplog):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert devices.devices() == devices.devices() == ["cpu"]
    assert caplog.messages == fallbacks and len(fallbacks) == 1
    assert "cannot compute on cuda:0" in fallbacks[0] and "crashed" not in fallbacks[0]
    with pytest.raises(SaspError, match=r"cannot compute on cuda:0.*--device cpu"):
        devices.devices("cuda")
    assert not devices._trials(("cpu",))["cpu"].fault


FAKE_TORCH = """
from unittest.mock import MagicMock
gpus, nn, cuda = {gpus}, MagicMock(), MagicMock()
cuda.get_device_capability = lambda name: gpus[name][0]
cuda.mem_get_info = lambda name: (gpus[name][1], 80)
def ones(*shape, device):
    if gpus[device][2:]:
        raise RuntimeError(gpus[device][2])
    return MagicMock()
"""


@pytest.fixture
def install(monkeypatch, tmp_path):
    """GPUs for the trial to find: each has a capability, free memory, and perhaps a fault."""

    def install(*gpus, cuda="13.0"):
        write(tmp_path, {"torch.py": FAKE_TORCH.format(gpus={f"cuda:{at}": gpu for at, gpu in enumerate(gpus)})})
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(gpus))
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
        monkeypatch.setattr(torch.version, "cuda", cuda)
        devices._trials.cache_clear()

    yield install
    devices._trials.cache_clear()


def test_one_bad_gpu_leaves_the_others_in_use_with_the_freest_first(install, fallbacks):
    install(((9, 0), 80, "no kernel image"), ((9, 0), 1), ((9, 0), 70), ((9, 0), 30))
    assert devices.devices() == ["cuda:2", "cuda:3", "cuda:1"] and "no kernel image" in fallbacks[0]
    assert devices.devices("cuda:1") == ["cuda:1"]


@pytest.mark.parametrize(
    ("capability", "fault", "cuda", "helps"),
    [
        ((7, 0), "no kernel image", "13.0", True),
        ((8, 0), "The NVIDIA driver on your system is too old", "13.0", True),
        ((7, 0), "out of memory", "12.6", False),
        ((3, 7), "no kernel image", "13.0", False),
        ((12, 0), "no kernel image", "13.0", False),
    ],
)
def test_the_cu126_build_is_named_where_it_would_help(install, fallbacks, capability, fault, cuda, helps):
    install((capability, 16, fault), cuda=cuda)
    assert devices.devices() == ["cpu"] and fault in fallbacks[0]
    assert ("--index-url https://download.pytorch.org/whl/cu126" in fallbacks[0]) == helps


def test_tf32_is_off_until_the_last_thread_is_done_and_then_as_it_was():
    def precisions():
        return torch.backends.cuda.matmul.fp32_precision, torch.backends.cudnn.conv.fp32_precision

    before, first, second = precisions(), full_precision(), full_precision()
    first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
    assert precisions() == ("ieee", "ieee")
    second.__exit__(None, None, None)
    assert precisions() == before


def test_torch_gives_the_same_forest_with_and_without_exemptions(monkeypatch, vectors, fallbacks):
    plain = search(vectors).forest(0.8)
    family = np.random.default_rng(0).integers(ABSENT, 3, len(vectors), np.int32)
    exempt = Exempt(family, np.unique(pair_codes(plain.a, plain.b)))
    expected = search(vectors).forest(0.8, exempt)
    use_torch(monkeypatch)
    monkeypatch.setattr("sasp_core.search.vectors.neighbours._scan", None)
    assert search(vectors).forest(0.8).cosine == pytest.approx(plain.cosine, abs=1e-5)
    assert search(vectors).forest(0.8, exempt).cosine == pytest.approx(expected.cosine, abs=1e-5)
    assert not fallbacks


@pytest.mark.parametrize("error", NO_MEMORY)
@pytest.mark.parametrize("rows_that_fit", [40, 0])
def test_the_search_shrinks_its_tiles_and_then_says_that_it_uses_the_cpu(
    monkeypatch, vectors, fallbacks, error, rows_that_fit
):
    expected, topk = search(vectors).forest(0.8), torch.Tensor.topk

    def scarce(tile, *args, **kwargs):
        if len(tile) > rows_that_fit:
            raise error
        return topk(tile, *args, **kwargs)

    use_torch(monkeypatch)
    monkeypatch.setattr(torch.Tensor, "topk", scarce)
    assert search(vectors).forest(0.8).cosine == pytest.approx(expected.cosine, abs=1e-5)
    assert ("too little free memory" in " ".join(fallbacks)) == (not rows_that_fit)


def test_an_approximate_search_says_that_it_leaves_the_gpu_idle(monkeypatch, vectors, fallbacks):
    use_torch(monkeypatch)
    search(vectors, exact=False)
    assert "approximate search runs on the CPU" in fallbacks[0]


@pytest.fixture
def events(monkeypatch, own_cache, request):
    """What a made-up GPU is asked to do, and when keypoints are found."""
    seen, sketch, made_up = [], keypoints.sketch, getattr(request, "param", {})
    monkeypatch.setattr("sasp_core.features.worker.devices", lambda _: made_up.get("gpus", ["cuda:0"]))
    monkeypatch.setattr("sasp_core.features.worker._GPU_BATCH", 32)

    class Gpu:
        def __init__(self, weights, device):
            if device in made_up.get("full at once", ()):
                raise FullError(f"{device} has no memory for the model.")
            self.device, self.lanes, self.running = device, 1, nullcontext

        def __call__(self, pixels):
            if self.device in made_up.get("full later", ()):
                raise FullError(f"{self.device} has no memory for even one image.")
            seen.append("embed")
            return np.tile(np.float32([1, 0]), (len(pixels), 8))

        def release(self):
            seen.append("release")

    monkeypatch.setattr("sasp_core.features.dinov2.Encoder", Gpu)
    monkeypatch.setattr(keypoints, "sketch", lambda image: seen.append("sketch") or sketch(image))
    return seen


def test_a_gpu_is_done_and_freed_before_the_first_keypoint(tmp_path, events):
    dataset, stages = read_dataset(write(tmp_path, {f"{at}.jpg": at for at in range(40)})), []
    features = extract(dataset, FeatureOptions(device="cpu"), lambda *step: stages.append(step))
    assert len(features.sketches(range(40))) == 40
    assert events == ["embed", "embed", "release"] + ["sketch"] * 40
    assert stages[-3:] == [("Embedding", 40, 40), ("Finding keypoints", 32, 40), ("Finding keypoints", 40, 40)]


def test_a_stop_frees_the_gpu_although_its_traceback_is_kept(tmp_path, events):
    def stop(stage, done, total):
        if stage == "Embedding":
            raise KeyboardInterrupt

    dataset = read_dataset(write(tmp_path, {f"{at}.jpg": at for at in range(70)}))
    with pytest.raises(KeyboardInterrupt) as kept:
        extract(dataset, FeatureOptions(device="cpu"), stop)
    assert kept.tb and events[-1] == "release" and "sketch" not in events


GPUS = ["cuda:0", "cuda:1", "cuda:2"]


@pytest.mark.parametrize("events", [{"gpus": GPUS, "full at once": GPUS[:1], "full later": GPUS[1:2]}], indirect=True)
def test_a_full_gpu_leaves_its_work_to_the_others(tmp_path, events, fallbacks):
    dataset = read_dataset(write(tmp_path, {f"{at}.jpg": at for at in range(70)}))
    assert extract(dataset, FeatureOptions(overlap=False)).embeddings.any(axis=1).all()
    assert [one.split()[6] for one in fallbacks] == GPUS[:2] and events.count("embed") == 3


@pytest.mark.parametrize("events", [{"gpus": GPUS, "full later": GPUS}], indirect=True)
def test_embedding_stops_with_the_cause_when_every_gpu_is_full(tmp_path, events):
    with pytest.raises(SaspError, match="no memory for even one image"):
        extract(read_dataset(write(tmp_path, {f"{at}.jpg": at for at in range(170)})), FeatureOptions(overlap=False))


@pytest.mark.parametrize("seed", range(3))
def test_noise_of_full_precisions_size_moves_no_image_of_a_continuous_field(seed, tmp_path):
    """A GPU's vectors differ from a CPU's by up to 2e-6 in length."""
    random = np.random.default_rng(seed)
    field = np.sin(random.random((2000, 2)) @ random.normal(0, 6, (2, 384)) + random.random(384) * 7)
    field /= np.linalg.norm(field, axis=1, keepdims=True)
    noisy = field + random.normal(0, 2e-6 / 384**0.5, field.shape)
    dots = random.integers(0, 255, (2000, 4, 4, 3), np.uint8)
    root = write(tmp_path, {f"p{at:04}x.png": Image.fromarray(dot) for at, dot in enumerate(dots)})
    exact, moved = (split(root, embeddings=one.astype(np.float32), overlap=False) for one in (field, noisy))
    assert np.array_equal(exact.partition.fold_of_image, moved.partition.fold_of_image)
