"""Evaluations/s in the search of one Go position on one core, beside KataGo's."""

import dataclasses
import math
import os
import re
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
import tyro
from go_rules import Engine
from program import ELF, output
from timing import print_header, print_row

import elf

BLOCKS, CHANNELS = 6, 96


@dataclasses.dataclass(frozen=True)
class Options:
    """Both have random weights in 6 blocks of 96 channels, two of which pool."""

    katago: Path | None = None
    """The program, built with Eigen. It gets the better of 1 and 8 search threads."""
    sizes: tuple[int, ...] = (9, 13, 19)


def katago_network() -> Iterator[object]:
    """The words of a model file of version 8, with the layers of KataGo's b6c96."""
    rng = np.random.default_rng(0)

    def weights(*shape: int) -> str:
        numbers = rng.normal(0, math.prod(shape[:-1]) ** -0.5, math.prod(shape))
        return " ".join(f"{number:.4f}" for number in numbers)

    def conv(side: int, inputs: int, outputs: int) -> list[object]:
        return ["conv", side, side, inputs, outputs, 1, 1, weights(side, side, inputs, outputs)]

    def linear(inputs: int, outputs: int) -> list[object]:
        return ["linear", inputs, outputs, weights(inputs, outputs)]

    def bias(size: int) -> list[object]:
        return ["bias", size, *[0] * size]

    def norm(size: int) -> list[object]:
        return ["norm", size, 0.001, 0, 1, *[0] * size, *[1] * size, *[0] * size, "relu"]

    wide, pooled = CHANNELS, 32
    rest = wide - pooled
    yield from ["random", 8, 22, 19, "trunk", BLOCKS, wide, wide, rest, pooled, pooled]
    yield from conv(3, 22, wide) + linear(19, wide)
    for index in range(BLOCKS):
        if index in (2, 4):
            yield from ["gpool_block", "block", *norm(wide), *conv(3, wide, rest)]
            yield from conv(3, wide, pooled) + norm(pooled) + linear(3 * pooled, rest)
            yield from norm(rest) + conv(3, rest, wide)
        else:
            yield from ["ordinary_block", "block", *norm(wide), *conv(3, wide, wide)]
            yield from norm(wide) + conv(3, wide, wide)
    yield from [*norm(wide), "policy", *conv(1, wide, 32), *conv(1, wide, 32), *norm(32)]
    yield from linear(96, 32) + norm(32) + conv(1, 32, 1) + linear(96, 1)
    yield from ["value", *conv(1, wide, 32), *norm(32), *linear(96, 64), *bias(64), "relu"]
    yield from linear(64, 3) + bias(3) + linear(64, 4) + bias(4) + conv(1, 32, 1)


def katago_rate(program: Path, folder: Path, size: int) -> float:
    model, settings = folder / "katago.txt", folder / "katago.cfg"
    model.write_text("\n".join(map(str, katago_network())) + "\n")
    settings.write_text("rules = tromp-taylor\nnumSearchThreads = 1\nnumEigenThreadsPerModel = 1\n")
    command = [program, "benchmark", "-model", model, "-config", settings, "-boardsize", size]
    command += ["-visits", 40_000 // size**2, "-numpositions", 3, "-threads", "1,8"]
    return max(map(float, re.findall(r"nnEvals/s = ([0-9.]+)", output(*command))))


def search_rate(model: Path, simulations: int) -> float:
    """Over a game's first moves, with no cache, so that each simulation is an evaluation."""
    options = f"--simulations={simulations}", "--threads=1", "--cache-megabytes=0"
    with Engine(ELF, "gtp", "--model", model, *options) as engine:
        engine("name")
        start = time.perf_counter()
        for color in "bwbw":
            engine(f"genmove {color}")
        return 4 * simulations / (time.perf_counter() - start)


def our_rate(folder: Path, size: int, density: float) -> float:
    game, path = elf.Game(f"go:size={size}"), folder / "model.safetensors"
    network = elf.networks.BoardNetwork(game, BLOCKS, CHANNELS, density, pooling=True).eval()
    example = [torch.from_numpy(array) for array in game.observe([""]).values()]
    elf.compile(network, example, game=game).save(path)
    return search_rate(path, 800)


def main(options: Options) -> None:
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    print_header("Board", "KataGo", "Full layout", "25%")
    with tempfile.TemporaryDirectory() as folder:
        for size in options.sizes:
            peer = katago_rate(options.katago, Path(folder), size) if options.katago else math.nan
            rates = [our_rate(Path(folder), size, density) for density in (1, 0.25)]
            cells = [f"{rate:,.0f} ({rate / peer:.1f}×)" for rate in rates]
            print_row([f"{size}×{size}", f"{peer:,.0f}", *cells])


if __name__ == "__main__":
    main(tyro.cli(Options))
