"""AlphaZero's games on one machine."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from elf import _native
from elf.model import Model
from elf.rollouts import Array
from elf.supply import Weights

OUTBOX_BYTES = 32 << 20  # The games pause when this much waits for the learner.


@dataclasses.dataclass(frozen=True)
class Finished:
    """Some games, and how the machine has fared since the ones before."""

    positions: dict[str, Array]
    seeds: list[int]  # One for each game.
    first_player_return: float  # Summed over the games.
    evaluations: int
    resign_below: float | None

    @property
    def totals(self) -> _native.Totals:
        count = len(self.positions["value"])
        return _native.Totals(count, len(self.seeds), self.first_player_return)


class SelfPlay:
    """`search`, `options` and `resignation` are the arguments of their classes in `_native`."""

    backlog = 1

    def __init__(
        self,
        model: Model,
        threads: int,
        seed: int,
        *,
        game: str,
        search: Mapping[str, Any],
        options: Mapping[str, Any],
        resignation: tuple[float, float] | None,
        search_value_share: float,
    ) -> None:
        variant = _native.Game(game).for_training()
        self._model = model
        self._evaluations = 0
        self._resignation = _native.Resignation(*resignation) if resignation else None
        self._outbox = _native.Outbox(variant, search_value_share, OUTBOX_BYTES)
        self._run = _native.SelfPlay(
            variant,
            model.native,
            self._outbox,
            _native.SearchOptions(**search),
            _native.SelfPlayOptions(seed=seed, resignation=self._resignation, **options),
            _native.RunOptions(threads=threads),
        )

    def set_weights(self, weights: Weights) -> None:
        self._run.set_model(self._model.with_weights(weights["actor"]).native)

    def take(self, seconds: float, most: int) -> list[Finished]:
        """All that have finished when the time is up, as one result."""
        positions, seeds, first_player_return = self._outbox.take(seconds)
        self._run.wait(0)  # Raises any error from the games.
        if not seeds:
            return []
        earlier, self._evaluations = self._evaluations, self._run.evaluations
        threshold = max(self._resignation.threshold, -1) if self._resignation else None
        evaluations = self._evaluations - earlier
        return [Finished(positions, seeds, first_player_return, evaluations, threshold)]

    def close(self) -> None:
        self._outbox.close()
        self._run.stop()
