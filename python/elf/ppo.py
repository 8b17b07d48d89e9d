"""Proximal policy optimisation (Schulman et al., 2017). The games wait while it learns."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np
from torch import nn

from elf import actor_critic, actor_critic_config, training
from elf._native import Game
from elf.map_network import acts_on_cells, is_map
from elf.rollouts import Frames, advantages
from elf.training_config import BY_GAME


@dataclasses.dataclass(frozen=True)
class Config(actor_critic_config.Config):
    """Train an agent with PPO. The same command resumes a run."""

    POSITIVE = (*actor_critic_config.Config.POSITIVE, "epochs", "minibatch", "clip")

    epochs: int = BY_GAME
    """Passes over each batch."""
    minibatch: int = BY_GAME
    """Frames in each step of Adam."""
    clip: float = 0.2
    """An action's probability gains nothing from moving further than this share."""

    def defaults(self, game: Game) -> dict[str, Any]:
        epochs, minibatch = (2 if acts_on_cells(game) else 3, 1024) if is_map(game) else (4, 512)
        return super().defaults(game) | {"epochs": epochs, "minibatch": minibatch * self.scale}


def train(config: Config, network: nn.Module | None = None) -> training.Result:
    """Trains for `config.minutes`, and keeps the model file in `config.out` current."""
    return training.run(Learner(config, network))


class Learner(actor_critic.Learner):
    config: Config
    algorithm = "ppo"
    usual_rate = 0.002
    batch_size = None

    def update(self, frames: Frames) -> Iterator[dict[str, float]]:
        config = self.config
        gains, targets = advantages(frames, frames["value"], config.gamma, config.trace_decay)
        samples = Frames({key: frames[key][:-1] for key in (*self.keys, "_counted")})
        if (counted := gains[samples["_counted"]]).size > 1:
            gains = (gains - counted.mean()) / (counted.std() + 1e-8)
        samples.update(_advantage=gains, _target=targets)
        if not self.state_size:
            samples = samples.unchained()

        chance = np.random.default_rng(self.draw_seed("minibatches"))
        parts = samples.count_parts(config.minibatch)
        for _ in range(config.epochs):
            for columns in np.array_split(chance.permutation(samples.width), parts):
                yield self.descend(samples.take(columns), config.clip)
