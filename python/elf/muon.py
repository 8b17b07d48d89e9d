"""The Muon optimiser, for convolutions that may be block-sparse."""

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

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (settings,) = self.param_groups
        # Layers of one shape are orthogonalised as a batch.
        batches = defaultdict(list)
        for layer in self.layers:
            if (gradient := layer.weight.grad) is None:
                continue
            state = self.state[layer.weight]
            if not state:
                state["velocity"] = torch.zeros_like(gradient)
            velocity = state["velocity"].lerp_(gradient, 1 - settings["momentum"])
            step = gradient.lerp(velocity, settings["momentum"])
            dense = layer.scatter(step) if isinstance(layer, BlockSparseConv2d) else step
            batches[dense.shape].append((layer, dense))

        for shape, members in batches.items():
            steps = orthogonalise(torch.stack([dense for _, dense in members]).flatten(2))
            for (layer, _), matrix in zip(members, steps, strict=True):
                dense = matrix.reshape(shape)
                step = layer.gather(dense) if isinstance(layer, BlockSparseConv2d) else dense
                layer.weight.mul_(1 - settings["lr"] * settings["weight_decay"])
                layer.weight.sub_(step, alpha=settings["lr"])


def orthogonalise(matrices: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring each matrix's singular values to about 0.7 to 1.2."""
    x = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-7)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(
            x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445
        )
    return x
