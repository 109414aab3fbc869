import math

import numpy as np
import pytest

from sasp_core import SaspError
from sasp_core.dataset.labels import Boxes
from sasp_core.training.curriculum import MAX_WEIGHT, Schedule, draw_epoch, filled, reweighted
from sasp_core.training.groups import make_groups
from sasp_core.training.measures.calibration import best_threshold, calibration
from sasp_core.training.measures.detection import judge, scores
from sasp_core.training.measures.intervals import leak_effect, paired_difference


def test_equation_2():
    weights = [0.5 * math.exp(2 * 0.2), 0.3 * math.exp(2 * 0.5), 0.2 * math.exp(2 * 0.9)]
    updated = reweighted(np.array([0.5, 0.3, 0.2]), np.array([0.2, 0.5, 0.9]), 2, np.array([50, 30, 20]), 0.1)
    assert updated == pytest.approx([weight / sum(weights) for weight in weights])
    assert updated == pytest.approx([0.2692, 0.2943, 0.4366], abs=1e-4)


@pytest.mark.parametrize("seed", range(10))
def test_weights_stay_bounded_and_an_epoch_follows_them(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 200, 6)
    group, share = np.repeat(range(6), sizes), sizes / sizes.sum()
    assert sorted(draw_epoch(group, reweighted(share, rng.random(6), 0, sizes, 0.25), rng)) == list(range(len(group)))
    probability = reweighted(share, rng.random(6), rng.choice([1, 100]), sizes, 0.25)
    assert (
        probability.sum() == pytest.approx(1)
        and (probability / share).min() >= 0.2499
        and (probability / share).max() <= MAX_WEIGHT + 1e-6
    )
    drawn = draw_epoch(group, probability, rng)
    assert np.abs(np.bincount(group[drawn], minlength=6) - probability * len(group)).max() < 1 and len(drawn) == len(
        group
    )
    assert all(np.ptp(np.bincount(drawn, minlength=len(group))[group == at]) <= 1 for at in range(6))


def test_an_early_stop_enters_the_last_phase_with_its_decayed_rate():
    whole, cut_short = Schedule(20, 2), Schedule(20, 2, stopped_at=5)
    assert [whole.phase(epoch) for epoch in range(whole.end)] == [1] * 9 + [2] * 8 + [None] * 3
    assert [cut_short.phase(epoch) for epoch in range(cut_short.end)] == [1] * 5 + [None] * 3
    assert [cut_short.rate(epoch) for epoch in (5, 6, 7)] == [whole.rate(epoch) for epoch in (17, 18, 19)]


def test_small_groups_are_pooled_and_one_group_is_an_error():
    names, rows = np.array(["big"] * 20 + list("abcdefgh")), np.arange(28)
    groups = make_groups("groups", rows, names, rows // 24, np.eye(28, dtype=np.float32), 0)
    assert dict(zip(groups.names, groups.sizes, strict=True)) == {
        "big": 20,
        "small groups of domain 1": 4,
        "small groups of domain 2": 4,
    }
    with pytest.raises(SaspError, match="at least two groups"):
        make_groups("folds", rows, np.array(["train"] * 28), rows * 0, np.eye(28, dtype=np.float32), 0)
    assert filled([0.2, None, 0.6]).tolist() == pytest.approx([0.2, 0.4, 0.6])


def predictions(confidence, is_right):
    rows = np.arange(len(confidence), dtype=np.int32)
    truth = Boxes(rows, rows * 0, np.tile([0, 0, 0.4, 0.4], (len(rows), 1)), rows)
    return judge(
        rows, Boxes(rows, rows * 0, truth.xyxy + 0.5 * ~np.array(is_right)[:, None], rows), np.array(confidence), truth
    )


def test_square_roots_move_the_histogram_and_not_the_score():
    rng = np.random.default_rng(0)
    confidence = rng.uniform(0.1, 1, 4000)
    honest, bold = (
        predictions(values, is_right)
        for is_right in [rng.random(4000) < confidence]
        for values in (confidence, confidence**0.5)
    )
    assert scores(honest) == scores(bold)
    assert calibration(bold).confident_share > calibration(honest).confident_share + 0.2
    assert calibration(honest).error < 0.03 and calibration(bold).error > 0.14


def test_calibration_and_threshold_on_a_worked_example():
    found = predictions([0.95, 0.95, 0.55, 0.55, 0.15, 0.05], [True, True, True, False, False, False])
    assert calibration(found).error == pytest.approx((0.1 + 0.1 + 0.15) / 5)
    assert best_threshold(found) == pytest.approx((0.55, 0.6))


def test_intervals_are_withheld_or_inconclusive_when_they_must_be():
    assert paired_difference([0.9], [0.1]).in_points() == "+80.0, inconclusive"
    assert paired_difference([0.5, 0.6, 0.7], [0.4, 0.4, 0.4]).in_points() == "+20.0 (-4.8 to +44.8), inconclusive"
    assert paired_difference([0.59, 0.6, 0.61], [0.4, 0.4, 0.4]).is_conclusive
    found, rows = predictions([0.9] * 60, np.arange(60) < 40), np.arange(60)
    assert leak_effect(found, rows[:30], rows // 3).difference.is_conclusive
    assert leak_effect(found, rows[:30], rows // 5).difference.interval is None
