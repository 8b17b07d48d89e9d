"""AlphaZero: C++ threads play games on the newest weights while this thread learns from them."""

import contextlib
import dataclasses
import math
import random
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import torch
import tyro
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from elf import _native, run_folder
from elf._native import Error, Game
from elf.model import Model, compile
from elf.monitor import Every, Monitor
from elf.muon import Convolution, Muon
from elf.networks import BoardNetwork


@dataclasses.dataclass(frozen=True)
class Config:
    """Train an agent by self-play. The same command resumes a run."""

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

    blocks: int = 3
    """Residual blocks of the default network."""
    channels: int = 32
    """Its width, a multiple of 8."""
    density: float = 1.0
    """The share of weight blocks that its tower keeps."""

    simulations: int = 32
    """For each move."""
    root: Literal["gumbel", "puct"] = "gumbel"
    """How moves are chosen at the root of the search."""
    exploration: float = 1.5
    """PUCT's constant."""
    value_scale: float = 0.3
    """How far a Gumbel search moves the policy towards better values."""
    opening_moves: int = 20
    """Each game opens with up to this many random moves, which are not learnt from."""
    fast_share: float = 0.0
    """The share of moves that get a short search, and are not learnt from."""
    fast_simulations: int = 8
    """For a short search."""

    batch_size: int = 128
    """Positions in each step."""
    search_value_share: float = 0.2
    """A value target is this share of the search's value, and the rest the next target."""
    value_weight: float = 3.0
    """Of the value loss, beside the policy loss. A long search leans mostly on the value."""
    window: int = 8000
    """Batches come from this many of the newest positions, and more as the run goes on."""
    window_growth: float = 0.2
    """The window also takes this share of all positions so far."""
    max_window: int = 2_000_000
    """The most positions kept."""
    max_reuse: float = 8.0
    """Learning waits for games when positions have been drawn this often on average."""
    muon_rate: float = 0.03
    """The learning rate of the convolutions in the tower."""
    adam_rate: float = 0.003
    """The learning rate of everything else."""
    weight_decay: float = 0.06
    """As a multiple of the learning rate."""
    cooldown: float = 0.6
    """The rates fall to zero over this last share of the call."""
    update_steps: int = 16
    """The games get new weights after this many steps."""
    save_seconds: float = 30
    """The time between checkpoints."""

    def __post_init__(self) -> None:
        positive = ("batch_size", "channels", "window", "max_window", "max_reuse", "update_steps")
        for name, value in vars(self).items():
            if isinstance(value, int | float):
                if name in positive and not value > 0:
                    raise Error(f"{name} must be positive, not {value}")
                if not 0 <= value < (2**63 if name == "seed" else 2**31):
                    raise Error(f"{name} cannot be {value}")
        if self.fast_share >= 1:
            raise Error(f"fast_share must be below 1, not {self.fast_share}")


@dataclasses.dataclass(frozen=True)
class Result:
    """`seconds` is of this call. The rest counts the whole run."""

    seconds: float
    steps: int
    games: int
    positions: int
    mean_return: float
    """Of the player who moves first."""
    model: Path


class Interrupted(KeyboardInterrupt):
    """Raised by `train` after it has saved, when SIGINT or SIGTERM stopped it."""

    def __init__(self, result: Result, signal: int) -> None:
        self.result = result
        self.signal = signal


def train(config: Config, network: nn.Module | None = None) -> Result:
    """Trains for `config.minutes`, and keeps the model file in `config.out` current.

    `network` takes the game's observations, in their own dtypes, and returns move logits and a
    value from -1 to 1: as a pair, or under the keys "policy" and "value".
    """
    game = Game(config.game)
    out = Path(config.out or Path("runs", re.sub(r"\W", "-", game.name)))
    threads = _native.resolve_threads(config.threads)
    learning_threads = min(max(threads // 2, 1), 4)  # Small batches gain nothing from more.
    learner = Learner(config, game, network)
    _native.keep_freed_memory()

    with (
        run_folder.RunFolder(out, "alphazero", game.name) as folder,
        torch_threads(learning_threads),
    ):
        if checkpoint := folder.load():
            learner.restore(checkpoint)
        with contextlib.ExitStack() as stack:
            games = stack.enter_context(learner.self_play(max(threads - learning_threads, 1)))
            learner.save(folder)  # From here on, the folder is a run that can be resumed.
            monitor = stack.enter_context(
                Monitor(config.minutes * 60, folder.log_path, learner.steps, quiet=config.quiet)
            )
            report_due, save_due = Every(1, at_first=True), Every(config.save_seconds)
            while monitor.running:
                # Waiting also raises any error from the games.
                games.wait(0 if (ready := learner.has_fresh_positions()) else 0.01)
                if ready:
                    rate = min((1 - monitor.share_done) / max(config.cooldown, 1e-9), 1)
                    monitor.record(learner.step(rate))
                    if learner.steps % config.update_steps == 0:
                        games.set_model(learner.current_model().native)
                if report_due():
                    played = learner.replay.totals().games
                    speed = games.counts().evaluations / monitor.seconds
                    monitor.record({"games/played": played, "games/evaluations_per_second": speed})
                    monitor.report(learner.steps, f"{played:,} games, {learner.steps:,} steps")
                if save_due():
                    learner.save(folder)
            seconds = monitor.seconds
            games.stop()
            learner.save(folder)

    totals = learner.replay.totals()
    mean_return = totals.first_player_return / max(totals.games, 1)
    result = Result(
        seconds, learner.steps, totals.games, totals.positions, mean_return, folder.model_path
    )
    if monitor.interruption is not None:
        raise Interrupted(result, monitor.interruption)
    return result


class Learner:
    """The state of a run: the network, its optimisers, its compiled copy and the positions."""

    def __init__(self, config: Config, game: Game, network: nn.Module | None) -> None:
        self.config = config
        self.game = game
        self.steps = 0
        self.samples = 0  # Positions drawn, over all steps.
        self.replay = _native.ReplayBuffer(game, config.max_window, config.search_value_share)
        self.inputs = [spec.name for spec in game.observations]
        if network is None:
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(config.seed)
                network = BoardNetwork(game, config.blocks, config.channels, config.density)
        self.network = network

        # Muon suits the convolutions between hidden layers.
        tower = [
            layer
            for layer in network.modules()
            if isinstance(layer, Convolution)
            and layer.in_channels == layer.out_channels
            and layer.kernel_size != (1, 1)
        ]
        rest = [p for p in network.parameters() if all(p is not layer.weight for layer in tower)]
        self.optimisers: dict[str, torch.optim.Optimizer] = {
            "muon": Muon(tower, config.muon_rate, config.weight_decay),
            "adam": torch.optim.AdamW(
                rest, config.adam_rate, weight_decay=config.weight_decay, fused=True
            ),
        }
        example = [torch.from_numpy(array) for array in game.observe([""]).values()]
        self._model = compile(network.eval(), example, threads=1, game=game)
        network.train()

    @contextlib.contextmanager
    def self_play(self, threads: int) -> Iterator[_native.SelfPlay]:
        config = self.config
        search = _native.SearchOptions(
            root=config.root, exploration=config.exploration, value_scale=config.value_scale
        )
        options = _native.SelfPlayOptions(
            # A resumed run starts far beyond the numbers of the games that it had in progress.
            first_game=self.replay.totals().games << 20,
            seed=config.seed,
            simulations=config.simulations,
            opening_moves=config.opening_moves,
            fast_share=config.fast_share,
            fast_simulations=config.fast_simulations,
        )
        model, run = self.current_model().native, _native.RunOptions(threads=threads)
        games = _native.SelfPlay(self.game, model, self.replay, search, options, run)
        try:
            yield games
        finally:
            games.stop()

    def window(self) -> int:
        growth = int(self.config.window_growth * self.replay.totals().positions)
        return min(self.config.window + growth, self.config.max_window)

    def has_fresh_positions(self) -> bool:
        positions = self.replay.totals().positions
        return self.samples + self.config.batch_size <= self.config.max_reuse * positions

    def step(self, rate: float) -> dict[str, float]:
        """One step of gradient descent, at `rate` times the configured learning rates."""
        seed = random.Random(f"{self.config.seed} {self.steps}").getrandbits(64)
        batch = _tensors(self.replay.sample(self.config.batch_size, self.window(), seed))
        outputs = self.network(*(batch[name] for name in self.inputs))
        logits, value = (
            (outputs["policy"], outputs["value"]) if isinstance(outputs, dict) else outputs[:2]
        )
        logits = logits.flatten(1).masked_fill(~batch["legal"], -1e9)
        policy_loss = functional.cross_entropy(logits, batch["policy"])
        value_loss = functional.mse_loss(value.flatten(), batch["value"])
        loss = policy_loss + self.config.value_weight * value_loss
        if not math.isfinite(loss.item()):
            raise Error(
                f"the loss is {loss.item()} at step {self.steps}; the last good model is kept"
            )

        loss.backward()
        for optimiser in self.optimisers.values():
            optimiser.param_groups[0]["lr"] = rate * optimiser.defaults["lr"]
            optimiser.step()
            optimiser.zero_grad()
        self.steps += 1
        self.samples += self.config.batch_size
        return {"loss/policy": policy_loss.item(), "loss/value": value_loss.item(), "rate": rate}

    def current_model(self) -> Model:
        self._model.update(self.network)
        return self._model

    def save(self, folder: run_folder.RunFolder) -> None:
        state = self.network.state_dict()
        for name, tensor in state.items():
            if not tensor.isfinite().all():
                raise Error(
                    f"'{name}' is not finite at step {self.steps}; the last good model is kept"
                )
        totals = self.replay.totals()
        tensors = {name: run_folder.optimiser_tensors(o) for name, o in self.optimisers.items()}
        tensors |= {"network": state, "replay": _tensors(self.replay.newest(self.window()))}
        counters = {
            "steps": self.steps,
            "samples": self.samples,
            "positions": totals.positions,
            "games": totals.games,
            "first_player_return": totals.first_player_return,
        }
        folder.save(run_folder.Checkpoint(tensors, counters))
        self.current_model().save(folder.model_path)

    def restore(self, checkpoint: run_folder.Checkpoint) -> None:
        tensors, counters = checkpoint.tensors, checkpoint.counters
        run_folder.restore_network(self.network, tensors["network"])
        for name, optimiser in self.optimisers.items():
            run_folder.restore_optimiser(optimiser, tensors.get(name, {}))
        self.steps, self.samples = counters["steps"], counters["samples"]
        totals = _native.Totals(
            counters["positions"], counters["games"], counters["first_player_return"]
        )
        self.replay.restore({name: t.numpy() for name, t in tensors["replay"].items()}, totals)


@contextlib.contextmanager
def torch_threads(count: int) -> Iterator[None]:
    usual = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(usual)


def _tensors(arrays: Mapping[str, NDArray[Any]]) -> dict[str, Tensor]:
    return {name: torch.from_numpy(array) for name, array in arrays.items()}
