"""Layers that train in PyTorch and compile to elf's kernels."""

from elf.nn.edge_bias import EdgeBias
from elf.nn.norm import BatchNormReLU
from elf.nn.sparse import BlockSparseConv2d, BlockSparseLinear

__all__ = ["BatchNormReLU", "BlockSparseConv2d", "BlockSparseLinear", "EdgeBias"]
