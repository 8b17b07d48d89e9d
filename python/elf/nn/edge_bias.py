"""A correction for the outputs of a convolution whose filter reads padding."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from elf._operators import operators
from elf.nn._sizes import Sizes, padding_cells, per_axis


class EdgeBias(nn.Module):
    """A gain and a bias for each channel and each set of filter taps that fall on padding.

    It follows a convolution, and takes that layer's geometry: `input_size` is the spatial size of
    the convolution's input, and `padding` is "same", "valid" or the cells on each side. The first
    tuple among the sizes sets the number of axes, from 1 to 3; with none, there are 2. Several
    output sizes fit a transposed convolution, so it may be given `output_size` or `output_padding`.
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
        output_padding: Sizes = 0,
    ) -> None:
        super().__init__()
        given = input_size, kernel_size, stride, dilation, padding, output_size, output_padding
        tuples = [s for s in given if isinstance(s, Sequence) and not isinstance(s, str)]
        rank = len(tuples[0]) if tuples else 2
        classes = operators.edge_classes(
            per_axis("input_size", input_size, rank),
            per_axis("kernel_size", kernel_size, rank),
            per_axis("stride", stride, rank),
            padding_cells(padding, rank),
            per_axis("dilation", dilation, rank),
            transposed,
            per_axis("output_padding", output_padding, rank),
            () if output_size is None else per_axis("output_size", output_size, rank),
        )
        self.output_size = tuple(classes.shape)
        # Derived from the geometry, so it is no part of the state.
        self.register_buffer("classes", classes, persistent=False)
        self.num_classes = int(classes.max())
        self.gain = nn.Parameter(torch.ones(self.num_classes, channels))
        self.bias = nn.Parameter(torch.zeros(self.num_classes, channels))

    def forward(self, input: Tensor) -> Tensor:
        if input.dim() == self.classes.dim() + 1:
            return self.forward(input.unsqueeze(0)).squeeze(0)
        output: Tensor = operators.edge_bias(input, self.gain, self.bias, self.classes)
        return output

    def extra_repr(self) -> str:
        return f"{self.gain.shape[1]}, size={self.output_size}, classes={self.num_classes}"
