"""Convolutions that are block-sparse between channels, and dense over their filters."""

from collections.abc import Sequence
from typing import Any, ClassVar, Unpack, cast

import torch
from torch import Tensor, nn

from elf._operators import operators
from elf.nn._sizes import Sizes, padding_cells, per_axis
from elf.nn.sparse import BlockSparseLayer, Sparsity, autocast

_convolve = operators.sparse_conv.default


class BlockSparseConv(BlockSparseLayer):
    """Takes the arguments of its twin in torch.nn, and those of `Sparsity`.

    The result keeps the memory order of the input, and channels last is the faster one.
    """

    twin: ClassVar[Any]
    rank: ClassVar[int]
    transposed: ClassVar[bool] = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
        **sparsity: Unpack[Sparsity],
    ) -> None:
        if groups != 1:
            raise ValueError("groups must be 1; a block-diagonal layout has the same effect")
        if padding_mode != "zeros":
            raise ValueError(f"padding_mode must be 'zeros', not {padding_mode!r}")
        taps = per_axis("kernel_size", kernel_size, self.rank)
        self.stride = per_axis("stride", stride, self.rank)
        self.dilation = per_axis("dilation", dilation, self.rank)
        self._padding = padding_cells(padding, self.rank)
        if min(*taps, *self.stride, *self.dilation) < 1 or min(self._padding, default=0) < 0:
            raise ValueError(
                f"kernel_size {taps}, stride {self.stride} and dilation {self.dilation} must be "
                f"positive, and padding {padding} not negative"
            )
        super().__init__(in_channels, out_channels, taps, bias, device, dtype, **sparsity)
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.kernel_size = taps
        self.padding = self._padding or "same"
        self.output_padding: tuple[int, ...] = ()

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        if input.dim() == self.rank + 1:
            return self.forward(input.unsqueeze(0), output_size).squeeze(0)
        output: Tensor = _convolve(
            autocast(input) if input.is_cuda else input,
            self.normalized_weight(),
            self.bias,
            self.layout,
            self.gates,
            self.stride,
            self._padding,
            self.dilation,
            self.transposed,
            self.output_padding,
            () if output_size is None else output_size[-self.rank :],
        )
        return output

    def to_dense(self) -> nn.modules.conv._ConvNd:
        """Raises where torch.nn has no such layer: "same" padding with a stride, or transposed."""
        if self.padding == "same" and (self.transposed or max(self.stride) > 1):
            raise ValueError(f"torch.nn.{self.twin.__name__} has no such 'same' padding")
        more = {"output_padding": self.output_padding} if self.transposed else {}
        sizes = self.in_channels, self.out_channels, self.kernel_size, self.stride, self.padding
        dense = self.twin(*sizes, dilation=self.dilation, device="meta", **more)
        weight = self.dense_weight()
        self._copy_into(dense, weight.transpose(0, 1) if self.transposed else weight)
        return cast(nn.modules.conv._ConvNd, dense)

    def extra_repr(self) -> str:
        names = "kernel_size", "stride", "padding", "dilation"
        return ", ".join([super().extra_repr(), *(f"{n}={getattr(self, n)}" for n in names)])


class BlockSparseConvTranspose(BlockSparseConv):
    """Several output sizes fit a stride. `output_padding`, or a call's `output_size`, picks one."""

    transposed = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Sizes = 1,
        padding_mode: str = "zeros",
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
        **sparsity: Unpack[Sparsity],
    ) -> None:
        sizes = in_channels, out_channels, kernel_size, stride, padding, dilation
        super().__init__(*sizes, groups, bias, padding_mode, device, dtype, **sparsity)
        self.output_padding = per_axis("output_padding", output_padding, self.rank)


class BlockSparseConv1d(BlockSparseConv):
    twin, rank = nn.Conv1d, 1


class BlockSparseConv2d(BlockSparseConv):
    twin, rank = nn.Conv2d, 2


class BlockSparseConv3d(BlockSparseConv):
    twin, rank = nn.Conv3d, 3


class BlockSparseConvTranspose1d(BlockSparseConvTranspose):
    twin, rank = nn.ConvTranspose1d, 1


class BlockSparseConvTranspose2d(BlockSparseConvTranspose):
    twin, rank = nn.ConvTranspose2d, 2


class BlockSparseConvTranspose3d(BlockSparseConvTranspose):
    twin, rank = nn.ConvTranspose3d, 3


CONVOLUTIONS = (
    BlockSparseConv1d,
    BlockSparseConv2d,
    BlockSparseConv3d,
    BlockSparseConvTranspose1d,
    BlockSparseConvTranspose2d,
    BlockSparseConvTranspose3d,
)
