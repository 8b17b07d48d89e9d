"""Learning a policy and a value from stored positions, whether of self-play or of records."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from elf import run_folder, training, training_config
from elf._native import Error, Game, ReplayBuffer, TensorSpec
from elf.board_networks import BoardNetwork, is_board, plays_on_cells
from elf.muon import Convolution, Muon
from elf.networks import PolicyNetwork
from elf.training_config import BY_GAME


@dataclasses.dataclass(frozen=True)
class Config(training_config.Config):
    POSITIVE: ClassVar[tuple[str, ...]] = ("batch_size", "channels")
    NETWORK = (*training_config.Config.NETWORK, "blocks", "channels", "edge_bias", "pooling")

    blocks: int = BY_GAME
    """Residual blocks of the default network."""
    channels: int = BY_GAME
    """Its width, a multiple of 8. A game with no board gets a perceptron four times as wide."""
    edge_bias: bool = False
    """Follow each convolution of its tower with an edge bias."""
    pooling: bool = True
    """Pool over the board in every third block, in a game whose moves are its cells."""

    batch_size: int = BY_GAME
    """Positions in each step, over all learners."""
    value_weight: float = BY_GAME
    """Of the value loss, beside the policy loss. A long search leans mostly on the value."""
    target_weight: float = 2.0
    """Of the loss on each of the game's own targets, such as ownership and score."""
    muon_rate: float = BY_GAME
    """The learning rate of the convolutions in the tower."""
    adam_rate: float = BY_GAME
    """The learning rate of everything else."""
    weight_decay: float = BY_GAME
    """As a multiple of the learning rate."""

    def defaults(self, game: Game) -> dict[str, Any]:
        if plays_on_cells(game):
            usual = {
                "muon_rate": 0.015,
                "adam_rate": 0.002,
                "weight_decay": 0.03,
                "value_weight": 2.0,
            }
            size = (6, 128) if self.learns_on_gpu else (5, 48) if game.moves > 80 else (4, 32)
        else:
            usual = {
                "muon_rate": 0.03,
                "adam_rate": 0.003,
                "weight_decay": 0.06,
                "value_weight": 3.0,
            }
            size = (4, 64) if self.learns_on_gpu else (3, 32)
        batch_size = 1024 if self.learns_on_gpu else 128
        return usual | {"blocks": size[0], "channels": size[1], "batch_size": batch_size}


class Learner(training.Learner):
    """`steps` counts steps of gradient descent."""

    config: Config

    def __init__(self, config: Config, network: nn.Module | None) -> None:
        game = Game(config.game)
        example = list(tensors(game.observe([""])).values())
        self.samples = 0  # Positions drawn, over all steps.
        self.inputs = [spec.name for spec in game.observations]
        self.targets = game.targets
        if network is None:
            with training.seeded(config.seed):
                network = default_network(config, game)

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
        if config.batch_size < self.team.size:
            raise Error(
                f"batch_size {config.batch_size} is too small for {self.team.size} learners"
            )
        network.train()

    def step(self, replay: ReplayBuffer, window: int) -> dict[str, float]:
        """One step of gradient descent, on a batch from the newest `window` positions."""
        mine = self.team.part(self.config.batch_size)
        rows = mine.stop - mine.start
        batch = tensors(replay.sample(rows, window, self.draw_seed("batch"), mine.start))
        batch = {name: tensor.to(self.device) for name, tensor in batch.items()}
        outputs = self.forward(*(batch[name] for name in self.inputs))
        logits = outputs["policy"].flatten(1).masked_fill(~batch["legal"], -1e9)
        value = outputs["value"].flatten()
        losses = {
            "policy": functional.cross_entropy(logits, batch["policy"]),
            # NaN stands for a result that nobody knows.
            "value": functional.mse_loss(
                value, batch["value"].where(~batch["value"].isnan(), value)
            ),
        }
        loss = losses["policy"] + self.config.value_weight * losses["value"]
        for spec in self.targets:
            if spec.name in outputs:
                losses[spec.name] = target_loss(spec, outputs[spec.name], batch[spec.name])
                loss = loss + self.config.target_weight * losses[spec.name]
        self.require_finite("the loss", loss.item())

        loss.backward()
        if self.team.size > 1:
            self._average(rows / self.config.batch_size)
        for optimiser in self.optimisers.values():
            optimiser.param_groups[0]["lr"] = self.rate * optimiser.defaults["lr"]
            optimiser.step()
            optimiser.zero_grad()
        self.steps += 1
        self.samples += self.config.batch_size
        return {f"loss/{name}": each.item() for name, each in losses.items()} | {"rate": self.rate}

    def _average(self, share: float) -> None:
        """Gives each learner the whole batch's gradients, and the norms' mean statistics."""
        averaged = [p.grad for p in self.network.parameters() if p.grad is not None]
        averaged += [
            buffer
            for name, buffer in self.network.named_buffers()
            if name.endswith(("running_mean", "running_var"))
        ]
        self.team.add_up([tensor.mul_(share) for tensor in averaged])

    def checkpoint(self) -> run_folder.Checkpoint:
        checkpoint = super().checkpoint()
        checkpoint.counters["samples"] = self.samples
        return checkpoint

    def restore(self, checkpoint: run_folder.Checkpoint) -> None:
        super().restore(checkpoint)
        self.samples = checkpoint.counters["samples"]


def default_network(config: Config, game: Game) -> nn.Module:
    if not is_board(game):
        return PolicyNetwork(game, 4 * config.channels, density=config.hidden_density, bounded=True)
    sizes = config.blocks, config.channels, config.density
    pooling = config.pooling and plays_on_cells(game)
    return BoardNetwork(game, *sizes, edge_bias=config.edge_bias, pooling=pooling)


def target_loss(spec: TensorSpec, output: Tensor, target: Tensor) -> Tensor:
    """The output for a bounded target is the logit of its place between the bounds."""
    if output.numel() != target.numel():
        raise Error(
            f"the network's '{spec.name}' must have {math.prod(spec.shape)} number(s) a row"
        )
    output, target = output.reshape(target.shape), target.float()
    if not 0 < (span := spec.high - spec.low) < math.inf:
        return functional.huber_loss(output, target)
    return functional.binary_cross_entropy_with_logits(output, (target - spec.low) / span)


def tensors(arrays: Mapping[str, NDArray[Any]]) -> dict[str, Tensor]:
    return {name: torch.from_numpy(array) for name, array in arrays.items()}
