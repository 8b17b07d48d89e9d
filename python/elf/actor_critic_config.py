"""The settings that PPO and IMPALA share, and the default network that follows from them."""

import dataclasses
from typing import Any, ClassVar

from torch import nn

from elf import training_config
from elf._native import Game
from elf.map_network import FactsNetwork, MapNetwork, acts_on_cells, is_map
from elf.networks import Memory, PolicyNetwork
from elf.training_config import BY_GAME


@dataclasses.dataclass(frozen=True)
class Config(training_config.Config):
    POSITIVE: ClassVar[tuple[str, ...]] = (
        "num_games",
        "horizon",
        "hidden",
        "layers",
        "until_steps",
        "learning_rate",
        "max_gradient",
        "pool_size",
        "pool_interval",
    )
    SHARES = (*training_config.Config.SHARES, "gamma", "trace_decay", "opening_decay")
    NETWORK = (
        *training_config.Config.NETWORK,
        "hidden",
        "convolutions",
        "layers",
        "recurrent",
        "memory",
    )

    until_return: float | None = None
    """Stop once the greedy policy's mean over 100 fresh episodes is clearly this or more."""
    until_steps: int | None = None
    """Stop once the run has this many steps. The cooldown then follows steps too."""

    hidden: int | None = None
    """The width of the default network: 64, 128 in a real-time game, or 256 for images."""
    convolutions: int = BY_GAME
    """Its convolutions over the map of a real-time game."""
    layers: int | None = None
    """Its hidden layers: 2, or 1 after the convolutions for images."""
    recurrent: bool = False
    """Give it a memory."""
    memory: Memory = "gru"
    """The kind of that memory."""

    opponent: str | None = None
    """With several players: `self`, `pool` for past versions, `random`, or a script of the game.

    The default is the first script in a real-time game, and otherwise `self`.
    """
    opening: float = BY_GAME
    """Against a script, that script also plays our side for up to so many first ticks or steps."""
    opening_decay: float = 0.99
    """Each game's opening shrinks by this factor with each episode."""
    pool_size: int = 20
    """The most past versions kept."""
    pool_interval: int = 50
    """Batches between two past versions."""

    num_games: int = BY_GAME
    """How many run side by side."""
    horizon: int = 32
    """Steps of each game in a batch."""
    gamma: float = BY_GAME
    """The discount for each step."""
    trace_decay: float = 0.95
    """Lambda: how far an advantage looks ahead before it trusts the value."""
    learning_rate: float | None = None
    """Adam's. The default is 0.002 for PPO and 0.001 for IMPALA, and less for a large network."""
    value_weight: float = 0.5
    """Of the value loss, beside the policy loss."""
    entropy_weight: float = BY_GAME
    """Of the bonus for an undecided policy."""
    max_gradient: float = 0.5
    """A longer gradient is cut to this length."""

    @property
    def scale(self) -> int:
        """The factor on the default number of games, and on the default size of a batch."""
        return 8 if self.learns_on_gpu else 1

    def defaults(self, game: Game) -> dict[str, Any]:
        usual = {"num_games": 64, "gamma": 0.99, "entropy_weight": 0.003, "opening": 0}
        if is_map(game):
            usual |= {"num_games": 256, "gamma": 0.995, "entropy_weight": 0.01}
        own: dict[str, dict[str, Any]] = {
            "minirts": {"convolutions": 0, "opening": 500},
            "capture_the_flag": {"convolutions": 0},
            "tower_defense": {"num_games": 64, "entropy_weight": 0.003},
        }
        settings = {"convolutions": 2} | usual | own.get(game.name.partition(":")[0], {})
        settings["num_games"] *= self.scale
        return settings


def default_network(config: Config, game: Game) -> nn.Module:
    if is_map(game) and not config.recurrent and config.layers is None:
        hidden = config.hidden or 128
        if config.convolutions or acts_on_cells(game):
            return MapNetwork(game, hidden, config.density, config.convolutions)
        return FactsNetwork(game, hidden, config.density)
    sizes = config.hidden, config.layers, config.hidden_density
    return PolicyNetwork(game, *sizes, recurrent=config.recurrent, memory=config.memory)
