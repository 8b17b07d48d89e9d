"""Evaluations/s of a compiled residual tower, beside PyTorch's dense channels-last one."""

import dataclasses
import functools
from collections.abc import Callable
from typing import cast

import torch
import tyro
from timing import median_seconds, print_header, print_row
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

import elf
from elf.networks import ResidualBlock


@dataclasses.dataclass(frozen=True)
class Options:
    """Times each tower in turn, many times over, and prints the medians as a table."""

    towers: tuple[str, ...] = ("6x96x9x9",)
    """Each is BLOCKSxCHANNELSxROWSxCOLUMNS."""
    densities: tuple[float, ...] = (1, 0.5, 0.25)
    batch: int = 64
    threads: int = 1
    rounds: int = 15


def make_tower(blocks: int, channels: int, density: float) -> nn.Sequential:
    tower = nn.Sequential(*(ResidualBlock(channels, density) for _ in range(blocks)))
    # Norms that have seen data keep the activations at a realistic scale.
    with torch.no_grad():
        for _ in range(20):
            tower(torch.randn(4, channels, 5, 5))
    return tower.eval()


class DenseBlock(nn.Module):
    """The same function in plain PyTorch at its best: norms folded, and the rest in place."""

    def __init__(self, block: ResidualBlock) -> None:
        super().__init__()
        self.first = fuse_conv_bn_eval(block.first.to_dense(), block.first_norm)
        self.second = fuse_conv_bn_eval(block.second.to_dense(), block.second_norm)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.second(self.first(x).relu_())
        return y.add_(x).relu_()


def as_dense(tower: nn.Sequential) -> nn.Module:
    dense = nn.Sequential(*(DenseBlock(cast(ResidualBlock, block)) for block in tower))
    return dense.to(memory_format=torch.channels_last)


def measure(description: str, options: Options) -> list[str]:
    blocks, channels, rows, columns = map(int, description.split("x"))
    x = torch.randn(options.batch, channels, rows, columns)
    x = x.contiguous(memory_format=torch.channels_last)
    towers = [make_tower(blocks, channels, density) for density in options.densities]
    models = [elf.compile(tower, (x,), threads=options.threads) for tower in towers]
    runners: list[Callable[[Tensor], object]] = [as_dense(make_tower(blocks, channels, 1)), *models]

    with torch.inference_mode():
        calls = [functools.partial(runner, x) for runner in runners]
        peer, *ours = median_seconds(calls, options.rounds)
        errors = []
        for tower, model in zip(towers, models, strict=True):
            exact = as_dense(tower).double()(x[:4].double())
            errors.append(float((model(x[:4]) - exact).abs().max() / exact.abs().max()))
    cells = [f"{options.batch / seconds:,.0f} ({peer / seconds:.1f}×)" for seconds in ours]
    return [description, f"{options.batch / peer:,.0f}", *cells, f"{max(errors):.0e}"]


def main(options: Options) -> None:
    torch.manual_seed(0)
    torch.set_num_threads(options.threads)
    print_header("Tower", "PyTorch", *(f"elf, {d:.0%}" for d in options.densities), "Worst error")
    for description in options.towers:
        print_row(measure(description, options))


if __name__ == "__main__":
    main(tyro.cli(Options))
