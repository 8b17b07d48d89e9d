"""Fits sparse and dense networks to the positions of one run, and plays them at equal time."""

import contextlib
import dataclasses
import functools
import itertools
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from threading import Lock
from typing import Any

import torch
import tyro
from program import result_of
from timing import median_seconds, print_header, print_row

import elf
from elf import alphazero, run_folder, training
from elf.monitor import Monitor


@dataclasses.dataclass(frozen=True)
class Options:
    """Each network gets the same steps, on the newest positions that the run has kept."""

    game: tyro.conf.Positional[str]
    run: tyro.conf.Positional[Path]
    """The folder of an AlphaZero run."""
    out: Path = Path("runs/refit")
    steps: int = 4000
    width: int = 48
    """Of the narrow network. The wide ones are twice that, with a quarter of their blocks."""
    games: int = 400
    simulations: int = 64
    """For the first player of a match. The second gets as many as it runs in the same time."""


class Refit(alphazero.Learner):
    """Learns from another run's positions, and plays no games."""

    def __init__(self, config: alphazero.Config, options: Options, turn: Lock) -> None:
        super().__init__(config, None)
        self._all_steps = options.steps
        # A run's folder admits one process at a time.
        with turn, run_folder.RunFolder(options.run, self.algorithm, self.game.name) as folder:
            if not (checkpoint := folder.load()):
                raise SystemExit(f"{options.run} holds no run")
        self.restore_positions(checkpoint)

    def playing(self, threads: int) -> contextlib.AbstractContextManager[None]:  # type: ignore[override]
        return training.torch_threads(threads)

    def share_done(self, monitor: Monitor) -> float:
        return self.steps / self._all_steps

    def advance(self, monitor: Monitor) -> None:
        monitor.record(self.step(self.replay, self.window()))
        self.finished = self.steps >= self._all_steps

    def status(self, monitor: Monitor) -> str:
        return f"{self.steps:,} steps"

    def checkpoint(self) -> run_folder.Checkpoint:
        return run_folder.Checkpoint({}, {}, {})  # A fit is never resumed.


def fit(options: Options, name: str, settings: dict[str, Any], turn: Lock) -> Path:
    out = options.out / name.replace(" ", "-")
    if not (finished := out.with_suffix(".done")).exists():
        if out.exists():
            raise SystemExit(f"{out} holds an unfinished fit; remove it")
        config = alphazero.Config(options.game, minutes=1e4, out=out, threads=1, **settings)
        training.run(Refit(config, options, turn))
        finished.touch()
    return out / "model.safetensors"


def main(options: Options) -> None:
    variants: dict[str, dict[str, Any]] = {
        "wide pruned": {"channels": 2 * options.width, "prune_to": 0.25},
        "wide sparse": {"channels": 2 * options.width, "density": 0.25},
        "narrow dense": {"channels": options.width},
    }
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(2, context) as pool:
        turn = manager.Lock()
        fits = {
            name: pool.submit(fit, options, name, each, turn) for name, each in variants.items()
        }
        paths = {name: future.result() for name, future in fits.items()}

    batch = [torch.from_numpy(x) for x in elf.Game(options.game).observe([""] * 8).values()]
    models = [elf.load(path, threads=1) for path in paths.values()]
    times = median_seconds([functools.partial(model, *batch) for model in models], 101)
    seconds = dict(zip(paths, times, strict=True))
    print_header("Player", "Opponent", "Simulations", "Score", "Elo (95% interval)")
    for second, first in itertools.combinations(reversed(paths), 2):
        other = round(options.simulations * seconds[first] / seconds[second])
        words = ["match", options.game, paths[first], paths[second], f"--games={options.games}"]
        words += [f"--simulations={options.simulations}", f"--opponent-simulations={other}"]
        result = result_of(*words)
        elo = "{elo:+.0f} ({elo_low:+.0f} to {elo_high:+.0f})".format(**result)
        print_row(
            [first, second, f"{options.simulations} to {other}", f"{result['score']:.1%}", elo]
        )


if __name__ == "__main__":
    main(tyro.cli(Options))
