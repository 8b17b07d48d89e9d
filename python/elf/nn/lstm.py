"""The block-sparse LSTM of Gray, Radford and Kingma (2017)."""

from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from elf.nn import layouts
from elf.nn.linear import BlockSparseLinear


class SparseLSTMCell(nn.Module):
    """A multiplicative LSTM with layer norm, called like `torch.nn.LSTMCell`.

    Its `inner_steps` products let a sparse layout mix the whole state within one step of time. All
    its sparse layers have one layout and start as the identity, so a given `layout` should have the
    diagonal. With `share_weights`, the inner steps are one layer. `dropout` falls on the update.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        *,
        inner_steps: int = 5,
        share_weights: bool = False,
        dropout: float = 0.0,
        block: int = 16,
        density: float | None = None,
        layout: Any = None,
        seed: int | None = None,
    ) -> None:
        super().__init__()
        if inner_steps < 2:
            raise ValueError(f"inner_steps must be at least 2, not {inner_steps}")
        self.input_size = input_size
        self.hidden_size = size = hidden_size
        self.inner_steps = inner_steps
        self.share_weights = share_weights
        self.dropout = dropout
        layout = layouts.for_layer(size, size, block, density, layout, seed, diagonal=True)
        # For m and a, for the inner steps, and for i, f, o and u.
        self.layers = nn.ModuleList(nn.Linear(input_size, size, bias=False) for _ in range(2))
        for _ in range((1 if share_weights else inner_steps) + 4):
            self.layers.append(
                layer := BlockSparseLinear(size, size, False, block=block, layout=layout)
            )
            layer.init_identity()
        self.norms = nn.ModuleList(nn.LayerNorm(size) for _ in range(inner_steps + 6))
        nn.init.ones_(cast(Tensor, self.norms[-3].bias))  # It starts by forgetting little.

    def forward(
        self, input: Tensor, state: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Tensor, Tensor]:
        m, a = (self.norms[n](self.layers[n](input)) for n in (0, 1))
        t, c = (torch.zeros_like(m), torch.zeros_like(m)) if state is None else state
        for step in range(self.inner_steps):
            t = self.norms[2 + step](self.layers[2 if self.share_weights else 2 + step](t))
            t = t * m if step == 0 else torch.relu(t + a if step == 1 else t)
        i, f, o, u = (self.norms[n](self.layers[n](t)) for n in range(-4, 0))
        c = f.sigmoid() * c + i.sigmoid() * functional.dropout(
            u.tanh(), self.dropout, self.training
        )
        return o.sigmoid() * c.tanh(), c
