"""What a worker and a learner send each other, and their rates. Run it under scripts/offline."""

import contextlib
import itertools
import time
from collections.abc import Iterator
from typing import Any

import ray
from timing import print_header, print_row

from elf import alphazero, impala, supply, training
from elf.cluster import connection, worker
from elf.monitor import Monitor

SECONDS = 10  # Of CPU time, for each side.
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


def for_a_while() -> Iterator[None]:
    start = time.process_time()
    while time.process_time() - start < SECONDS:
        yield


def measure(learner: alphazero.Learner | impala.Learner) -> list[str]:
    with contextlib.closing(learner.starter()(learner.current_model(), 1, 0)) as games:
        answers: list[list[Any]] = [
            games.take(worker.PERIOD, BATCHES_IN_AN_ANSWER) for _ in for_a_while()
        ]
    results = list(itertools.chain(*answers))
    if isinstance(learner, alphazero.Learner):
        finished = sum(len(result.seeds) for result in results)
        positions = sum(result.totals.positions for result in results)
    else:
        ends = [(f["terminated"] | f["truncated"])[1:] & (f["player"][1:] == 0) for f in results]
        finished, positions = sum(e.sum() for e in ends), sum(e.size for e in ends)
    sent = sum(map(stored_bytes, answers))

    learner._supply = Recording(results)
    with Monitor(1e6, None, 0, quiet=True) as monitor, training.torch_threads(1):
        for _ in for_a_while():
            learner.advance(monitor)
    learnt = learner.samples if isinstance(learner, alphazero.Learner) else learner.steps
    update = stored_bytes(worker.Update.of(0, learner.playing_weights()))
    figures = sent / finished, sent / positions, update, positions / SECONDS, learnt / SECONDS
    return [learner.config.game, learner.algorithm, *(f"{figure:,.0f}" for figure in figures)]


def main() -> None:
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
