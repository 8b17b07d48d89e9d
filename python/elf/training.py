"""What the trainers share: their saved state and the loop of a run."""

import abc
import contextlib
import dataclasses
import math
import random
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import torch
from torch import Tensor, nn

from elf import _native, pruner, run_folder, supply
from elf._devices import device_names
from elf._native import Error, Game
from elf.model import Model, compile
from elf.monitor import Every, Monitor
from elf.nn import BlockSparseLayer
from elf.team import Team
from elf.training_config import Config

T = TypeVar("T")

SAVING_SHARE = 0.02  # The most of the time that checkpoints may take.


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
        self.team = Team.join()
        self.steps = 0
        self.progress = 0.0  # The share of this call that is done, as all learners have agreed.
        self.finished = False  # Whether it has reached a goal of its own.
        self._pruner = None if config.prune_to is None else pruner.Pruner(network, config.prune_to)
        devices = self.team.share_of(device_names(config.device))
        precision = "float16" if config.precision == "mixed" else "float32"
        self._model = compile(
            network.eval(), example, threads=1, device=devices, precision=precision, game=game
        )
        self.device = torch.device(devices[0] if devices[0].startswith("cuda") else "cpu")
        if self.device.type == "cuda" and not torch.cuda.is_available():
            raise Error(f"torch {torch.__version__} cannot use {self.device}; install a CUDA build")
        network.to(self.device)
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

    def forward(self, *inputs: Tensor) -> dict[str, Tensor]:
        """The network's outputs by name, in float32, on the learner's device."""
        if self.device.type == "cpu":
            return named_outputs(self.network(*inputs))
        with torch.autocast("cuda", torch.bfloat16, enabled=self.config.precision == "mixed"):
            outputs = named_outputs(self.network(*(x.to(self.device) for x in inputs)))
        return {name: output.float() for name, output in outputs.items()}

    def share_done(self, monitor: Monitor) -> float:
        return monitor.share_done

    def supplied(
        self, order: supply.Order[T]
    ) -> contextlib.AbstractContextManager[supply.Supply[T]]:
        config = self.config
        return supply.start(order, self.team, config.ray, config.max_staleness, quiet=config.quiet)

    def prune(self, monitor: Monitor) -> None:
        if self._pruner and self._pruner.close_blocks(self.progress):
            # Learners on unlike machines round differently, and could each close other blocks.
            for layer in self._pruner.layers:
                layer.gates.copy_(self.team.follow(layer.gates.cpu()))
            self.compact(self._pruner.layers)
            monitor.record({"density": self._pruner.density})

    def compact(self, layers: Sequence[BlockSparseLayer]) -> None:
        for layer in layers:
            layer.compact(self.optimisers.values())

    def restore_network(self, tensors: Mapping[str, Tensor]) -> None:
        self.network.load_state_dict(tensors)

    def draw_seed(self, purpose: str) -> int:
        """A seed that differs with the run's, the purpose and the steps so far."""
        return random.Random(f"{self.config.seed} {purpose} {self.steps}").getrandbits(63)

    @property
    def rate(self) -> float:
        """The factor on the learning rates."""
        return min((1 - self.progress) / max(self.config.cooldown, 1e-9), 1)

    def require_finite(self, what: str, value: float) -> None:
        if not math.isfinite(value):
            raise Error(f"{what} is {value} at step {self.steps}; the last good model is kept")

    def current_model(self) -> Model:
        self._model.update(self.network)
        return self._model

    def checkpoint(self) -> run_folder.Checkpoint:
        tensors = {name: run_folder.optimiser_tensors(o) for name, o in self.optimisers.items()}
        tensors["network"] = self.network.state_dict()
        return run_folder.Checkpoint(tensors, {"steps": self.steps}, self.config.of_the_run())

    def restore(self, checkpoint: run_folder.Checkpoint) -> None:
        stored = checkpoint.tensors["network"]
        shrinking = self._pruner.layers if self._pruner else []
        if misfit := run_folder.find_misfit(self.network, stored, shrinking):
            changes = self.config.changes_since(checkpoint.settings)
            causes = [changes[name] for name in self.config.NETWORK if name in changes] or [misfit]
            raise Error(
                f"the run to resume has another network: {', '.join(causes)}; give the same "
                "network settings, or another --out"
            )
        self.restore_network(stored)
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
    config, team = learner.config, learner.team
    out = Path(config.out or Path("runs", re.sub(r"\W", "-", learner.game.name))).expanduser()
    threads = config.threads or max(_native.resolve_threads(0) // team.on_this_machine, 1)
    threads = _native.resolve_threads(threads)
    _native.keep_freed_memory()
    with contextlib.ExitStack() as stack, _naming_lack_of_memory(learner.device):
        folder = None
        if team.leads:
            identity = learner.algorithm, learner.game.name
            folder = stack.enter_context(
                run_folder.RunFolder(out, *identity, config.keep_checkpoints)
            )
        is_new = not resume(learner, folder)
        stack.enter_context(seeded(learner.draw_seed(f"torch {team.rank}")))
        stack.enter_context(learner.playing(threads))
        if folder:
            learner.save(folder, with_checkpoint=is_new)  # From here on, the run can be resumed.
        log_path, quiet = folder.log_path if folder else None, config.quiet or not team.leads
        team.any(False)  # The clocks start together.
        monitor = stack.enter_context(
            Monitor(config.minutes * 60, log_path, learner.steps, quiet=quiet)
        )
        _train(learner, monitor, folder)
        result = team.follow(learner.result(monitor.seconds, out / run_folder.MODEL_NAME))
        (interruption,) = team.largest(monitor.interruption or 0)
        if folder:
            learner.save(folder)
        team.any(False)  # Every learner returns to files that are written.
    if interruption:
        raise Interrupted(result, int(interruption))
    return result


@contextlib.contextmanager
def _naming_lack_of_memory(device: torch.device) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise Error(
            f"{device} is out of memory; use smaller batches or a smaller network. The last "
            "checkpoint is kept"
        ) from None


def resume(learner: Learner, folder: run_folder.RunFolder | None) -> bool:
    """Gives all learners the state of the folder or, if it has none, that of the leader."""
    config, team = learner.config, learner.team
    if unlike := team.gather(list(config.changes_since(team.follow(config.of_the_run())))):
        raise Error(f"the learners' settings differ: {', '.join(sorted(set(unlike)))}")
    if checkpoint := team.follow(folder.load() if folder else None):
        try:
            run_folder.check_counters(checkpoint.counters, learner.checkpoint().counters)
            learner.restore(checkpoint)
        except (KeyError, ValueError) as error:
            raise Error(f"the newest checkpoint is damaged: {error!r}") from None
        changes = config.changes_since(checkpoint.settings)
        if changes and team.leads and not config.quiet:
            print("elf: resuming, but", ", ".join(changes.values()), file=sys.stderr)
    elif team.size > 1:
        first = team.follow(learner.checkpoint())
        if not team.leads:
            learner.restore(first)
    return checkpoint is not None


def _train(learner: Learner, monitor: Monitor, folder: run_folder.RunFolder | None) -> None:
    report_due, save_due = Every(1, at_first=True), Every(learner.config.save_seconds)
    next_checkpoint = 0.0
    is_over = learner.team.any(learner.finished or not monitor.running)
    while not is_over:
        learner.advance(monitor)
        ending, learner.progress = learner.team.largest(
            learner.finished or not monitor.running, learner.share_done(monitor)
        )
        is_over = bool(ending)
        learner.prune(monitor)
        if report_due() or learner.finished:
            monitor.report(learner.steps, learner.status(monitor))
        if folder and not is_over and save_due():
            start = monitor.seconds
            learner.save(folder, with_checkpoint=start >= next_checkpoint)
            if start >= next_checkpoint:
                next_checkpoint = start + (monitor.seconds - start) / SAVING_SHARE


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
