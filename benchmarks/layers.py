"""The block-sparse layers beside dense PyTorch, called from Python as a user would."""

import dataclasses
import functools
import random
import warnings
from collections.abc import Callable
from statistics import median
from typing import Any, Literal

import torch
import tyro
from timing import median_seconds, print_header, print_row
from torch import Tensor, nn

import elf
from elf.networks import ResidualBlock
from elf.nn.convolution import CONVOLUTIONS

Part = Literal["product", "training", "sweep", "threads"]


@dataclasses.dataclass(frozen=True)
class Options:
    parts: tuple[Part, ...] = ("product", "training", "sweep", "threads")
    shapes: int = 120
    """How many the sweep draws."""
    seed: int = 0


def passes(layer: nn.Module, x: Tensor) -> list[Callable[[], object]]:
    """The forward pass, the input's gradient and the weight's, each alone."""
    x = x.detach().requires_grad_()
    y = layer(x)
    dy = torch.randn_like(y)
    gradients = [
        functools.partial(torch.autograd.grad, y, wanted, dy, retain_graph=True)
        for wanted in (x, layer.get_parameter("weight"))
    ]
    return [torch.no_grad()(lambda: layer(x)), *gradients]


def product(_: Options) -> None:
    print_header("Block", "Density", "Forward", "Input gradient", "Weight gradient", "BSR, forward")
    x = torch.randn(256, 1024)
    columns = x.T.contiguous()
    dense = passes(nn.Linear(1024, 1024, bias=False), x)
    flops = 2 * 256 * 1024**2 / 1e9
    for block in (8, 16, 32, 64):
        for density in (0.5, 0.25, 0.1):
            layer = elf.nn.BlockSparseLinear(1024, 1024, False, block=block, density=density)
            with warnings.catch_warnings(action="ignore"):
                bsr = layer.dense_weight().detach().to_sparse_bsr(block)
            times = median_seconds([*dense, *passes(layer, x), functools.partial(bsr.mm, columns)])
            cells = [
                f"{flops * layer.density / ours:.0f} ({peer * layer.density / ours:.0%})"
                for peer, ours in zip([*times[:3], times[0]], times[3:], strict=True)
            ]
            print_row([block, f"{density:.0%}", *cells])
    print_row(["Dense", "", *(f"{flops / seconds:.0f}" for seconds in times[:3]), ""])


class PlainBlock(nn.Sequential):
    def __init__(self, channels: int) -> None:
        first, second = (nn.Conv2d(channels, channels, 3, padding=1, bias=False) for _ in range(2))
        norm, last_norm = (nn.BatchNorm2d(channels) for _ in range(2))
        super().__init__(first, norm, nn.ReLU(inplace=True), second, last_norm)

    def forward(self, input: Tensor) -> Tensor:
        y: Tensor = super().forward(input)  # type: ignore[no-untyped-call]
        return y.add_(input).relu_()


def stepper(tower: nn.Module, x: Tensor) -> Callable[[], None]:
    optimiser = torch.optim.AdamW(tower.parameters(), fused=True)

    def step() -> None:
        tower(x).square().mean().backward()
        optimiser.step()
        optimiser.zero_grad()

    return step


def training(_: Options) -> None:
    densities = 1, 0.5, 0.25
    print_header("Batch", "PyTorch", *(f"elf, {density:.0%}" for density in densities))
    for batch in (16, 64, 256):
        x = torch.randn(batch, 96, 9, 9).to(memory_format=torch.channels_last)
        plain = nn.Sequential(*(PlainBlock(96) for _ in range(6)))
        towers = [nn.Sequential(*(ResidualBlock(96, d) for _ in range(6))) for d in densities]
        towers.insert(0, plain.to(memory_format=torch.channels_last))
        peer, *ours = median_seconds(
            [stepper(tower, x) for tower in towers], 512 // max(batch, 64) + 1
        )
        print_row(
            [batch, f"{batch / peer:.0f}", *(f"{batch / s:.0f} ({peer / s:.1f}×)" for s in ours)]
        )


def draw_case(chance: random.Random) -> tuple[str, Any, Tensor]:
    """A layer at 50% density or less, with an input of at most 2 billion dense multiply-adds."""
    while True:
        block, batch = chance.choice([8, 16, 32, 64]), round(2 ** chance.uniform(0, 12))
        sparsity: Any = {"block": block, "density": chance.choice([0.5, 0.5, 0.25, 0.1])}
        kind: Any = chance.choice([None, None, *CONVOLUTIONS])
        inputs, outputs = (
            block * chance.randint(2, (256 if kind else 2048) // block) for _ in "io"
        )
        if kind is None:
            layer, x = (
                elf.nn.BlockSparseLinear(inputs, outputs, **sparsity),
                torch.empty(batch, inputs),
            )
            order = ""
        else:
            taps = chance.choice([1, 2, 3, 3, 3, 4, 5])
            stride, dilation = chance.choice([(1, 1), (1, 1), (2, 1), (1, 2)])
            padding = chance.choice([0, (taps - 1) * dilation // 2])
            side = (taps - 1) * dilation + chance.randint(2, (96, 24, 8)[kind.rank - 1])
            if batch * side**kind.rank * inputs * outputs * taps**kind.rank > 2e9:
                continue
            layer = kind(inputs, outputs, taps, stride, padding, dilation=dilation, **sparsity)
            x = torch.empty(batch, *[side] * kind.rank, inputs).movedim(-1, 1)
            order = chance.choice(["channels first", "channels last"])
            x = x.contiguous() if order == "channels first" else x
        if batch * inputs * outputs <= 2e9 and x.numel() <= 1e7:
            name = f"{layer}, {layer.density:.0%}, on {list(x.shape)} {order}"
            return name.removeprefix("BlockSparse"), layer, x.normal_()


def sweep(options: Options) -> None:
    def train(layer: nn.Module, x: Tensor, dy: Tensor) -> None:
        torch.autograd.grad(layer(x), [x, *layer.parameters()], dy)

    chance, results = random.Random(options.seed), []
    for _ in range(options.shapes):
        name, layer, x = draw_case(chance)
        dense = layer.to_dense()
        if x.dim() > 3 and not x.is_contiguous():
            dense.to(memory_format=torch.channels_last if x.dim() == 4 else torch.channels_last_3d)
        with torch.no_grad():
            dy = torch.randn_like(layer(x))
            forward = median_seconds([functools.partial(f, x) for f in (dense, layer)], 5)
        x.requires_grad_()
        both = median_seconds([functools.partial(train, f, x, dy) for f in (dense, layer)], 3)
        results.append((forward[0] / forward[1], both[0] / both[1], forward[0], name))
    print_header("The worst five", "Dense, forward", "Forward", "With both gradients")
    for forward_gain, both_gain, seconds, name in sorted(results, key=lambda r: min(r[:2]))[:5]:
        print_row([name, f"{seconds * 1e6:.0f} µs", f"{forward_gain:.2f}×", f"{both_gain:.2f}×"])
    gains = [[result[0] for result in results], [result[1] for result in results]]
    print_row(["The median", "", *(f"{median(column):.2f}×" for column in gains)])
    print_row(["Slower than dense", "", *(sum(gain < 1 for gain in column) for column in gains)])


def threads(_: Options) -> None:
    def on(count: int, call: Callable[[], object]) -> None:
        if torch.get_num_threads() != count:
            torch.set_num_threads(count)
        call()

    layout = elf.nn.layouts.barabasi_albert(128, 5, seed=0)
    layer = elf.nn.BlockSparseLinear(4096, 4096, False, block=32, layout=layout)
    # A shared host may not give two whole cores, which the dense product shows.
    control = functools.partial(torch.mm, *torch.randn(2, 512, 512))
    print_header("Batch", "Forward", "Input gradient", "Weight gradient", "Dense 512³, meanwhile")
    for batch in (1, 16, 64, 256, 1024):
        calls = passes(layer, torch.randn(batch, 4096))
        calls.append(control)
        times = median_seconds(
            [functools.partial(on, n, call) for call in calls for n in (1, 2)], 25
        )
        print_row([batch, *(f"{times[n] / times[n + 1]:.2f}×" for n in range(0, len(times), 2))])


def main(options: Options) -> None:
    parts = {"product": product, "training": training, "sweep": sweep, "threads": threads}
    for part in options.parts:
        torch.manual_seed(options.seed)
        torch.set_num_threads(1)
        parts[part](options)


if __name__ == "__main__":
    main(tyro.cli(Options))
