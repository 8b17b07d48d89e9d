"""Evaluations/s of self-play, beside the rate of the same model alone."""

import dataclasses
from pathlib import Path
from statistics import median

import tyro
from program import result_of
from timing import median_seconds

import elf


@dataclasses.dataclass(frozen=True)
class Options:
    """Takes turns at each measurement, and prints the medians. Cache hits are not counted."""

    model: tyro.conf.Positional[Path]
    games: int = 400
    """For each thread."""
    simulations: int = 64
    batch: int = 64
    rounds: int = 3


def rate_alone(model: elf.Model, game: str, batch: int) -> float:
    inputs = elf.Game(game).observe([""] * batch).values()
    return batch / median_seconds([lambda: model(*inputs)], rounds=1, spell=3)[0]


def rate_in_self_play(options: Options, game: str, threads: int) -> float:
    words = ["selfplay", game, "--model", options.model, "--games", options.games * threads]
    words += ["--simulations", options.simulations, "--batch-size", options.batch]
    result = result_of(*words, "--threads", threads)
    return float(result["evaluations"] / result["seconds"])


def main(options: Options) -> None:
    model = elf.load(options.model, threads=1)
    game = model.game or "connect4"
    rounds = [
        (
            rate_alone(model, game, options.batch),
            *(rate_in_self_play(options, game, n) for n in (1, 2)),
        )
        for _ in range(options.rounds)
    ]
    alone, one, two = map(median, zip(*rounds, strict=True))
    print(f"model alone, 1 thread: {alone:,.0f}")
    print(f"self-play, 1 thread:   {one:,.0f} ({one / alone:.0%} of that)")
    print(f"self-play, 2 threads:  {two:,.0f} ({two / one:.2f}× one)")


if __name__ == "__main__":
    main(tyro.cli(Options))
