"""What the interfaces to games share."""

import operator
from typing import Any, NoReturn

from elf._native import Error, Game


class _Closed:
    def __getattr__(self, name: str) -> NoReturn:
        raise Error("the environment is closed")


# Takes the place of an environment's games, which frees them.
CLOSED: Any = _Closed()


def for_one_player(game: Game | str, opponent: str | None) -> Game:
    """A game for several players is played against a script, by default `random`."""
    game = Game(game)
    return game.against(opponent or "random") if opponent or game.players > 1 else game


def checked_seed(seed: int) -> int:
    if not 0 <= operator.index(seed) < 2**64:
        raise Error(f"a seed must be from 0 to 2**64 - 1, not {seed}")
    return int(seed)
