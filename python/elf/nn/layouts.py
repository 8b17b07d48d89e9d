"""Bool grids of input blocks by output blocks. Without a seed, torch's generator decides."""

from typing import Any, cast

import torch
from torch import Tensor

from elf._operators import operators


def dense(rows: int, columns: int) -> Tensor:
    return balanced(rows, columns, 1, seed=0)


def random(rows: int, columns: int, density: float, seed: int | None = None) -> Tensor:
    """Any `density` of the cells, rounded to the nearest count."""
    return cast(Tensor, operators.random_layout(rows, columns, density, seed))


def balanced(
    rows: int, columns: int, density: float, seed: int | None = None, *, diagonal: bool = True
) -> Tensor:
    """Rows are equally full, and so are columns. The wrapped `diagonal` is filled first."""
    return cast(Tensor, operators.balanced_layout(rows, columns, density, seed, diagonal))


def barabasi_albert(nodes: int, links: int, seed: int | None = None) -> Tensor:
    """Each block links to so many earlier ones, drawn by their degrees, which makes hubs."""
    return cast(Tensor, operators.barabasi_albert_layout(nodes, links, seed))


def watts_strogatz(
    nodes: int, neighbours: int, rewiring: float = 0.2, seed: int | None = None
) -> Tensor:
    """A ring with `neighbours` on each side, whose edges move with probability `rewiring`."""
    return cast(Tensor, operators.watts_strogatz_layout(nodes, neighbours, rewiring, seed))


def picture(layout: Any) -> str:
    """Text, with two rows to a line."""
    return cast(str, operators.layout_picture(torch.as_tensor(layout)))


def for_layer(
    inputs: int,
    outputs: int,
    block: int,
    density: float | None,
    layout: Any,
    seed: int | None,
    *,
    diagonal: bool = False,
) -> Tensor:
    """A checked copy of `layout`, or a balanced one of the `density`, or else the full one."""
    grid = None if layout is None else torch.as_tensor(layout, device="cpu")
    made = operators.layout_for_layer(inputs, outputs, block, density, grid, seed, diagonal)
    return cast(Tensor, made)
