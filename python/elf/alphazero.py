"""AlphaZero: C++ threads play games on the newest weights while this thread learns from them."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from elf import _native, run_folder, training
from elf._native import Error, Game
from elf.monitor import Monitor
from elf.muon import Convolution, Muon
from elf.networks import BoardNetwork, PolicyNetwork, is_board


@dataclasses.dataclass(frozen=True)
class Config(training.Config):
    """Train an agent by self-play with search. The same command resumes a run."""

    POSITIVE = ("batch_size", "channels", "window", "max_window", "max_reuse", "update_steps")

    blocks: int = 3
    """Residual blocks of the default network."""
    channels: int = 32
    """Its width, a multiple of 8. A game with no board gets a perceptron four times as wide."""
    edge_bias: bool = False
    """Follow each convolution of its tower with an edge bias."""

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
    update_steps: int = 16
    """The games get new weights after this many steps."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.fast_share >= 1:
            raise Error(f"fast_share must be below 1, not {self.fast_share}")


def train(config: Config, network: nn.Module | None = None) -> training.Result:
    """Trains for `config.minutes`, and keeps the model file in `config.out` current.

    `network` takes the game's observations, in their own dtypes, and returns move logits and a
    value from -1 to 1: as a pair, or under the keys "policy" and "value".
    """
    return training.run(Learner(config, network))


class Learner(training.Learner):
    """`steps` counts steps of gradient descent."""

    config: Config
    algorithm = "alphazero"

    def __init__(self, config: Config, network: nn.Module | None) -> None:
        game = Game(config.game)
        example = [torch.from_numpy(array) for array in game.observe([""]).values()]
        self.samples = 0  # Positions drawn, over all steps.
        self.replay = _native.ReplayBuffer(game, config.max_window, config.search_value_share)
        self.inputs = [spec.name for spec in game.observations]
        if network is None:
            with training.seeded(config.seed):
                sizes = config.blocks, config.channels, config.density
                network = (
                    BoardNetwork(game, *sizes, edge_bias=config.edge_bias)
                    if is_board(game)
                    else PolicyNetwork(
                        game, 4 * config.channels, density=config.hidden_density, bounded=True
                    )
                )

        # Muon suits the convolutions between hidden layers.
        tower = [
            layer
            for layer in network.modules()
            if isinstance(layer, Convolution)
            and layer.in_channels == layer.out_channels
            and layer.kernel_size != (1, 1)
        ]
        rest = [p for p in network.parameters() if all(p is not layer.weight for layer in tower)]
        optimisers: dict[str, torch.optim.Optimizer] = {
            "muon": Muon(tower, config.muon_rate, config.weight_decay),
            "adam": torch.optim.AdamW(
                rest, config.adam_rate, weight_decay=config.weight_decay, fused=True
            ),
        }
        super().__init__(config, game, network, optimisers, example)
        network.train()

    @contextlib.contextmanager
    def playing(self, threads: int) -> Iterator[None]:
        config = self.config
        learning_threads = min(max(threads // 2, 1), 4)  # Small batches gain nothing from more.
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
        model = self.current_model().native
        run = _native.RunOptions(threads=max(threads - learning_threads, 1))
        self._games = _native.SelfPlay(self.game, model, self.replay, search, options, run)
        try:
            with training.torch_threads(learning_threads):
                yield
        finally:
            self._games.stop()

    def advance(self, monitor: Monitor) -> None:
        # Waiting also raises any error from the games.
        self._games.wait(0 if (ready := self.has_fresh_positions()) else 0.01)
        if ready:
            monitor.record(self.step(self.rate(monitor.share_done)))
            if self.steps % self.config.update_steps == 0:
                self._games.set_model(self.current_model().native)

    def window(self) -> int:
        growth = int(self.config.window_growth * self.replay.totals().positions)
        return min(self.config.window + growth, self.config.max_window)

    def has_fresh_positions(self) -> bool:
        positions = self.replay.totals().positions
        return self.samples + self.config.batch_size <= self.config.max_reuse * positions

    def step(self, rate: float) -> dict[str, float]:
        """One step of gradient descent, at `rate` times the configured learning rates."""
        seed = self.draw_seed("batch")
        batch = _tensors(self.replay.sample(self.config.batch_size, self.window(), seed))
        outputs = training.named_outputs(self.network(*(batch[name] for name in self.inputs)))
        logits = outputs["policy"].flatten(1).masked_fill(~batch["legal"], -1e9)
        policy_loss = functional.cross_entropy(logits, batch["policy"])
        value_loss = functional.mse_loss(outputs["value"].flatten(), batch["value"])
        loss = policy_loss + self.config.value_weight * value_loss
        self.require_finite("the loss", loss.item())

        loss.backward()
        for optimiser in self.optimisers.values():
            optimiser.param_groups[0]["lr"] = rate * optimiser.defaults["lr"]
            optimiser.step()
            optimiser.zero_grad()
        self.steps += 1
        self.samples += self.config.batch_size
        return {"loss/policy": policy_loss.item(), "loss/value": value_loss.item(), "rate": rate}

    def status(self, monitor: Monitor) -> str:
        played = self.replay.totals().games
        speed = self._games.counts().evaluations / monitor.seconds
        monitor.record({"games/played": played, "games/evaluations_per_second": speed})
        return f"{played:,} games, {self.steps:,} steps"

    def result(self, seconds: float, model: Path) -> training.Result:
        totals = self.replay.totals()
        mean_return = totals.first_player_return / totals.games if totals.games else None
        return training.Result(seconds, self.steps, totals.games, mean_return, model)

    def checkpoint(self) -> run_folder.Checkpoint:
        checkpoint, totals = super().checkpoint(), self.replay.totals()
        checkpoint.tensors["replay"] = _tensors(self.replay.newest(self.window()))
        checkpoint.counters |= {
            "samples": self.samples,
            "positions": totals.positions,
            "games": totals.games,
            "first_player_return": totals.first_player_return,
        }
        return checkpoint

    def restore(self, checkpoint: run_folder.Checkpoint) -> None:
        super().restore(checkpoint)
        counters, positions = checkpoint.counters, checkpoint.tensors["replay"]
        self.samples = counters["samples"]
        totals = _native.Totals(
            counters["positions"], counters["games"], counters["first_player_return"]
        )
        self.replay.restore({name: tensor.numpy() for name, tensor in positions.items()}, totals)


def _tensors(arrays: Mapping[str, NDArray[Any]]) -> dict[str, Tensor]:
    return {name: torch.from_numpy(array) for name, array in arrays.items()}
