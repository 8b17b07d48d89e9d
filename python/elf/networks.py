"""Default networks."""

import functools
import math
from collections.abc import Callable
from typing import Literal, TypeVar, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from elf._native import Game, TensorSpec
from elf.board_networks import BoardNetwork, ResidualBlock, TargetHeads
from elf.map_network import FactsNetwork, MapNetwork
from elf.nn import BlockSparseLinear, SparseLSTMCell

__all__ = ["BoardNetwork", "FactsNetwork", "MapNetwork", "PolicyNetwork", "ResidualBlock"]

Memory = Literal["gru", "sparse-lstm"]
_Layer = TypeVar("_Layer", nn.Linear, nn.Conv2d)


class PolicyNetwork(nn.Module):
    """A policy and a value for any game, with a `memory` before each if `recurrent`.

    By default each has a perceptron of its own, with two layers of 64, so that neither loss has to
    be balanced against the other. Where the game shows images, the two share convolutions and one
    layer of 256. A `bounded` value runs from -1 to 1, as search needs, and comes with the game's
    targets. With a `density`, the layers between hidden ones are block-sparse.
    """

    def __init__(
        self,
        game: Game | str,
        hidden: int | None = None,
        layers: int | None = None,
        density: float | None = None,
        *,
        recurrent: bool = False,
        memory: Memory = "gru",
        bounded: bool = False,
    ) -> None:
        super().__init__()
        game = Game(game)
        images = any(map(is_image, game.observations))
        hidden = hidden or (256 if images else 64)
        layers = layers or (1 if images else 2)
        self.bounded = bounded
        self.bodies = nn.ModuleList(
            Body(game.observations, hidden, layers, density, torch.relu if images else torch.tanh)
            for _ in range(1 if images else 2)
        )
        self.memories = nn.ModuleList(
            nn.GRUCell(hidden, hidden) if memory == "gru" else LstmMemory(hidden, density)
            for _ in self.bodies
            if recurrent
        )
        self.hidden = hidden
        self.state_size = len(self.memories) * hidden * (1 if memory == "gru" else 2)
        # The policy starts out nearly even.
        self.policy = _orthogonal(nn.Linear(hidden, game.policy_size), 0.01)
        self.value = _orthogonal(nn.Linear(hidden, 1), 1)
        self.targets = TargetHeads(game.targets if bounded else [], hidden)

    def forward(self, *inputs: Tensor) -> dict[str, Tensor]:
        observations = inputs[:-1] if self.state_size else inputs
        features = [body(*observations) for body in self.bodies]
        outputs = self.targets(features[-1])
        if self.state_size:
            cells = zip(self.memories, features, inputs[-1].chunk(len(features), 1), strict=True)
            states = [cell(seen, state) for cell, seen, state in cells]
            features = [
                seen + state[:, : self.hidden] for seen, state in zip(features, states, strict=True)
            ]
            outputs["state"] = torch.cat(states, dim=1)
        policy, value = self.policy(features[0]), self.value(features[-1])
        return {"policy": policy, "value": value.tanh() if self.bounded else value, **outputs}


class LstmMemory(nn.Module):
    """A sparse LSTM whose state is one tensor: h, and then c."""

    def __init__(self, hidden: int, density: float | None) -> None:
        super().__init__()
        self.cell = SparseLSTMCell(hidden, hidden, inner_steps=2, density=density)

    def forward(self, input: Tensor, state: Tensor) -> Tensor:
        return torch.cat(self.cell(input, state.chunk(2, dim=1)), dim=1)


class Body(nn.Module):
    """Hidden layers over any observations."""

    def __init__(
        self,
        specs: list[TensorSpec],
        hidden: int,
        layers: int,
        density: float | None,
        activation: Callable[[Tensor], Tensor],
    ) -> None:
        super().__init__()
        self.activation = activation
        self.first = nn.ModuleList(
            (ImageInput if is_image(spec) else FlatInput)(spec, hidden) for spec in specs
        )
        self.rest = nn.ModuleList(
            _orthogonal(nn.Linear(hidden, hidden))
            if density is None
            else BlockSparseLinear(hidden, hidden, density=density)
            for _ in range(layers - 1)
        )

    def forward(self, *observations: Tensor) -> Tensor:
        parts = (layer(x) for layer, x in zip(self.first, observations, strict=True))
        y = self.activation(functools.reduce(torch.add, parts))
        for layer in self.rest:
            y = self.activation(layer(y))
        return y


class FlatInput(nn.Linear):
    def __init__(self, spec: TensorSpec, hidden: int) -> None:
        super().__init__(math.prod(spec.shape), hidden)
        self.scale = _scale(spec)
        _orthogonal(self)

    def forward(self, input: Tensor) -> Tensor:
        x = input.float().reshape(input.shape[0], self.in_features)
        return super().forward(x if self.scale == 1 else x * self.scale)


class ImageInput(nn.Module):
    """The small network of Mnih et al. (2013), with a third of the arithmetic of that of 2015."""

    def __init__(self, spec: TensorSpec, hidden: int) -> None:
        super().__init__()
        self.scale = _scale(spec)
        self.channels_last = spec.shape[0] > spec.shape[2]
        planes, *sides = (spec.shape[2], *spec.shape[:2]) if self.channels_last else spec.shape
        cells = math.prod(((side - 4) // 4 - 2) // 2 for side in sides)
        self.first = _orthogonal(nn.Conv2d(planes, 16, 8, stride=4))
        self.second = _orthogonal(nn.Conv2d(16, 32, 4, stride=2))
        self.linear = _orthogonal(nn.Linear(32 * cells, hidden))

    def forward(self, image: Tensor) -> Tensor:
        x = image.permute(0, 3, 1, 2) if self.channels_last else image
        x = x.to(torch.float32, memory_format=torch.channels_last)
        # Scaling the filters is much less work than scaling the images.
        x = functional.conv2d(x, self.first.weight * self.scale, self.first.bias, stride=4).relu()
        return cast(Tensor, self.linear(self.second(x).relu().flatten(1)))


def is_image(spec: TensorSpec) -> bool:
    """Channels first or last, and too large to be a board."""
    return len(spec.shape) == 3 and spec.shape[1] >= 32 and max(spec.shape[::2]) >= 32


def _scale(spec: TensorSpec) -> float:
    """What brings an observation with large, but real, bounds to about 1."""
    bound = max(abs(spec.low), abs(spec.high))
    bound = min(bound, 255) if spec.dtype == "uint8" and is_image(spec) else bound
    return 1 / bound if 30 < bound < 1e6 else 1.0


def _orthogonal(layer: _Layer, gain: float = 2**0.5) -> _Layer:
    nn.init.orthogonal_(layer.weight, gain)
    nn.init.zeros_(cast(Tensor, layer.bias))
    return layer
