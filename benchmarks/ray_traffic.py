"""What a worker and a learner send each other, and their rates. Run it under scripts/offline."""

import contextlib
import itertools
import time
from typing import Any

import ray
from timing import print_header, print_row

from elf import _native, alphazero, impala, ladder, supply, training
from elf.cluster import connection, worker
from elf.monitor import Monitor
from elf.self_play import Finished

SECONDS = 5  # Of CPU time, for each side.
BATCHES_IN_AN_ANSWER = 8


class Recording(supply.Supply[Any]):
    """Gives the same results again and again, whenever the learner would wait."""

    def __init__(self, results: list[Any]) -> None:
        self._results = itertools.cycle(results)

    def collect(self, seconds: float, most: int) -> list[Any]:
        return [next(self._results)] if seconds else []


def stored_bytes(value: object) -> int:
    reference = ray.put(value)
    return int(ray.experimental.get_local_object_locations([reference])[reference]["object_size"])


def count(results: list[Any]) -> tuple[int, int]:
    """The finished games, and the positions."""
    games = positions = 0
    for result in results:
        if isinstance(result, Finished):
            games, positions = games + result.totals.games, positions + result.totals.positions
        else:
            ends = (result["terminated"] | result["truncated"])[1:] & (result["player"][1:] == 0)
            games, positions = games + ends.sum(), positions + ends.size
    return games, positions


def play(games: supply.Games[Any], least_games: int) -> tuple[list[list[Any]], float]:
    """A worker's answers, and the CPU time that they took."""
    answers, finished, start = [], 0, time.process_time()
    while (seconds := time.process_time() - start) < SECONDS or finished < least_games:
        answers.append(games.take(worker.PERIOD, BATCHES_IN_AN_ANSWER))
        finished += count(answers[-1])[0]
    return answers, seconds


def measure(learner: alphazero.Learner | impala.Learner) -> list[str]:
    with contextlib.closing(learner.starter()(learner.current_model(), 1, 0)) as games:
        play(games, 64)  # The games in progress hold work that no answer shows yet.
        answers, seconds = play(games, 128)
    results = list(itertools.chain(*answers))
    finished, positions = count(results)
    sent = sum(map(stored_bytes, answers))

    learner._supply = Recording(results)
    with Monitor(1e6, None, 0, quiet=True) as monitor, training.torch_threads(1):
        start = time.process_time()
        while time.process_time() - start < SECONDS:
            learner.advance(monitor)
    learnt = learner.samples if isinstance(learner, alphazero.Learner) else learner.steps
    update = stored_bytes(worker.Update.of(0, learner.playing_weights()))
    figures = sent / finished, sent / positions, update, positions / seconds, learnt / SECONDS
    return [learner.config.game, learner.algorithm, *(f"{figure:,.0f}" for figure in figures)]


def main() -> None:
    ladder.LEAST_PAUSE = 10**6  # A rating match would count as learning.
    _native.keep_freed_memory()  # As in a run.
    print_header(
        "Game",
        "Algorithm",
        "Bytes a game",
        "Bytes a position",
        "Bytes a weight update",
        "Positions/s played",
        "Positions/s learnt",
    )
    with connection.connect("local", 0):
        for game in ("connect4", "go:size=9"):
            print_row(measure(alphazero.Learner(alphazero.Config(game), None)))
        for game in ("cartpole", "minirts"):
            print_row(measure(impala.Learner(impala.Config(game), None)))


if __name__ == "__main__":
    main()
