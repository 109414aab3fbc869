"""Deep images keep what their levels say."""

import numpy as np
from PIL import Image

import sasp_core


def test_classes_that_differ_only_in_level_are_told_apart_and_the_scale_outlives_growth(tmp_path):
    rng, root = np.random.default_rng(0), tmp_path / "set"

    def save(name, level):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray((level + rng.normal(0, 200, (64, 64))).astype(np.uint16)).save(root / name)

    for at in range(20):
        save(f"{('cold', 'hot')[at // 10]}/p{at:02d}x.png", (3000, 40000)[at // 10])

    def agreement(**options):
        vectors = sasp_core.embed(root, **options)
        return np.mean((vectors @ vectors.T - np.eye(20)).argmax(axis=1) // 10 == np.arange(20) // 10)

    assert agreement() == 1 and agreement(levels="own") < 0.9
    made = sasp_core.split(root, tmp_path / "split", folds=2, overlap=False, tau=1)
    assert made.settings.levels == (0, 40960)
    save("hot/hotter.png", 64000)
    assert sasp_core.extend(tmp_path / "split").split.settings.levels == (0, 40960)
