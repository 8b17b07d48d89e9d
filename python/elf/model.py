"""Compiled models: networks that run in C++, at any batch size."""

import copy
import dataclasses
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from elf import _native


@dataclasses.dataclass(frozen=True)
class Report:
    """What was compiled, as runs of consecutive operations."""

    segments: list[_native.Segment]

    @property
    def compiled_share(self) -> float:
        total = sum(len(segment.operations) for segment in self.segments)
        return 1 - len(self.reasons) / max(total, 1)

    @property
    def reasons(self) -> list[tuple[str, str]]:
        """Each operation that is left to LibTorch, and why."""
        return [
            pair
            for segment in self.segments
            if not segment.compiled
            for pair in zip(segment.operations, segment.reasons, strict=True)
        ]

    def __str__(self) -> str:
        lines = [f"{self.compiled_share:.0%} of the operations are compiled"]
        for segment in self.segments:
            if segment.compiled:
                count = len(segment.operations)
                lines.append(f"  compiled: {count} operations in {segment.steps} steps")
            for op, reason in zip(segment.operations, segment.reasons, strict=False):
                lines.append(f"  LibTorch: {op}: {reason}")
        return "\n".join(lines)

    __repr__ = __str__


class Model:
    """Made by `elf.compile` or `elf.load`. It holds its own copy of the weights."""

    def __init__(self, native: _native.Model, threads: int) -> None:
        self.native = native
        self._pool = _native.ThreadPool(threads)
        self._returns = native.returns
        self._names = native.output_names

    @property
    def game(self) -> str | None:
        """The game that the model was made for, if any."""
        return self.native.game or None

    def __call__(self, *inputs: Tensor | NDArray[Any]) -> Any:
        """Returns tensors, without gradients, in the structure that the module returned."""
        arrays = [x.numpy(force=True) if isinstance(x, Tensor) else x for x in inputs]
        outputs = [torch.from_numpy(array) for array in self.native.run(arrays, self._pool)]
        if self._returns == "dict":
            return dict(zip(self._names, outputs, strict=True))
        return outputs[0] if self._returns == "tensor" else tuple(outputs)

    def update(self, module: nn.Module) -> None:
        """Takes the current weights of the module that was compiled, without tracing it again."""
        self.native = self.native.with_weights(_arrays(module.state_dict()))

    def with_weights(self, state: Mapping[str, Tensor]) -> "Model":
        """Another model of the same graph, with the weights of a `state_dict`."""
        other = copy.copy(self)
        other.native = self.native.with_weights(_arrays(state))
        return other

    def report(self) -> Report:
        return Report(self.native.report())

    def save(self, path: str | PathLike[str]) -> None:
        """Writes one safetensors file atomically. It replaces a model, but nothing else."""
        self.native.save(path)


def compile(
    module: nn.Module,
    example_inputs: Sequence[Tensor] | Tensor,
    *,
    threads: int = 0,
    game: str | _native.Game | None = None,
) -> Model:
    """Traces `module` on inputs whose first axis is the batch.

    `threads` share each call; 0 means every available CPU. A model that names its `game` is
    refused by any other game.
    """
    from elf._export import export  # torch.export is slow to import, and `load` does without.

    stateful = nn.modules.batchnorm._BatchNorm | nn.modules.dropout._DropoutNd
    if any(layer.training and isinstance(layer, stateful) for layer in module.modules()):
        raise _native.Error("the module is in training mode; call .eval() before compiling it")
    inputs = (example_inputs,) if isinstance(example_inputs, Tensor) else example_inputs
    graph, weights = export(module, inputs)
    made_for = None if game is None else _native.Game(game)
    return Model(_native.Model(graph, _arrays(weights), made_for), threads)


def load(path: str | PathLike[str], *, threads: int = 0) -> Model:
    """Reads and compiles a model file."""
    return Model(_native.Model.load(path), threads)


def _arrays(tensors: Mapping[str, Tensor]) -> dict[str, NDArray[Any]]:
    return {name: tensor.numpy(force=True) for name, tensor in tensors.items()}
