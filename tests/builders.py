"""Small datasets, made on the spot."""

import hashlib
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

import sasp_core
from sasp_core.demo.terrain import noise
from sasp_core.settings import Settings

ROOT = Path(__file__).parents[1]
FIXTURES = ROOT / "tests" / "fixtures"


def photo(seed, size=(160, 120)):
    """A textured picture that shares no pixels with another seed's."""
    rng = np.random.default_rng(seed)
    shape = size[::-1]
    grain = noise(rng, shape, 16, 3)[..., None] * 38 + noise(rng, shape, 90, 2)[..., None] * rng.uniform(-25, 25, 3)
    return Image.fromarray((grain + rng.uniform(100, 150, 3)).clip(0, 255).astype(np.uint8))


def write(root, files):
    """Values are text, bytes, JSON, a picture, or the seed of one."""
    for name, content in files.items():
        (path := root / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, int | Image.Image):
            (photo(content) if isinstance(content, int) else content).save(path, quality=92)
        else:
            text = json.dumps(content) if isinstance(content, dict | list) else content
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return root


def own_vectors(root, vectors=None):
    """Options that spare DINOv2: these vectors, or unrelated ones that depend only on each image's name."""
    images = sasp_core.read_dataset(root).images
    if vectors is None:
        vectors = [np.random.default_rng(list(image.encode())).standard_normal(64) for image in images]
    np.savez(path := root.parent / f"{root.name}-vectors.npz", names=np.array(images), vectors=np.array(vectors))
    return {"embeddings": str(path)}


def bursts(rng, count, width=16):
    """Unit vectors in bursts, some far larger than a neighbour list, and some close to each other."""
    centres = rng.standard_normal((max(8, count // 12), width))
    centres[1::3] = centres[:-1:3][: len(centres[1::3])] + rng.normal(0, 0.3, centres[1::3].shape)
    weights = rng.pareto(1.5, len(centres)) + 0.3
    owner = rng.choice(len(centres), count, p=weights / weights.sum())
    vectors = (
        centres[owner]
        + rng.standard_normal((count, width)) * rng.choice([0, 0.01, 0.1, 0.4], len(centres))[owner, None]
    )
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def coco(images, annotations, categories):
    return {
        "images": [{"id": at, "file_name": name, "width": 160, "height": 120} for at, name in images],
        "annotations": [
            {"id": at, "image_id": a[0], "category_id": a[1], "bbox": a[2], **(a[3] if a[3:] else {})}
            for at, a in enumerate(annotations)
        ],
        "categories": [{"id": at, "name": name} for at, name in categories],
    }


def voc(*objects):
    one = (
        "<object><name>{}</name><bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox></object>"
    )
    return (
        "<annotation><size><width>160</width><height>120</height></size>"
        f"{''.join(one.format(*o) for o in objects)}</annotation>"
    )


def shapes(root, count=48, classify=False):
    """Red and blue squares on two backgrounds, a third of them dark: quick to learn."""
    rng, files = np.random.default_rng(0), {} if classify else {"data.yaml": "names: [red, blue]"}
    for at in range(count):
        site, label, (x, y) = "dark" if at % 3 == 0 else "light", at % 2, rng.integers(4, 32, 2)
        pixels = rng.integers(0, 40, (64, 64, 3), np.uint8) + np.uint8(0 if site == "dark" else 150)
        pixels[y : y + 28, x : x + 28] = [(255, 0, 0), (0, 0, 255)][label]
        files[f"{['red', 'blue'][label] if classify else 'images'}/{site}-{at}x.png"] = Image.fromarray(pixels)
        if not classify:
            files[f"labels/{site}-{at}x.txt"] = f"{label} {(x + 14) / 64} {(y + 14) / 64} {28 / 64} {28 / 64}"
    write(root, files)
    is_dark = np.array(["dark" in image for image in sasp_core.read_dataset(root).images])
    return own_vectors(root, rng.standard_normal((count, 64)) + np.outer(is_dark * 2 - 1, np.ones(64)) * 0.9) | {
        "overlap": False
    }


def snapshot(root):
    return {path: hashlib.sha256(path.read_bytes()).hexdigest() for path in root.rglob("*") if path.is_file()}


def tree(root):
    """Every entry under a folder: a link's target, a file's bytes, or None for a folder."""
    return {
        path.relative_to(root).as_posix(): path.readlink()
        if path.is_symlink()
        else None
        if path.is_dir()
        else path.read_bytes()
        for path in root.rglob("*")
    }


def sasp(*arguments, **options):
    command = [sys.executable, "-m", "sasp_core", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def mask(values, seed=0, size=(160, 120), dtype=np.uint8):
    """One rectangle for each value or colour, on 0."""
    pixels = np.zeros((size[1], size[0], *np.shape(values[0] if values else 0)), dtype)
    for at, value in enumerate(values):
        left = 8 + at * (size[0] - 16) // len(values)
        pixels[10 + seed : size[1] // 2 + 2 * seed, left : left + (size[0] - 16) // len(values) - 4] = value
    return Image.fromarray(pixels)


def reasons(dataset):
    return "\n".join(f"{problem.file}: {problem.worded()}" for problem in dataset.problems)


def classes_of(dataset):
    """Each image's class names, by its name."""
    return {
        image[2:]: [dataset.class_names[one] for one in dataset.labels.of_image(row).class_id]
        for row, image in enumerate(dataset.images)
    }


def mutated(content, rng):
    if isinstance(content, dict | list) and content and rng.random() < 0.85:
        content = json.loads(json.dumps(content))
        at = rng.choice(list(content) if isinstance(content, dict) else range(len(content)))
        junk = rng.choice([None, "", "x", "\ud800", -1, 1e308, 10**400, [], {}, [[]], [1], True, float("nan")])
        content[at] = (
            mutated(content[at], rng)
            if isinstance(content[at], dict | list) and content[at] and rng.random() < 0.8
            else junk
        )
        return content
    if not isinstance(content, str | bytes):
        return [None]
    data = bytearray(content if isinstance(content, bytes) else content.encode())
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data) + 1)
        data[at : at + rng.choice([0, 1, 4, 99])] = rng.choice(
            [b"", b"\0", b'"', b",", b"\n", b"nan", b"inf", b"-", b"\xff", b"9" * 30, b"<", b": ", b"[", b"\xc2\xb2"]
        )
    return bytes(data)


def tiny(root, names, vectors=None):
    """Unrelated little pictures with these names, and the options under which they split at once."""
    write(root, {f"{name}.png": photo(list(name.encode()), (24, 24)) for name in names})
    return own_vectors(root, vectors) | {"overlap": False}


def flags(options):
    return Settings(**options).flags()
