"""What the block-sparse layers share: their state, and the ways to change it."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, Self, TypedDict, cast

import torch
from torch import Tensor, nn

from elf._operators import operators
from elf.nn import layouts

Score = Literal["max", "l2"]
Optimisers = torch.optim.Optimizer | Iterable[torch.optim.Optimizer]


def autocast(input: Tensor) -> Tensor:
    """A GPU's input, in the type of `torch.autocast`. The kernels round the weights themselves."""
    enabled = torch.is_autocast_enabled("cuda")
    return input.to(torch.get_autocast_dtype("cuda")) if enabled else input


class Sparsity(TypedDict, total=False):
    """The keywords that a block-sparse layer takes beyond those of its twin in torch.nn."""

    block: int
    """8, 16, 32 or 64. The default is 16."""
    density: float | None
    """For a random layout with equally full rows and columns."""
    layout: Any
    """In place of a density. With neither, the layout is full."""
    seed: int | None
    """For the random layout. Without it, torch's generator decides."""
    normalize: bool
    """Scale the weights of each output to the length of a learned `gain`."""


class BlockSparseLayer(nn.Module):
    """Weights between blocks of channels, kept only where `layout` is set.

    `layout` is a bool grid of input blocks by output blocks. `weight` is
    [blocks, *filter, block, block], by rising output block and then input block, and element
    [..., i, j] of a block joins its input i to its output j. Each block is multiplied by its entry
    in `gates`. A gate of 0 skips the block's work, but the block still gets a gradient.
    On a GPU, the layout stays on the CPU, and a closed block saves no work until `compact`.
    """

    layout: Tensor
    gates: Tensor

    def __init__(
        self,
        inputs: int,
        outputs: int,
        filter_size: tuple[int, ...],
        bias: bool,
        device: torch.device | str | None,
        dtype: torch.dtype | None,
        *,
        block: int = 16,
        density: float | None = None,
        layout: Any = None,
        seed: int | None = None,
        normalize: bool = False,
    ) -> None:
        super().__init__()
        if dtype not in (None, torch.float32):
            raise ValueError(f"block-sparse layers are float32, not {dtype}")
        grid = layouts.for_layer(inputs, outputs, block, density, layout, seed)
        self.block = block

        def parameter(*shape: int) -> nn.Parameter:
            return nn.Parameter(torch.empty(shape, device=device, dtype=torch.float32))

        self.weight = parameter(int(grid.sum()), *filter_size, block, block)
        self.bias = parameter(outputs) if bias else None
        self.gain = parameter(outputs) if normalize else None
        self.register_buffer("layout", grid if self.weight.is_cuda else grid.to(self.weight.device))
        self.register_buffer("gates", self.weight.new_ones(len(self.weight)))
        self.reset_parameters()

    @property
    def density(self) -> float:
        """The share of the grid that is stored and open."""
        return int(self.gates.count_nonzero()) / self.layout.numel()

    def reset_parameters(self) -> None:
        """As torch.nn does, but for the inputs that an output really has, on average."""
        operators.init_uniform(self.weight, self.bias, self.layout)
        if self.gain is not None:
            nn.init.ones_(self.gain)

    def init_identity(self, scale: float = 1) -> None:
        """Each block on the wrapped diagonal passes its inputs on, and the others are zero."""
        operators.init_identity(self.weight, self.layout, scale)

    def init_orthogonal(self, scale: float = 1) -> None:
        """Makes the outputs of each block orthonormal or, in a full layout, all of them."""
        operators.init_orthogonal(self.weight, self.layout, scale)

    def normalized_weight(self) -> Tensor:
        if self.gain is None:
            return self.weight
        return cast(Tensor, operators.l2_normalize(self.weight, self.gain, self.layout))

    def scatter(self, blocks: Tensor) -> Tensor:
        """From the shape of `weight` to [outputs, inputs, *filter], with zeros."""
        return cast(Tensor, operators.scatter_blocks(blocks, self.layout))

    def gather(self, dense: Tensor) -> Tensor:
        """The inverse of `scatter`. It drops what lies outside the layout."""
        return cast(Tensor, operators.gather_blocks(dense, self.layout))

    def dense_weight(self) -> Tensor:
        """[outputs, inputs, *filter], with the gates and the normalisation applied."""
        return self.scatter((self.normalized_weight().movedim(0, -1) * self.gates).movedim(-1, 0))

    def prune(
        self, sparsity: float | None = None, *, threshold: float | None = None, score: Score = "max"
    ) -> None:
        """Closes that share of the stored blocks, or those that score below `threshold`.

        The others open, also if they were closed. Of equal blocks, the first stays.
        """
        weight = self.normalized_weight()
        self.gates.copy_(operators.pruned_gates(weight, self.gates, sparsity, threshold, score))

    def compact(self, optimisers: Optimisers = ()) -> Tensor:
        """Drops the closed blocks, also from the optimisers' state, and folds in the other gates.

        Returns each old block's new index, or -1. `weight` stays the same parameter.
        """
        layout, weight, places, gain = operators.compact(
            self.weight, self.layout, self.gates, self.gain
        )
        for optimiser in (
            [optimisers] if isinstance(optimisers, torch.optim.Optimizer) else optimisers
        ):
            state = optimiser.state.get(self.weight, {})
            for name, value in state.items():
                if isinstance(value, Tensor) and value.dim() == weight.dim():
                    state[name] = value[places >= 0]
        self.layout.copy_(layout)
        self._store(weight)
        if self.gain is not None:
            self.gain.detach().copy_(gain)
        return cast(Tensor, places)

    def _store(self, weight: Tensor) -> None:
        operators.replace_data(self.weight, weight)
        self.gates = weight.new_ones(len(weight))

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        nn.Module._apply(self, fn, recurse)
        # Each call finds its tables by the layout's content, and must not wait for a GPU to do so.
        if self.layout.is_cuda:
            self.layout = self.layout.cpu()
        return self

    def _load_from_state_dict(self, state_dict: Mapping[str, Any], prefix: str, *rest: Any) -> None:
        # Another layout of the same grid may have another number of blocks.
        layout, weight = (state_dict.get(prefix + name) for name in ("layout", "weight"))
        if layout is not None and weight is not None and layout.shape == self.layout.shape:
            shape = (int(layout.sum()), *self.weight.shape[1:])
            if weight.shape == shape != self.weight.shape:
                self._store(self.weight.detach().new_zeros(shape))
        super()._load_from_state_dict(state_dict, prefix, *rest)

    def _copy_into(self, dense: nn.Module, weight: Tensor) -> None:
        dense.weight = nn.Parameter(weight.detach().contiguous())
        dense.register_parameter(
            "bias", None if self.bias is None else nn.Parameter(self.bias.detach().clone())
        )
        dense.train(self.training)

    def extra_repr(self) -> str:
        inputs, outputs = (side * self.block for side in self.layout.shape)
        return f"{inputs}, {outputs}, block={self.block}, blocks={len(self.weight)}"
