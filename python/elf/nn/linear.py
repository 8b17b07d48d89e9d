"""The block-sparse linear layer."""

from typing import Unpack

import torch
from torch import Tensor, nn

from elf._operators import operators
from elf.nn.sparse import BlockSparseLayer, Sparsity, autocast

_product = operators.sparse_linear.default


class BlockSparseLinear(BlockSparseLayer):
    """`torch.nn.Linear` with a block-sparse weight. `Sparsity` lists the further keywords."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
        **sparsity: Unpack[Sparsity],
    ) -> None:
        super().__init__(in_features, out_features, (), bias, device, dtype, **sparsity)
        self.in_features = in_features
        self.out_features = out_features

    def forward(self, input: Tensor) -> Tensor:
        if input.is_cuda:
            input = autocast(input)
        # Finding them as attributes would take a sixth of a small layer's time.
        layout, gates = self._buffers["layout"], self._buffers["gates"]
        output: Tensor = _product(input, self.normalized_weight(), self.bias, layout, gates)
        return output

    def to_dense(self) -> nn.Linear:
        dense = nn.Linear(self.in_features, self.out_features, device="meta")
        self._copy_into(dense, self.dense_weight())
        return dense
