"""How long a new game takes to build, and Connect Four as a plug-in beside the built-in one."""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import median

from program import ELF, output, result_of
from timing import print_header, print_row

SOURCE = Path(__file__).parent.parent / "games/connect4/connect4.cc"
WORK = {
    "Perft nodes": (["perft", "9"], "nodes"),
    "Simulations": (
        ["selfplay", "--model=uniform", "--simulations=800", "--games=150", "--threads=1"],
        "simulations",
    ),
    "Steps": (["bench", "--threads=1", "--seconds=0.3"], "steps_per_second"),
}


def build(folder: Path) -> None:
    output("cmake", "-S", folder, "-B", folder / "build")
    output("cmake", "--build", folder / "build")


def rate(game: str, plugin: Path, words: list[str], key: str) -> float:
    result = result_of(words[0], game, *words[1:], "--plugin", plugin)
    return float(result[key] / result.get("seconds", 1))


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "four")
        output(ELF, "new-game", folder)
        start = time.monotonic()
        build(folder)
        print(f"Tic-tac-toe configures and builds in {time.monotonic() - start:.1f} s.")
        (folder / "four.cc").write_text(SOURCE.read_text().replace('"connect4"', '"four"'))
        build(folder)
        print_header("Millions a second", "Built in", "Plug-in")
        for name, work in WORK.items():
            pairs = [
                [rate(game, folder / "build/four.so", *work) for game in ("connect4", "four")]
                for _ in range(9)
            ]
            own, other = (median(rates) / 1e6 for rates in zip(*pairs, strict=True))
            print_row([name, f"{own:.3g}", f"{other:.3g} ({median(b / a for a, b in pairs):.0%})"])


if __name__ == "__main__":
    main()
