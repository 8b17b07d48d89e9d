"""IMPALA (Espeholt et al., 2018). The games play on while it learns, and V-trace corrects for the
age of the policy that they played with."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np
from torch import nn

from elf import actor_critic, actor_critic_config, training
from elf._native import Game
from elf.rollouts import Array, Frames, advantages
from elf.training_config import BY_GAME


@dataclasses.dataclass(frozen=True)
class Config(actor_critic_config.Config):
    """Train an agent with IMPALA. The same command resumes a run."""

    POSITIVE = (*actor_critic_config.Config.POSITIVE, "batch_size", "max_ratio")
    ON_RAY = True

    entropy_weight: float = 0.01
    """Of the bonus for an undecided policy."""
    batch_size: int = BY_GAME
    """Runs of `horizon` steps in each step of Adam."""
    max_ratio: float = 1.0
    """V-trace's rho-bar: the most weight that an action gains for having become likelier."""

    def defaults(self, game: Game) -> dict[str, Any]:
        return super().defaults(game) | {"batch_size": 32 * self.scale}


def train(config: Config, network: nn.Module | None = None) -> training.Result:
    """Trains for `config.minutes`, and keeps the model file in `config.out` current."""
    return training.run(Learner(config, network))


class Learner(actor_critic.Learner):
    config: Config
    algorithm = "impala"
    usual_rate = 0.001  # Much more, and the games' policy is too far behind.

    @property
    def batch_size(self) -> int:
        return self.config.batch_size

    def update(self, frames: Frames) -> Iterator[dict[str, float]]:
        yield self.descend(frames)

    def complete(self, frames: Frames, policy: Array, value: Array) -> None:
        config, shape = self.config, frames["step"].shape
        log_prob = self.distribution.log_probs(frames, policy).reshape(shape)
        ratios = np.exp(np.minimum(log_prob - frames["log_prob"], 20))
        estimates = advantages(
            frames, value.reshape(shape), config.gamma, config.trace_decay, ratios, config.max_ratio
        )
        # The last frames only lend their values. The advantages hold the ratios already.
        gains, targets = (np.concatenate([array, array[:1]]) for array in estimates)
        frames.update(_advantage=gains, _target=targets, log_prob=log_prob)
