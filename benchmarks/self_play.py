"""Evaluations/s of self-play, beside the rate of the same model alone."""

import dataclasses
import json
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import tyro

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
    start, calls = time.perf_counter(), 0
    while (seconds := time.perf_counter() - start) < 3:
        model(*inputs)
        calls += 1
    return calls * batch / seconds


def rate_in_self_play(options: Options, game: str, threads: int) -> float:
    command = [Path(sys.executable).with_name("elf"), "selfplay", game, "--model", options.model]
    command += ["--games", options.games * threads, "--simulations", options.simulations]
    command += ["--batch-size", options.batch, "--threads", threads, "--json"]
    run = subprocess.run([str(word) for word in command], capture_output=True, check=True)
    result = json.loads(run.stdout)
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
