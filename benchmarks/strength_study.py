"""What limits AlphaZero's time to strength? Each run changes one thing, and plays the default."""

import dataclasses
import tempfile
import time
from pathlib import Path
from typing import Any

import tyro
from program import result_of
from timing import print_header, print_row

from elf import _native, alphazero, training
from elf.monitor import Monitor
from elf.self_play import Finished


@dataclasses.dataclass(frozen=True)
class Options:
    game: tyro.conf.Positional[str]
    minutes: float = 1.5
    """For each run, on all cores."""
    games: int = 2000
    """In each match."""
    simulations: int = 32
    """For each move of a match."""


class HalfTheGames(alphazero.Learner):
    _keeps = False

    def absorb(self, finished: Finished, monitor: Monitor) -> None:
        self._keeps = not self._keeps
        if self._keeps:
            super().absorb(finished, monitor)


class HalfTheSteps(alphazero.Learner):
    def step(self, replay: _native.ReplayBuffer, window: int) -> dict[str, float]:
        start = time.perf_counter()
        losses = super().step(replay, window)
        time.sleep(time.perf_counter() - start)
        return losses


def main(options: Options) -> None:
    usual = alphazero.Config(options.game, minutes=options.minutes, quiet=True)
    plain = alphazero.Learner
    variants: dict[str, tuple[type[alphazero.Learner], dict[str, Any]]] = {
        "None": (plain, {}),
        "Another seed": (plain, {"seed": 1}),
        "Half the games are dropped": (HalfTheGames, {"max_reuse": 2 * usual.max_reuse}),
        "The learner rests half the time": (HalfTheSteps, {}),
        "Half the simulations": (plain, {"simulations": usual.simulations // 2}),
        "Twice the simulations": (plain, {"simulations": 2 * usual.simulations}),
        "Twice the batch": (plain, {"batch_size": 2 * usual.batch_size}),
    }
    sizes = f"--games={options.games}", f"--simulations={options.simulations}"
    print_header("Change", "Games", "Steps", "Elo over the first")
    with tempfile.TemporaryDirectory() as folder:
        first = None
        for name, (learner, settings) in variants.items():
            config = dataclasses.replace(usual, out=Path(folder, name), **settings)
            result = training.run(learner(config, None))
            match = first and result_of("match", options.game, result.model, first, *sizes)
            first = first or result.model
            elo = f"{match['elo']:+.0f}" if match else ""
            print_row([name, f"{result.games:,}", f"{result.steps:,}", elo])


if __name__ == "__main__":
    main(tyro.cli(Options))
