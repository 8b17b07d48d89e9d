"""The games of `elf train --ray local`, beside the plain run. Run it under scripts/offline."""

import dataclasses
import tempfile
from typing import Any

import tyro
from program import result_of
from timing import print_header, print_row


@dataclasses.dataclass(frozen=True)
class Options:
    """The two take turns, each from nothing, and their counts are summed."""

    game: tyro.conf.Positional[str] = "connect4"
    algo: str = "alphazero"
    minutes: float = 0.5
    rounds: int = 2


def train(options: Options, seed: int, *more: str) -> Any:
    with tempfile.TemporaryDirectory() as out:
        settings = f"--algo={options.algo}", f"--minutes={options.minutes}", f"--seed={seed}"
        return result_of("train", options.game, *settings, f"--out={out}", *more)


def main(options: Options) -> None:
    rounds = [
        (train(options, seed), train(options, seed, "--ray=local"))
        for seed in range(options.rounds)
    ]
    print_header("", "Plain", "`--ray local`", "Ratio")
    for key in ("seconds", "games", "steps"):
        plain, on_ray = (sum(run[key] for run in runs) for runs in zip(*rounds, strict=True))
        print_row([key, f"{plain:,.0f}", f"{on_ray:,.0f}", f"{on_ray / plain:.0%}"])


if __name__ == "__main__":
    main(tyro.cli(Options))
