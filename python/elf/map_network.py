"""The default network of a real-time game, which shows a vector of facts and then a map."""

import math
from typing import cast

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
    """Block-sparse convolutions over the map, which the facts bias.

    A choice with at least as many options as the map has cells starts with the cells, and gets
    those logits from each cell's features. All else comes from the facts and the pooled map.
    """

    def __init__(
        self, game: Game | str, hidden: int = 128, density: float = 1.0, channels: int = 16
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
        self.stem = nn.Linear(planes, channels)
        self.bias = nn.Linear(facts, channels, bias=False)
        self.convolutions = nn.ModuleList(
            BlockSparseConv2d(channels, channels, 3, padding=1, block=min(channels, 16))
            for _ in range(2)
        )
        self.summary = _perceptron(facts + 2 * channels, hidden, density)
        cell_slots = sum(on_cells for on_cells, _ in self.slots)
        self.cells = _quiet(nn.Linear(channels, cell_slots)) if cell_slots else None
        self.rest = _quiet(nn.Linear(hidden, sum(others for _, others in self.slots)))
        self.value = nn.Linear(hidden, 1)

    def forward(self, facts: Tensor, planes: Tensor) -> dict[str, Tensor]:
        x = self.stem(planes.permute(0, 2, 3, 1).float()) + self.bias(facts)[:, None, None]
        x = x.relu().permute(0, 3, 1, 2)
        for convolution in self.convolutions:
            x = (x + convolution(x)).relu()
        summary = self.summary(torch.cat([facts, pool(x)], 1))
        by_cell = self.cells(x.permute(0, 2, 3, 1)).flatten(1, 2).unbind(2) if self.cells else ()
        cells, rest, start = iter(by_cell), cast(Tensor, self.rest(summary)), 0
        logits = []
        for on_cells, others in self.slots:
            logits += [next(cells)] if on_cells else []
            logits += [rest[:, start : (start := start + others)]] if others else []
        return {"policy": torch.cat(logits, 1), "value": self.value(summary)}


def is_map(game: Game) -> bool:
    """Whether it shows a vector and then planes of its board."""
    shapes = [spec.shape for spec in game.observations]
    return [len(shape) for shape in shapes] == [1, 3] and shapes[1][1:] == game.board


def acts_on_cells(game: Game) -> bool:
    return any(part.choices >= math.prod(game.board) for part in game.actions)
