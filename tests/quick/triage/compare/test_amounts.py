"""Comparing time and memory, on made-up samples."""

import random
from pathlib import Path

import pytest

from repromatrix.results.samples import StoredSample
from repromatrix.triage.compare.amounts import MIB, compare_memory, compare_time
from repromatrix.triage.compare.ratios import ratio_of

SPREAD = [0.99, 0.995, 1, 1.003, 1.005, 1.01]


def samples(*, seconds=1, host=0, gpu=0, spread=SPREAD, run="run", has_children=False):
    made = []
    for factor in spread:
        work = {
            "seconds": seconds * factor,
            "host_bytes": host * MIB * factor,
            "gpu_bytes": gpu * MIB,
            "has_children": has_children,
        }
        made.append(StoredSample(run, None, work, {}, {}, Path(str(random.random()))))
    return made


@pytest.mark.parametrize(("size", "rank"), [(5, 1), (6, 3), (10, 17), (20, 106)])
def test_the_interval_has_the_ranks_of_the_published_tables(size, rank):
    baseline = [1 + number / 1000 for number in range(size)]
    other = [2.0**number for number in range(size)]
    ratios = sorted(new / old for old in baseline for new in other)
    assert ratio_of(baseline, other).interval == (ratios[rank - 1], ratios[-rank])


@pytest.mark.parametrize(("seconds", "verdict"), [(1.05, "same"), (1.1, "unclear"), (1.5, "differs"), (0.5, "differs")])
def test_only_an_interval_beyond_the_margin_differs(seconds, verdict):
    judgement = compare_time(samples(), samples(seconds=seconds))
    assert judgement.verdict == verdict
    assert judgement.ratio == pytest.approx(seconds)


@pytest.mark.parametrize("spread", [[0.5, 0.6, 1, 1.1, 2, 3], [1, 1, 1]])
def test_noisy_or_few_samples_cannot_tell(spread):
    judgement = compare_time(samples(spread=spread), samples(seconds=1.5, spread=spread))
    assert judgement.verdict == "unclear"
    assert judgement.detail.startswith("cannot tell")


def test_a_trifle_is_close_whatever_its_ratio():
    assert compare_time(samples(seconds=1e-5), samples(seconds=9e-5)).verdict == "close"
    assert compare_memory(samples(host=2), samples(host=6)).verdict == "close"


def test_times_from_two_runs_are_not_compared_but_memory_is():
    here, there = samples(host=100), samples(seconds=9, host=300, run="other")
    assert compare_time(here, there).ratio is None
    assert compare_memory(here, there).verdict == "differs"


@pytest.mark.parametrize(
    ("host", "gpu", "verdict", "ratio"), [(100, 50, "same", 1), (100, 100, "differs", 2), (300, 50, "differs", 3)]
)
def test_on_a_gpu_either_memory_can_differ(host, gpu, verdict, ratio):
    judgement = compare_memory(samples(host=100, gpu=50), samples(host=host, gpu=gpu))
    assert (judgement.verdict, round(judgement.ratio)) == (verdict, ratio)


def test_memory_is_never_the_same_while_child_processes_go_uncounted():
    assert compare_memory(samples(), samples(has_children=True)).verdict == "unclear"
