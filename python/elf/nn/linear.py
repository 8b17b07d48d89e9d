"""The block-sparse linear layer."""

from typing import Unpack

import torch
from torch import Tensor, nn

from elf._operators import operators
from elf.nn.sparse import BlockSparseLayer, Sparsity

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
        weight = self.normalized_weight()
        output: Tensor = _product(input, weight, self.bias, self.layout, self.gates)
        return output

    def to_dense(self) -> nn.Linear:
        dense = nn.Linear(self.in_features, self.out_features, device="meta")
        self._copy_into(dense, self.dense_weight())
        return dense
