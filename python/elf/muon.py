"""The Muon optimiser, for convolutions that may be block-sparse."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from elf.nn import BlockSparseConv2d

Convolution = BlockSparseConv2d | nn.Conv2d


class Muon(torch.optim.Optimizer):
    """Nesterov momentum, with each layer's step made nearly orthogonal (Jordan et al., 2024).

    torch.optim.Muon takes only matrices, and works in bfloat16, which most CPUs emulate. Here a
    filter is the matrix of outputs by inputs and taps, with zeros outside a sparse layout.
    """

    def __init__(
        self, layers: Iterable[Convolution], lr: float, weight_decay: float, momentum: float = 0.9
    ) -> None:
        self.layers = list(layers)
        settings = {"lr": lr, "weight_decay": weight_decay, "momentum": momentum}
        super().__init__([{"params": [layer.weight for layer in self.layers]}], settings)
        self._block_counts: list[int] = []
        self._batches: dict[tuple[int, int], list[tuple[Tensor, Tensor]]] = {}

    def _find_batches(self) -> dict[tuple[int, int], list[tuple[Tensor, Tensor]]]:
        """By matrix shape: each weight, and the places of its elements in the matrix."""
        batches = defaultdict(list)
        shape: tuple[int, ...]
        for layer in self.layers:
            if isinstance(layer, BlockSparseConv2d):
                shape = (layer.out_channels, layer.in_channels, *layer.kernel_size)
                places = layer.gather(torch.arange(math.prod(shape)).reshape(shape))
            else:
                shape = layer.weight.shape
                places = torch.arange(math.prod(shape)).reshape(shape)
            batches[shape[0], math.prod(shape[1:])].append(
                (layer.weight, places.to(layer.weight.device))
            )
        return batches

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        # Loading a checkpoint changes the layouts before the first step, and compaction later.
        if (counts := [len(layer.weight) for layer in self.layers]) != self._block_counts:
            self._block_counts, self._batches = counts, self._find_batches()
        (settings,) = self.param_groups
        rate, momentum = settings["lr"], settings["momentum"]
        for shape, members in self._batches.items():
            matrices = members[0][0].new_zeros(len(members), *shape)
            for (weight, places), matrix in zip(members, matrices, strict=True):
                if (gradient := weight.grad) is not None:
                    state = self.state[weight]
                    if not state:
                        state["velocity"] = torch.zeros_like(gradient)
                    velocity = state["velocity"].lerp_(gradient, 1 - momentum)
                    matrix.put_(places, gradient.lerp(velocity, momentum))
            for (weight, places), matrix in zip(members, orthogonalise(matrices), strict=True):
                if weight.grad is not None:
                    weight.mul_(1 - rate * settings["weight_decay"])
                    weight.sub_(matrix.take(places), alpha=rate)


def orthogonalise(matrices: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring each matrix's singular values to about 0.7 to 1.2."""
    x: Tensor = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-7)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(
            x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445
        )
    return x
