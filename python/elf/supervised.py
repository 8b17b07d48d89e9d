"""Learning Go from a folder of SGF records, which stream through a buffer that mixes them."""

import contextlib
import dataclasses
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from torch import nn

from elf import _native, positions, run_folder, training
from elf._native import Error
from elf.monitor import Monitor

WINDOW_CELLS = 25_000_000  # The default window holds about this many points, or 0.6 GB.


@dataclasses.dataclass(frozen=True)
class Config(positions.Config):
    """Learn the moves and results of recorded games. The same command resumes a run."""

    records: Path | None = None
    """A folder of .sgf files, at any depth."""
    window: int = 0
    """Batches come from this many of the positions last read. 0 means about 0.6 GB of them."""


def train(config: Config, network: nn.Module | None = None) -> training.Result:
    """Trains for `config.minutes`. `network` is as for `elf.alphazero.train`.

    Files that cannot be used are named on stderr and left out.
    """
    return training.run(Learner(config, network))


class Learner(positions.Learner):
    config: Config
    algorithm = "supervised"

    def __init__(self, config: Config, network: nn.Module | None) -> None:
        if config.records is None:
            raise Error("supervised learning needs --records, a folder of SGF files")
        self._stream = _native.SgfStream(_native.Game(config.game), config.records, config.seed)
        super().__init__(config, network)
        self.targets = []  # A record does not say which stones were dead.
        self._window = config.window or WINDOW_CELLS // self.game.moves
        self._replay = _native.ReplayBuffer(self.game, self._window)
        self._earlier_games = 0
        self._wanted = 0  # Positions that must have been read before the next step.

    @contextlib.contextmanager
    def playing(self, threads: int) -> Iterator[None]:
        # A batch from a handful of games would teach their results by heart.
        while self._replay.totals().positions < min(self._window, 8 * self.config.batch_size):
            self.feed()
        self._wanted = self._window // 4
        with training.torch_threads(threads):
            yield

    def feed(self) -> None:
        if (complaint := self._stream.feed(self._replay)) and self.team.leads:
            print("elf: left out", os.fsdecode(complaint), file=sys.stderr)

    def advance(self, monitor: Monitor) -> None:
        if is_short := self._replay.totals().positions < self._wanted:
            self.feed()
        if self.team.any(is_short):
            return
        monitor.record(self.step(self._replay, self._window))
        self._wanted += self.config.batch_size

    @property
    def games(self) -> int:
        return self._earlier_games + self._replay.totals().games

    def status(self, monitor: Monitor) -> str:
        passes = self._stream.files_read / self._stream.files
        monitor.record({"games/read": self.games, "games/passes": passes})
        return f"{self.games:,} games in {passes:.2f} passes, {self.steps:,} steps"

    def result(self, seconds: float, model: Path) -> training.Result:
        return training.Result(seconds, self.steps, self.games, None, model)

    def checkpoint(self) -> run_folder.Checkpoint:
        checkpoint = super().checkpoint()
        checkpoint.counters |= {"games": self.games, "files_read": self._stream.files_read}
        return checkpoint

    def restore(self, checkpoint: run_folder.Checkpoint) -> None:
        super().restore(checkpoint)
        self._earlier_games = checkpoint.counters["games"]
        self._stream.skip(checkpoint.counters["files_read"])
