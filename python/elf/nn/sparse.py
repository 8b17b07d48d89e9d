"""Block-sparse linear and convolution layers."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from elf import _native
from elf._operators import operators

Pair = int | tuple[int, int]


class BlockSparseLayer(nn.Module):
    """Weights between blocks of channels, kept only where `layout` is set.

    `layout` is a bool grid of input blocks by output blocks. `weight` is
    [blocks, *filter, block, block], by rising output block and then input block, and element
    [..., i, j] of a block joins its input i to its output j.
    """

    layout: Tensor

    def __init__(
        self,
        dense: nn.Linear | nn.Conv2d,
        block: int,
        density: float | None,
        layout: Any,
        seed: int | None,
        device: torch.device | str | None,
        dtype: torch.dtype | None,
    ) -> None:
        super().__init__()
        outputs, inputs, *filter_size = dense.weight.shape
        if dtype not in (None, torch.float32):
            raise ValueError(f"block-sparse layers are float32, not {dtype}")
        grid = _make_layout(inputs, outputs, block, density, layout, seed)
        self.block = block
        self.register_buffer("layout", grid.to(device))
        shape = (int(grid.sum()), *filter_size, block, block)
        self.weight = nn.Parameter(torch.empty(shape, device=device))
        has_bias = dense.bias is not None
        self.bias = nn.Parameter(torch.empty(outputs, device=device)) if has_bias else None
        self.reset_parameters()

    @property
    def density(self) -> float:
        return len(self.weight) / self.layout.numel()

    def reset_parameters(self) -> None:
        """As torch.nn does, but for the inputs that an output really has, on average."""
        outputs = self.layout.shape[1] * self.block
        bound = max(self.weight.numel() / outputs, 1) ** -0.5
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -bound, bound)

    def scatter(self, blocks: Tensor) -> Tensor:
        """From the shape of `weight` to torch.nn's [outputs, inputs, *filter], with zeros."""
        present = self.layout.t()
        index = present.flatten().cumsum(0).reshape(present.shape) * present
        grid = torch.cat([blocks.new_zeros(1, *blocks.shape[1:]), blocks])[index]
        return grid.movedim((-1, -2), (1, 3)).flatten(2, 3).flatten(0, 1)

    def gather(self, dense: Tensor) -> Tensor:
        """The inverse of `scatter`. It drops what lies outside the layout."""
        grid: Tensor = dense.unflatten(1, (-1, self.block)).unflatten(0, (-1, self.block))
        return grid.movedim((1, 3), (-1, -2))[self.layout.t()]

    def _fill(self, dense: nn.Linear | nn.Conv2d) -> None:
        dense.weight = nn.Parameter(self.scatter(self.weight.detach()).contiguous())
        dense.bias = None if self.bias is None else nn.Parameter(self.bias.detach().clone())
        dense.train(self.training)

    def extra_repr(self) -> str:
        inputs, outputs = (side * self.block for side in self.layout.shape)
        return f"{inputs}, {outputs}, block={self.block}, density={self.density:.3g}"


class BlockSparseLinear(BlockSparseLayer):
    """`torch.nn.Linear` with a block-sparse weight.

    Give `density` for a random layout with equally full rows and columns, or `layout` itself, or
    neither for the full one. Without a `seed`, torch's generator picks the layout.
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
        *,
        block: int = 16,
        density: float | None = None,
        layout: Any = None,
        seed: int | None = None,
    ) -> None:
        dense = nn.Linear(in_features, out_features, bias, device="meta")
        super().__init__(dense, block, density, layout, seed, device, dtype)
        self.in_features = in_features
        self.out_features = out_features

    def forward(self, input: Tensor) -> Tensor:
        output: Tensor = operators.sparse_linear(input, self.weight, self.bias, self.layout)
        return output

    def to_dense(self) -> nn.Linear:
        dense = nn.Linear(self.in_features, self.out_features, device="meta")
        self._fill(dense)
        return dense


class BlockSparseConv2d(BlockSparseLayer):
    """`torch.nn.Conv2d`, block-sparse between channels. Layouts are as in `BlockSparseLinear`.

    1×1 and 3×3 filters that keep the size of the board run on the sparse kernels, fastest on
    channels-last input. Other geometries are correct, at the speed of a dense convolution.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Pair,
        stride: Pair = 1,
        padding: Pair | str = 0,
        dilation: Pair = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
        *,
        block: int = 16,
        density: float | None = None,
        layout: Any = None,
        seed: int | None = None,
    ) -> None:
        if groups != 1:
            raise ValueError("groups must be 1; a block-diagonal layout has the same effect")
        if padding_mode != "zeros":
            raise ValueError(f"padding_mode must be 'zeros', not {padding_mode!r}")
        geometry: tuple[Any, Any, Any, Any] = (kernel_size, stride, padding, dilation)
        dense = nn.Conv2d(in_channels, out_channels, *geometry, bias=bias, device="meta")
        super().__init__(dense, block, density, layout, seed, device, dtype)
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.kernel_size = dense.kernel_size
        self.stride = dense.stride
        self.padding = dense.padding
        self.dilation = dense.dilation
        side = self.kernel_size[0]
        self._has_kernel = (
            self.kernel_size in ((1, 1), (3, 3))
            and self.padding in ("same", (side // 2, side // 2))
            and self.stride == self.dilation == (1, 1)
        )

    def forward(self, input: Tensor) -> Tensor:
        if input.dim() == 3:
            return self.forward(input.unsqueeze(0)).squeeze(0)
        if not self._has_kernel:
            weight = self.scatter(self.weight)
            return functional.conv2d(
                input, weight, self.bias, self.stride, self.padding, self.dilation
            )
        output: Tensor = operators.sparse_conv2d(input, self.weight, self.bias, self.layout)
        return output

    def to_dense(self) -> nn.Conv2d:
        geometry: tuple[Any, Any, Any, Any] = (
            self.kernel_size,
            self.stride,
            self.padding,
            self.dilation,
        )
        dense = nn.Conv2d(self.in_channels, self.out_channels, *geometry, device="meta")
        self._fill(dense)
        return dense

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, kernel_size={self.kernel_size}, padding={self.padding}"


def _make_layout(
    inputs: int, outputs: int, block: int, density: float | None, layout: Any, seed: int | None
) -> Tensor:
    if block not in (8, 16, 32, 64):
        raise ValueError(f"block must be 8, 16, 32 or 64, not {block}")
    if inputs % block or outputs % block or not inputs or not outputs:
        raise ValueError(
            f"{inputs} inputs and {outputs} outputs must be multiples of block {block}"
        )
    shape = (inputs // block, outputs // block)
    if layout is not None:
        if density is not None:
            raise ValueError("give a density or a layout, not both")
        grid = torch.as_tensor(layout) != 0
        if grid.shape != shape:
            raise ValueError(
                f"the layout must be {shape}, input blocks by output blocks, "
                f"not {tuple(grid.shape)}"
            )
        return grid.contiguous()
    if density is None:
        return torch.ones(shape, dtype=torch.bool)
    if not 0 <= density <= 1:
        raise ValueError(f"density must be from 0 to 1, not {density}")
    if seed is None:
        seed = int(torch.randint(2**62, (), device="cpu"))
    return torch.from_numpy(_native.balanced_grid(*shape, density, seed))
