"""What the trainers share: their common settings, their saved state and the loop of a run."""

import abc
import contextlib
import dataclasses
import math
import random
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import torch
import tyro
from torch import Tensor, nn

from elf import _native, pruner, run_folder
from elf._native import Error, Game
from elf.model import Model, compile
from elf.monitor import Every, Monitor
from elf.nn import BlockSparseLayer

SAVING_SHARE = 0.02


class _ByGame(int):
    def __repr__(self) -> str:
        return "by game"


BY_GAME = _ByGame()  # The default of a setting whose value comes from `Config.defaults`.


@dataclasses.dataclass(frozen=True)
class Config:
    # No number may be negative. These may not be 0 either, and those may not exceed 1.
    POSITIVE: ClassVar[tuple[str, ...]] = ()
    SHARES: ClassVar[tuple[str, ...]] = ("density", "prune_to")

    game: Annotated[tyro.conf.Positional[str], tyro.conf.arg(metavar="GAME")]
    """NAME or NAME:key=value,...; see `elf games`."""
    minutes: float = 10
    """How long this call trains."""
    out: Path | None = None
    """The folder of the run. The default is runs/GAME."""
    seed: int = 0
    """The source of the first weights, the games' chance and the batches."""
    threads: int = 0
    """Shared between games and learning. 0 means every CPU that the process may use."""
    device: Literal["cpu"] = "cpu"
    """Where the network runs."""
    quiet: bool = False
    """Show no progress."""
    save_seconds: float = 30
    """The time between saves. A large checkpoint skips some, to take at most 2% of the time."""
    cooldown: float = 0.6
    """The learning rates fall to zero over this last share of the call."""
    density: float = 1.0
    """The share of weight blocks that the default network has between its hidden layers."""
    prune_to: float | None = None
    """Prune the block-sparse layers to this density, gradually, in the first half of the call."""

    @property
    def hidden_density(self) -> float | None:
        """None where plain dense layers will do."""
        return None if self.density == 1 and self.prune_to is None else self.density

    def defaults(self, game: Game) -> dict[str, Any]:
        return {}

    def __post_init__(self) -> None:
        if unset := [name for name, value in vars(self).items() if isinstance(value, _ByGame)]:
            defaults = self.defaults(Game(self.game))
            vars(self).update({name: defaults[name] for name in unset})
        for name, value in vars(self).items():
            if not isinstance(value, int | float):
                continue
            if name in self.POSITIVE and not value > 0:
                raise Error(f"{name} must be positive, not {value}")
            least = -(2**31) if name == "until_return" else 0
            most = 1 if name in self.SHARES else 2**63 if name in ("seed", "until_steps") else 2**30
            if not least <= value <= most:
                raise Error(f"{name} cannot be {value}")


@dataclasses.dataclass(frozen=True)
class Result:
    """`seconds` is of this call's training. `steps` and `games` count the whole run."""

    seconds: float
    steps: int
    games: int
    mean_return: float | None
    model: Path


class Interrupted(KeyboardInterrupt):
    """Raised by a trainer after it has saved, when SIGINT or SIGTERM stopped it."""

    def __init__(self, result: Result, signal: int) -> None:
        self.result = result
        self.signal = signal


class Learner(abc.ABC):
    """The state of a run: the network, its optimisers, its compiled copy and its counts."""

    algorithm: ClassVar[str]

    def __init__(
        self,
        config: Config,
        game: Game,
        network: nn.Module,
        optimisers: dict[str, torch.optim.Optimizer],
        example: Sequence[Tensor],
    ) -> None:
        self.config = config
        self.game = game
        self.network = network
        self.optimisers = optimisers
        self.steps = 0
        self.finished = False  # Whether it has reached a goal of its own.
        self._pruner = None if config.prune_to is None else pruner.Pruner(network, config.prune_to)
        self._model = compile(network.eval(), example, threads=1, game=game)
        _native.Policy(game, self._model.native, False)  # Refuses outputs that do not fit the game.

    @abc.abstractmethod
    def playing(self, threads: int) -> contextlib.AbstractContextManager[object]:
        """Runs the games for as long as the block lasts, and shares `threads` with them."""

    @abc.abstractmethod
    def advance(self, monitor: Monitor) -> None:
        """Learns a little, or waits briefly for the games."""

    @abc.abstractmethod
    def status(self, monitor: Monitor) -> str:
        """Records the figures for a report, and returns its line."""

    @abc.abstractmethod
    def result(self, seconds: float, model: Path) -> Result: ...

    def share_done(self, monitor: Monitor) -> float:
        return monitor.share_done

    def prune(self, monitor: Monitor) -> None:
        if self._pruner and self._pruner.close_blocks(self.share_done(monitor)):
            self.compact(self._pruner.layers)
            monitor.record({"density": self._pruner.density})

    def compact(self, layers: Sequence[BlockSparseLayer]) -> None:
        for layer in layers:
            layer.compact(self.optimisers.values())

    def restore_network(self, tensors: Mapping[str, Tensor]) -> None:
        shrinking = self._pruner.layers if self._pruner else []
        run_folder.restore_network(self.network, tensors, shrinking)

    def draw_seed(self, purpose: str) -> int:
        """A seed that differs with the run's, the purpose and the steps so far."""
        return random.Random(f"{self.config.seed} {purpose} {self.steps}").getrandbits(63)

    def rate(self, share_done: float) -> float:
        """The factor on the learning rates."""
        return min((1 - share_done) / max(self.config.cooldown, 1e-9), 1)

    def require_finite(self, what: str, value: float) -> None:
        if not math.isfinite(value):
            raise Error(f"{what} is {value} at step {self.steps}; the last good model is kept")

    def current_model(self) -> Model:
        self._model.update(self.network)
        return self._model

    def checkpoint(self) -> run_folder.Checkpoint:
        tensors = {name: run_folder.optimiser_tensors(o) for name, o in self.optimisers.items()}
        tensors["network"] = self.network.state_dict()
        return run_folder.Checkpoint(tensors, {"steps": self.steps})

    def restore(self, checkpoint: run_folder.Checkpoint) -> None:
        self.restore_network(checkpoint.tensors["network"])
        for name, optimiser in self.optimisers.items():
            run_folder.restore_optimiser(optimiser, checkpoint.tensors.get(name, {}))
        self.steps = checkpoint.counters["steps"]

    def save(self, folder: run_folder.RunFolder, *, with_checkpoint: bool = True) -> None:
        for name, tensor in self.network.state_dict().items():
            self.require_finite(f"the sum of '{name}'", tensor.double().sum().item())
        if with_checkpoint:
            folder.save(self.checkpoint())
        self.current_model().save(folder.model_path)


def run(learner: Learner) -> Result:
    """Resumes the run in the configured folder, or starts it, and keeps its files current."""
    config, game = learner.config, learner.game
    out = Path(config.out or Path("runs", re.sub(r"\W", "-", game.name)))
    threads = _native.resolve_threads(config.threads)
    _native.keep_freed_memory()
    with run_folder.RunFolder(out, learner.algorithm, game.name) as folder:
        if checkpoint := folder.load():
            learner.restore(checkpoint)
        with contextlib.ExitStack() as stack:
            games = stack.enter_context(contextlib.ExitStack())
            games.enter_context(learner.playing(threads))
            learner.save(folder)  # From here on, the folder is a run that can be resumed.
            monitor = stack.enter_context(
                Monitor(config.minutes * 60, folder.log_path, learner.steps, quiet=config.quiet)
            )
            report_due, save_due = Every(1, at_first=True), Every(config.save_seconds)
            next_checkpoint = 0.0
            while monitor.running and not learner.finished:
                learner.advance(monitor)
                learner.prune(monitor)
                if report_due() or learner.finished:
                    monitor.report(learner.steps, learner.status(monitor))
                if save_due():
                    start = monitor.seconds
                    learner.save(folder, with_checkpoint=start >= next_checkpoint)
                    if start >= next_checkpoint:
                        next_checkpoint = start + (monitor.seconds - start) / SAVING_SHARE
            seconds = monitor.seconds
            games.close()
            learner.save(folder)
    result = learner.result(seconds, folder.model_path)
    if monitor.interruption is not None:
        raise Interrupted(result, monitor.interruption)
    return result


def named_outputs(outputs: Any) -> dict[str, Tensor]:
    """A network returns "policy", "value" and any "state" by name, or in that order."""
    if isinstance(outputs, dict):
        return outputs
    return dict(zip(("policy", "value", "state"), outputs, strict=False))


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeds torch for the block, and leaves its generator as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        yield


@contextlib.contextmanager
def torch_threads(count: int) -> Iterator[None]:
    usual = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(usual)
