"""How well a policy plays."""

import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from elf._games import for_one_player
from elf._native import Game
from elf.context import Channel, Context

if TYPE_CHECKING:
    from elf.model import Model


def evaluate(
    game: Game | str,
    model: "Model",
    episodes: int = 100,
    *,
    greedy: bool = True,
    opponent: str | None = None,
    seed: int = 0,
    threads: int = 0,
    keep_going: Callable[[], bool] = lambda: True,
) -> NDArray[np.float32]:
    """The return of each of `episodes` fresh episodes, or NaN if `keep_going` cut it short.

    In a game for several players, the script `opponent` plays the others; by default `random`.
    """
    keys = ["game", "episode_return", "terminated", "truncated"]
    channels = {"actor": Channel(64, model=model, greedy=greedy), "frames": Channel(16384, keys)}
    game = for_one_player(game, opponent)
    context = Context(
        game, episodes, channels, episodes=1, seed=seed, threads=threads, tensors="numpy"
    )
    with context:
        returns = np.full(episodes, np.nan, np.float32)
        while not context.done and keep_going():
            if (batch := context.next(0.1)) is not None:
                ended = batch["terminated"] | batch["truncated"]
                returns[batch["game"][ended]] = batch["episode_return"][ended]
                batch.reply()
    return returns


class Judge:
    """Decides whether a policy has reached a mean return, in at most a fifth of the time."""

    EPISODES = 100

    def __init__(self, game: Game, opponent: str | None, goal: float) -> None:
        self._game = game
        self._opponent = opponent
        self._goal = goal
        self._next_time = -math.inf
        self.mean_return: float | None = None
        self.satisfied = False

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._next_time

    def consider(self, model: "Model", **settings: Any) -> bool:
        """Plays fresh episodes, and returns whether it has a new verdict."""
        start = time.monotonic()
        returns = evaluate(self._game, model, self.EPISODES, opponent=self._opponent, **settings)
        self._next_time = start + 5 * (time.monotonic() - start)
        if np.isnan(returns).any():
            return False
        self.mean_return = float(returns.mean(dtype=float))
        # With a margin of two standard errors, since the first to pass would be a lucky one.
        margin = 2 * float(returns.std(dtype=float)) / self.EPISODES**0.5
        self.satisfied = self.mean_return - margin >= self._goal
        return True
