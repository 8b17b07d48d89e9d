"""The CUDA kernels beside PyTorch's, and self-play beside its model alone, on one GPU."""

import dataclasses
import functools
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import cast

import torch
import tyro
from program import result_of
from timing import median_seconds, print_header, print_row
from torch import Tensor, nn
from tower import DenseBlock, as_dense, make_tower

import elf
from elf.nn import BlockSparseLinear

CALLS = 12
"""In each timed piece of work, so that waiting for the GPU is a small part of it."""
STREAMS = 3
"""As many as a group of collectors has."""


@dataclasses.dataclass(frozen=True)
class Options:
    """Takes turns at each measurement, and prints the medians as tables."""

    size: int = 4096
    """Of each side of the product."""
    blocks: int = 6
    channels: int = 128
    batches: tuple[int, ...] = (256, 1024, 4096)
    games: int = 8192
    rounds: int = 15


def on_the_gpu(call: Callable[[], object]) -> Callable[[], None]:
    def work() -> None:
        for _ in range(CALLS):
            call()
        torch.cuda.synchronize()

    return work


def on_all_streams(pool: ThreadPoolExecutor, call: Callable[[], object]) -> Callable[[], object]:
    """A model's call waits for its result, so it takes several threads to keep a GPU busy."""
    return lambda: list(pool.map(lambda _: call(), range(CALLS)))


def time_products(options: Options) -> None:
    print_header("Block", "Density", "elf, ms", "Times PyTorch's BSR", "Times dense cuBLAS")
    side = options.size
    x = torch.randn(side, side, device="cuda", dtype=torch.bfloat16)
    for block in (32, 64):
        for density in (0.25, 0.1):
            layer = BlockSparseLinear(side, side, False, "cuda", block=block, density=density)
            dense = layer.dense_weight().bfloat16()
            calls = [
                functools.partial(layer, x),
                functools.partial(nn.functional.linear, x, dense.to_sparse_bsr((block, block))),
                functools.partial(nn.functional.linear, x, dense),
            ]
            torch.testing.assert_close(calls[0](), calls[2](), rtol=0.02, atol=0.02)
            ours, *peers = median_seconds([*map(on_the_gpu, calls)], options.rounds)
            ratios = (f"{peer / ours:.2f}" for peer in peers)
            print_row([block, f"{density:.0%}", f"{1e3 * ours / CALLS:.3f}", *ratios])


def cudnn_graph(tower: nn.Sequential, x: Tensor) -> Callable[[], object]:
    """The dense tower, with bias, residual and ReLU fused into cuDNN's convolutions."""
    blocks = cast(list[DenseBlock], list(as_dense(tower).cuda().half().children()))
    x = x.half()
    geometry = (1, 1), (1, 1), (1, 1), 1

    def forward() -> Tensor:
        y = x
        for block in blocks:
            first, second = block.first, block.second
            found = torch.cudnn_convolution_relu(y, first.weight, first.bias, *geometry)
            y = torch.cudnn_convolution_add_relu(found, second.weight, y, 1, second.bias, *geometry)
        return y

    forward()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        forward()

    def replay(keeps_its_tensors_alive: object = forward) -> None:
        graph.replay()

    return replay


def time_towers(options: Options, pool: ThreadPoolExecutor) -> None:
    towers = [make_tower(options.blocks, options.channels, density) for density in (1, 0.25)]
    example = torch.randn(2, options.channels, 9, 9)
    models = [elf.compile(tower, example, device="cuda", precision="float16") for tower in towers]
    print_header("Batch", "cuDNN", "elf", "elf, 25%", "elf on 3 streams", "The same, 25%")
    for batch in options.batches:
        x = torch.randn(batch, options.channels, 9, 9, device="cuda")
        calls: list[Callable[[], object]] = [functools.partial(model, x) for model in models]
        cudnn = cudnn_graph(towers[0], x.contiguous(memory_format=torch.channels_last))
        work = [*map(on_the_gpu, [cudnn, *calls]), *(on_all_streams(pool, call) for call in calls)]
        peer, *ours = median_seconds(work, options.rounds)
        cells = (f"{CALLS * batch / seconds:,.0f} ({peer / seconds:.2f}×)" for seconds in ours)
        print_row([batch, f"{CALLS * batch / peer:,.0f}", *cells])


def time_self_play(options: Options, pool: ThreadPoolExecutor, folder: Path) -> None:
    game, batch = "go:size=9", 1024
    network = elf.networks.BoardNetwork(game, options.blocks, options.channels, pooling=True)
    inputs = [torch.from_numpy(x) for x in elf.Game(game).observe([""] * batch).values()]
    model = elf.compile(network.eval(), inputs, game=game, device="cuda", precision="float16")
    model.save(path := folder / "model.safetensors")
    call = functools.partial(model, *(x.cuda() for x in inputs))
    (seconds,) = median_seconds([on_all_streams(pool, call)], options.rounds)
    alone = CALLS * batch / seconds

    settings = f"--games={options.games}", "--simulations=32", "--device=cuda"
    result = result_of("selfplay", game, "--model", path, *settings)
    rate = result["evaluations"] / result["seconds"]
    print_header("The model alone", "Self-play")
    print_row([f"{alone:,.0f}", f"{rate:,.0f} ({rate / alone:.0%})"])


@torch.no_grad()
def main(options: Options) -> None:
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    time_products(options)
    with ThreadPoolExecutor(STREAMS) as pool, tempfile.TemporaryDirectory() as folder:
        time_towers(options, pool)
        time_self_play(options, pool, Path(folder))


if __name__ == "__main__":
    main(tyro.cli(Options))
