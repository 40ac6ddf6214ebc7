import random

import pytest
from scipy import stats

from hardwon.evaluation.statistics import paired_delta


@pytest.mark.parametrize(
    ("n", "off", "on"), [(12, 0.3, 0.3), (16, 0.1, 0.95), (134, 0.85, 0.97), (50, 0.5, 0.4)]
)
def test_the_interval_covers_the_true_difference(n, off, on):
    rng = random.Random(0)
    covered = 0
    for _ in range(2000):
        delta = paired_delta(*([float(rng.random() < p) for _ in range(n)] for p in (off, on)))
        covered += delta.low <= on - off <= delta.high
    assert covered / 2000 >= 0.93


def test_on_many_tasks_it_agrees_with_the_paired_t_interval():
    rng = random.Random(1)
    off = [rng.random() for _ in range(2000)]
    on = [min(1.0, score + rng.random() * 0.5) if rng.random() < 0.7 else 0.0 for score in off]
    expected = stats.ttest_rel(on, off).confidence_interval()
    delta = paired_delta(off, on)
    assert (delta.low, delta.high) == pytest.approx((expected.low, expected.high), abs=5e-4)


def test_two_tasks_that_agree_prove_nothing():
    delta = paired_delta([0, 0], [1, 1])
    assert (delta.mean, delta.better, delta.worse) == (1, 2, 0)
    assert delta.low < 0
