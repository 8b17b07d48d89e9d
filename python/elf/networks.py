"""Default networks."""

from typing import cast

import torch
from torch import Tensor, nn

from elf._native import Error, Game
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
        game = Game(game) if isinstance(game, str) else game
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
