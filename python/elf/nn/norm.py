"""The batch norm of a residual block, fused for training."""

from typing import cast

import torch
from torch import Tensor, nn

from elf._operators import operators


class BatchNormReLU(nn.BatchNorm2d):
    """`relu(batch_norm(input) + residual)`, with the state of `torch.nn.BatchNorm2d`.

    In training it makes two passes over the activations each way, and is fastest on channels-last
    input. In evaluation, and on a GPU, it is made of torch's own operators, which `elf.compile`
    folds away.
    """

    def __init__(self, num_features: int, eps: float = 1e-5, momentum: float | None = 0.1) -> None:
        super().__init__(num_features, eps, momentum)

    def forward(self, input: Tensor, residual: Tensor | None = None) -> Tensor:
        if not self.training or input.is_cuda:
            normed = super().forward(input)
            return torch.relu(normed if residual is None else normed + residual)
        output, moments = operators.batch_norm_relu(
            input, self.weight, self.bias, residual, self.eps
        )
        count = input.numel() // self.num_features
        mean, variance = moments
        batches = self.get_buffer("num_batches_tracked").add_(1)
        # As in torch.nn, no momentum means a plain average over all batches.
        share = 1 / int(batches) if self.momentum is None else self.momentum
        self.get_buffer("running_mean").lerp_(mean, share)
        self.get_buffer("running_var").lerp_(variance * (count / (count - 1)), share)
        return cast(Tensor, output)
