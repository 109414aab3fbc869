"""The graph of links, against brute force; and the one numbering of images that it rests on."""

import json

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy.sparse.csgraph import connected_components

from sasp_core import audit, embed, extend, read_dataset, read_split, split
from sasp_core.links.edges import Keys, Kind, Pairs, Sides
from sasp_core.links.graph import LinkGraph
from sasp_core.search.vectors.neighbours import pair_codes
from sasp_core.settings import TrainOptions
from sasp_core.training.planning import create_run
from tests.builders import own_vectors, photo, write

KINDS = (Kind("copy", "", ""), Kind("pair", "", "", can_be_denied=True), Kind("key", "", "", is_metadata=True))


def random_graph(rng, count=60):
    """With the matrix of its direct links."""
    content = np.arange(count)
    content[rng.choice(np.arange(20, count), 8, replace=False)] = rng.integers(20, size=8)
    key = np.where(rng.random(count) < 0.3, rng.integers(5, size=count), -1)
    a, b = rng.choice(np.unique(content), (2, 15))
    a, b = a[a != b], b[a != b]
    graph = LinkGraph(
        KINDS,
        (Keys(KINDS[0], content, are_copies=True), Pairs(KINDS[1], a, b), Keys(KINDS[2], key)),
        content,
        pair_codes(a[:2], b[:2]),
        lambda: None,
    )
    pairs = np.zeros((count, count), bool)
    pairs[a, b] = pairs[b, a] = True
    pairs[a[:2], b[:2]] = pairs[b[:2], a[:2]] = False
    return graph, (content[:, None] == content) | pairs[content][:, content] | ((key[:, None] == key) & (key >= 0))


@pytest.mark.parametrize("seed", range(25))
def test_the_graph_answers_as_brute_force_does(seed):
    rng = np.random.default_rng(seed)
    graph, linked = random_graph(rng)
    assert (graph.cluster_of_image == connected_components(linked)[1]).all()

    among = rng.random(len(linked)) < 0.7
    edges = graph.edges(among)
    clusters = connected_components(linked[among][:, among])[1]
    assert (graph.clusters(among)[among] == clusters).all() and among[edges.a].all() and among[edges.b].all()

    holds = rng.random((len(linked), 3)) < 0.35  # some images lie on two sides, and some on none
    found = graph.across(Sides(*np.nonzero(holds)))
    reaches = linked @ holds
    expected = {
        (row, a, b) for row, a in zip(*np.nonzero(holds), strict=True) for b in range(3) if a != b and reaches[row, b]
    }
    assert set(zip(found.a, found.side_a, found.side_b, strict=True)) == expected
    assert linked[found.a, found.b].all() and holds[found.b, found.side_b].all()
    assert (graph.linked_to(among, ~among) == (linked @ among) & ~among).all()


def test_an_image_that_does_not_decode_keeps_its_row_from_reading_to_training(tmp_path):
    files = {f"{at}x.png": photo(at) for at in range(9)} | {f"{at}x.txt": "0 0.5 0.5 0.2 0.2" for at in range(9)}
    root = write(tmp_path / "set", files)
    whole = (root / "0x.png").read_bytes()
    dataset = read_dataset(write(root, {"0x.png": whole[:100] + bytes(100) + whole[200:]}))
    made = split(dataset, tmp_path / "split", folds=2, tau=1)
    assert made.dataset.images == dataset.images and made.folds["./0x.png"] == "dropped"
    assert np.isnan(embed(dataset)).all(axis=1).tolist() == [True] + [False] * 8
    assert b"0x.png" not in made.files()["folds.csv"] and read_split(tmp_path / "split").files() == made.files()
    assert audit(root, made).summary["held_out"] == 8

    run = create_run(made, tmp_path / "run", TrainOptions(eta=0))
    rows = json.loads((run.folder / "fold1/groups.json").read_text())["rows"]
    assert rows == read_split(run.folder / "split").partition.rows("fold2").tolist()
    assert extend(made, write(root, {"0x.png": whole})).split.folds["./0x.png"] != "dropped"


@pytest.mark.parametrize("embedder", ["DINOv2", "own vectors"])
def test_the_same_pixels_are_identical_in_any_file_and_one_other_pixel_is_not(tmp_path, embedder):
    def dot(colour, size=(96, 72)):
        ImageDraw.Draw(image := Image.new("RGB", size, "white")).ellipse((20, 20, 50, 50), colour)
        return image

    touched, deep = dot("green"), np.asarray(dot("grey").convert("L"), np.uint16) * 9
    touched.putpixel((0, 0), (254, 255, 255))
    files = {"train/a.png": dot("red"), "val/a.bmp": dot("red"), "train/b.png": dot("green"), "val/b.png": touched}
    files |= {
        "train/c.png": dot("blue").convert("RGBA"),
        "val/c.png": dot("blue"),
        "train/d.jpg": photo(0, (1400, 1400)),
    }
    root = write(
        tmp_path / "set", files | {"train/e.png": Image.fromarray(deep), "val/f.png": Image.fromarray(deep + 1)}
    )
    Image.open(root / "train/d.jpg").save(root / "val/d.png")
    Image.fromarray(deep).save(root / "val/e.tif")
    found = audit(root, overlap=False, **own_vectors(root) if embedder == "own vectors" else {})
    assert [(row[0][6], row[2][8], row[4]) for row in found.leak_rows()] == [
        (name, name, "identical") for name in "acde"
    ]
