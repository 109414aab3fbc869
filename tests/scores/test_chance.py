"""Seeded simulations: slices that chance must not give, those that it must not hide, and intervals that cover."""

import numpy as np
import pytest
from scipy import sparse

from sasp_core.scores.chance import Errors, excesses
from sasp_core.scores.outcomes import Outcomes

ROWS, RUNS = np.arange(600), 60
ONES = np.ones(len(ROWS), int)


def share_listed(sets_and_errors):
    """Of the runs, in which any set is beyond chance. Each may cut across clusters."""
    rng, listed = np.random.default_rng(0), 0
    for _ in range(RUNS):
        sets, errors = sets_and_errors(rng)
        everything = np.ones(len(errors.error), bool)
        listed += (excesses(sparse.csr_array(sets * 1.0), errors, everything, 0.03, np.ones(len(sets), bool)) > 1).any()
    return listed / RUNS


def test_errors_that_go_together_in_clusters_give_no_slice_by_chance():
    """Here every cluster is wholly right or wrong, and one class is far harder, which fools a test of single images."""

    def made(rng):
        cluster, stratum = np.repeat(np.arange(80), rng.integers(1, 20, 80)), rng.integers(2, size=80)
        error = (rng.random(80) < np.where(stratum, 0.5, 0.05))[cluster] * 1.0
        sets = rng.random((100, 80)) < rng.random((100, 1)) * np.where(stratum, 0.6, 0.1)
        return sets[:, cluster], Errors(error, stratum[cluster], cluster, np.ones(len(cluster), int))

    assert share_listed(made) <= 0.1


def test_images_with_few_boxes_give_no_slice_by_chance():
    """Every box is missed alike, but the share that is missed swings widely where there are few."""

    def made(rng):
        boxes = np.where(ROWS < 120, rng.integers(1, 5, len(ROWS)), 50)
        return np.arange(30)[:, None] == ROWS // 20, Errors(rng.binomial(boxes, 0.2) / boxes, 0 * ROWS, ROWS, boxes)

    assert share_listed(made) <= 0.1


@pytest.mark.parametrize("rate", [0.1, 0.5, 1])
def test_classes_without_errors_give_no_slice_by_chance(rate):
    def made(rng):
        stratum = rng.integers(3, size=len(ROWS))
        sets = rng.random((100, len(ROWS))) < rng.random((100, 1)) * np.where(stratum, 0.1, 0.5)
        return sets, Errors(1.0 * (rng.random(len(ROWS)) < rate * (stratum == 0)), stratum, ROWS, ONES)

    assert share_listed(made) <= 0.1


@pytest.mark.parametrize(("inside", "outside", "is_hard"), [(0.6, 0.1, True), (0.2, 0.2, False), (0.02, 0.02, False)])
def test_a_column_that_varies_within_each_patient_is_found_if_it_is_hard(inside, outside, is_hard):
    def made(rng):
        view = rng.integers(5, size=len(ROWS))
        sets, error = np.arange(5)[:, None] == view, rng.random(len(ROWS)) < np.where(view == 0, inside, outside)
        return np.vstack([sets, ~sets]), Errors(1.0 * error, 0 * ROWS, ROWS // 25, ONES)

    assert share_listed(made) >= 0.9 if is_hard else share_listed(made) <= 0.1


def test_a_hard_view_within_a_few_patients_is_found_among_many_single_images():
    def made(rng):
        rows = np.arange(6000)
        is_view = (rows < 500) & (rows % 5 == 0)
        error = rng.random(len(rows)) < np.where(is_view, 0.45, np.where(rows < 500, 0.02, 0.3))
        return is_view[None], Errors(1.0 * error, 0 * rows, np.where(rows < 500, rows // 25, rows), 1 + 0 * rows)

    assert share_listed(made) >= 0.9


@pytest.mark.parametrize(
    ("size", "count", "truth", "draw"),
    [
        (1, 50, 0.02, lambda rng, cluster: rng.random(len(cluster)) < 0.02),
        (20, 5, 0.2, lambda rng, cluster: rng.random(len(cluster)) < rng.beta(0.8, 3.2, 5)[cluster]),
        (20, 25, 0.2, lambda rng, cluster: rng.random(len(cluster)) < rng.beta(0.8, 3.2, 25)[cluster]),
        (1, 60, np.exp(0.5), lambda rng, cluster: rng.lognormal(size=len(cluster))),
        (10, 12, -3, lambda rng, cluster: rng.normal(-3, 1, 12)[cluster] + rng.normal(size=len(cluster))),
    ],
    ids=["rare errors", "five patients", "many patients", "a long tail", "a negative loss"],
)
def test_an_interval_covers_the_truth_nine_times_in_ten_at_least(size, count, truth, draw):
    rng, rows, covered = np.random.default_rng(0), np.arange(size * count), []
    for _ in range(600):
        low, high = Outcomes(rows, 1.0 * draw(rng, rows // size), "Mean loss").estimate(rows, rows // size).interval
        covered.append(low <= truth <= high)
    assert np.mean(covered) >= 0.9


def test_an_interval_is_as_narrow_as_the_binomial_one_where_images_are_independent():
    low, high = Outcomes(ROWS, 1.0 * (ROWS % 5 == 0), "Mean loss").estimate(ROWS, ROWS).interval
    assert high - low == pytest.approx(2 * 1.96 * np.sqrt(0.2 * 0.8 / len(ROWS)), rel=0.12)
