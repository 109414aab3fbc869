"""CDRO in a user's own loop."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch

from benchmarks.cdro_digits import accuracies
from sasp_core import CdroSampler, SaspError

GROUPS = np.array(["day"] * 600 + ["dusk"] * 370 + ["night"] * 30)
HARD_NIGHTS = {"day": 0.1, "dusk": 0.1, "night": 0.6}


def orders(sampler, difficulty, epochs=range(20)):
    found = []
    for epoch in epochs:
        sampler.set_epoch(epoch)
        found.append(list(sampler))
        sampler.update(difficulty() if callable(difficulty) else difficulty)
    return found


def test_arms_are_paired_until_the_first_reweighting_and_in_the_last_phase():
    sampler = CdroSampler(GROUPS, epochs=20, seed=3)
    plain, weighted = orders(CdroSampler([0] * 1000, epochs=20, seed=3, eta=0), {0: 0.5}), orders(sampler, HARD_NIGHTS)
    assert [a == b for a, b in zip(plain, weighted, strict=True)] == [True] * 3 + [False] * 14 + [True] * 3
    assert all(sorted(order) == list(range(1000)) for order in plain) and plain[0] != plain[1]
    assert (GROUPS[weighted[16]] == "night").sum() == 515 and "night has 60%" in sampler.verdict
    assert orders(CdroSampler(GROUPS, epochs=20, seed=3, eta=0), HARD_NIGHTS) == plain


@pytest.mark.parametrize("noise", [0, 0.01, 0.08])
def test_noise_moves_next_to_nothing(noise):
    rng, moved = np.random.default_rng(0), []
    for seed in range(20):
        sampler = CdroSampler(GROUPS, epochs=20, seed=seed)
        orders(sampler, lambda: {name: rng.normal(0.5, noise) for name in HARD_NIGHTS}, range(17))
        moved.append(abs(sampler.probabilities["day"] - 0.6))
    assert np.median(moved) == 0 and np.mean(moved) < 0.03


@pytest.mark.parametrize("stop", [2, 5, 11])
def test_a_saved_state_resumes_exactly(stop):
    rng = np.random.default_rng(0)
    reports = [{"day": rng.uniform(0.1, 0.2), "night": rng.uniform(0.2, 0.5)} for _ in range(20)]
    whole = orders(CdroSampler(GROUPS, epochs=20), iter(reports).__next__)
    first, second, source = CdroSampler(GROUPS, epochs=20), CdroSampler(GROUPS, epochs=20), iter(reports).__next__
    begun = orders(first, source, range(stop))
    second.load_state_dict(json.loads(json.dumps(first.state_dict(), allow_nan=False)))
    assert begun + orders(second, source, range(stop, 20)) == whole
    with pytest.raises(SaspError, match="other groups"):
        CdroSampler(GROUPS[1:], epochs=20).load_state_dict(first.state_dict())


_RANK = """
import json, sys, torch
from sasp_core import CdroSampler
rank = int(sys.argv[1])
torch.distributed.init_process_group("gloo", store=torch.distributed.FileStore(sys.argv[2], 2), rank=rank, world_size=2)
sampler = CdroSampler(torch.arange(1001) < 30, epochs=20)
if rank == 0:
    sampler.update({True: 0.6, False: 0.1})
sampler.set_epoch(5)
print(json.dumps(list(sampler)))
torch.distributed.barrier()
"""


def test_ranks_share_one_epoch_even_if_only_one_reports(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    commands = [[sys.executable, "-c", _RANK, str(rank), tmp_path / "store"] for rank in (0, 1)]
    ranks = [subprocess.Popen(command, stdout=subprocess.PIPE) for command in commands]
    shards = [json.loads(rank.communicate(timeout=120)[0].splitlines()[-1]) for rank in ranks]
    alone = CdroSampler([at < 30 for at in range(1001)], epochs=20)
    alone.update({True: 0.6, False: 0.1})
    alone.set_epoch(5)
    assert np.ravel(shards, "F")[:1001].tolist() == list(alone) and sum(at < 30 for at in alone) > 150


def test_groups_may_be_reported_one_by_one_and_a_label_may_be_missing():
    sampler = CdroSampler([*GROUPS[:970], *[np.nan, None, pd.NA] * 10], epochs=20)
    for group, value in (("day", 0.1), ("dusk", 0.1), (float("nan"), 0.6)):
        sampler.update({group: value})
    sampler.set_epoch(3)
    assert sampler.probabilities[None] > 0.3
    sampler.set_epoch(0)
    with pytest.warns(match="no difficulties"):
        sampler.set_epoch(19)


def test_mistakes_are_named():
    sampler = CdroSampler(torch.tensor([0, 0, 1]), epochs=20)
    sampler.update({torch.tensor(1): torch.tensor(0.5), np.int64(0): float("nan")})
    for difficulty, message in (({2: 0.5}, "No item is in the group 2"), ({0: 35}, "from 0 to 1, not 35")):
        with pytest.raises(SaspError, match=message):
            sampler.update(difficulty)
    with pytest.warns(match="Call set_epoch"):
        list(sampler)
    for groups, options in (([], {}), ([[1]], {}), ([1], {"rank": 2, "num_replicas": 2}), ([1], {"eta": -1})):
        with pytest.raises(SaspError):
            CdroSampler(groups, epochs=20, **options)


def test_a_real_network_gains_on_its_hard_group():
    (plain, rest), (hard, kept) = (
        np.mean([accuracies(seed, "val", eta=eta) for seed in range(3)], 0) for eta in (0, "auto")
    )
    assert hard > plain + 0.05 and kept > rest - 0.02
