"""The result of a comparison."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import combinations
from statistics import fmean
from typing import Any

from hardwon.evaluation.statistics import Delta, paired_delta
from hardwon.evaluation.suite import Outcome
from hardwon.evaluation.usage import Usage


@dataclass(frozen=True, slots=True)
class Report:
    suite: str
    actor: str
    seed: int
    tasks: Sequence[str]
    outcomes: Mapping[str, Sequence[Outcome]]  # by arm, in the order of the tasks
    preparation: Mapping[str, Usage] = field(default_factory=dict)  # spent once, before any task

    def delta(self, arm: str, against: str) -> Delta:
        return paired_delta(*([outcome.score for outcome in self.outcomes[a]] for a in (against, arm)))

    def errors(self) -> list[str]:
        return [
            f"{task} ({arm}): {outcome.error}"
            for arm, outcomes in self.outcomes.items()
            for task, outcome in zip(self.tasks, outcomes, strict=True)
            if outcome.error
        ]

    def to_json(self) -> dict[str, Any]:
        first, *others = self.outcomes
        return {
            "suite": self.suite,
            "actor": self.actor,
            "seed": self.seed,
            "arms": {arm: _summary(outcomes) for arm, outcomes in self.outcomes.items()},
            "preparation": {name: asdict(usage) for name, usage in self.preparation.items()},
            "deltas": {arm: asdict(self.delta(arm, first)) for arm in others},
            "pairs": [
                {"arm": arm, "against": against, **asdict(self.delta(arm, against))}
                for against, arm in combinations(self.outcomes, 2)
            ],
        }


def _summary(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    parts = dict.fromkeys(name for outcome in outcomes for name in outcome.parts)
    usage = asdict(sum((outcome.usage for outcome in outcomes), Usage()))
    return {
        "score": fmean(outcome.score for outcome in outcomes),
        "n": len(outcomes),
        "steps": fmean(outcome.steps for outcome in outcomes),
        "spoke": fmean(outcome.spoke for outcome in outcomes),
        "tokens": fmean(outcome.tokens for outcome in outcomes),
        "syntheses": fmean(outcome.syntheses for outcome in outcomes),
        **{name: None if total is None else total / len(outcomes) for name, total in usage.items()},
        "errors": sum(outcome.error is not None for outcome in outcomes),
        "parts": {name: fmean(o.parts[name] for o in outcomes if name in o.parts) for name in parts},
    }
