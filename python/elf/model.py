"""Compiled models: networks that run in C++, at any batch size."""

from __future__ import annotations

import copy
import functools
import importlib
import json
import warnings
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

from numpy import ndarray
from numpy.typing import NDArray

from elf import _native, _structure
from elf._devices import Devices, device_names
from elf._native import Error, Report

if TYPE_CHECKING:
    from torch import Tensor, nn

Path = str | PathLike[str]


class Model:
    """Made by `elf.compile` or `elf.load`. It holds its own copy of the weights."""

    def __init__(self, native: _native.Model, threads: int, devices: Sequence[str]) -> None:
        self.native = native
        self.devices = tuple(devices)
        self._pool = _native.ThreadPool(threads)
        graph = json.loads(native.graph)
        self._takes, self._returns = graph.get("takes"), graph.get("returns")
        for structure, ends in ((self._takes, "inputs"), (self._returns, "outputs")):
            numbers = json.dumps(_structure.leaves(structure, structure))
            if numbers != json.dumps(list(range(len(graph[ends])))):
                raise Error(f"the graph is invalid: it does not number its {ends} in order")
        self._takes_tensors = self._takes == list(range(len(graph["inputs"])))

    @functools.cached_property
    def _torch(self) -> Any:
        """It takes seconds and 600 MB, and `run` does without."""
        return importlib.import_module("torch")

    @property
    def game(self) -> str | None:
        """The game that the model was made for, if any."""
        return self.native.game or None

    def __call__(self, *inputs: Any) -> Any:
        """Takes tensors or arrays as the module did, and returns tensors without gradients."""
        flat = inputs if self._takes_tensors else _structure.leaves(self._takes, inputs)
        if flat and getattr(flat[0], "is_cuda", False):
            return _structure.fill(self._returns, self._run_for_gpu(flat))
        outputs = self.native.run([*map(_array, flat)], self._pool)
        if self._returns == 0:
            return self._torch.from_numpy(outputs[0])
        return _structure.fill(self._returns, [*map(self._torch.from_numpy, outputs)])

    def _run_for_gpu(self, inputs: Sequence[Any]) -> list[Tensor]:
        """The results lie beside the first input, and are complete, so any stream may use them."""
        torch, device = self._torch, inputs[0].device
        if str(device) in self.devices:
            tensors = [torch.as_tensor(x, device=device).contiguous() for x in inputs]

            def allocate(shape: list[int], dtype: str) -> Any:
                tensor = torch.empty(shape, dtype=getattr(torch, dtype), device=device)
                # The model has its own streams. Torch's may still be writing the inputs, or using
                # this memory for a tensor that another thread has freed.
                torch.cuda.current_stream(device).synchronize()
                return tensor

            index = self.devices.index(str(device))
            if outputs := self.native.run_on_tensors(tensors, allocate, self._pool, index):
                return outputs
        arrays = self.native.run([*map(_array, inputs)], self._pool)
        return [torch.from_numpy(array).to(device) for array in arrays]

    def run(self, *inputs: NDArray[Any]) -> list[NDArray[Any]]:
        """The quickest call: arrays in and out, with the tuples and dicts flattened."""
        return self.native.run(inputs, self._pool)

    def update(self, module: nn.Module) -> None:
        """Takes the current weights of the module that was compiled, without tracing it again."""
        self.native = self.native.with_weights(_arrays(module.state_dict()))

    def with_weights(self, state: Mapping[str, Tensor]) -> Model:
        """Another model of the same graph, with the weights of a `state_dict`."""
        other = copy.copy(self)
        other.native = self.native.with_weights(_arrays(state))
        return other

    def report(self, batch_size: int = 0) -> Report:
        """What was compiled, and why the rest was not. A `batch_size` also times the segments."""
        return self.native.report(batch_size)

    def save(self, path: Path) -> None:
        """Writes one safetensors file atomically. It replaces a model, but nothing else."""
        self.native.save(path)


def compile(
    module: nn.Module,
    example_inputs: Sequence[Any] | Mapping[str, Any] | Tensor,
    *,
    threads: int = 0,
    device: Devices = "cpu",
    precision: str = "float32",
    game: str | _native.Game | None = None,
    batch_axes: Any = 0,
    batch_sizes: Sequence[int] = (),
    no_fuse: Sequence[str] = (),
    force_fuse: Sequence[str] = (),
    minimum_segment_size: int = 1,
    strict: bool = False,
    dump: Path | None = None,
) -> Model:
    """Traces `module` on its arguments, which are tensors, alone or in tuples and dicts.

    `threads` share each call; 0 means every available CPU. A model that names its `game` is
    refused by any other game. docs/models.md describes the other keywords.
    """
    from torch import Tensor, nn

    from elf._export import export

    stateful = nn.modules.batchnorm._BatchNorm | nn.modules.dropout._DropoutNd
    if any(layer.training and isinstance(layer, stateful) for layer in module.modules()):
        raise Error("the module is in training mode; call .eval() before compiling it")
    if isinstance(example_inputs, Tensor | Mapping):
        example_inputs, batch_axes = (example_inputs,), (batch_axes,)
    devices, options = _load_options(device, precision, strict, dump)
    if any(tensor.is_cuda for tensor in module.state_dict().values()):
        module = copy.deepcopy(module).cpu()
    graph, weights = export(module, tuple(example_inputs), batch_axes)
    made_for = None if game is None else _native.Game(game)
    no_fuse, force_fuse = ([s] if isinstance(s, str) else s for s in (no_fuse, force_fuse))
    settings = _native.CompileSettings(no_fuse, force_fuse, minimum_segment_size, batch_sizes)
    native = _native.Model(graph, _arrays(weights), made_for, settings, options)
    model = Model(native, threads, devices)
    if (share := model.report().compiled_share) < 0.5:
        warnings.warn(
            f"only {share:.0%} of the operations are compiled; see .report()", stacklevel=2
        )
    return model


def load(
    path: Path,
    *,
    threads: int = 0,
    device: Devices = "cpu",
    precision: str = "float32",
    strict: bool = False,
    dump: Path | None = None,
) -> Model:
    """Reads and compiles a model file."""
    devices, options = _load_options(device, precision, strict, dump)
    return Model(_native.Model.load(path, options), threads, devices)


def _load_options(
    device: Devices, precision: str, strict: bool, dump: Path | None
) -> tuple[list[str], _native.LoadOptions]:
    names = device_names(device)
    return names, _native.LoadOptions(strict, dump, _native.Placement(",".join(names), precision))


def _array(x: Any) -> Any:
    if isinstance(x, ndarray):
        return x
    if not hasattr(x, "detach"):
        raise Error(f"a model takes tensors or arrays, not {type(x).__name__}")
    return x.numpy(force=True) if x.requires_grad or x.is_cuda else x.numpy()


def _arrays(tensors: Mapping[str, Tensor]) -> dict[str, NDArray[Any]]:
    return {name: tensor.numpy(force=True) for name, tensor in tensors.items()}
