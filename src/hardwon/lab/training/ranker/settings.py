"""How a ranker is trained."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    start: Literal["untrained", "paper"] = "untrained"  # the weights, and the shape of the graph
    k: int = 10
    seed: int = 0
    starts: int = 1  # trainings, of which the best is kept
    edge_updates: int = 100
    edge_rate: float = 0.03
    edge_doubt: float = 0.1  # stage 1 aims this far short of 0 and 1, which leaves stage 2 room to explore
    updates: int = 200
    rounds: int = 2  # times that the graphs are linked again, with the edge model as it then is
    rate: float = 0.05  # any faster, and a few hundred questions can leave a ranker below the default
    batch: int = 32  # problems in an update
    draws: int = 32  # of the top k, for each of them
    # "task" sets a draw against the others for its problem, and "moving" against all earlier ones.
    baseline: Literal["task", "moving"] = "task"
    # How the reward reaches a drawn edge: "through" the ranking that it changed, or by its own "likelihood".
    edge_gradient: Literal["through", "likelihood"] = "through"
    edge_loss: float = 0.0  # the weight, in stage 2, of stage 1's loss
    decay_prior: float = 0.0  # and of the squared distance of the decay rates from their start
    frozen: tuple[str, ...] = ()  # beginnings of the names of arrays that stage 2 leaves alone

    @property
    def seeds(self) -> range:
        """One for each start."""
        return range(self.seed, self.seed + 1000 * self.starts, 1000)


PRESETS = {
    "default": Settings(),
    "paper": Settings(
        start="paper",
        edge_updates=50_000,
        edge_rate=1e-4,
        edge_doubt=0.0,
        updates=50_000,
        rounds=50,
        rate=1e-5,
        draws=1,
        baseline="moving",
        edge_gradient="likelihood",
        edge_loss=0.1,
        decay_prior=0.05,
    ),
}
