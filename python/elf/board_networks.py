"""The default network for a game that is observed as a stack of planes."""

import math
from typing import cast

import torch
from torch import Tensor, nn

from elf._native import Error, Game, TensorSpec
from elf.nn import BatchNormReLU, BlockSparseConv2d, BlockSparseLinear, EdgeBias


class ResidualBlock(nn.Module):
    """Two block-sparse 3×3 convolutions with batch norm, around a skip connection.

    Given the `board`'s size, an edge bias follows each convolution. With `pooling`, what the first
    one finds anywhere on the board biases the second at every cell, as in KataGo.
    """

    def __init__(
        self,
        channels: int,
        density: float = 1.0,
        block: int = 16,
        board: tuple[int, int] | None = None,
        *,
        pooling: bool = False,
    ) -> None:
        super().__init__()
        self.first, self.second = (
            BlockSparseConv2d(
                channels, channels, 3, padding=1, bias=False, block=block, density=density
            )
            for _ in range(2)
        )
        self.first_edges, self.second_edges = (
            EdgeBias(channels, board, 3) if board else nn.Identity() for _ in range(2)
        )
        self.first_norm = BatchNormReLU(channels)
        self.second_norm = BatchNormReLU(channels)
        self.overview = nn.Linear(2 * channels, channels, bias=False) if pooling else None

    def forward(self, x: Tensor) -> Tensor:
        found = self.first_norm(self.first_edges(self.first(x)))
        y = self.second_edges(self.second(found))
        if self.overview:
            y = y + self.overview(pool(found))[:, :, None, None]
        return cast(Tensor, self.second_norm(y, residual=x))


class BoardNetwork(nn.Module):
    """A residual tower, and a head for the move logits, the value and the game's targets.

    The game's first observation is planes by rows by columns. Any others are flat, and bias every
    cell. With `pooling`, every third block pools, from the second on.
    """

    def __init__(
        self,
        game: Game | str,
        blocks: int = 3,
        channels: int = 32,
        density: float = 1.0,
        *,
        edge_bias: bool = False,
        pooling: bool = False,
    ) -> None:
        super().__init__()
        game = Game(game)
        if not is_board(game):
            raise Error(f"{game.name} is not observed as one stack of planes; pass a network")
        (planes, rows, columns), *flat = (spec.shape for spec in game.observations)
        block = 16 if channels % 16 == 0 else 8
        board = (rows, columns) if edge_bias else None
        self.stem = (
            nn.Conv2d(planes, channels, 3, padding=1, bias=False)
            if planes % block
            else BlockSparseConv2d(planes, channels, 3, padding=1, bias=False, block=block)
        )
        self.facts = nn.ModuleList(nn.Linear(size, channels, bias=False) for (size,) in flat)
        self.stem_norm = BatchNormReLU(channels)
        self.tower = nn.Sequential(
            *(
                ResidualBlock(channels, density, block, board, pooling=pooling and index % 3 == 1)
                for index in range(blocks)
            )
        )
        self.head = (CellHead if plays_on_cells(game) else FlatHead)(game, channels)

    @property
    def prunable(self) -> nn.Module:
        return self.tower

    def forward(self, planes: Tensor, *facts: Tensor) -> dict[str, Tensor]:
        x = self.stem(planes.to(torch.float32, memory_format=torch.channels_last))
        for layer, numbers in zip(self.facts, facts, strict=True):
            x = x + layer(numbers.float())[:, :, None, None]
        return cast(dict[str, Tensor], self.head(self.tower(self.stem_norm(x))))


class TargetHeads(nn.Module):
    """A linear layer for each target. Only training needs them, so a compiled model has none."""

    def __init__(self, specs: list[TensorSpec], features: int, *, by_cell: bool = False) -> None:
        super().__init__()
        self.names = [spec.name for spec in specs]
        self.layers = nn.ModuleList(
            nn.Linear(features, 1 if by_cell else math.prod(spec.shape)) for spec in specs
        )

    def forward(self, features: Tensor) -> dict[str, Tensor]:
        pairs = zip(self.names, self.layers, strict=True)
        return {name: layer(features) for name, layer in pairs if self.training}


class FlatHead(nn.Module):
    """Every output sees the whole board, through one small hidden layer."""

    CHANNELS, HIDDEN = 8, 64

    def __init__(self, game: Game, channels: int) -> None:
        super().__init__()
        cells = math.prod(game.observations[0].shape[1:])
        self.features = nn.Sequential(
            BlockSparseConv2d(channels, self.CHANNELS, 1, bias=False, block=8),
            BatchNormReLU(self.CHANNELS),
            nn.Flatten(),
            BlockSparseLinear(self.CHANNELS * cells, self.HIDDEN, block=8),
            nn.ReLU(inplace=True),
        )
        self.policy = nn.Linear(self.HIDDEN, game.moves)
        self.value = nn.Linear(self.HIDDEN, 1)
        self.targets = TargetHeads(game.targets, self.HIDDEN)

    def forward(self, x: Tensor) -> dict[str, Tensor]:
        features = self.features(x)
        policy, value = self.policy(features), self.value(features).tanh().squeeze(1)
        return {"policy": policy, "value": value, **self.targets(features)}


class CellHead(nn.Module):
    """What belongs to a cell comes from that cell's features, and all else from their pool."""

    CHANNELS, HIDDEN = 32, 64

    def __init__(self, game: Game, channels: int) -> None:
        super().__init__()
        board = game.observations[0].shape[1:]
        block = 16 if channels % 16 == 0 else 8
        self.features = nn.Sequential(
            BlockSparseConv2d(channels, self.CHANNELS, 1, bias=False, block=block),
            BatchNormReLU(self.CHANNELS),
        )
        self.summary = nn.Sequential(nn.Linear(2 * self.CHANNELS, self.HIDDEN), nn.ReLU())
        self.cell_moves = nn.Linear(self.CHANNELS, 1)
        # The value, and the logits of any moves after the cells.
        self.rest = nn.Linear(self.HIDDEN, 1 + game.moves - math.prod(board))
        on_board = [spec for spec in game.targets if spec.shape == board]
        self.cell_targets = TargetHeads(on_board, self.CHANNELS, by_cell=True)
        self.targets = TargetHeads([s for s in game.targets if s.shape != board], self.HIDDEN)

    def forward(self, x: Tensor) -> dict[str, Tensor]:
        features = self.features(x)
        cells, summary = features.permute(0, 2, 3, 1), self.summary(pool(features))
        rest = self.rest(summary)
        return {
            "policy": torch.cat([self.cell_moves(cells).flatten(1), rest[:, 1:]], 1),
            "value": rest[:, 0].tanh(),
            **self.cell_targets(cells),
            **self.targets(summary),
        }


def pool(x: Tensor) -> Tensor:
    """Each channel's mean over the board, and then each one's maximum."""
    return torch.cat([x.mean((2, 3)), nn.functional.max_pool2d(x, x.shape[2:]).flatten(1)], 1)


def is_board(game: Game) -> bool:
    """Whether it is observed as one stack of planes, and perhaps some flat facts."""
    first, *others = (len(spec.shape) for spec in game.observations)
    return first == 3 and set(others) <= {1}


def plays_on_cells(game: Game) -> bool:
    """Whether its moves are the cells of a board too large for one small hidden layer."""
    if not (is_board(game) and game.moves_are_cells):
        return False
    return 25 <= math.prod(game.observations[0].shape[1:]) <= game.moves
