"""What the interfaces ask of their arguments."""

import operator

from elf._native import Error, Game


def for_one_player(game: Game | str, opponent: str | None) -> Game:
    """A game for several players is played against a script, by default `random`."""
    game = Game(game)
    return game.against(opponent or "random") if opponent or game.players > 1 else game


def checked_seed(seed: int) -> int:
    if not 0 <= operator.index(seed) < 2**64:
        raise Error(f"a seed must be from 0 to 2**64 - 1, not {seed}")
    return int(seed)
