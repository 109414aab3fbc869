"""Scenes and domains as the units of a split, and folds that stay put."""

from itertools import pairwise

import numpy as np
import pytest
from sklearn.model_selection import StratifiedGroupKFold

from sasp_core import SaspKFold, extend, split
from sasp_core.links.inputs import analyse
from sasp_core.links.verdicts import set_verdict
from sasp_core.settings import Settings
from sasp_core.splits.make.planner import taus_down_to
from sasp_core.splits.make.splitter import Splitter
from tests.builders import bursts, own_vectors, photo, write
from tests.splits.test_folds import folds_of


def views(rng, objects=30, each=20):
    """Views of objects, alike at a cosine near 0.89; and a chain of near copies that stops τ far above that."""
    noise = rng.standard_normal((objects * each, 256)) * 0.35
    angles = np.arange(objects * each // 3) * np.arccos(0.97)
    waves = np.arange(1, 129) / 128 * 3**0.5
    chain = np.hstack([np.cos(angles[:, None] * waves), np.sin(angles[:, None] * waves)]) * 2**0.5
    vectors = np.vstack([np.repeat(rng.standard_normal((objects, 256)), each, axis=0) + noise, chain])
    return vectors, np.append(np.repeat(np.arange(objects), each), np.full(len(chain), -1))


def whole(objects, fold):
    return sum(len(set(fold[objects == one])) == 1 for one in range(objects.max() + 1))


def pictures(root, vectors, name=lambda at: f"{at:04d}x.png"):
    write(root, {name(at): photo(at, (12, 12)) for at in range(len(vectors))})
    order = np.argsort([name(at) for at in range(len(vectors))])
    return own_vectors(root, vectors[order]) | {"overlap": False}


@pytest.mark.parametrize("seed", range(4))
def test_views_of_one_object_stay_together_although_tau_stops_above_them(seed):
    vectors, objects = views(np.random.default_rng(seed))
    splitter = SaspKFold(random_state=seed)
    fold = folds_of(splitter, vectors)
    assert splitter.tau_ > 0.95 and whole(objects, fold) == 30 and np.ptp(np.bincount(fold)) < 0.2 * len(fold) / 5
    assert whole(objects, folds_of(SaspKFold(random_state=seed, links_only=True), vectors)) == 0
    assert whole(objects, folds_of(SaspKFold(tau=1), vectors)) == 0


@pytest.mark.parametrize("seed", range(4))
def test_the_order_of_the_rows_changes_nothing(seed):
    rng = np.random.default_rng(seed)
    vectors, labels, order = bursts(rng, 600), rng.integers(3, size=600), rng.permutation(600)
    vectors += rng.normal(0, 0.002, vectors.shape).astype(np.float32)  # equal rows could only be told by position
    assert (folds_of(SaspKFold(), vectors, labels)[order] == folds_of(SaspKFold(), vectors[order], labels[order])).all()


@pytest.mark.parametrize("options", [{}, {"links_only": True}, {"whole_domains": True}, {"method": "random"}])
def test_renaming_the_files_moves_no_image(tmp_path, options):
    vectors = views(np.random.default_rng(0), 12, 10)[0]
    one = split(tmp_path / "a", **pictures(tmp_path / "a", vectors), **options)
    other = split(tmp_path / "b", **pictures(tmp_path / "b", vectors, lambda at: f"{999 - at}y.png"), **options)
    assert (one.partition.fold_of_image == other.partition.fold_of_image[::-1]).all()


@pytest.mark.parametrize("links_only", [False, True])
def test_a_step_of_tau_moves_few_images_and_keeps_the_promise(tmp_path, links_only):
    vectors = bursts(np.random.default_rng(1), 500, 24)
    settings = Settings(links_only=links_only, **pictures(tmp_path / "set", vectors))
    splitter = Splitter(analyse(tmp_path / "set", settings), settings)
    taus = np.arange(0.998, 0.82, -0.002).round(3).tolist()
    folds = [splitter.at(tau).partition.fold_of_image for tau in reversed(taus)][::-1]
    assert max(np.mean(one != other) for one, other in pairwise(folds)) <= 0.1
    for tau, fold in zip(taus, folds, strict=True):
        assert not ((vectors @ vectors.T > tau + 1e-6) & (fold[:, None] != fold)).any()
    assert (
        Splitter(splitter.analysis, settings.but(tau=0.83)).at().partition.fold_of_image == folds[taus.index(0.83)]
    ).all()


def test_a_burst_larger_than_a_fold_does_not_cost_the_other_scenes():
    vectors, objects = views(np.random.default_rng(0))
    vectors[objects < 0] = vectors[-1]
    splitter = SaspKFold()
    assert whole(objects, folds_of(splitter, vectors)) == 30 and splitter.tau_ == 1


def test_new_views_join_their_scene_and_a_new_scene_stays_whole(tmp_path):
    vectors, objects = views(np.random.default_rng(0), 15, 14)
    order = np.argsort((objects == 14) | ((np.arange(len(objects)) % 14 > 10) & (objects >= 0)), kind="stable")
    old = split(root := tmp_path / "set", **pictures(root, vectors[order[:-56]]))
    pictures(root, vectors[order])
    fold = extend(old).split.partition.fold_of_image
    assert whole(objects[order], fold) == 15 and (fold >= 0).all()


def test_whole_domains_work_when_proven_links_join_them_all(tmp_path):
    site = np.repeat(np.arange(6), 30)
    vectors = np.eye(64)[site] * 7 + np.random.default_rng(0).standard_normal((180, 64))
    options = pictures(root := tmp_path / "set", vectors)
    digests = split(root, **options).sha256.astype(str)
    for first in range(0, 150, 30):
        set_verdict(digests[first], digests[first + 31], "same")
    fold = split(root, folds=3, whole_domains=True, **options).partition.fold_of_image
    assert min(np.bincount(fold[site == one]).max() for one in range(6)) >= 28 and np.bincount(fold).min() >= 55
    assert all(fold[first] == fold[first + 31] for first in range(0, 150, 30))


@pytest.mark.parametrize("seed", range(3))
def test_above_the_automatic_tau_the_folds_loosen_steadily_into_those_without_similarity(tmp_path, seed):
    vectors, objects = (one[:600] for one in views(np.random.default_rng(seed)))
    settings = Settings(seed=seed, **pictures(tmp_path / "set", vectors))
    splitter = Splitter(analyse(tmp_path / "set", settings), settings)
    plans = [splitter.plan_at(tau) for tau in reversed(taus_down_to(splitter.choice.tau))]
    folds = [plan.fold_of_image for plan in plans]
    assert max(np.mean(one != other) for one, other in pairwise(folds)) <= 0.05
    moved = np.mean(np.array(folds) != folds[0], axis=1)
    assert whole(objects, folds[0]) == 30 and moved[-1] > 0.7 and 0.55 < moved[len(folds) * 3 // 4] < 0.65
    assert max(plan.imbalance for plan in plans) < 0.15 and (folds[-1] == splitter.planner.proven.fold_of_image).all()


@pytest.mark.parametrize("seed", range(12))
def test_with_ids_no_vectors_cost_a_fold_a_class_that_stratified_group_k_fold_gives_it(seed):
    rng, classes = np.random.default_rng(seed), (4, 8, 40)[seed % 3]
    patient = np.repeat(np.arange(5 * classes), rng.integers(4, 12, 5 * classes))
    labels = patient % classes
    parts = [rng.standard_normal((by.max() + 1, 32))[by] for by in (labels, patient, np.arange(len(labels)))]
    vectors = parts[0] + (0.3, 0.07)[seed % 5 % 2] * (parts[1] + parts[2]) + (0, 2, 6, 30)[seed % 4]

    def empty(splitter):
        return sum(classes - len(set(labels[rows])) for _, rows in splitter.split(vectors, labels, patient))

    assert empty(SaspKFold()) <= empty(StratifiedGroupKFold())
