"""Making whole networks sparser."""

import collections
import copy
from typing import Any

import torch
from torch import nn

from elf.nn import layouts
from elf.nn.convolution import CONVOLUTIONS
from elf.nn.linear import BlockSparseLinear
from elf.nn.sparse import BlockSparseLayer, Optimisers, Score

_TWINS: dict[type, Any] = {nn.Linear: BlockSparseLinear} | {c.twin: c for c in CONVOLUTIONS}


def sparse_layers(module: nn.Module) -> list[BlockSparseLayer]:
    return [layer for layer in module.modules() if isinstance(layer, BlockSparseLayer)]


def prune(module: nn.Module, density: float, score: Score = "l2") -> None:
    """Leaves open the best blocks of each block-sparse layer, up to `density` of its grid.

    A layer keeps at least one block, unless the density is 0.
    """
    if not 0 <= density <= 1:
        raise ValueError(f"density must be from 0 to 1, not {density}")
    for layer in sparse_layers(module):
        kept = max(density * layer.layout.numel(), density > 0)
        layer.prune(max(1 - kept / max(len(layer.weight), 1), 0), score=score)


def compact(module: nn.Module, optimisers: Optimisers = ()) -> None:
    """Drops the closed blocks of each block-sparse layer, also from the optimisers' state."""
    listed = [optimisers] if isinstance(optimisers, torch.optim.Optimizer) else list(optimisers)
    for layer in sparse_layers(module):
        layer.compact(listed)


def sparsify(
    module: nn.Module, density: float, *, block: int = 16, score: Score = "l2"
) -> nn.Module:
    """A copy whose linear layers and convolutions keep their best blocks, to `density`.

    A layer stays dense if `block` does not divide its channels, or if it is of a subclass, shares
    its weight, or has hooks, groups or a padding other than zeros.
    """
    layouts.for_layer(block, block, block, None, None, None)  # Refuses a bad size.
    owners = collections.Counter(id(p) for m in module.modules() for p in m.parameters(False))
    twins: dict[int, Any] = {
        id(layer): _twin(layer, density, block, score)
        for layer in module.modules()
        if _converts(layer, block) and all(owners[id(p)] == 1 for p in layer.parameters())
    }
    if not twins:
        raise ValueError(f"it has no plain layer whose channels are multiples of block {block}")
    result = copy.deepcopy(module, twins)
    for layer in result.modules():
        # Their fused paths would read the blocks as a dense matrix.
        if isinstance(layer, nn.TransformerEncoderLayer):
            layer.activation_relu_or_gelu = 0
        if isinstance(layer, nn.TransformerEncoder):
            layer.use_nested_tensor = False
    return result


def _converts(layer: Any, block: int) -> bool:
    return (
        type(layer) in _TWINS
        and all(size > 0 and size % block == 0 for size in layer.weight.shape[:2])
        and getattr(layer, "groups", 1) == 1
        and getattr(layer, "padding_mode", "zeros") == "zeros"
        and not (layer._forward_hooks or layer._forward_pre_hooks)
    )


def _twin(dense: Any, density: float, block: int, score: Score) -> BlockSparseLayer:
    transposed = getattr(dense, "transposed", False)
    weight = dense.weight.detach().transpose(0, 1) if transposed else dense.weight.detach()
    names = ["kernel_size", "stride", "padding", "dilation"] + ["output_padding"] * transposed
    settings = {name: getattr(dense, name) for name in names if hasattr(dense, name)}
    settings |= {"bias": dense.bias is not None, "device": weight.device, "dtype": weight.dtype}
    layer: BlockSparseLayer = _TWINS[type(dense)](
        weight.shape[1], len(weight), block=block, **settings
    )
    layer.weight = nn.Parameter(layer.gather(weight), dense.weight.requires_grad)
    layer.bias = copy.deepcopy(dense.bias)
    prune(layer, density, score)
    layer.compact()
    return layer.train(dense.training)
