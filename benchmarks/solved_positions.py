"""The share of mistakes that `elf analyze` makes on solved Connect Four positions."""

import dataclasses
import json
from pathlib import Path
from statistics import fmean

import tyro
from program import ELF, output

SETS = ("middle-medium", "begin-medium", "begin-hard")


@dataclasses.dataclass(frozen=True)
class Options:
    """A line of a set is `MOVES OUTCOME COLUMNS`. A move outside COLUMNS is a mistake."""

    model: tyro.conf.Positional[str]
    folder: tyro.conf.Positional[Path]
    sets: tuple[str, ...] = SETS
    simulations: int = 600


def mistakes(path: Path, model: str, simulations: int = 600, *more_arguments: str) -> float:
    """In per cent."""
    command = [ELF, "analyze", "connect4", "--model", model, "--simulations", simulations]
    rows = [
        line.split() for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()
    ]
    positions = "\n".join(moves for moves, _, _ in rows)
    lines = output(*command, *more_arguments, stdin=positions).splitlines()
    answers = [json.loads(line)["move"] for line in lines]
    return 100 * fmean(move not in good for move, (_, _, good) in zip(answers, rows, strict=True))


def main(options: Options, more_arguments: list[str]) -> None:
    shares = {
        name: mistakes(
            options.folder / f"{name}.txt", options.model, options.simulations, *more_arguments
        )
        for name in options.sets
    }
    shares["mean"] = fmean(shares.values())
    print(", ".join(f"{name} {share:.2f}%" for name, share in shares.items()))


if __name__ == "__main__":
    main(*tyro.cli(Options, return_unknown_args=True))
