"""Paired differences between two arms."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True, slots=True)
class Delta:
    mean: float
    low: float
    high: float
    better: int  # tasks
    worse: int


def paired_delta(baseline: Sequence[float], other: Sequence[float]) -> Delta:
    """The mean of `other - baseline` over tasks with scores from 0 to 1, and its 95% interval.

    This is Agresti and Min's interval for matched pairs: half a pair is added for each of the four ways in
    which two runs can win or lose. Without them, a few tasks that all agree would give it no width at all.
    """
    differences = [b - a for a, b in zip(baseline, other, strict=True)]
    n = len(differences) + 2
    centre = math.fsum(differences) / n
    variance = (math.fsum(d * d for d in differences) + 1) / n - centre**2
    margin = _Z * math.sqrt(variance / n)
    return Delta(
        mean=fmean(differences),
        low=max(-1.0, centre - margin),
        high=min(1.0, centre + margin),
        better=sum(d > 0 for d in differences),
        worse=sum(d < 0 for d in differences),
    )
