"""The folder of a training run: its checkpoint, its model and its logs."""

import dataclasses
import fcntl
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from elf._native import Error, replace_file

FORMAT = "elf-checkpoint"
VERSION = 1


@dataclasses.dataclass
class Checkpoint:
    """All that a run needs to go on: groups of named tensors, and plain numbers."""

    tensors: dict[str, dict[str, Tensor]]
    counters: dict[str, Any]


class RunFolder:
    """Holds a folder for one run, from construction until the `with` block ends.

    The folder must be new, empty or an earlier run of the same algorithm on the same game.
    """

    def __init__(self, path: Path, algorithm: str, game: str) -> None:
        self.model_path = path / "model.safetensors"
        self.log_path = path / "logs"
        self._checkpoint_path = path / "checkpoint.safetensors"
        self._identity = {"algorithm": algorithm, "game": game}
        if path.exists() and not path.is_dir():
            raise Error(f"{path} is a file, not a folder; choose another --out")
        path.mkdir(parents=True, exist_ok=True)
        self._lock = os.open(path, os.O_RDONLY)
        try:
            self._claim(path)
        except BaseException:
            os.close(self._lock)
            raise

    def _claim(self, path: Path) -> None:
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Error(f"{path} is in use by another run") from None
        # A run that was killed while writing leaves these behind.
        leftovers = {
            partial
            for target in (self._checkpoint_path, self.model_path)
            for partial in path.glob(f"{target.name}.????????.partial")
        }
        if not self._checkpoint_path.exists() and (others := set(path.iterdir()) - leftovers):
            raise Error(
                f"{path} holds {min(others).name} but no run to resume; choose another --out"
            )
        for partial in leftovers:
            partial.unlink()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._lock)

    def save(self, checkpoint: Checkpoint) -> None:
        tensors = {
            f"{group}/{name}": tensor.detach().clone(memory_format=torch.contiguous_format)
            for group, members in checkpoint.tensors.items()
            for name, tensor in members.items()
        }
        metadata = {"format": FORMAT, "version": str(VERSION), **self._identity}
        metadata["counters"] = json.dumps(checkpoint.counters)
        replace_file(self._checkpoint_path, safetensors.torch.save(tensors, metadata))

    def load(self) -> Checkpoint | None:
        path = self._checkpoint_path
        if not path.exists():
            return None
        try:
            with safetensors.safe_open(path, "pt") as file:
                metadata = file.metadata() or {}
                self._check(metadata)
                checkpoint = Checkpoint({}, json.loads(metadata["counters"]))
                for key in file.keys():  # noqa: SIM118 (the file is no mapping)
                    group, name = key.split("/", 1)
                    checkpoint.tensors.setdefault(group, {})[name] = file.get_tensor(key).clone()
        except (safetensors.SafetensorError, KeyError, ValueError) as error:
            raise Error(f"{path} is damaged or cut off: {error}") from None
        return checkpoint

    def _check(self, metadata: Mapping[str, str]) -> None:
        path = self._checkpoint_path
        if metadata.get("format") != FORMAT:
            raise Error(f"{path} is not a checkpoint of elf; choose another --out")
        if metadata["version"] != str(VERSION):
            raise Error(f"{path} has format version {metadata['version']}; elf reads {VERSION}")
        for key, wanted in self._identity.items():
            if metadata[key] != wanted:
                raise Error(f"{path.parent} holds a run of {metadata[key]}, not of {wanted}")


def restore_network(
    network: nn.Module, tensors: Mapping[str, Tensor], pruned: Sequence[nn.Module]
) -> None:
    """Only the `pruned` layers may have another number of blocks in `tensors`."""
    free = {
        f"{name}.{key}".lstrip(".")
        for name, layer in network.named_modules(remove_duplicate=False)
        if layer in pruned
        for key in ("weight", "gates")
    }

    def describe(state: Mapping[str, Tensor], name: str) -> str:
        return str(list(state[name].shape[name in free :])) if name in state else "absent"

    current = network.state_dict()
    for name in [*current, *tensors]:
        if (stored := describe(tensors, name)) != (wanted := describe(current, name)):
            raise Error(
                f"the run to resume has another network: '{name}' is {stored} there and {wanted} "
                "here; give the same network settings, or another --out"
            )
    network.load_state_dict(tensors)


def optimiser_tensors(optimiser: torch.optim.Optimizer) -> dict[str, Tensor]:
    return {
        f"{index}.{name}": tensor
        for index, state in optimiser.state_dict()["state"].items()
        for name, tensor in state.items()
    }


def restore_optimiser(optimiser: torch.optim.Optimizer, tensors: Mapping[str, Tensor]) -> None:
    """Restores the running averages. Rates and other settings stay as they are."""
    state: dict[int, dict[str, Tensor]] = {}
    for key, tensor in tensors.items():
        index, name = key.split(".", 1)
        state.setdefault(int(index), {})[name] = tensor
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
