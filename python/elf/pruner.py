"""Gradual pruning, on the cubic schedule of Zhu and Gupta (2017)."""

import math

from torch import nn

from elf._native import Error
from elf.nn import pruning

START, END = 0.1, 0.5  # As shares of the call.
STAGES = 20


class Pruner:
    """Takes a network's block-sparse layers, or those of its attribute `prunable`, to `target`."""

    def __init__(self, network: nn.Module, target: float) -> None:
        self._module = getattr(network, "prunable", network)
        self.layers = pruning.sparse_layers(self._module)
        if not self.layers:
            raise Error("prune_to needs a network with block-sparse layers; see elf.nn.sparsify")
        self._target = target
        self._first = self.density
        self._stage = 0

    @property
    def density(self) -> float:
        """That of the fullest layer."""
        return max(layer.density for layer in self.layers)

    def close_blocks(self, share_done: float) -> bool:
        """Returns whether there is now something to compact."""
        stage = min(math.floor((share_done - START) / (END - START) * STAGES), STAGES)
        if stage <= self._stage:
            return False
        self._stage = stage
        excess = max(self._first - self._target, 0) * (1 - stage / STAGES) ** 3
        pruning.prune(self._module, self._target + excess)
        return not all(layer.gates.all() for layer in self.layers)
