"""A run's strength against its own past, and the gate that new weights may have to pass."""

import copy
import time

from torch import Tensor, nn

from elf import _native
from elf._native import Game
from elf.model import Model

GAMES = 64
SIMULATIONS = 8
OPENING_MOVES = 4
SHARE_OF_TIME = 0.04
LEAST_PAUSE = 20  # Seconds.


class Ladder:
    """From time to time, the newest weights play the champion in the background.

    They become the champion if they score `gate` or more. The first champion is rated 0.
    """

    def __init__(
        self, game: Game, network: nn.Module, search: _native.SearchOptions, gate: float
    ) -> None:
        self._game, self._network, self._search, self._gate = game, network, search, gate
        self.champion = self._challenger = self._weights()
        self.champion_elo = 0.0
        self.elo: float | None = None  # Of the last challenger.
        self._match: _native.Match | None = None
        self._start = time.monotonic()
        self._next_start = self._start + LEAST_PAUSE

    def _weights(self) -> dict[str, Tensor]:
        return copy.deepcopy(self._network.state_dict())

    def advance(self, model: Model, seed: int) -> bool:
        """Starts or ends a match if it is time to, and returns whether `elo` is new."""
        now = time.monotonic()
        if self._match is None and now >= self._next_start:
            self._challenger, self._start = self._weights(), now
            first, second = (
                model.with_weights(w).native for w in (self._challenger, self.champion)
            )
            options = _native.MatchOptions(
                games=GAMES, simulations=SIMULATIONS, opening_moves=OPENING_MOVES, seed=seed
            )
            run = _native.RunOptions(threads=1)
            self._match = _native.Match(self._game, first, second, self._search, options, run)
        if self._match is None or not self._match.wait(0):
            return False
        self.elo = self.champion_elo + self._match.elo
        if self._match.score >= self._gate:
            self.champion, self.champion_elo = self._challenger, self.elo
        self._match = None
        self._next_start = now + max((now - self._start) / SHARE_OF_TIME, LEAST_PAUSE)
        return True

    def stop(self) -> None:
        if self._match is not None:
            self._match.stop()
            self._match = None
