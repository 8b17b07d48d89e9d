"""A correction for the outputs of a convolution whose filter reads padding."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from elf import _native
from elf._operators import operators

Sizes = int | Sequence[int]


class EdgeBias(nn.Module):
    """A gain and a bias for each channel and each set of filter taps that fall on padding.

    It follows a convolution, and takes that layer's geometry: `input_size` is the spatial size of
    the convolution's input, and `padding` is "same", "valid" or the cells on each side. The tuples
    among the sizes set the number of axes, from 1 to 3; with none, there are 2. Several output
    sizes fit a transposed convolution with a stride, so it may be given an `output_size`.
    """

    classes: Tensor

    def __init__(
        self,
        channels: int,
        input_size: Sizes,
        kernel_size: Sizes,
        stride: Sizes = 1,
        dilation: Sizes = 1,
        padding: Sizes | str = "same",
        transposed: bool = False,
        output_size: Sizes | None = None,
    ) -> None:
        super().__init__()
        given: tuple[Any, ...] = (input_size, kernel_size, stride, dilation, padding, output_size)
        ranks = {len(sizes) for sizes in given if _is_tuple(sizes)} or {2}
        if len(ranks) > 1:
            raise ValueError(f"the sizes disagree on the number of axes: {given}")
        rank = ranks.pop()
        per_axis = [sizes if _is_tuple(sizes) else [sizes] * rank for sizes in given]
        axes = [_axis(transposed, *sizes) for sizes in zip(*per_axis, strict=True)]
        self.output_size = tuple(size for _, size in axes)

        numbers = _native.edge_classes([axis for axis, _ in axes], transposed)
        classes = torch.tensor(numbers, dtype=torch.int32).reshape(self.output_size)
        # Derived from the geometry, so it is no part of the state.
        self.register_buffer("classes", classes, persistent=False)
        self.num_classes = max(numbers)
        self.gain = nn.Parameter(torch.ones(self.num_classes, channels))
        self.bias = nn.Parameter(torch.zeros(self.num_classes, channels))

    def forward(self, input: Tensor) -> Tensor:
        output: Tensor = operators.edge_bias(input, self.gain, self.bias, self.classes)
        return output

    def extra_repr(self) -> str:
        return f"{self.gain.shape[1]}, size={self.output_size}, classes={self.num_classes}"


def _is_tuple(sizes: object) -> bool:
    return isinstance(sizes, Sequence) and not isinstance(sizes, str)


def _axis(
    transposed: bool,
    size: int,
    taps: int,
    stride: int,
    dilation: int,
    padding: int | str,
    result: int | None,
) -> tuple[_native.ConvolutionAxis, int]:
    """Describes the convolution along one axis, and returns the size of the layer's result."""
    if min(size, taps, stride, dilation) < 1:
        raise ValueError("sizes, strides and dilations must be positive")
    if isinstance(padding, str) and padding.lower() not in ("same", "valid"):
        raise ValueError(f"padding must be 'same', 'valid' or a number of cells, not {padding!r}")
    same = isinstance(padding, str) and padding.lower() == "same"
    before = 0 if isinstance(padding, str) else padding
    span = (taps - 1) * dilation + 1

    # A transposed convolution is described by the convolution that it transposes.
    wide = size
    if transposed:
        wide = result or (size * stride if same else (size - 1) * stride + span - 2 * before)
    narrow = -(-wide // stride) if same else (wide + 2 * before - span) // stride + 1
    if same:
        before = max((narrow - 1) * stride + span - wide, 0) // 2
    if min(wide, narrow) < 1:
        raise ValueError(f"a filter that spans {span} cells leaves nothing of a size of {size}")
    if narrow != (size if transposed else result or narrow):
        raise ValueError(f"an output size of {result} does not fit an input size of {size}")
    axis = _native.ConvolutionAxis(wide, narrow, taps, stride, dilation, before)
    return axis, wide if transposed else narrow
