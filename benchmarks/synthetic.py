"""Made-up data with the structure of real data: domains, scenes, and bursts of near copies."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sasp_core.dataset.files.footprints import NOWHERE
from sasp_core.dataset.labels import Boxes
from sasp_core.dataset.model import Dataset
from sasp_core.dataset.structure.groups import read_groups
from sasp_core.features.extract import Features
from sasp_core.features.threads import cores
from sasp_core.links.analysis import Analysis
from sasp_core.search.vectors.similarity import search
from sasp_core.settings import FeatureOptions, GroupSource

WIDTH = 384


def clustered_vectors(count: int, seed: int = 0) -> NDArray[np.float32]:
    """Cosines are about 0.55 in a domain, 0.75 to 0.93 in a scene, and 0.93 to 0.995 in a burst."""
    rng = np.random.default_rng(seed)

    def around(centres: NDArray[np.float32], cosine: NDArray[np.floating] | float) -> NDArray[np.float32]:
        noise = rng.standard_normal(centres.shape, np.float32) / WIDTH**0.5
        moved = centres + noise * np.sqrt(1 / np.reshape(cosine, (-1, 1)) - 1).astype(np.float32)
        return moved / np.linalg.norm(moved, axis=1, keepdims=True)

    domains = around(np.zeros((30, WIDTH), np.float32), 0.5)
    scenes = around(domains[rng.integers(30, size=count // 40 + 1)], 0.65)
    tightness = rng.uniform(0.75, 0.93, len(scenes))
    vectors = np.empty((count, WIDTH), np.float32)
    for start in range(0, count, 20_000):
        size = min(20_000, count - start)
        burst = np.repeat(np.arange(size), np.minimum(rng.zipf(2.3, size), 150))[:size]
        scene = rng.integers(len(scenes), size=burst[-1] + 1)
        vectors[start : start + size] = around(
            around(scenes[scene], tightness[scene])[burst], rng.uniform(0.93, 0.995, size)
        )
    order = rng.permutation(count)
    for column in np.array_split(vectors, 16, axis=1):  # shuffled a few columns at a time, to need no second copy
        column[:] = column[order]
    return vectors


def labelled(count: int, classes: int, root: Path = Path("synthetic")) -> Dataset:
    """Three boxes an image on average, with a long tail of classes. The images' files do not exist."""
    rng = np.random.default_rng(1)
    rows = np.repeat(np.arange(count, dtype=np.int32), rng.integers(1, 6, count))
    shares = 1 / np.arange(1, classes + 1)
    labels = rng.choice(classes, len(rows), p=shares / shares.sum()).astype(np.int32)
    corner = rng.uniform(0, 0.6, (len(rows), 2))
    boxes = Boxes.plain(rows, labels, np.hstack([corner, corner + 0.3]).astype(np.float32))
    images = tuple(f"./images/{row:07d}x.jpg" for row in range(count))
    sizes, shots = np.full((count, 2), 32, np.int32), np.full((count, 4), np.nan)
    footprints, names = np.tile(NOWHERE, (count, 1)), tuple(f"class {at}" for at in range(classes))
    return Dataset(root, "yolo", images, sizes, shots, footprints, names, boxes)


def analysed(
    dataset: Dataset, vectors: NDArray[np.float32], content: NDArray[np.intp] | None = None, *, exact: bool = True
) -> Analysis:
    digests = np.array([f"{one:064x}" for one in (range(len(dataset)) if content is None else content.tolist())], "S64")
    features = Features(dataset, digests, vectors, None, "own", FeatureOptions(overlap=False))
    return Analysis.of(features, search(vectors, exact=exact, keep=True), read_groups(dataset, GroupSource()), {})


def write_images(dataset: Dataset) -> None:
    """Tiny JPEGs, whose 16 squares spell the row's number, so that no two have the same pixels."""
    (dataset.root / "images").mkdir(parents=True)
    for row in range(len(dataset)):
        squares = (row >> 2 * np.arange(16) & 3).reshape(4, 4).astype(np.uint8) * 80
        Image.fromarray(squares.repeat(8, 0).repeat(8, 1)).convert("RGB").save(dataset.path(row))


def write_yolo_labels(dataset: Dataset) -> None:
    (dataset.root / "labels").mkdir()
    for row, image in enumerate(dataset.images):
        boxes = dataset.boxes.of_image(row)
        lines = (
            f"{label} {x + 0.15:.4f} {y + 0.15:.4f} 0.3 0.3\n"
            for label, (x, y, *_) in zip(boxes.class_id, boxes.xyxy.tolist(), strict=True)
        )
        (dataset.root / "labels" / f"{Path(image).stem}.txt").write_text("".join(lines))


def write_photos(folder: Path, count: int, size: tuple[int, int]) -> list[Path]:
    """Textured JPEGs in overlapping runs of five."""
    from sasp_core.demo.terrain import noise

    folder.mkdir(parents=True)
    (width, height), paths = size, [folder / f"{at // 5:05d}-{at % 5}x.jpg" for at in range(count)]

    def paint(run: int) -> None:
        rng = np.random.default_rng(run)
        ground = noise(rng, (height, width * 5 // 2), width / 24, 3)[..., None]
        pixels = (ground * rng.uniform(25, 50, 3) + rng.uniform(90, 160, 3)).clip(0, 255).astype(np.uint8)
        for frame, path in enumerate(paths[5 * run : 5 * run + 5]):
            Image.fromarray(pixels[:, frame * width * 3 // 8 :][:, :width]).save(path, quality=90)

    with ThreadPoolExecutor(cores(16)) as pool:
        list(pool.map(paint, range(-(-count // 5))))
    return paths


def random_dinov2(folder: Path, layers: int = 12) -> str:
    """dinov2-small's shape and stock processor with random weights, so that nothing is downloaded."""
    import torch
    from transformers import BitImageProcessor, Dinov2Config, Dinov2Model
    from transformers.utils import logging

    logging.disable_progress_bar()
    torch.manual_seed(0)
    Dinov2Model(
        Dinov2Config(hidden_size=WIDTH, num_attention_heads=6, num_hidden_layers=layers, image_size=518)
    ).save_pretrained(folder)
    normal = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
    BitImageProcessor(size={"shortest_edge": 256}, crop_size={"height": 224, "width": 224}, **normal).save_pretrained(
        folder
    )
    return str(folder)
