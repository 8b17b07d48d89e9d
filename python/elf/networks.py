"""Default networks."""

import functools
import math
from typing import cast

import torch
from torch import Tensor, nn

from elf._native import Error, Game, TensorSpec
from elf.nn import BatchNormReLU, BlockSparseConv2d, BlockSparseLinear


class ResidualBlock(nn.Module):
    """Two block-sparse 3×3 convolutions with batch norm, around a skip connection."""

    def __init__(self, channels: int, density: float = 1.0, block: int = 16) -> None:
        super().__init__()
        self.first, self.second = (
            BlockSparseConv2d(
                channels, channels, 3, padding=1, bias=False, block=block, density=density
            )
            for _ in range(2)
        )
        self.first_norm = BatchNormReLU(channels)
        self.second_norm = BatchNormReLU(channels)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.first_norm(self.first(x))
        return cast(Tensor, self.second_norm(self.second(y), residual=x))


class BoardNetwork(nn.Module):
    """A residual tower with one head for the move logits and the value.

    The game must have a single observation, of planes by rows by columns.
    """

    def __init__(
        self,
        game: Game | str,
        blocks: int = 3,
        channels: int = 32,
        density: float = 1.0,
        head_channels: int = 8,
        hidden: int = 64,
    ) -> None:
        super().__init__()
        game = Game(game)
        if [len(spec.shape) for spec in game.observations] != [3]:
            raise Error(f"{game.name} is not observed as one stack of planes; pass a network")
        planes, rows, columns = game.observations[0].shape
        block = 16 if channels % 16 == 0 else 8
        self.stem = nn.Sequential(
            nn.Conv2d(planes, channels, 3, padding=1, bias=False),
            BatchNormReLU(channels),
        )
        self.tower = nn.Sequential(
            *(ResidualBlock(channels, density, block) for _ in range(blocks))
        )
        self.head = nn.Sequential(
            BlockSparseConv2d(channels, head_channels, 1, bias=False, block=8),
            BatchNormReLU(head_channels),
            nn.Flatten(),
            BlockSparseLinear(head_channels * rows * columns, hidden, block=8),
            nn.ReLU(inplace=True),
        )
        self.policy = nn.Linear(hidden, game.moves)
        self.value = nn.Linear(hidden, 1)

    def forward(self, planes: Tensor) -> dict[str, Tensor]:
        x = planes.to(torch.float32, memory_format=torch.channels_last)
        features = self.head(self.tower(self.stem(x)))
        return {"policy": self.policy(features), "value": self.value(features).tanh().squeeze(1)}


class PolicyNetwork(nn.Module):
    """Perceptrons for the policy and the value of any game, with a GRU in each if `recurrent`.

    The two share no weights, so that neither loss has to be balanced against the other.
    """

    def __init__(
        self,
        game: Game | str,
        hidden: int = 64,
        layers: int = 2,
        density: float = 1.0,
        *,
        recurrent: bool = False,
    ) -> None:
        super().__init__()
        game = Game(game)
        if layers < 1:
            raise Error(f"the network needs a hidden layer, and layers is {layers}")
        self.state_size = 2 * hidden if recurrent else 0
        self.actor, self.critic = (
            Perceptron(game.observations, hidden, layers, density) for _ in range(2)
        )
        self.memories = nn.ModuleList(nn.GRUCell(hidden, hidden) for _ in range(2 * recurrent))
        # The policy starts out nearly even.
        self.policy = _orthogonal(nn.Linear(hidden, game.policy_size), 0.01)
        self.value = _orthogonal(nn.Linear(hidden, 1), 1)

    def forward(self, *inputs: Tensor) -> dict[str, Tensor]:
        observations = inputs[:-1] if self.state_size else inputs
        features = [self.actor(*observations), self.critic(*observations)]
        outputs = {}
        if self.state_size:
            cells = zip(self.memories, features, inputs[-1].chunk(2, dim=1), strict=True)
            states = [cell(seen, state) for cell, seen, state in cells]
            features = [seen + state for seen, state in zip(features, states, strict=True)]
            outputs["state"] = torch.cat(states, dim=1)
        return {"policy": self.policy(features[0]), "value": self.value(features[1]), **outputs}


class Perceptron(nn.Module):
    """Hidden layers over any observations, each scaled by its bounds where those are large."""

    def __init__(self, specs: list[TensorSpec], hidden: int, layers: int, density: float) -> None:
        super().__init__()
        self.divisors = [max(abs(spec.low), abs(spec.high)) for spec in specs]
        self.first = nn.ModuleList(
            _orthogonal(nn.Linear(math.prod(spec.shape), hidden), 2**0.5) for spec in specs
        )
        self.rest = nn.ModuleList(
            _orthogonal(nn.Linear(hidden, hidden), 2**0.5)
            if density == 1
            else BlockSparseLinear(hidden, hidden, density=density)
            for _ in range(layers - 1)
        )

    def forward(self, *observations: Tensor) -> Tensor:
        parts = []
        for layer, divisor, x in zip(self.first, self.divisors, observations, strict=True):
            x = x.float().reshape(x.shape[0], layer.in_features)
            parts.append(layer(x / divisor if 10 < divisor < 1e6 else x))
        y: Tensor = functools.reduce(torch.add, parts).tanh()
        for layer in self.rest:
            y = layer(y).tanh()
        return y


def _orthogonal(layer: nn.Linear, gain: float) -> nn.Linear:
    nn.init.orthogonal_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer
