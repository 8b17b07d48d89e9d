"""IMPALA (Espeholt et al., 2018). The games play on while it learns, and V-trace corrects for the
age of the policy that they played with."""

import dataclasses
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from elf import actor_critic, training
from elf.rollouts import Frames, Scores, advantages


@dataclasses.dataclass(frozen=True)
class Config(actor_critic.Config):
    """Train an agent with IMPALA. The same command resumes a run."""

    POSITIVE = (*actor_critic.Config.POSITIVE, "batch_size", "max_ratio")

    batch_size: int = 32
    """Runs of `horizon` steps in each step of Adam."""
    max_ratio: float = 1.0
    """V-trace's rho-bar: the most weight that an action gains for having become likelier."""


def train(config: Config, network: nn.Module | None = None) -> training.Result:
    """Trains for `config.minutes`, and keeps the model file in `config.out` current."""
    return training.run(Learner(config, network))


class Learner(actor_critic.Learner):
    config: Config
    algorithm = "impala"
    lockstep = False

    def rows_in_batch(self, players: int) -> int:
        return self.config.batch_size

    def update(self, frames: Frames) -> Iterator[dict[str, float]]:
        yield self.descend(frames, self._losses)

    def _losses(self, frames: Frames, scores: Scores) -> tuple[Tensor, Tensor]:
        config = self.config
        ratios = (scores.log_prob.detach() - frames.tensor("log_prob")).exp().numpy()
        values = scores.value.detach().numpy()
        # The last frames only lend their values, and do not count.
        gains, targets = (
            torch.from_numpy(np.concatenate([array, np.zeros_like(array[:1])]))
            for array in advantages(
                frames, values, config.gamma, config.trace_decay, ratios, config.max_ratio
            )
        )
        return -gains * scores.log_prob, targets
