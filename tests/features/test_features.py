import os
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from sasp_core import SaspError, embed, read_dataset
from sasp_core.features.extract import extract
from sasp_core.features.hashing import hash_files
from sasp_core.features.weights import locate
from sasp_core.settings import FeatureOptions
from sasp_core.storage import cache
from tests.builders import own_vectors, photo, write


def stages(root, **options):
    seen = {}
    embed(root, progress=lambda stage, done, total: seen.update({stage: total}), **options)
    return seen


@pytest.mark.parametrize(("options", "side"), [({}, 112), ({"image_size": 224}, 224)])
def test_an_embedding_is_dinov2s_cls_token_of_the_whole_image(tmp_path, options, side):
    import torch
    from transformers import AutoModel

    image = photo(1, (400, 200))
    pixels = (np.asarray(image.resize((side, side), Image.Resampling.BICUBIC)) / 255 - [0.485, 0.456, 0.406]) / [
        0.229,
        0.224,
        0.225,
    ]
    with torch.no_grad():
        token = (
            AutoModel.from_pretrained(locate().folder)(torch.tensor(pixels).float().permute(2, 0, 1)[None])
            .pooler_output[0]
            .numpy()
        )
    assert embed(write(tmp_path, {"a.png": image}), **options)[0] == pytest.approx(
        token / np.linalg.norm(token), abs=1e-5
    )


def test_turned_deep_and_odd_images_are_seen_as_they_look(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    write(
        tmp_path, {f"{at}-plain.png": photo(at) if at in (0, 3, 4, 5, 6) else photo(at).convert("L") for at in range(7)}
    )
    photo(0).transpose(Image.Transpose.ROTATE_90).save(tmp_path / "0-odd.jpg", exif=exif, quality=98)
    for at in (1, 2):
        Image.fromarray((300 + np.asarray(photo(at).convert("L")) / 255 * 3795).astype(np.uint16)).save(
            tmp_path / f"{at}-odd.tif"
        )
    cv2.imwrite(str(tmp_path / "3-odd.tif"), (300 + np.asarray(photo(3))[..., ::-1] / 255 * 3795).astype(np.uint16))
    photo(4).quantize(256).save(tmp_path / "4-odd.png")
    photo(5).convert("RGBA").save(tmp_path / "5-odd.png")
    photo(6).convert("CMYK").save(tmp_path / "6-odd.jpg", quality=98)
    features = extract(read_dataset(tmp_path), FeatureOptions())
    greys = np.array([sketch.grey.ravel() for sketch in features.sketches(np.arange(14))], float)
    assert (np.corrcoef(greys[::2], greys[1::2])[:7, 7:] > 0.95).tolist() == np.eye(7, dtype=bool).tolist()
    assert greys.std(axis=1).min() > 25
    assert features.embeddings[0] @ features.embeddings[1] > 0.97


def test_the_cache_goes_by_content_and_survives_damage(tmp_path, own_cache):
    root = write(tmp_path / "a", {f"{at}.jpg": at for at in range(4)})
    expected = embed(root)
    moved = shutil.move(root, tmp_path / "b")
    assert stages(write(moved, {"9.jpg": 9}))["Embedding"] == 1
    for path in own_cache.rglob("*.*"):
        path.write_bytes(b"rubbish" * 1000)
    assert embed(moved)[:4] == pytest.approx(expected, abs=1e-5)
    write(own_cache, {"results/mine.npz": "not the cache's"})
    cache.clear()
    assert cache.size() == 0 and [path.name for path in own_cache.rglob("*.*")] == ["mine.npz"]


def test_a_kill_loses_nothing_and_two_processes_share_the_cache(tmp_path, own_cache):
    root = write(tmp_path, {f"{at}.jpg": at for at in range(80)})
    script = (
        "import os, sys, sasp_core; sasp_core.embed(sys.argv[1], progress=lambda s, done, _: "
        "s == 'Embedding' and done and os._exit(9))"
    )
    workers = [
        subprocess.Popen([sys.executable, "-c", script, root], env=os.environ | {"OMP_NUM_THREADS": "1"})
        for _ in range(2)
    ]
    assert [worker.wait() for worker in workers] == [9, 9]
    assert 0 < stages(root)["Embedding"] <= 48


def test_an_image_that_fails_only_when_decoded_becomes_a_problem(tmp_path, monkeypatch):
    write(tmp_path, {"a.png": 0, "b.png": 1})
    data = bytearray((tmp_path / "b.png").read_bytes())
    data[100:200] = bytes(100)
    features = extract(read_dataset(write(tmp_path, {"b.png": bytes(data)})), FeatureOptions())
    assert features.dataset.is_decodable.tolist() == [True, False]
    assert features.dataset.problems[0].file == "./b.png"
    monkeypatch.setattr("sasp_core.features.dinov2.Encoder", None)  # it alone is no reason to load the model again
    assert extract(read_dataset(tmp_path), FeatureOptions()).dataset.problems == features.dataset.problems


def test_a_model_that_cannot_be_fetched_is_never_replaced(tmp_path, monkeypatch):
    root = write(tmp_path / "set", {"a.jpg": 0})
    local = shutil.copytree(locate().folder, tmp_path / "model")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(SaspError, match=r"could not be downloaded.*--embedder"):
        embed(root, embedder="facebook/dinov2-giant")
    assert (embed(root, embedder=local) == embed(root)).all()


@pytest.mark.parametrize("message", ["", "MPS backend out of memory", "CUBLAS_STATUS_ALLOC_FAILED"])
def test_running_out_of_memory_halves_the_batch(message):
    import torch

    from sasp_core.features.dinov2 import Encoder

    encoder, pixels = Encoder(locate(), "cpu"), np.stack([np.asarray(photo(at, (112, 112))) for at in range(5)])
    expected = encoder(pixels)

    def scarce(module, args, kwargs):
        if len(kwargs["pixel_values"]) > 1:
            raise RuntimeError(message) if message else torch.OutOfMemoryError

    encoder.model.register_forward_pre_hook(scarce, with_kwargs=True)
    assert encoder(pixels) == pytest.approx(expected, abs=1e-5)
    assert encoder.batch_size == 1


def altered_model(folder, change):
    from safetensors.numpy import load_file, save_file

    weights = load_file(shutil.copytree(locate().folder, folder) / "model.safetensors")
    change(weights)
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    return folder


def test_nan_from_a_model_is_reported_and_never_cached(tmp_path, own_cache):
    root = write(tmp_path / "set", {"a.jpg": 0})
    folder = altered_model(tmp_path / "model", lambda weights: weights["layernorm.bias"].put(0, np.nan))
    with pytest.raises(SaspError, match=r"NaN.*a\.jpg.*--embedder"):
        embed(root, embedder=folder)
    assert not cache.present(locate(str(folder)).key, hash_files([root / "a.jpg"]))


def test_own_embeddings_are_matched_by_name(tmp_path):
    root, vectors = write(tmp_path / "set", {"a.jpg": 0, "b.jpg": 1}), np.array([[0.0, 2], [3, 0]])
    np.save(tmp_path / "v.npy", vectors)
    write(tmp_path, {"v.txt": "B.JPG\r\n/elsewhere/a.jpg\r\n"})
    pd.DataFrame({"image": ["b", "a"], "embedding": list(vectors)}).to_parquet(tmp_path / "lists.parquet")
    pd.DataFrame({"file": ["b", "a"], "x": vectors[:, 0], "y": vectors[:, 1]}).to_parquet(tmp_path / "wide.parquet")
    for name in ("v.npy", "lists.parquet", "wide.parquet"):
        assert embed(root, embeddings=tmp_path / name).tolist() == [[1, 0], [0, 1]]
    with pytest.raises(SaspError, match=r"no vector for 1 images: \./c\.jpg"):
        embed(write(root, {"c.jpg": 2}), embeddings=tmp_path / "v.npy")


def test_several_devices_share_the_work_and_keep_the_order(tmp_path, own_cache, monkeypatch):
    root = write(tmp_path, {f"{at}.jpg": at for at in range(36)})
    expected = embed(root)
    cache.clear()
    monkeypatch.setattr("sasp_core.features.worker.devices", lambda _: ["cpu", "cpu"])
    assert embed(root) == pytest.approx(expected, abs=1e-5)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces a limit on a process's data")
def test_a_sound_image_is_not_dropped_when_memory_is_short(tmp_path, own_cache):
    root = write(tmp_path / "set", {f"{at}x.png": at for at in range(4)})
    Image.new("RGB", (13_000, 13_000)).save(root / "large.png", compress_level=1)
    short = """
import resource, psutil, sasp_core.api, sasp_core.cli
resource.setrlimit(resource.RLIMIT_DATA, (psutil.Process().memory_info().data + 400 * 2**20,) * 2)
sasp_core.cli.main()
"""
    options = ["--folds", "2", "--embeddings", own_vectors(root)["embeddings"], "--out", tmp_path / "out"]
    done = subprocess.run([sys.executable, "-c", short, "split", root, *options], capture_output=True, text=True)
    assert done.returncode == 2 and "large.png could not be decoded. Out of memory" in done.stderr
    assert not (tmp_path / "out").exists()
