"""The share of mistakes that `elf analyze` makes on solved Connect Four positions."""

import dataclasses
import json
import subprocess
import sys
from pathlib import Path
from statistics import fmean

import tyro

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
    program = str(Path(sys.executable).with_name("elf"))
    command = [program, "analyze", "connect4", "--model", model]
    command += ["--simulations", str(simulations), *more_arguments]
    rows = [
        line.split() for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()
    ]
    positions = "\n".join(moves for moves, _, _ in rows)
    output = subprocess.run(command, input=positions, stdout=subprocess.PIPE, text=True, check=True)
    answers = [json.loads(line)["move"] for line in output.stdout.splitlines()]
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
