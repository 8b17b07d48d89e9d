"""The default network of a real-time game, which shows a vector of facts and then a map."""

import math

import torch
from torch import Tensor, nn

from elf._native import Error, Game
from elf.board_networks import pool
from elf.nn import BlockSparseConv2d, BlockSparseLinear


def _perceptron(inputs: int, hidden: int, density: float) -> nn.Sequential:
    first = nn.Linear(inputs, hidden) if inputs % 16 else BlockSparseLinear(inputs, hidden)
    second = BlockSparseLinear(hidden, hidden, density=density)
    return nn.Sequential(first, nn.ReLU(), second, nn.ReLU())


def _quiet(layer: nn.Linear) -> nn.Linear:
    """So that the policy starts out nearly even."""
    layer.weight.data *= 0.01
    nn.init.zeros_(layer.bias)
    return layer


class FactsNetwork(nn.Module):
    """Two perceptrons of block-sparse layers, for the policy and the value. It ignores the map."""

    observed = 1

    def __init__(self, game: Game | str, hidden: int = 128, density: float = 1.0) -> None:
        super().__init__()
        game = Game(game)
        facts = game.observations[0].shape[0]
        self.policy = _perceptron(facts, hidden, density)
        self.policy.append(_quiet(nn.Linear(hidden, game.policy_size)))
        self.value = _perceptron(facts, hidden, density).append(nn.Linear(hidden, 1))

    def forward(self, facts: Tensor) -> dict[str, Tensor]:
        return {"policy": self.policy(facts), "value": self.value(facts)}


class MapNetwork(nn.Module):
    """A perceptron on the facts, and on the pooled features of any block-sparse `convolutions`.

    A choice with at least as many options as the map has cells starts with the cells. The
    perceptron asks for a mix of features, and a cell's logit is how much of that it has, plus a
    bias of its own. Without convolutions the features are the planes, which is many times as fast.
    """

    CHANNELS = 16

    def __init__(
        self, game: Game | str, hidden: int = 128, density: float = 1.0, convolutions: int = 2
    ) -> None:
        super().__init__()
        game = Game(game)
        if not is_map(game):
            raise Error(f"{game.name} does not show facts and a map; pass a network")
        (facts,), (planes, *sides) = (spec.shape for spec in game.observations)
        cells = math.prod(sides)
        sizes = [part.choices for part in game.actions for _ in range(part.count) if part.choices]
        # For each choice: whether it starts with the cells, and how many other options it has.
        self.slots = [(size >= cells, size - cells * (size >= cells)) for size in sizes]
        self.slots += [(False, game.policy_size - sum(sizes))]
        features = self.CHANNELS if convolutions else planes
        self.stem = nn.Linear(planes, features) if convolutions else None
        self.convolutions = nn.ModuleList(
            BlockSparseConv2d(features, features, 3, padding=1) for _ in range(convolutions)
        )
        inputs = facts + 2 * features * bool(convolutions)
        self.summary = _perceptron(inputs, hidden, density)
        cell_slots = sum(on_cells for on_cells, _ in self.slots)
        self.wishes = nn.ModuleList(_quiet(nn.Linear(hidden, features)) for _ in range(cell_slots))
        self.cell_biases = nn.ParameterList(torch.zeros(cells) for _ in range(cell_slots))
        self.rest = _quiet(nn.Linear(hidden, sum(others for _, others in self.slots)))
        self.value = _perceptron(inputs, hidden, density).append(nn.Linear(hidden, 1))

    def forward(self, facts: Tensor, planes: Tensor) -> dict[str, Tensor]:
        x = planes.float()
        if self.stem:
            x = self.stem(x.permute(0, 2, 3, 1)).relu_().permute(0, 3, 1, 2)
            for convolution in self.convolutions:
                x = convolution(x).add_(x).relu_()
            facts = torch.cat([facts, pool(x)], 1)
        summary = self.summary(facts)
        by_cell = (
            (wish(summary).unsqueeze(1) @ x.flatten(2)).squeeze(1) + bias
            for wish, bias in zip(self.wishes, self.cell_biases, strict=True)
        )
        rest, start, logits = self.rest(summary), 0, []
        for on_cells, others in self.slots:
            logits += [next(by_cell)] if on_cells else []
            logits += [rest[:, start : (start := start + others)]] if others else []
        return {"policy": torch.cat(logits, 1), "value": self.value(facts)}


def is_map(game: Game) -> bool:
    """Whether it shows a vector and then planes of its board."""
    shapes = [spec.shape for spec in game.observations]
    return [len(shape) for shape in shapes] == [1, 3] and shapes[1][1:] == game.board


def acts_on_cells(game: Game) -> bool:
    return any(part.choices >= math.prod(game.board) for part in game.actions)
