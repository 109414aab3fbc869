import itertools
import warnings

import numpy as np
import pytest
import sklearn
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score

from sasp_core import SaspError, SaspKFold
from sasp_core.search.components import components
from sasp_core.search.vectors.neighbours import ABSENT, Exempt, nearest, pair_codes
from sasp_core.search.vectors.similarity import search
from sasp_core.splits.balance import imbalance, imbalance_floor
from sasp_core.splits.make.assign import assign
from sasp_core.splits.make.baselines import as_in_paper, at_random
from tests.builders import bursts

pytestmark = pytest.mark.filterwarnings("ignore:Folds are uneven", "ignore:Some folds cannot")


def folds_of(splitter, X, y=None, groups=None):
    fold = np.full(len(X), -1)
    for at, (_, held_out) in enumerate(splitter.split(X, y, groups)):
        assert len(held_out) and (fold[held_out] == -1).all()
        fold[held_out] = at
    assert (fold >= 0).all()
    return fold


@pytest.mark.parametrize("seed", range(12))
def test_the_forest_gives_the_clusters_of_brute_force_at_every_tau(seed):
    rng = np.random.default_rng(seed)
    vectors = bursts(rng, int(rng.choice([5, 300, 2500])))
    cosine, exempt = vectors @ vectors.T, None
    if seed % 2:
        family = rng.choice([-1, -1, -1, 0, 1, ABSENT], len(vectors)).astype(np.int32)
        a, b = np.arange(len(vectors)), nearest(vectors, 1).index[:, 0]
        exempt = Exempt(family, np.unique(pair_codes(a, b)))
        cosine[a, b] = cosine[b, a] = -1
        cosine[((family[:, None] == family) & (family >= 0)) | (family == ABSENT) | (family[:, None] == ABSENT)] = -1
    forest = search(vectors).forest(0.8, exempt)
    for tau in (0.8, 0.9, 0.95, 0.99):
        assert (components(len(vectors), *forest.above(tau)) == connected_components(cosine > tau)[1]).all()
    assert forest.count_above(1) == 0


@pytest.mark.parametrize("seed", range(10))
def test_no_similar_pair_and_no_group_crosses_folds(seed):
    rng = np.random.default_rng(seed)
    vectors, counts = bursts(rng, 500), rng.poisson(0.5, (500, 4))
    groups = np.where(rng.random(500) < 0.04, rng.integers(6, size=500), np.arange(500) + 9) if seed % 2 else None
    splitter = SaspKFold(3, "auto" if seed % 3 else 0.97, seed)
    fold = folds_of(splitter, vectors, counts, groups)
    linked = np.minimum(vectors @ vectors.T, 1) > splitter.tau_
    a, b = np.nonzero(linked | (groups[:, None] == groups) if seed % 2 else linked)
    assert (fold[a] == fold[b]).all()
    assert (fold == folds_of(splitter, vectors, counts, groups)).all()


def test_the_approximate_search_reports_its_true_recall():
    vectors = bursts(np.random.default_rng(0), 4000, 48)
    similarity = search(vectors, exact=False)
    clusters = components(len(vectors), *similarity.forest(0.8).above(0.9))
    a, b = np.nonzero(vectors @ vectors.T > 0.9)
    assert np.mean(clusters[a] == clusters[b]) >= 0.999
    assert similarity.cells.recall(0.9)[0] >= 0.99


@pytest.mark.parametrize("seed", range(20))
def test_assignment_is_near_the_optimum_and_never_under_the_floor(seed):
    rng = np.random.default_rng(seed)
    table = np.column_stack([rng.integers(1, 30, 7), rng.geometric(0.2, (7, 2)) ** 2]).astype(float)
    shares = np.array([[1 / 3] * 3, [0.7, 0.2, 0.1]][seed % 2])
    best = min(
        imbalance(np.eye(3)[list(folds)].T @ table, shares)
        for folds in itertools.product(range(3), repeat=7)
        if len(set(folds)) == 3
    )
    clusters = sparse.csr_array(table)
    assert imbalance_floor(clusters, shares)[0] <= best + 1e-9
    assert imbalance(np.eye(3)[assign(clusters, shares, seed)].T @ table, shares) <= best + 0.05
    for folds in (assign(clusters, shares, seed), as_in_paper(clusters, shares, seed), at_random(7, shares, seed)):
        assert set(folds) == {0, 1, 2}


def test_groups_are_paired_for_balance():
    fold = folds_of(SaspKFold(2, tau=1), np.eye(6), [1, 1, 0, 0, 2, 2], list("abbccd"))
    assert (fold == fold[0]).tolist() == [True, False, False, True, True, False]


def test_one_group_per_fold_and_no_fewer():
    groups = np.repeat(range(5), [9, 1, 1, 2, 3])
    assert len(set(zip(groups, folds_of(SaspKFold(5), np.eye(16), None, groups), strict=True))) == 5
    with pytest.raises(SaspError, match="4 groups cannot fill 5 folds"):
        folds_of(SaspKFold(5), np.eye(16), None, groups.clip(1))


def test_a_rare_class_is_spread_or_its_gaps_are_named():
    groups, labels = np.repeat(range(20), 3), np.array(["common"] * 60)
    labels[:15:3] = "rare"
    with warnings.catch_warnings(action="error"):
        assert sorted(folds_of(SaspKFold(5), np.eye(60), labels, groups)[labels == "rare"]) == [0, 1, 2, 3, 4]
    labels[6:] = "common"
    with pytest.warns(UserWarning, match=r"rare in folds \[\d, \d, \d\]"):
        folds_of(SaspKFold(5), np.eye(60), labels, groups)


def test_one_shared_scene_joins_two_videos():
    vectors, groups = np.eye(120), np.repeat(range(30), 4)
    vectors[4] = vectors[0] + 0.1 * vectors[4]
    splitter = SaspKFold(3)
    folds_of(splitter, vectors, None, groups)
    assert len(set(splitter.clusters_[:8])) == 1 and splitter.clusters_.max() == 28


def test_alike_group_means_neither_collapse_the_split_nor_raise_tau():
    rng = np.random.default_rng(0)
    vectors, splitter = rng.standard_normal((600, 64)) + 0.8, SaspKFold(3)
    fold = folds_of(splitter, vectors, None, np.repeat(range(6), 100))
    assert splitter.tau_ == 0.8 and np.bincount(fold).tolist() == [200] * 3


def test_it_works_inside_scikit_learn():
    rng = np.random.default_rng(0)
    X, y = np.repeat(rng.standard_normal((60, 80)), 3, axis=0), np.repeat(rng.integers(2, size=60), 3)
    leaky = cross_val_score(LogisticRegression(), X, y, cv=SaspKFold(tau=1)).mean()
    assert cross_val_score(LogisticRegression(), X, y, cv=SaspKFold()).mean() < 0.75 < leaky
    grouped = GridSearchCV(LogisticRegression(), {"C": [0.1, 1]}, cv=SaspKFold(tau=1))
    assert grouped.fit(X, y, groups=np.arange(180) // 3).best_score_ < 0.75
    with sklearn.config_context(enable_metadata_routing=True):
        assert grouped.fit(X, y, groups=np.arange(180) // 3).best_score_ < 0.75


@pytest.mark.parametrize("queries", [None, np.arange(0, 1500, 2)])
def test_tiles_on_many_threads_give_the_true_neighbours(monkeypatch, queries):
    monkeypatch.setattr("sasp_core.search.vectors.neighbours._TILE", 32)
    monkeypatch.setattr("sasp_core.search.vectors.neighbours._WIDE", 0.01)
    vectors, rows = bursts(np.random.default_rng(2), 1500), slice(None) if queries is None else queries
    true = -np.sort(-(vectors @ vectors.T - 3 * np.eye(len(vectors))))[rows, :8]
    assert nearest(vectors, 8, queries=queries).cosine[rows] == pytest.approx(true, abs=1e-5)
