"""Does sparsity pay in this game? Trains networks of equal arithmetic for equal times."""

import dataclasses
import json
import os
import queue
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import tyro
from program import ELF, output
from solved_positions import SETS, mistakes
from timing import print_header, print_row

import elf
from elf.board_networks import is_board

BASELINE = "narrow dense"


@dataclasses.dataclass(frozen=True)
class Options:
    """A game that can be searched is judged by matches, and any other by its mean return."""

    game: tyro.conf.Positional[str]
    out: Path = Path("runs/sparsity")
    """The runs are kept here, and a finished one is not made again."""
    minutes: float = 5
    seeds: int = 3
    width: int = 32
    """Of the narrow network. The wide ones are twice that, with a quarter of their blocks."""
    cores: int = 1
    """For each run. As many runs go side by side as there are cores for."""
    games: int = 1000
    """In each match, or episodes for a mean return."""
    simulations: int = 32
    """For each move of a match."""
    positions: Path | None = None
    """A folder of solved Connect Four positions, for a column of mistakes."""
    plugin: tuple[str, ...] = ()


class Study:
    def __init__(self, options: Options) -> None:
        self.options = options
        for plugin in options.plugin:
            elf.load_plugin(plugin)
        self.game = elf.Game(options.game)
        width = "--channels" if self.game.searchable else "--hidden"
        narrow, wide = f"{width}={options.width}", f"{width}={2 * options.width}"
        self.variants = {
            BASELINE: [narrow],
            "wide, fixed at 25%": [wide, "--density=0.25"],
            "wide, pruned to 25%": [wide, "--prune-to=0.25"],
        }
        if self.game.searchable and is_board(self.game):
            self.variants["narrow dense, edge bias"] = [narrow, "--edge-bias"]
        cpus = sorted(os.sched_getaffinity(0))
        self.jobs = max(len(cpus) // options.cores, 1)
        self._free: queue.Queue[list[int]] = queue.Queue()
        for job in range(self.jobs):
            self._free.put(cpus[job * options.cores : (job + 1) * options.cores])

    def command(self, name: str, *words: object) -> Any:
        """Runs the program on cores that nothing else of the study uses."""
        plugins = [f"--plugin={plugin}" for plugin in self.options.plugin]
        command = [ELF, name, self.options.game, *words, *plugins, "--json"]
        cpus = self._free.get()
        try:
            return json.loads(output("taskset", "--cpu-list", ",".join(map(str, cpus)), *command))
        finally:
            self._free.put(cpus)

    def train(self, variant: str, seed: int) -> dict[str, Any]:
        words = [*self.variants[variant], f"--seed={seed}", f"--minutes={self.options.minutes}"]
        name = "".join([self.game.name, *words, f"--cores={self.options.cores}"])
        # An unfinished run would resume, and so get more time than the others.
        summary, folder = self.options.out / f"{name}.json", self.options.out / name
        if not summary.exists():
            if folder.exists():
                raise SystemExit(f"{folder} holds an unfinished run; remove it")
            summary.write_text(
                json.dumps(self.command("train", *words, "--quiet", "--out", folder))
            )
        result: dict[str, Any] = json.loads(summary.read_text())
        return result

    def strength(self, model: str, baseline: str) -> float:
        options = self.options
        if not self.game.searchable:
            return float(elf.evaluate(self.game, elf.load(model), options.games).mean())
        if model == baseline:
            return 0
        sizes = f"--games={options.games}", f"--simulations={options.simulations}"
        return float(self.command("match", model, baseline, *sizes)["elo"])


def spread(values: list[float], form: str) -> str:
    """The mean, and its standard error over the seeds."""
    error = stdev(values) / len(values) ** 0.5 if len(values) > 1 else 0
    return f"{fmean(values):{form}}" + (f" ± {error:{form.lstrip('+')}}" if error else "")


def main(options: Options) -> None:
    study, seeds = Study(options), range(options.seeds)
    options.out.mkdir(parents=True, exist_ok=True)
    keys = [(variant, seed) for seed in seeds for variant in study.variants]
    with ThreadPoolExecutor(study.jobs) as pool:
        runs = dict(zip(keys, pool.map(lambda key: study.train(*key), keys), strict=True))
        pairs = [
            (runs[variant, seed]["model"], runs[BASELINE, seed]["model"]) for variant, seed in keys
        ]
        strengths = dict(
            zip(keys, pool.map(lambda pair: study.strength(*pair), pairs), strict=True)
        )

    measure, form = (f"Elo over {BASELINE}", "+.0f") if study.game.searchable else ("Return", ".2f")
    print_header("Network", "Games", "Steps", measure, *["Mistakes, %"] * bool(options.positions))
    for variant in study.variants:
        own = [runs[variant, seed] for seed in seeds]
        cells = [f"{fmean(run[key] for run in own):,.0f}" for key in ("games", "steps")]
        cells.append(spread([strengths[variant, seed] for seed in seeds], form))
        if folder := options.positions:
            shares = [
                fmean(mistakes(folder / f"{name}.txt", run["model"]) for name in SETS)
                for run in own
            ]
            cells.append(spread(shares, ".1f"))
        print_row([variant, *cells])


if __name__ == "__main__":
    main(tyro.cli(Options))
