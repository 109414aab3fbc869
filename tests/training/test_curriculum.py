import math

import numpy as np
import pytest

from sasp_core import SaspError
from sasp_core.codes import Code
from sasp_core.dataset.labels import Boxes
from sasp_core.scores.measures.calibration import best_threshold, calibration
from sasp_core.scores.measures.detection import judge, scores
from sasp_core.scores.measures.intervals import leak_effect, paired_difference
from sasp_core.settings import TrainOptions
from sasp_core.training.curriculum import Schedule, draw_epoch
from sasp_core.training.groups import make_groups
from sasp_core.training.reweighting import Difficulties, reweighted


def measured(values, sizes, error=0.0):
    return Difficulties(np.array(values, float), np.full(len(sizes), error), np.array(sizes) / sum(sizes))


def test_equation_2():
    weights = [0.5 * math.exp(2 * 0.2), 0.3 * math.exp(2 * 0.5), 0.2 * math.exp(2 * 0.9)]
    updated = reweighted(np.array([0.5, 0.3, 0.2]), measured([0.2, 0.5, 0.9], [50, 30, 20]), TrainOptions(eta=2))
    assert updated == pytest.approx([weight / sum(weights) for weight in weights])
    assert updated == pytest.approx([0.2692, 0.2943, 0.4366], abs=1e-4)


def test_equation_2_can_go_unbounded():
    found, options = measured([0, 1], [99, 1]), TrainOptions(eta=9, floor=0, cap=10**6)
    assert reweighted(found.share, found, options)[1] == pytest.approx(math.exp(9) / (99 + math.exp(9)))


@pytest.mark.parametrize("values", [(0.01, 0.01, 0.04), (0.2, 0.2, 0.7), (0.8, 0.8, 0.95)])
def test_a_rare_hard_group_gets_real_weight_whatever_the_spread(values):
    found = measured(values, [500, 470, 30], 0.003)
    assert reweighted(found.share, found, TrainOptions())[2] > 5 * 0.03
    assert found.verdict("abc", TrainOptions()).data["group"] == "c"


def test_equal_groups_are_left_alone_and_it_is_said():
    rng, sizes = np.random.default_rng(0), [400, 300, 200, 70, 30]
    draws = [measured(rng.normal(0.4, 0.04, 5), sizes, 0.04) for _ in range(200)]
    weights = np.array([reweighted(one.share, one, TrainOptions()) / one.share for one in draws])
    assert (weights == 1).all(axis=1).mean() > 0.93
    assert "will change nothing here" in str(measured([0.3, 0.31], [9, 9]).verdict("ab", TrainOptions()))
    assert measured([0.99, 1], [9, 9], 0.02).verdict("ab", TrainOptions()).code is Code.GROUPS_UNLEARNT
    assert measured([0.2, np.nan, 0.6], [5, 9, 5]).filled.tolist() == pytest.approx([0.2, 0.4, 0.6])


@pytest.mark.parametrize("seed", range(10))
def test_weights_stay_bounded_and_an_epoch_follows_them(seed):
    rng = np.random.default_rng(seed)
    sizes, options = rng.integers(1, 200, 6), TrainOptions(eta=["auto", 1, 100][seed % 3])
    group, found = rng.permutation(np.repeat(range(6), sizes)), measured(rng.random(6), sizes)
    plain = draw_epoch(group * 0, np.ones(1), seed, 3)
    assert sorted(plain) == list(range(len(group))) and (draw_epoch(group, found.share, seed, 3) == plain).all()
    probability, (floor, cap) = reweighted(found.share, found, options), options.bounds
    weights = probability / found.share
    assert probability.sum() == pytest.approx(1) and floor - 1e-6 <= weights.min() < weights.max() <= cap + 1e-6
    drawn = draw_epoch(group, probability, seed, 3)
    assert np.abs(np.bincount(group[drawn], minlength=6) - probability * len(group)).max() < 1
    assert all(np.ptp(np.bincount(drawn, minlength=len(group))[group == at]) <= 1 for at in range(6))
    assert (drawn != plain).mean() == pytest.approx(np.abs(probability - found.share).sum() / 2, abs=6 / len(group))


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


def test_a_small_group_is_not_far_from_the_rest_by_chance_alone():
    names, rows = np.array(["a"] * 600 + ["b"] * 370 + ["c"] * 30), np.arange(1000)
    for shift, differs in ((0, False), (1, True)):
        vectors = np.random.default_rng(0).normal(1, 1, (1000, 64)) + shift * np.outer(names == "c", [1, -1] * 32)
        groups = make_groups("groups", rows, names, rows * 0, vectors / np.linalg.norm(vectors, axis=1)[:, None], 0)
        found = Difficulties(np.array(groups.proxy), np.array(groups.proxy_error), groups.sizes / 1000)
        assert found.real_gaps.any() == differs


def predictions(confidence, is_right):
    rows = np.arange(len(confidence), dtype=np.int32)
    truth = Boxes.plain(rows, rows * 0, np.tile([0, 0, 0.4, 0.4], (len(rows), 1)))
    return judge(
        rows, Boxes.plain(rows, rows * 0, truth.xyxy + 0.5 * ~np.array(is_right)[:, None]), np.array(confidence), truth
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
