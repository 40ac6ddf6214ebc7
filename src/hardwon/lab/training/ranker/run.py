"""One training run: encode, fit both stages, and compare with the untrained ranker on held-out runs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from statistics import fmean

from hardwon.errors import MissingExtraError
from hardwon.lab.evaluation.encodings import Encoders
from hardwon.lab.evaluation.statistics import Delta, paired_delta
from hardwon.lab.training.ranker.problems import Case, Encoder, rewards
from hardwon.lab.training.ranker.settings import Settings
from hardwon.lab.training.ranker.sources import Source
from hardwon.lab.training.ranker.start import starting_weights
from hardwon.memories.history.recall.weights import Weights
from hardwon.text.progress import Progress, quiet


@dataclass(frozen=True, slots=True)
class Validation:
    n: int
    untrained: float
    trained: float
    delta: Delta


def require_torch() -> None:
    if find_spec("torch") is None:
        raise MissingExtraError.needed_for("Training a ranker", "torch")


def train(
    source: Source, encoders: Encoders, settings: Settings, progress: Progress = quiet
) -> tuple[Weights, list[Case]]:
    """The trained weights, and the cases that were held out."""
    encoder, cases = Encoder(encoders), []
    with progress("Encoding", len(source.train) + len(source.validation)) as advance:
        for run in (*source.train, *source.validation):
            cases.append(encoder.case(run))
            advance(1)
    cases, held_out = cases[: len(source.train)], cases[len(source.train) :]
    rewarded = settings.updates and any(case.problems for case in cases)
    starts = (replace(settings, seed=seed) for seed in settings.seeds[: None if rewarded else 1])
    fitted = [fit(starting_weights(each, encoder), cases, each, progress) for each in starts]
    return best(fitted, cases, settings.k), held_out


def best(fitted: Sequence[Weights], cases: Sequence[Case], k: int) -> Weights:
    """By the reward on the cases that trained them, so that validation stays a fair test."""
    return fitted[0] if len(fitted) == 1 else max(fitted, key=lambda weights: sum(rewards(weights, cases, k)))


def fit(weights: Weights, cases: Sequence[Case], settings: Settings, progress: Progress = quiet) -> Weights:
    from hardwon.lab.training.ranker import fitting  # torch takes seconds to load

    with progress("Building graphs", len(cases)) as advance:
        for case in cases:
            case.skeleton(weights.shape)
            advance(1)
    with progress("Stage 1: edges", settings.edge_updates) as advance:
        weights = fitting.fit_edges(weights, cases, settings, lambda loss: advance(1))
    if settings.updates and (posed := [case for case in cases if case.problems]):
        with progress("Stage 2: reward", settings.updates) as advance:
            weights = fitting.fit_policy(weights, posed, settings, lambda reward: advance(1))
    return weights


def validate(weights: Weights, cases: Sequence[Case], k: int) -> Validation | None:
    if not (after := rewards(weights, cases, k)):
        return None
    before = rewards(Weights.untrained(), list(map(as_untrained, cases)), k)
    return Validation(len(after), fmean(before), fmean(after), paired_delta(before, after))


def as_untrained(case: Case) -> Case:
    """The untrained ranker embeds no signals."""
    if not any("signals" in step.vectors for step in case.steps):
        return case
    steps = [replace(s, vectors={m: v for m, v in s.vectors.items() if m != "signals"}) for s in case.steps]
    return Case(steps, case.problems, case.task)
