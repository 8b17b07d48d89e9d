"""Layers that train in PyTorch and compile to elf's kernels."""

from elf.nn import layouts
from elf.nn.convolution import (
    BlockSparseConv1d,
    BlockSparseConv2d,
    BlockSparseConv3d,
    BlockSparseConvTranspose1d,
    BlockSparseConvTranspose2d,
    BlockSparseConvTranspose3d,
)
from elf.nn.edge_bias import EdgeBias
from elf.nn.linear import BlockSparseLinear
from elf.nn.lstm import SparseLSTMCell
from elf.nn.norm import BatchNormReLU
from elf.nn.pruning import compact, prune, sparsify
from elf.nn.sparse import BlockSparseLayer

__all__ = [
    "BatchNormReLU",
    "BlockSparseConv1d",
    "BlockSparseConv2d",
    "BlockSparseConv3d",
    "BlockSparseConvTranspose1d",
    "BlockSparseConvTranspose2d",
    "BlockSparseConvTranspose3d",
    "BlockSparseLayer",
    "BlockSparseLinear",
    "EdgeBias",
    "SparseLSTMCell",
    "compact",
    "layouts",
    "prune",
    "sparsify",
]
