"""What a trainer needs from its surroundings: a clock, Ctrl-C, live progress and logs."""

import contextlib
import math
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from tensorboard.compat.proto.event_pb2 import Event, SessionLog  # type: ignore[import-untyped]
from tensorboard.summary.writer.record_writer import RecordWriter  # type: ignore[import-untyped]

from elf._native import Error


class Every:
    """A call returns True at most once in each period."""

    def __init__(self, seconds: float, *, at_first: bool = False) -> None:
        self._period = seconds
        self._last = -math.inf if at_first else time.monotonic()

    def __call__(self) -> bool:
        due = time.monotonic() - self._last >= self._period
        if due:
            self._last = time.monotonic()
        return due


class Log:
    """A new TensorBoard file in `folder`, for a run that goes on from `step`.

    TensorBoard's own writer has a thread, which on a full disk dies with a traceback.
    """

    def __init__(self, folder: Path, step: int) -> None:
        folder.mkdir(exist_ok=True)
        self._path = folder / f"events.out.tfevents.{time.time_ns()}"
        self._write(Event(file_version="brain.Event:2"))
        if step:  # Later steps are about to be taken again, and this hides their old logs.
            self._write(Event(step=step + 1, session_log={"status": SessionLog.START}))

    def add(self, step: int, figures: Mapping[str, float]) -> None:
        values = [{"tag": name, "simple_value": value} for name, value in figures.items()]
        self._write(Event(step=step, summary={"value": values}))

    def _write(self, event: Event) -> None:
        event.wall_time = time.time()
        try:
            with self._path.open("ab") as file:
                RecordWriter(file).write(event.SerializeToString())
        except OSError as error:
            raise Error(f"cannot write {self._path}: {error.strerror}") from None


class Monitor:
    """Times a `with` block of training, and reports on it to stderr and TensorBoard.

    Inside the block, SIGINT and SIGTERM only end `running`, so that the trainer stops between two
    steps and saves. A second signal acts as usual. Without `log_path` it keeps no logs.
    """

    def __init__(self, seconds: float, log_path: Path | None, step: int, *, quiet: bool) -> None:
        self.interruption: int | None = None
        self._budget = seconds
        self._console = Console(stderr=True, quiet=quiet, highlight=False, soft_wrap=True)
        self._progress = Progress(
            BarColumn(bar_width=10),
            TextColumn("{task.description}"),
            console=self._console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
        )
        self._task = self._progress.add_task("", total=1)
        self._log = Log(log_path, step) if log_path else None
        self._values: defaultdict[str, list[float]] = defaultdict(list)
        self._line_due = Every(10, at_first=True)
        self._exits = contextlib.ExitStack()
        self._signals = contextlib.ExitStack()
        self._start = time.monotonic()

    def __enter__(self) -> Self:
        if self._console.is_terminal and not self._console.quiet:
            self._exits.enter_context(self._progress)
        if threading.current_thread() is threading.main_thread():
            self._exits.enter_context(self._signals)
            for number in (signal.SIGINT, signal.SIGTERM):
                previous = signal.signal(number, self._interrupt)
                self._signals.callback(signal.signal, number, previous)
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    def _interrupt(self, number: int, _: object) -> None:
        self.interruption = number
        self._signals.close()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._start

    @property
    def share_done(self) -> float:
        return min(self.seconds / self._budget, 1) if self._budget else 1

    @property
    def running(self) -> bool:
        return self.interruption is None and self.share_done < 1

    def record(self, values: Mapping[str, float]) -> None:
        """Each value is averaged until the next report."""
        for name, value in values.items():
            self._values[name].append(value)

    def report(self, step: int, status: str) -> None:
        means = {name: fmean(values) for name, values in self._values.items()}
        self._values.clear()
        if self._log:
            self._log.add(step, means)
        losses = [f"{name[5:]} {mean:.3f}" for name, mean in means.items() if name[:5] == "loss/"]
        line = f"{self.seconds:.0f}/{self._budget:.0f} s: {status}"
        if losses:
            line += f"; loss: {', '.join(losses)}"
        if self._console.is_terminal:
            self._progress.update(
                self._task, completed=self.share_done, description=line, refresh=True
            )
        elif self._line_due():
            self._console.print(line, markup=False)
